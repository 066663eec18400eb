"""The installed command, on a real pseudo-terminal."""

import json
import os
import signal
import sys

import pytest

from ciwatch.simulator.scene import Scene
from tests.support.scenes import HOSTILE, add_recorded, pull_request, pytest_failure
from tests.support.server import serve
from tests.support.shared import shared
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, Terminal, environment, run, wait_for

TARGET = "acme/reactor#1"


def is_restored(terminal):
    output = terminal.output
    pairs = [(b"\x1b[?1049h", b"\x1b[?1049l"), (b"\x1b[?25l", b"\x1b[?25h"), (b"\x1b[22;0t", b"\x1b[23;0t")]
    return all(0 <= output.rfind(changed) < output.rfind(restored) for changed, restored in pairs)


@pytest.fixture
def red():
    scene, _, ci = pull_request(title=HOSTILE)
    ci.job("test", conclusion="failure", log=pytest_failure() + HOSTILE)
    scene.file("tests/test_math.py", "\n\nassert 3 == 4\n")
    with serve(Simulator(scene)) as server:
        yield server


@pytest.mark.parametrize(
    ("run_file", "jobs_file", "header", "jobs"),
    [
        (
            "run-ttmetal-106-one-failure",
            "jobs-ttmetal-106-one-failure",
            "✗ Failed · 1 of 106 jobs failed",
            106,
        ),
        ("run-ttmlir-21-cancelled", "jobs-ttmlir-21-cancelled", "✗ Failed · 2 of 21 jobs failed", 21),
    ],
)
def test_real_recordings_on_screen_and_in_the_verdict(tmp_path, run_file, jobs_file, header, jobs):
    bodies = [
        json.loads(shared(f"github/recorded/{name}.json").read_text()) for name in (run_file, jobs_file)
    ]
    failed = [job["name"] for job in bodies[1]["jobs"] if job["conclusion"] == "failure"]
    scene = Scene(bodies[0]["repository"]["full_name"])
    add_recorded(scene, *bodies)
    with serve(Simulator(scene)) as server:
        env = environment(tmp_path, server)
        done = run(scene.target, "--json", env=env)
        with Terminal([CIWATCH, scene.target], env, size=(200, 50)) as terminal:
            terminal.until(header)
            terminal.until(lambda: any(name[:40] in terminal.text for name in failed))
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"], len(report["runs"][0]["jobs"])) == (1, "failed", jobs)


