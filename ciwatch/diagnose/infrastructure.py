"""Detects a job that failed because of its runner or of a service outside the project.

A false excuse gets a regression merged, so any doubt gives no reason at all.
"""

import re
from collections.abc import Iterable

from ciwatch.diagnose.rules import INSTALLERS, RULES, LineKind
from ciwatch.diagnose.scorer import default_scorer
from ciwatch.model.excerpt import Excerpt

_DISK_FULL = "the runner's disk was full"
# The runner's own messages. They are matched from the start, since a test may quote them.
_RUNNER = [
    (re.compile(pattern), reason)
    for pattern, reason in [
        (r"The (?:hosted|self-hosted) runner\b.{0,200} lost communication with", "the runner was lost"),
        (r"The hosted runner encountered an error while running your job", "the runner was lost"),
        (r"The runner has received a shutdown signal", "the runner was shut down"),
        (r"The job was not acquired by Runner", "no runner took the job"),
        (
            r"(?:Unhandled exception\. )?(?:System\.IO\.IOException: )?"
            r"(?:No space left on device|There is not enough space on the disk)",
            _DISK_FULL,
        ),
    ]
]
_LOW_DISK = "You are running out of disk space"
_NO_SPACE = re.compile(r"(?i)no space left on device|not enough space on the disk")
# These are small whatever the disk holds.
_NOT_THE_DISK = re.compile(r"(?i)/dev/(?:full|shm)|inotify|watch|shared memory")
_ASSERTION = re.compile(r"(?i)\bassert|\bexpect(?:ed|s)?\b|\bwant(?:ed)?\b|\bmock|\bsimulat|\binjected\b")
_CANCELLED = re.compile(r"The operation was cancell?ed")

# How package managers say that a download failed.
_INSTALLER = re.compile(
    r"^npm (?:ERR!|error) (?:\d{3} .* - GET|(?:network |FetchError: )?request to) http"
    r"|ERR_PNPM_(?:META_)?FETCH|^error (?:An unexpected error occurred: |Error: )?\"?https?:|YN0035: "
    r"|ERROR: (?:Could not install packages due to an|HTTP error \d+ while getting)|pip\._vendor\."
    r"|Retrying \(Retry\(total=0,|Failed to (?:fetch: |download) `http|^Conda(?:HTTP)?Error"
    r"|^(?:#\d+ [\d.]+ )?E: Failed to fetch|Gem::RemoteFetcher|error NU1301|/@v/"
    r"|Could not (?:transfer artifact|GET '|HEAD ')|failed to get successful HTTP response"
    r"|(?:from (?:HEAD|GET) request to|failed to do request:|response from daemon: (?:Get|Head)) .*/v2/"
    r"|toomanyrequests: |response from daemon: received unexpected HTTP status"
)
_GIT = re.compile(r"fatal: unable to access '|^ssh: ")
_ACTION = re.compile(r"Failed to (?:download action|resolve action download info)")
_DOWNLOADER = re.compile(r"^(?:curl: \(\d+\)|wget: )")
# A request for anything else may be a check of the project's own deployment.
_ARCHIVE = re.compile(r"\.(?:t?gz|xz|bz2|zst|zip|deb|rpm|whl|jar|msi|exe|sh)$")
_DOWNLOAD_COMMAND = re.compile(r"\b(?:curl|wget) ")
_NO_VERSION = "(from versions: none)"

_STATUS = re.compile(
    r"(?i)\b(?:error|status(?: code)?|got|HTTP(?:/[\d.]+)?|too many|success)"
    r"[ :(]{1,3}(50[0234]|429)\b(?!\.\d)"
    r"|\b(50[0234]|429)\W{1,3}(?:Internal Server|Bad Gateway|Service [\w ]{0,12}Unavail|Gateway T|Too Many)"
)
_NETWORK_ERRORS = [
    (re.compile(pattern, re.IGNORECASE), reason)
    for pattern, reason in [
        (r"toomanyrequests", "limited its rate"),
        (r"ECONNRESET|connection (?:was )?reset|socket hang up", "dropped the connection"),
        (r"ETIMEDOUT|(?:connect(?:ion)?|read|operation) timed out|(?:handshake|i/o) timeout", "timed out"),
        (r"EAI_AGAIN|temporary failure (?:in name resolution|resolving)", "could not be reached"),
    ]
]
# A misspelt host or a wrong port gives these too, so they count only for GitHub's own hosts.
_UNREACHABLE = re.compile(r"(?i)ENOTFOUND|resolve host|no such host|service not known|connection refused")
_GITHUB = re.compile(
    r"(?:(?:api|codeload)\.)?github\.com|(?:raw|objects|release-assets)\.githubusercontent\.com"
)
_REFUSED = re.compile(r"(?i)\bE?40[134]\b(?![./-]\w)|unauthori[sz]ed|forbidden|authenticat|certificate")
_URL = re.compile(r"https?://(?:[^\s/@]{1,200}@)?(\[[\w:]+\]|[\w.${}-]+)(?::\d+)?([^\s'\"`)]*)")
_NAMED_HOST = re.compile(
    r"(?:host='|resolve host(?:name)?:? |ENOTFOUND |EAI_AGAIN |connect to host )([\w.-]+)"
)
# An address, a name without a dot such as a service container's, a private name, or a variable.
_OWN_HOST = re.compile(r"[\d.]+|[^.]+|.*\$.*|.*\.(?:localhost|local|localdomain|internal|test|svc|lan)")
_LOOPBACK = re.compile(r"localhost|\b127\.0\.0\.1|\b0\.0\.0\.0|\[::1\]")
# What tools go on to print about a download that failed.
_FOLLOW_UP = re.compile(
    r"network\b|(?:gzip|tar|xz): |body:$|\[notice\]|ERROR: No matching distribution|Total time: "
    r"|E: (?:The repository|Unable to fetch|Some index files)|(?:> )?Could not (?:resolve|get resource)"
    r"|fatal: Could not read from remote|Please make sure you have the correct access|and the repository"
)


