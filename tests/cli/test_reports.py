"""The installed command, over a real socket."""

import gzip
import json
import os
import socket
import subprocess
import sys

import psutil
import pytest

from ciwatch import __version__
from ciwatch.simulator.scene import Scene
from tests.support.faults import HtmlBody
from tests.support.scenes import pull_request, pytest_failure
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, environment, run, wait_for

TARGET = "acme/reactor#1"


def one_sentence(done, code, words):
    assert (done.returncode, done.stdout) == (code, "")
    assert done.stderr.count("\n") == 1
    assert words in done.stderr


@pytest.mark.parametrize(
    ("job", "verdict", "code"),
    [
        ({}, "passed", 0),
        ({"conclusion": "failure"}, "failed", 1),
        ({"conclusion": "cancelled"}, "cancelled", 1),
        ({"start": -5, "end": 9000}, "pending", 8),
    ],
)
def test_the_exit_code_follows_the_verdict(tmp_path, job, verdict, code):
    scene, _, ci = pull_request()
    ci.job("test", **job)
    with serve(Simulator(scene)) as server:
        done = run(TARGET, "--json", env=environment(tmp_path, server))
    assert (json.loads(done.stdout)["verdict"], done.returncode, done.stderr) == (verdict, code, "")
    assert {each.name for each in tmp_path.iterdir()} <= {".cache"}


def test_off_a_terminal_it_reports_plainly_and_never_imports_textual(tmp_path):
    scene, _, ci = pull_request()
    ci.job("test", conclusion="failure", log=pytest_failure())
    with serve(Simulator(scene)) as server:
        done = run(TARGET, "--debug", env=environment(tmp_path, server, PYTHONPROFILEIMPORTTIME="1"))
    assert "assert 3 == 4" in done.stdout
    assert "GET /repos/acme/reactor/pulls/1 200" in done.stderr
    assert "httpx" in done.stderr
    for unwanted in ("textual", "sig=", "Bearer"):
        assert unwanted not in done.stderr


def test_wait_gives_up_at_the_timeout_and_fails_fast(tmp_path):
    scene, _, ci = pull_request()
    ci.job("slow", start=-5, end=9000)
    with serve(Simulator(scene)) as server:
        env = environment(tmp_path, server)
        assert run(TARGET, "--wait", "--timeout", "2", env=env).returncode == 8
        ci.job("test", conclusion="failure", log=pytest_failure())
        done = run(TARGET, "--wait", "--fail-fast", "--markdown", env=env)
    assert done.returncode == 1
    assert done.stdout.startswith("**✗ Failed**")


def test_bad_access_gets_one_sentence_and_its_exit_code(tmp_path):
    scene = Scene(private=True)
    scene.pull()
    github = Simulator(scene)
    with serve(github) as server:
        env = environment(tmp_path, server)
        one_sentence(run("acme/reactor#9", env=env), 2, "has no pull request #9")
        one_sentence(run(TARGET, env=environment(tmp_path, server, GH_TOKEN=None)), 4, "gh auth login")
        one_sentence(run(TARGET, env=env | {"GH_TOKEN": "wrong"}), 4, "refused the token from GH_TOKEN")
        github.faults.append(HtmlBody())
        one_sentence(run(TARGET, env=env), 2, "is not the JSON of GitHub's API")


def test_no_network_no_repository_and_no_remote(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        env = environment(tmp_path, GITHUB_API_URL=f"http://127.0.0.1:{unheard.getsockname()[1]}")
        one_sentence(run(TARGET, env=env), 2, "Cannot reach 127.0.0.1")
        one_sentence(run(env=env), 2, "not in a git repository")
        subprocess.run(["git", "init", "-q"], cwd=tmp_path, env=env, check=True)
        one_sentence(run(env=env), 2, "no GitHub remote")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--fail-fast", "go with --wait"),
        ("--json --plain", "not allowed with"),
        ("--wait --timeout nan", "not a number of seconds"),
        ("--demo nope", "choose one of review"),
        ("--log a.log 12", "takes no target"),
        ("--jso", "unrecognized"),
    ],
)
def test_bad_arguments_get_one_sentence(tmp_path, arguments, words):
    one_sentence(run(*arguments.split(), env=environment(tmp_path)), 2, words)


def test_version_and_help_are_light(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "ciwatch"]
    version = subprocess.run([*command, "--version"], capture_output=True, text=True)
    helped = subprocess.run([*command, "--help"], capture_output=True, text=True)
    assert version.stdout == f"ciwatch {__version__}\n"
    assert "examples:" in helped.stdout
    assert "textual" not in helped.stderr
    assert "httpx" not in helped.stderr


def test_a_demo_report_exits_0_and_ascii_is_ascii(tmp_path):
    done = run("--demo", "--ascii", env=environment(tmp_path))
    assert (done.returncode, done.stdout.isascii()) == (0, True)
    assert "X Failed" in done.stdout


