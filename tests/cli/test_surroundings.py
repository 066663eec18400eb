"""Whatever fails around the installed command gets a sentence or is survived."""

import json
import os
import resource
import shutil
import signal
import subprocess

import pytest

from tests.support.scenes import pull_request, pytest_failure
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, Terminal, environment, run

TARGET = "acme/reactor#1"
CAUSE = "assert 3 == 4"


@pytest.fixture
def red():
    scene, _, ci = pull_request(title="Déjà vu")
    ci.job("test", conclusion="failure", log=pytest_failure())
    ci.job("lint")
    with serve(Simulator(scene)) as server:
        yield server


def shell(line, env, **options):
    command = ["sh", "-c", line, CIWATCH, TARGET]
    return subprocess.run(command, env=env, cwd=env["HOME"], capture_output=True, timeout=60, **options)


@pytest.mark.parametrize("typed", [b"\x1b[MC\x84%", b"\xe9", b"\xff\xfe\x00", b"\x1b[<999;0;0M", b"\xf0\x9f"])
def test_the_screen_outlives_any_bytes(tmp_path, red, typed):
    with Terminal([CIWATCH, TARGET], environment(tmp_path, red)) as terminal:
        terminal.until(CAUSE)
        os.write(terminal.master, typed + b"2")
        terminal.until("Causes")
        terminal.press("q")
        assert terminal.exit_code() == 0
    assert b"Traceback" not in terminal.output


@pytest.mark.parametrize("redirection", ["2>errors", "2>&-", "</dev/null", "<&-"])
def test_the_screen_is_drawn_wherever_the_other_streams_go(tmp_path, red, redirection):
    command = ["sh", "-c", f'exec "$0" "$1" {redirection}', CIWATCH, TARGET]
    with Terminal(command, environment(tmp_path, red)) as terminal:
        terminal.until(CAUSE)
        terminal.press("q")
        assert terminal.exit_code() == 0


def test_ctrl_z_suspends_and_fg_brings_the_screen_back(tmp_path, red):
    with Terminal(["bash", "--norc", "-i"], environment(tmp_path, red, PS1="$ ")) as terminal:
        terminal.press(f"{CIWATCH} '{TARGET}'\r")
        terminal.until(CAUSE)
        terminal.press("\x1a")
        terminal.until(lambda: b"Stopped" in terminal.output)
        terminal.press("fg\r")
        terminal.until(lambda: terminal.output.count(b"\x1b[?1049h") == 2)
        terminal.press("2")
        terminal.until("Causes")
        terminal.press("q")
        terminal.until(lambda: b"acme/reactor/pull/1" in terminal.output.rpartition(b"\x1b[?1049l")[2])


def test_a_temporary_folder_that_was_cleaned_away_is_made_again(tmp_path, red):
    with Terminal([CIWATCH, TARGET], environment(tmp_path, red)) as terminal:
        terminal.until(CAUSE)
        for folder in tmp_path.glob("ciwatch-*"):
            shutil.rmtree(folder)
        terminal.press("\r")
        terminal.until("short test summary info")


def test_a_full_disk_costs_the_cause_and_not_the_verdict(tmp_path, red):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))

    env = environment(tmp_path, red, PYTHONDONTWRITEBYTECODE="1")
    done = shell('"$0" "$1" --plain', env, preexec_fn=fill_disk)
    assert done.returncode == 1
    assert b"TMPDIR" in done.stdout + done.stderr
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_green_report_that_cannot_be_written_is_no_success(tmp_path, red, redirection):
    done = shell(f'"$0" "$1" --only lint {redirection}', environment(tmp_path, red))
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"Cannot write the output" in done.stderr


def test_a_working_folder_that_is_gone_does_not_matter_to_a_full_target(tmp_path, red):
    done = shell('mkdir gone && cd gone && rmdir ../gone && "$0" "$1" --json', environment(tmp_path, red))
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "failed")


@pytest.mark.parametrize(
    "locale",
    [
        {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"},
        {"LC_ALL": "xx_XX.NONE"},
        {"PYTHONIOENCODING": "latin-1"},
    ],
)
def test_any_locale(tmp_path, red, locale):
    env = environment(tmp_path, red, **locale)
    done = shell('"$0" "$1"', env)
    assert (done.returncode, done.stderr) == (1, b"")
    assert CAUSE.encode() in done.stdout
    with Terminal([CIWATCH, TARGET], env) as terminal:
        terminal.until(CAUSE)
        terminal.press("q")
        assert terminal.exit_code() == 0


@pytest.mark.parametrize(
    "proxies",
    [{"NO_PROXY": "fd00::/8,[::1]:80,*.x"}, {"all_proxy": "socks5://proxy.invalid", "no_proxy": "127.0.0.1"}],
)
def test_proxy_settings_that_do_not_apply_do_no_harm(tmp_path, red, proxies):
    done = run(TARGET, env=environment(tmp_path, red, **proxies))
    assert (done.returncode, done.stderr) == (1, "")


def test_the_browser_is_the_one_that_gh_is_set_to(tmp_path, red):
    env = environment(tmp_path, red, GH_CONFIG_DIR=str(tmp_path), BROWSER="false")
    (tmp_path / "config.yml").write_text("browser: sh -c 'echo $0 >opened'\n")
    os.mkfifo(tmp_path / "opened")
    with Terminal([CIWATCH, TARGET], env) as terminal:
        terminal.until(CAUSE)
        terminal.press("o")
        terminal.until("Opened")
        assert "/actions/runs/" in (tmp_path / "opened").read_text()


@pytest.mark.parametrize(
    ("flags", "code", "named"),
    [
        (["--only", "l*"], 0, "only l*"),
        (["--ignore", "CI / test"], 0, "CI / test"),
        (["--only", "CI"], 1, "only CI"),
        (["--only", "nothing"], 8, "nothing"),
        (["--required"], 8, "required"),
    ],
)
@pytest.mark.parametrize("kind", ["--plain", "--markdown"])
def test_a_scope_decides_and_is_named(tmp_path, red, flags, code, named, kind):
    done = run(TARGET, kind, *flags, env=environment(tmp_path, red))
    assert done.returncode == code
    assert named in done.stdout.replace("\\", "")


def test_inside_a_workflow_the_wait_leaves_out_its_own_job(tmp_path):
    scene, _, ci = pull_request()
    ci.job("test")
    ci.job("gate", start=-5, end=9000)
    with serve(Simulator(scene)) as server:
        env = environment(tmp_path, server, GITHUB_RUN_ID=str(ci.id), GITHUB_JOB="gate")
        done = run(TARGET, "--wait", env=env)
    assert done.returncode == 0
    assert "gate" in done.stdout


def test_a_saved_log_is_not_blamed_for_a_lack_of_temporary_space(tmp_path):
    (tmp_path / "job.log").write_text(pytest_failure())
    done = shell('ulimit -f 0; "$0" --log job.log', environment(tmp_path, PYTHONDONTWRITEBYTECODE="1"))
    assert done.returncode == 2
    assert b"TMPDIR" in done.stderr and b"job.log" not in done.stderr