def infrastructure_reason(excerpt: Excerpt | None, annotations: Iterable[str] = ()) -> str | None:
    """Return a reason such as "the registry answered 503", or None if the project may be at fault.

    `annotations` are the messages of those that point to no file. Give no excerpt only for a job whose log is
    gone or shows no failure, and not while it is still being read.
    """
    if excerpt and _shows_own_failure(excerpt):
        return None
    if excerpt is None or _just_stops(excerpt):
        messages = list(annotations)
        if reason := next(filter(None, map(_runner_reason, messages)), None):
            return reason
        if excerpt and excerpt.cut_short and any(text.startswith(_LOW_DISK) for text in messages):
            return _DISK_FULL
    return _logged_reason(excerpt) if excerpt else None


def _shows_own_failure(excerpt: Excerpt) -> bool:
    if excerpt.tests.named or excerpt.tests.counted:
        return True
    for line in excerpt.lines:
        text, rule, _, _ = default_scorer().classify(line)
        is_finding = rule.kind is LineKind.DIAGNOSTIC and rule not in RULES[INSTALLERS]
        # Go reports a failed download at the line of the import.
        if rule.kind is LineKind.TEST or (is_finding and not _network_error_in(text) and "/@v/" not in text):
            return True
    return False


def _just_stops(excerpt: Excerpt) -> bool:
    return not excerpt.signature and (excerpt.cut_short or bool(_CANCELLED.match(excerpt.headline)))


def _runner_reason(text: str) -> str | None:
    return next((reason for pattern, reason in _RUNNER if pattern.match(text)), None)


def _logged_reason(excerpt: Excerpt) -> str | None:
    line = excerpt.whole_line.strip()
    # A line such as "Caused by:" is completed in the headline.
    line = line if line and not line.endswith(":") else excerpt.headline
    if excerpt.is_from_earlier_step or any(map(_ASSERTION.search, (line, *excerpt.lines))):
        return None
    if reason := _runner_reason(line):
        return reason
    # A step that went on to something else has survived the error.
    if not all(map(_is_follow_up, excerpt.later_messages)) or default_scorer().classify(line).is_warning:
        return None
    if _NO_SPACE.search(line):
        return None if _NOT_THE_DISK.search(line) else _DISK_FULL
    return _network_reason(_last_retry(excerpt) if _NO_VERSION in line else line, excerpt)


def _is_follow_up(text: str) -> bool:
    """Return whether a line only follows from a failed download or a full disk.

    Another network error counts only if it is a download's too.
    """
    if _FOLLOW_UP.match(text) or _NO_SPACE.search(text):
        return True
    return bool(_INSTALLER.search(text) and _network_error_in(text)) and not _LOOPBACK.search(text)


def _last_retry(excerpt: Excerpt) -> str:
    """Return the line above pip's "no versions" error, which shows why it could not ask for them."""
    lines = dict(zip(excerpt.line_numbers, excerpt.lines, strict=False))
    return lines.get(excerpt.headline_number - 1, "")


def _network_reason(line: str, excerpt: Excerpt) -> str | None:
    """Return which outside service failed and how, if the line shows that one did."""
    if _LOOPBACK.search(line) or _REFUSED.search(line):
        return None
    urls = _URL.findall(line)
    if not urls and _DOWNLOADER.match(line):
        urls = _downloads_of(excerpt.script)
    hosts = [host for host, _ in urls] + _NAMED_HOST.findall(line)
    if any(map(_OWN_HOST.fullmatch, hosts)) or (not hosts and _LOOPBACK.search(excerpt.script)):
        return None
    is_github = bool(hosts) and all(map(_GITHUB.fullmatch, hosts))
    problem = _network_error_in(line)
    if not problem and is_github and _UNREACHABLE.search(line):
        problem = "could not be reached"
    service = _service_name(line, hosts, [path for _, path in urls], is_github)
    return f"{service} {problem}" if service and problem else None


def _service_name(line: str, hosts: list[str], paths: list[str], is_github: bool) -> str | None:
    """Return what to call the service that a request went to, or None unless it was a download."""
    is_download = bool(_DOWNLOADER.match(line))
    if _ACTION.search(line) or (is_github and (is_download or _GIT.search(line))):
        return "GitHub"
    if _INSTALLER.search(line):
        return "GitHub" if is_github else "the registry"
    if is_download and paths and all(map(_ARCHIVE.search, paths)):
        return hosts[0] if len(set(hosts)) == 1 else "a download server"
    return None


def _downloads_of(script: str) -> list[tuple[str, str]]:
    """Return the hosts and paths that a script downloads, or none unless each command spells out its URL."""
    commands = _DOWNLOAD_COMMAND.split(script.replace("\\\n", " "))[1:]
    urls = [_URL.findall(command.partition("\n")[0]) for command in commands]
    return [url for each in urls for url in each] if all(urls) else []


def _network_error_in(line: str) -> str | None:
    if status := _STATUS.search(line):
        return f"answered {status[1] or status[2]}"
    return next((reason for pattern, reason in _NETWORK_ERRORS if pattern.search(line)), None)