@pytest.mark.parametrize(
    ("ending", "code"), [("qq", 0), ("\x03", 0), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_every_ending_restores_the_terminal_and_removes_temporary_files(tmp_path, red, ending, code):
    with Terminal([CIWATCH, TARGET], environment(tmp_path, red)) as terminal:
        terminal.until("assert 3 == 4")
        terminal.press("\r")
        terminal.until("short test summary info")
        assert list(tmp_path.glob("ciwatch-*/*.log"))
        terminal.press(ending) if isinstance(ending, str) else terminal.process.send_signal(ending)
        assert terminal.exit_code() == code
    assert is_restored(terminal)
    assert {each.name for each in tmp_path.iterdir()} <= {".cache"}
    assert b"]52;" not in terminal.output
    assert (b"acme/reactor/pull/1" in terminal.output.rpartition(b"\x1b[?1049l")[2]) == (code == 0)


def test_a_terminal_that_goes_away_leaves_nothing_behind(tmp_path, red):
    with Terminal([CIWATCH, TARGET], environment(tmp_path, red)) as terminal:
        terminal.until("assert 3 == 4")
        terminal.hang_up()
        assert terminal.exit_code() != 0
    assert {each.name for each in tmp_path.iterdir()} <= {".cache"}


def test_a_terminal_that_closes_with_no_hang_up_ends_the_screen(tmp_path, red):
    with Terminal([CIWATCH, TARGET], environment(tmp_path, red), sends_hang_up=False) as terminal:
        terminal.until("assert 3 == 4")
        terminal.hang_up()
        assert terminal.exit_code() == 2
    assert {each.name for each in tmp_path.iterdir()} <= {".cache"}


@pytest.mark.parametrize("ending", ["signal", "signal after q", "close", "thaw"])
def test_a_frozen_terminal_stops_neither_the_polls_nor_the_end(tmp_path, red, ending):
    command = [CIWATCH, TARGET, "--interval", "1"]
    with Terminal(command, environment(tmp_path, red), sends_hang_up=False) as terminal:
        terminal.until("assert 3 == 4")
        terminal.freeze()
        # Each of these keys paints, and Textual's own queue holds 30 writes.
        terminal.press("21" * 30 + "r")
        polls = len(red.simulator.requests)
        wait_for(lambda: len(red.simulator.requests) > polls + 20)
        if ending == "thaw":
            terminal.freeze(False)
            terminal.press("R")
            terminal.until("Re-run?")
        if ending == "close":
            terminal.hang_up()
        else:
            terminal.press("q" if ending == "signal after q" else "")
            terminal.process.send_signal(signal.SIGTERM)
        assert terminal.process.wait(60) == (2 if ending == "close" else 143)
    assert {each.name for each in tmp_path.iterdir()} <= {".cache"}


def test_a_wait_on_a_frozen_terminal_obeys_a_signal(tmp_path):
    scene, _, ci = pull_request()
    ci.job("slow", start=-5, end=9000)
    with (
        serve(Simulator(scene)) as server,
        Terminal([CIWATCH, TARGET, "--wait"], environment(tmp_path, server)) as terminal,
    ):
        terminal.until("Waiting: ● Pending · 1 running")
        terminal.freeze()
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.process.wait(60) == 143


def test_a_signal_names_the_order_that_the_screen_was_holding(tmp_path, red):
    red.simulator.scene.runs[0].job("slow", start=-5, end=9000)
    with Terminal([CIWATCH, TARGET], environment(tmp_path, red)) as terminal:
        terminal.until("assert 3 == 4")
        terminal.press("R")
        terminal.until("enter yes")
        terminal.press("\r")
        terminal.until("To be re-run when it ends")
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.exit_code() == 143
    assert b"CI #101 was still waiting, and was not sent" in terminal.output.rpartition(b"\x1b[?1049l")[2]


def test_a_crash_restores_the_terminal_hides_the_token_and_exits_non_zero(tmp_path, red):
    script = (
        "import os, ciwatch.cli, ciwatch.ui.commit.jobs_tab as jobs\n"
        "def crash(self):\n    token = os.environ['SECRET']\n"
        "    raise ValueError('at https://h/x?sig=' + token)\n"
        "jobs.JobsTab.action_density = crash\n"
        "raise SystemExit(ciwatch.cli.main())"
    )
    with Terminal(
        [sys.executable, "-c", script, TARGET], environment(tmp_path, red, SECRET="s3cr3t")
    ) as terminal:
        terminal.until("assert 3 == 4")
        terminal.press("z")
        assert terminal.exit_code() == 2
    assert is_restored(terminal)
    assert b"This is a bug in ciwatch" in terminal.output
    assert b"s3cr3t" not in terminal.output
    assert {each.name for each in tmp_path.iterdir()} <= {".cache"}


def test_an_unknown_pull_request_leaves_one_sentence(tmp_path, red):
    with Terminal([CIWATCH, "acme/reactor#9"], environment(tmp_path, red)) as terminal:
        assert terminal.exit_code() == 2
    assert b"ciwatch: acme/reactor has no pull request #9" in terminal.output
    assert b"Traceback" not in terminal.output


def test_an_interrupted_report_exits_130(tmp_path):
    scene, _, ci = pull_request()
    ci.job("slow", start=-5, end=9000)
    with (
        serve(Simulator(scene)) as server,
        Terminal([CIWATCH, TARGET, "--wait"], environment(tmp_path, server)) as terminal,
    ):
        terminal.until("Waiting: ● Pending · 1 running")
        terminal.press("\x03")
        assert terminal.exit_code() == 130
    assert b"Traceback" not in terminal.output


@pytest.mark.parametrize(
    ("editor", "words"), [("echo editing", b"editing +"), ("no-such-editor", b"Cannot start the editor")]
)
def test_the_screen_comes_back_after_the_editor(tmp_path, editor, words):
    with Terminal([CIWATCH, "--demo", "large"], environment(tmp_path, EDITOR=editor)) as terminal:
        terminal.until("5> ")
        terminal.press("e")
        terminal.until(lambda: words in terminal.output and terminal.output.count(b"\x1b[?1049h") == 2)
        terminal.until("1 Jobs")
        terminal.press("2")
        terminal.until("Causes")


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": ""}])
def test_ascii_and_no_color(tmp_path, red, env):
    with Terminal([CIWATCH, TARGET, "--ascii"], environment(tmp_path, red, **env)) as terminal:
        terminal.until("assert 3 == 4")
        terminal.until(">X")
        terminal.press("?")
        terminal.until("passed on retry")
    assert terminal.output.isascii()
    assert (b"38;5;" in terminal.output) == (not env)


def test_a_piped_log_opens_in_the_viewer_with_keys_from_the_terminal(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, pytest_failure().encode())
    os.close(writing)
    with Terminal([CIWATCH, "--log", "-"], environment(tmp_path), stdin=reading) as terminal:
        os.close(reading)
        terminal.until("short test summary info")
        terminal.press("q")
        assert terminal.exit_code() == 0
    assert {each.name for each in tmp_path.iterdir()} <= {".cache"}
