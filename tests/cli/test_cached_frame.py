"""The grey frame of a warm start, on a real terminal."""

import signal
import sqlite3
import zlib

import pyte
import pytest

from ciwatch.github.cache import FILE_NAME
from ciwatch.simulator.scene import SimulatedToken
from tests.support.scenes import pull_request, red
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, Terminal, environment

ENTER, LEAVE = b"\x1b[?1049h", b"\x1b[?1049l"
# The first thing that Textual writes after entering the full screen.
TEXTUAL_STARTS = b"\x1b[?1000h"


def start(scene, env, *arguments, size=(120, 40)):
    return Terminal([CIWATCH, scene.target, *arguments], env, size=size)


def watch_and_quit(scene, env, shows):
    with start(scene, env) as terminal:
        terminal.until(lambda: shows in terminal.text and "checked" in terminal.text)
        terminal.press("q")
        assert terminal.exit_code() == 0


def cached_frame(terminal):
    """What was on the screen when Textual took over."""
    terminal.until(lambda: TEXTUAL_STARTS in terminal.output)
    screen = pyte.Screen(120, 40)
    pyte.ByteStream(screen).feed(bytes(terminal.output).partition(TEXTUAL_STARTS)[0])
    return "\n".join(line.rstrip() for line in screen.display).strip("\n")


@pytest.fixture
def watched(tmp_path):
    scene, _, ci = pull_request()
    scene.tokens["second"] = SimulatedToken()
    ci.job("test", **red(test_sum="assert 1 == 2"))
    with serve(Simulator(scene)) as server:
        env = environment(tmp_path, server)
        watch_and_quit(scene, env, "assert 1 == 2")
        yield scene, env


def test_the_jobs_and_the_cause_are_there_before_textual_and_stay_until_it_paints(watched):
    with start(*watched) as terminal:
        title, verdict, step, *body, age = cached_frame(terminal).rstrip().split("\n")
        assert "acme/reactor #1" in title
        assert verdict.startswith(" ? Unconfirmed · 1 of 1 job failed")
        assert step.startswith(" Next: checking")
        assert age.startswith(" Cached")
        assert any("assert 1 == 2" in line for line in body)
        terminal.until("✗ Failed")
        assert terminal.output.count(ENTER) == 1
        assert b" ciwatch" not in terminal.output.partition(TEXTUAL_STARTS)[2]
        terminal.press("q")
        assert terminal.exit_code() == 0
        assert b"acme/reactor/pull/1" in terminal.output.rpartition(LEAVE)[2]


def test_enter_typed_before_the_terminal_is_set_up_opens_the_log(watched):
    with start(*watched) as terminal:
        terminal.press("\r")
        terminal.until(lambda: "/ search" in terminal.text and "assert 1 == 2" in terminal.text)
        terminal.press("qq")
        assert terminal.exit_code() == 0


def test_a_pass_is_shown_without_its_verdict_or_its_colour(tmp_path):
    scene, _, ci = pull_request()
    ci.job("test")
    with serve(Simulator(scene)) as server:
        env = environment(tmp_path, server)
        watch_and_quit(scene, env, "✓ Passed")
        with start(scene, env) as terminal:
            frame = cached_frame(terminal)
            assert frame.split("\n")[1] == " ? Unconfirmed · 1 passed"
            assert "Passed" not in frame and "ready to merge" not in frame
            assert b"38;" not in terminal.output.partition(TEXTUAL_STARTS)[0]


@pytest.mark.parametrize("difference", ["token", "size", "scope", "no cache"])
def test_it_is_only_for_the_same_start(watched, difference):
    scene, env = watched
    env = env | {"GH_TOKEN": "second"} if difference == "token" else env
    arguments = {"scope": ["--only", "te*"], "no cache": ["--no-cache"]}.get(difference, [])
    with start(scene, env, *arguments, size=(100 if difference == "size" else 120, 40)) as terminal:
        assert cached_frame(terminal) == ""


def test_it_can_be_ascii(watched):
    with start(*watched, "--ascii") as terminal:
        frame = cached_frame(terminal)
        assert "assert 1 == 2" in frame and frame.isascii()


@pytest.mark.parametrize("ending", ["signal", "error"])
def test_the_terminal_is_given_back_if_textual_never_starts(watched, ending):
    with start(*watched, *(["--theme", "no-such"] if ending == "error" else [])) as terminal:
        terminal.until(lambda: b"Unconfirmed" in terminal.output)
        if ending == "signal":
            terminal.process.send_signal(signal.SIGTERM)
        assert terminal.exit_code() != 0
        assert terminal.output.rfind(LEAVE) > terminal.output.rfind(ENTER)
        assert (b"There is no theme" in terminal.output.rpartition(LEAVE)[2]) == (ending == "error")


def test_a_signed_link_that_the_screen_has_wrapped_is_not_kept(tmp_path):
    scene, _, ci = pull_request()
    signature = "Zq9" * 40
    session = f"https://x.invalid/{'a' * 150}?sig={signature}"
    ci.job("test", conclusion="failure", log=f"Error: cannot use {session}")
    with serve(Simulator(scene)) as server:
        watch_and_quit(scene, environment(tmp_path, server), "Zq9Zq9")
    with sqlite3.connect(next(tmp_path.rglob(FILE_NAME))) as connection:
        values = [zlib.decompress(value) for (value,) in connection.execute("SELECT value FROM entries")]
    assert values and not any(b"Zq9Zq9" in value or b"Unconfirmed" in value for value in values)


@pytest.mark.parametrize("refusal", ["token", "repository"])
def test_nothing_is_painted_once_github_has_refused(watched, refusal):
    scene, env = watched
    scene.private = True
    scene.tokens = {} if refusal == "token" else {"demo": SimulatedToken(private=False)}
    for is_first in (True, False):
        with start(scene, env) as terminal:
            assert terminal.exit_code() in (2, 4)
            assert (b"assert 1 == 2" in terminal.output) == is_first


def test_keys_typed_over_the_frame_are_not_echoed_and_the_echo_comes_back(watched):
    import termios

    with start(*watched) as terminal:
        terminal.until(lambda: b"Cached" in terminal.output)
        terminal.press("/zzz")
        assert "zzz" not in cached_frame(terminal)
        terminal.until("zzz")
        terminal.press("\x03")
        assert terminal.exit_code() == 0
        assert termios.tcgetattr(terminal.master)[3] & termios.ECHO