def test_a_closed_pipe_is_not_an_error(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [CIWATCH, "--demo", "--json"], env=environment(tmp_path), stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_download_saves_what_matches_and_fails_on_a_bad_digest(tmp_path):
    scene, _, ci = pull_request()
    ci.job("build", conclusion="failure")
    ci.artifact("wheel-1")
    ci.artifact("wheel-2", digest=None)
    ci.artifact("docs", digest="wrong")
    with serve(Simulator(scene)) as server:
        env = environment(tmp_path, server)
        done = run(TARGET, "--download", "wheel-*", "--dir", "out", env=env)
        one_sentence(run(TARGET, "--download", "docs", "--dir", "out", env=env), 2, "does not match")
        one_sentence(run(TARGET, "--download", "nope", env=env), 2, "there are docs, wheel-1, wheel-2")
    assert done.returncode == 0
    assert ["not verified" in line for line in done.stdout.splitlines()] == [False, True]
    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == ["wheel-1.zip", "wheel-2.zip"]


def test_a_saved_log_gives_the_same_cause_however_it_comes(tmp_path):
    log = pytest_failure() + "##[error]Process completed with exit code 1.\n"
    (tmp_path / "raw.log").write_text(log)
    env = environment(tmp_path)
    raw = run("--log", "raw.log", "--json", env=env)
    piped = run("--log", "-", "--json", env=env, stdin=log.replace("\n", "\r\n").encode("utf-16"))
    assert (raw.returncode, raw.stdout) == (0, piped.stdout)
    assert "assert 3 == 4" in json.loads(raw.stdout)["causes"][0]["headline"]


def test_a_log_that_is_empty_binary_or_missing_is_named(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "packed").write_bytes(gzip.compress(b"log"))
    for name, words in (
        ("empty", "empty"),
        ("packed", "not text"),
        ("missing", "No such file"),
        (".", "directory"),
    ):
        one_sentence(run("--log", name, env=environment(tmp_path)), 2, words)


def test_a_download_after_a_timeout_does_not_pass_for_complete(tmp_path):
    scene, _, ci = pull_request()
    ci.job("slow", start=-5, end=9000)
    ci.artifact("early")
    with serve(Simulator(scene)) as server:
        done = run(TARGET, "--wait", "--timeout", "2", "--download", "*", env=environment(tmp_path, server))
    assert (done.returncode, (tmp_path / "early.zip").exists()) == (8, True)


def test_a_signal_stops_the_reading_of_a_pipe(tmp_path):
    with subprocess.Popen(
        [CIWATCH, "--log", "-"], env=environment(tmp_path), stdin=subprocess.PIPE
    ) as process:
        # More than a pipe holds, so this returns only once the reading has begun.
        process.stdin.write(b"a line\n" * 100_000)
        process.stdin.flush()
        process.terminate()
        assert process.wait(60) == 143
    assert {each.name for each in tmp_path.iterdir()} <= {".cache"}


@pytest.mark.parametrize(
    ("fields", "job", "action", "code"),
    [
        ({}, {}, "merge", 0),
        ({"state": "merged"}, {"conclusion": "failure"}, "none", 0),
        ({"state": "closed"}, {}, "none", 1),
        ({"mergeable": False}, {}, "resolve_conflict", 1),
        ({}, {"start": -5, "end": 9000}, "wait", 8),
    ],
)
def test_the_exit_code_of_next_follows_the_step(tmp_path, fields, job, action, code):
    scene, _, ci = pull_request(**fields)
    ci.job("test", **job)
    with serve(Simulator(scene)) as server:
        done = run(TARGET, "--next", "--json", env=environment(tmp_path, server))
    assert (json.loads(done.stdout)["next"]["action"], done.returncode, done.stderr) == (action, code, "")


def test_a_search_chooses_the_inboxs_rows(tmp_path):
    scene = Scene()
    scene.pull(1, author="octocat")
    scene.pull(2, author="mona", base="release", reviewers=["octocat"])
    scene.pull(3, author="mona", state="merged")
    with serve(Simulator(scene)) as server:
        found = [
            json.loads(run("--inbox", "--json", "--search", query, env=environment(tmp_path, server)).stdout)
            for query in ("author:mona", "is:merged")
        ]
    rows = [
        [(row["pull_request"], row["role"], row["base_branch"]) for row in each["pull_requests"]]
        for each in found
    ]
    assert rows == [[(2, "reviewer", "release")], [(3, "other", "main")]]


def test_the_inboxs_report_gives_each_cause_the_blame_of_the_pull_requests_own(tmp_path):
    own, inbox = (
        json.loads(run("--demo", "--json", *more, env=environment(tmp_path)).stdout)
        for more in ((), ["--inbox"])
    )
    blames = [cause["blame"] for cause in own["causes"]]
    assert {"pr", "base", "flaky"} <= set(blames)
    row = next(each for each in inbox["pull_requests"] if each["pull_request"] == 358)
    assert [cause["blame"] for cause in row["causes"]] == blames


@pytest.mark.skipif(sys.platform != "linux", reason="it relies on how Linux hands a signal to a thread")
def test_a_signal_that_does_not_interrupt_the_read_of_a_pipe_stops_it_too(tmp_path):
    # Another thread takes the signal, which has the effect of one that comes just before the read.
    script = (
        "import signal, threading; from ciwatch.cli import main;"
        "threading.Thread(target=threading.Event().wait, daemon=True).start();"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]); main()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, "--log", "-"], env=environment(tmp_path), stdin=subprocess.PIPE
    ) as process:
        process.stdin.write(b"a line\n" * 100_000)
        process.stdin.flush()
        wait_for(lambda: psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)
        process.terminate()
        assert process.wait(60) == 143
