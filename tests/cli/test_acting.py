"""`--rerun`, `--save-logs`, `--against` and `--inbox`, with the installed command."""

import json
import signal
import subprocess

import pytest

from ciwatch.simulator.scene import SimulatedToken
from tests.support.faults import Hang
from tests.support.logs import fixture, job_log
from tests.support.scenes import HOSTILE, pull_request, red
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, Terminal, environment, run, wait_for

TARGET = "acme/reactor#1"


def two_failures(**more):
    scene, _, ci = pull_request()
    scene.reaction_seconds, scene.longest_retry = 0, 1
    ci.job("install", conclusion="failure", log=fixture("npm-503"), passes_on_retry=True)
    ci.job("test", **red(test_x="boom"), **more)
    return Simulator(scene), ci


def posts(github):
    return [each.path.partition("/actions/")[2] for each in github.requests if "/rerun" in each.path]


def test_rerun_flaky_sends_only_the_excused_and_waits_for_the_new_attempt(tmp_path):
    github, ci = two_failures()
    outage = ci["install"].id
    with serve(github) as server:
        done = run(TARGET, "--rerun", "flaky", "--wait", "--json", env=environment(tmp_path, server))
    (report,) = json.loads(done.stdout)["runs"]
    assert (done.returncode, posts(github), report["attempt"]) == (1, [f"jobs/{outage}/rerun"], 2)
    assert {job["name"]: job["state"] for job in report["jobs"]} == {"install": "passed", "test": "failed"}


def test_rerun_failed_reports_the_new_attempt_as_pending(tmp_path):
    github, ci = two_failures()
    github.scene.longest_retry = 9000
    for job in ci.jobs:
        job.seconds = 9000
    with serve(github) as server:
        done = run(TARGET, "--rerun", "failed", env=environment(tmp_path, server))
    assert (done.returncode, posts(github)) == (8, [f"runs/{ci.id}/rerun-failed-jobs"])


def test_a_rerun_that_github_cannot_take_yet_is_named(tmp_path):
    github, _ = two_failures(start=-5, end=9000)
    with serve(github) as server:
        done = run(TARGET, "--rerun", "failed", env=environment(tmp_path, server))
    assert (done.returncode, posts(github)) == (1, [])
    assert "Not re-run" in done.stderr


@pytest.mark.parametrize(("flags", "words"), [(["--read-only"], "--read-only"), ([], "GitHub refused")])
def test_a_rerun_that_is_refused_is_an_error(tmp_path, flags, words):
    github, _ = two_failures()
    github.scene.tokens["demo"] = SimulatedToken(write=False)
    with serve(github) as server:
        done = run(TARGET, "--rerun", "failed", *flags, env=environment(tmp_path, server))
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def many_failures(count):
    scene, pull, _ = pull_request()
    scene.runs.clear()
    for number in range(count):
        scene.run(f"W{number}").job("test", conclusion="failure")
    return scene, pull


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_an_interrupted_rerun_says_what_was_sent_and_what_was_not(tmp_path, number):
    github = Simulator(many_failures(4)[0])
    github.faults.append(Hang(path=f"/runs/{github.scene.runs[1].id}/rerun"))
    command = [CIWATCH, TARGET, "--rerun", "failed"]
    with serve(github) as server, Terminal(command, environment(tmp_path, server)) as terminal:
        wait_for(lambda: len(posts(github)) == 2)
        terminal.process.send_signal(number)
        assert terminal.exit_code() == 128 + number
    assert terminal.output.decode().splitlines() == [
        "ciwatch: Re-run of the failed jobs of W0 #101 requested.",
        "ciwatch: W1 #101: the request was on its way, and may have taken effect.",
        "ciwatch: Not sent: W2 #101, W3 #101. The sending was stopped.",
    ]


def test_save_logs_writes_plain_text_under_safe_names(tmp_path):
    scene, _, ci = pull_request()
    ci.job("../../x", conclusion="failure", log=f"\x1b[31merror\x1b[0m: {HOSTILE}")
    ci.job("gone", conclusion="failure", log_state="expired")
    ci.job("green")
    with serve(Simulator(scene)) as server:
        done = run(TARGET, "--save-logs", "--dir", "logs", env=environment(tmp_path, server))
    (saved,) = (tmp_path / "logs").iterdir()
    assert (done.returncode, done.stdout) == (2, f"logs/{saved.name}\n")
    assert "CI / gone: The log has expired" in done.stderr
    assert "error: [/]" in saved.read_text()
    assert "\x1b" not in saved.read_text()


def test_against_lists_what_changed(tmp_path):
    (tmp_path / "green").write_text(job_log("Successfully installed numpy-2.2.4\n"))
    (tmp_path / "red").write_text(job_log("Successfully installed numpy-2.3.0\n" + fixture("pytest")))
    done = run("--log", "red", "--against", "green", env=environment(tmp_path))
    assert "numpy 2.2.4 → 2.3.0" in done.stdout


def test_the_inbox_lists_and_exits_0_or_says_that_it_needs_a_token(tmp_path):
    github, _ = two_failures()
    with serve(github) as server:
        done = run("--inbox", "-R", "acme/reactor", "--json", env=environment(tmp_path, server))
        anonymous = run("--inbox", env=environment(tmp_path, server, GH_TOKEN=None))
    (row,) = json.loads(done.stdout)["pull_requests"]
    assert (done.returncode, row["verdict"], row["role"], len(row["causes"])) == (0, "failed", "other", 2)
    assert anonymous.returncode == 4
    assert "The inbox needs a token" in anonymous.stderr


@pytest.mark.parametrize(
    ("target", "title", "in_a_checkout"),
    [
        ([], "Inbox", False),
        (["acme/reactor"], "Pull requests of", False),
        (["acme/reactor"], "Pull requests of", True),
    ],
)
def test_only_a_terminal_gets_the_inbox_unasked(tmp_path, target, title, in_a_checkout):
    github, _ = two_failures()
    with serve(github) as server:
        env = environment(tmp_path, server)
        for command in ("init", "remote add origin https://github.com/acme/reactor") if in_a_checkout else ():
            subprocess.run(["git", *command.split()], cwd=tmp_path, env=env, check=True, capture_output=True)
        assert run(*target, env=env).returncode == 2
        with Terminal([CIWATCH, *target], env) as terminal:
            terminal.until(title)
            terminal.press("q")
            assert terminal.exit_code() == 0
