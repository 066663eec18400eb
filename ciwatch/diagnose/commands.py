"""Tells from a step's script or action what the step was doing."""

import re

from ciwatch.logs.outline import FIRST_STEPS

_FETCHING_ACTION = re.compile(
    r"(?i)set-?up|install|checkout|cache|upload|download|artifact|login|toolchain|codecov|coveralls|publish"
)
_SEPARATOR = re.compile(r"\n|&&|\|\||[;|]")
_PREFIX = re.compile(r"^(?:\s*(?:sudo(?: -\w+)*|time|env|npx|\w+=\S*|\S*python\S* -m)\s)*\s*")
# These neither fetch nor run the project's code.
_HARMLESS = re.compile(
    r"(?:$|#|(?:cd|echo|export|set|mkdir|rm|mv|cp|ln|ls|cat|tee|tar|unzip|chmod|gpg|venv)\b"
    r"|source \S*(?:activate|env)\S*$"
    r"|(?:ba)?sh(?: -.*)?$|\S+ --version$)"
)
_FETCHING_VERBS = frozenset(
    """
    add ci clone deps deps.get download fetch get init install login publish pull push restore submodule sync
    tap update upgrade upload
    """.split()  # noqa: SIM905
)
# These may follow a word such as the "mod" of "go mod download".
_SECOND_VERBS = frozenset({"install", "download", "get", "update", "pull", "restore", "fetch", "sync"})
# Whatever their arguments are, these build, test or deploy the project, or run a script of its own.
_RUNS_THE_PROJECT = re.compile(
    r"(?:\S*/\S*|\w*make|mvn|gradle|ninja|meson|kubectl|just|tox|nox|pytest|\w*sh|python[\d.]*|node|ruby)\s"
    r"|helm (?:install|upgrade)|\S+ (?:run|test|exec)\s"
)
_DOWNLOADER = re.compile(r"(?:curl|wget)\b")
# A request for anything else may be a check of the project's own deployment.
_FETCHES_A_TOOL = re.compile(
    r"github(?:usercontent)?\.com/|\.(?:t?gz|xz|bz2|zst|zip|deb|rpm|whl|jar|msi|exe|sh|asc|gpg)\b|/releases?/"
)
_STOPS_EARLY = re.compile(
    r"(?:pytest|py\.test)\b.* -(?!r)[a-z]*x[a-z]*\b"
    r"|--exitfirst|--max-?fail|--bail|-failfast|(?<!no)-fail-fast|--stop-on-"
)


def only_fetches(name: str, action: str, script: str) -> bool:
    """Return whether a step does nothing but fetch, install, set up or upload."""
    if not script:
        # GitHub's own steps have no action, and neither has the part of an action that runs after the job.
        is_runners = not action and (name in FIRST_STEPS or name.startswith("Post "))
        return is_runners or bool(_FETCHING_ACTION.search(action.partition("@")[0]))
    commands = (_PREFIX.sub("", part).strip() for part in _SEPARATOR.split(script.replace("\\\n", " ")))
    telling = [command for command in commands if not _HARMLESS.match(command)]
    return bool(telling) and all(map(_fetches, telling))


def _fetches(command: str) -> bool:
    if _DOWNLOADER.match(command):
        return bool(_FETCHES_A_TOOL.search(command))
    arguments = [word for word in command.split()[1:] if not word.startswith("-")]
    if _RUNS_THE_PROJECT.match(command):
        return False
    if not arguments:
        return command.split()[0] == "yarn"
    return arguments[0] in _FETCHING_VERBS or not _SECOND_VERBS.isdisjoint(arguments[1:2])


def stops_at_first_failure(script: str) -> bool:
    """Return whether the script tells its test runner to leave tests out once some have failed."""
    return bool(_STOPS_EARLY.search(script))
