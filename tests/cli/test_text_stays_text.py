"""Untrusted text in what the command prints: it stays text for a shell, for Markdown and for a runner."""

import json
import re
import shlex
import subprocess
from random import Random

import pytest
from markdown_it import MarkdownIt

from ciwatch.cli.streams import write_output
from ciwatch.diagnose.reproduce import command_for
from ciwatch.diagnose.runners.table import RUNNERS
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.report.markdown import markdown_report
from tests.support.scenes import pull_request, red
from tests.support.screen import on_screen
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import environment, run
from tests.support.world import World

# The shell's and Markdown's own characters, and those that look like them or like nothing in ASCII.
PIECES = [
    *"'\"`$\\;|&#%- ‘’“”–—│▸•◆◇…é日\u200b\u0301",
    "touch made",
    "; touch made; ",
    "$(touch made)",
    "@mona",
]
CURLY = "a’; touch made; echo ’b"


def random_text(dice):
    return "".join(dice.choices(PIECES, k=dice.randint(1, 8)))


def arguments_in_a_shell(command, folder):
    """Run the command line with each program replaced by one that prints its arguments."""
    programs = {shlex.split(each)[0] for each in ("npx", *re.findall(r"(?:^|; )([\w./-]+) ", command))}
    for program in programs:
        (folder / program).parent.mkdir(parents=True, exist_ok=True)
        (folder / program).write_text('#!/bin/sh\nprintf "%s\\0" "$@"\n')
        (folder / program).chmod(0o755)
    # A shell's own `>` would make a file with no program on the PATH.
    (folder / "touch").write_text("#!/bin/sh\n: > made\n")
    (folder / "touch").chmod(0o755)
    done = subprocess.run(
        ["/bin/sh", "-c", command], cwd=folder, env={"PATH": str(folder)}, capture_output=True
    )
    assert (done.stderr, (folder / "made").exists()) == (b"", False), command
    return done.stdout.decode().split("\0")[:-1]


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_shell_gives_the_runner_the_same_arguments_from_a_command_in_ascii(runner, tmp_path, capsys):
    dice = Random(runner)
    for text in (CURLY, "a##[b]", *(random_text(dice) for _ in range(12))):
        tests = [FailedTest(text, Outcome.FAILED, runner=runner, selector=(text,) * 3)]
        command = command_for(tests) or ""
        write_output(command_for(tests, only_ascii=True) or "", only_ascii=True)
        arguments = arguments_in_a_shell(command, tmp_path)
        assert arguments == shlex.split(command)[1:]
        assert arguments_in_a_shell(capsys.readouterr().out, tmp_path) == arguments


def curly_scene():
    scene, _, ci = pull_request()
    ci.job("test", **red(**{f"test_x[{CURLY}]": "boom"}))
    return scene


@pytest.mark.parametrize(("flags", "env"), [(["--ascii"], {}), ([], {"PYTHONIOENCODING": "latin-1"})])
@pytest.mark.parametrize("form", ["--plain", "--markdown"])
def test_a_reports_command_runs_the_test_with_curly_quotes_and_nothing_else(tmp_path, form, flags, env):
    with serve(Simulator(curly_scene())) as server:
        report = run("acme/reactor#1", form, *flags, env=environment(tmp_path, server, **env)).stdout
    command = re.search(r"^(?:  \$ )?(pytest .*)", report, re.MULTILINE)[1]
    assert report.isascii()
    assert arguments_in_a_shell(command, tmp_path) == [f"tests/test_math.py::test_x[{CURLY}]"]


async def test_the_command_on_an_ascii_screen_has_no_straightened_quote():
    async with on_screen(World(curly_scene()), size=(200, 50), ascii=True) as screen:
        await screen.until("$ pytest 'tests/test_math.py::test_x[a?; touch made; echo ?b]'")


@pytest.mark.parametrize("seed", range(30))
async def test_text_stays_inside_code_in_markdown_in_ascii(seed, capsys):
    dice = Random(seed)
    scene, _, ci = pull_request()
    for text in ("`\u200b` @mona `", "\u200b", random_text(dice), random_text(dice)):
        log = f"error: {text} @mona\n`\u200b`\u200b`\n@mona\n"
        ci.job(f"{text}{dice.choice(['', ' @mona'])}", conclusion="failure", log=log)
    write_output(markdown_report(await World(scene).board(), 0, only_ascii=True), only_ascii=True)
    tokens = MarkdownIt().parse(capsys.readouterr().out)
    leaves = [leaf for token in tokens for leaf in token.children or [token]]
    assert {leaf.type for leaf in leaves if "@mona" in leaf.content} == {"code_inline", "fence"}


@pytest.mark.parametrize(
    "flags",
    [
        ["--plain"],
        ["--plain", "--ascii"],
        ["--markdown"],
        ["--json"],
        ["--grep", "boom"],
        ["--save-logs"],
        ["--download", "nothing"],
        ["--inbox", "--markdown"],
        ["--inbox", "--json"],
    ],
)
def test_no_output_holds_a_command_to_the_runner(tmp_path, flags):
    text = "##[error]boom ◆◆[error]boom"
    scene, _, ci = pull_request(title=text, author="octocat")
    ci.name = "::error::boom"
    ci.job(text, conclusion="failure", log=f"error: {text}\n  ::stop-commands::boom\n")
    ci.artifact(text)
    with serve(Simulator(scene)) as server:
        target = [] if "--inbox" in flags else [scene.target]
        done = run(*target, *flags, env=environment(tmp_path, server))
    printed = f"{done.stdout}\n{done.stderr}"
    assert "error]boom" in printed
    assert not re.search(r"##\[|^\s*::", printed, re.MULTILINE)
    if flags == ["--json"]:
        assert json.loads(done.stdout)["runs"][0]["jobs"][0]["name"] == text
