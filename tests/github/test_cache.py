"""The cache on disk: what a restart costs, and that nothing in it is believed unasked."""

import sqlite3
import zlib
from contextlib import closing
from random import Random

import pytest

from ciwatch.github import cache as caching
from ciwatch.github.cache import FILE_NAME, Cache, TokenCache
from ciwatch.model.errors import AuthError, CiwatchError, NotFoundError, TransientError
from ciwatch.simulator.scene import SimulatedToken
from ciwatch.simulator.scenes import large
from ciwatch.watch.inbox import Inbox
from tests.support.clock import FakeClock
from tests.support.faults import Hang, HtmlBody, HttpStatus, Offline
from tests.support.scenes import demo, pull_request, red
from tests.support.screen import on_screen
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import environment, run
from tests.support.world import World

OLD = red(test_sum="assert 1 == 2")


def red_world(folder):
    scene, _, ci = pull_request(author="octocat")
    ci.job("test", **OLD)
    return World(scene, cache=folder)


def stored(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        return b"".join(
            zlib.decompress(value) for (value,) in connection.execute("SELECT value FROM entries")
        )


def rings(screen):
    return [each for each in screen.sequences if "]9;" in each]


async def test_a_restart_with_nothing_changed_is_nearly_free_and_says_the_same(tmp_path):
    world = World(large.build(), cache=tmp_path)
    first = await world.report()
    world.github.requests.clear()
    assert await world.report() == first
    assert sum(each.charged for each in world.github.requests) <= 5
    assert not world.requests("/logs")


async def test_a_change_since_the_last_start_is_seen(tmp_path):
    scene, _, ci = pull_request()
    ci.job("test")
    world = World(scene, cache=tmp_path)
    assert (await world.report())["verdict"] == "passed"
    ci.job("lint", **OLD)
    assert (await world.report())["verdict"] == "failed"


async def test_with_no_network_a_report_fails(tmp_path):
    world = red_world(tmp_path)
    await world.report()
    world.github.faults.append(Offline())
    with pytest.raises(TransientError):
        await world.report()


async def test_with_no_network_the_screen_shows_what_it_knew_and_its_age_until_github_answers(tmp_path):
    world = red_world(tmp_path)
    await world.report()
    await world.clock.advance(600)
    world.github.faults.append(Offline(end=world.github.now + 60))
    async with on_screen(world) as screen:
        await screen.play(5)
        await screen.until("assert 1 == 2")
        assert "? Unconfirmed" in screen.lines[1]
        assert "Cached 10 minutes ago. Cannot reach" in screen.lines[-2]
        await screen.press("R")
        assert "has not confirmed" in screen.message
        await screen.play(90)
        assert "✗ Failed" in screen.lines[1]
        assert "Cached" not in screen.text


@pytest.mark.parametrize("change", ["failure", "push"])
async def test_a_remembered_pass_is_never_a_verdict_or_news(tmp_path, change):
    scene, pull, ci = pull_request()
    ci.job("test")
    world = World(scene, cache=tmp_path)
    await world.report()
    (ci if change == "failure" else scene.run("CI", sha=scene.push(pull, at=-1), at=-1)).job(
        "lint", start=-1, end=0, **OLD
    )
    world.github.faults.append(Hang(times=1))
    async with on_screen(world) as screen:
        assert screen.app.commit_screen.watched.board.verdict == "pending"
        assert screen.lines[1].strip() == "? Unconfirmed · 1 passed"
        await screen.play(30)
        assert "✗ Failed" in screen.lines[1]
        assert not rings(screen)


async def test_the_inbox_starts_with_its_rows_unconfirmed(tmp_path):
    world = demo(at=70)
    world.cache = tmp_path
    async with world.inbox():
        pass
    world.github.faults.append(Hang(times=1))
    async with on_screen(world, inbox=True) as screen:
        await screen.until("Fuse truncations")
        assert "Asking GitHub" in screen.text
        assert "unconfirmed: 6 of" in screen.text
        assert "ready to merge" not in screen.text
        await world.clock.advance(60)
        await screen.until(lambda: "ready to merge" in screen.text and "unconfirmed" not in screen.text)


async def test_what_one_token_read_is_not_shown_to_another(tmp_path):
    world = red_world(tmp_path)
    await world.report()
    world.scene.tokens["second"] = SimulatedToken()
    world.env["GH_TOKEN"] = "second"
    world.github.requests.clear()
    await world.report()
    assert world.requests("/logs")
    assert world.requests("/status")[0].status == 200


async def test_changed_code_reads_the_logs_again(tmp_path, monkeypatch):
    world = red_world(tmp_path)
    await world.report()
    monkeypatch.setattr(caching, "_code_digest", lambda: "another")
    world.github.requests.clear()
    await world.report()
    assert world.requests("/logs")


async def test_it_is_private_and_holds_no_token_or_signed_link(tmp_path):
    world, token = red_world(tmp_path / "new"), "ghp_a1b2c3d4e5"
    world.scene.tokens[token], world.env["GH_TOKEN"] = SimulatedToken(), token
    for name, text in (("link", "https://x.invalid/a?sig=abcdefgh123"), ("echo", token)):
        world.scene.runs[-1].job(name, conclusion="failure", log=f"Error: cannot use {text}")
    await world.report()
    assert b"assert 1 == 2" in stored(world.cache)
    assert not any(each in stored(world.cache) for each in (b"sig=", token.encode()))
    assert not any(each.stat().st_mode & 0o077 for each in (world.cache, *world.cache.iterdir()))


@pytest.mark.parametrize("damage", ["noise", "cut", "values", "schema", "file for a folder", "locked"])
async def test_a_damaged_cache_changes_nothing(tmp_path, damage):
    world = red_world(tmp_path / "cache")
    expected, path = await world.report(), tmp_path / "cache" / FILE_NAME
    other = sqlite3.connect(path, isolation_level=None)
    if damage in ("noise", "cut"):
        path.write_bytes(Random(1).randbytes(9000) if damage == "noise" else path.read_bytes()[:5000])
    elif damage == "values":
        other.execute("UPDATE entries SET value = ?", [zlib.compress(b"\x93\x01\x02\x03")])
    elif damage == "schema":
        other.executescript("DROP TABLE entries; CREATE TABLE entries (other)")
    elif damage == "locked":
        other.execute("BEGIN EXCLUSIVE")
    else:
        world.cache = path / "below"
    assert [await world.report() for _ in range(2)] == [expected] * 2
    other.close()


@pytest.mark.parametrize("value_bytes", [100, 2100, 150_000])
def test_its_files_are_bounded_in_size_and_its_entries_in_age(tmp_path, monkeypatch, value_bytes):
    monkeypatch.setattr(caching, "MAX_BYTES", 3_000_000 if value_bytes > 100 else 500_000)
    clock, largest = FakeClock(), 0
    count = 2 * caching.MAX_BYTES // (value_bytes + 100)
    with closing(Cache(tmp_path, clock)) as cache:
        token_cache = TokenCache(cache, "https://api", "secret")
        for number in range(count):
            clock.set(number)
            token_cache.put(number, Random(number).randbytes(value_bytes), "acme/reactor")
            largest = max(largest, sum(each.stat().st_size for each in tmp_path.iterdir()))
        assert caching.MAX_BYTES * 0.8 < largest <= caching.MAX_BYTES
        assert [number for number in (0, count - 1) if token_cache.get(number, bytes)] == [count - 1]
        clock.set(count + caching.MAX_AGE)
        assert token_cache.get(count - 1, bytes) is None


async def test_a_file_of_the_first_layout_is_deleted_unread(tmp_path):
    with closing(sqlite3.connect(tmp_path / "cache.sqlite3")) as old:
        old.execute("PRAGMA journal_mode = WAL")
        old.execute("CREATE TABLE entries (key BLOB PRIMARY KEY, written REAL, size INTEGER, value BLOB)")
        assert (await red_world(tmp_path).report())["verdict"] == "failed"
        assert all(each.name.startswith(FILE_NAME) for each in tmp_path.iterdir())


@pytest.mark.parametrize("lock", ["EXCLUSIVE", "IMMEDIATE"])
async def test_locks_that_never_work_are_waited_for_only_a_few_times(tmp_path, caplog, lock):
    await red_world(tmp_path).report()
    with (
        closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as other,
        caplog.at_level("DEBUG"),
    ):
        other.execute(f"BEGIN {lock}")
        await World(large.build(), cache=tmp_path).report()
    assert caplog.text.count("database is locked") == 3


REFUSALS = {
    "a revoked token": lambda world: world.scene.tokens.pop("demo"),
    "a hidden repository": lambda world: world.github.faults.append(HttpStatus(404, "Not Found")),
    "hidden runs": lambda world: world.github.faults.append(HttpStatus(404, "Not Found", path="/actions/")),
    "single sign-on": lambda world: world.scene.tokens.update(demo=SimulatedToken(saml=True)),
}


@pytest.mark.parametrize("is_locked", [False, True])
@pytest.mark.parametrize("refusal", REFUSALS)
async def test_what_github_refuses_is_forgotten(tmp_path, refusal, is_locked):
    world = red_world(tmp_path)
    await world.report()
    REFUSALS[refusal](world)
    with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE" if is_locked else "SELECT 1")
        with pytest.raises((AuthError, NotFoundError)):
            await world.report()
    assert not (tmp_path / FILE_NAME).exists() or stored(tmp_path) == b""


@pytest.mark.parametrize("refusal", REFUSALS)
async def test_a_screen_that_is_open_when_the_refusal_comes_leaves_nothing_behind(tmp_path, refusal):
    world = red_world(tmp_path)
    async with world.watching():
        await world.clock.advance(20)
        REFUSALS[refusal](world)
        await world.clock.advance(20)
    assert stored(tmp_path) == b""


async def test_a_refusal_leaves_other_repositories_and_a_wrong_number_leaves_its_own(tmp_path):
    world = red_world(tmp_path)
    await world.report()
    for target in ("acme/misspelt#1", "acme/reactor#99"):
        with pytest.raises(NotFoundError):
            await world.report(target)
    assert b"assert 1 == 2" in stored(tmp_path)


async def test_a_log_that_turns_out_deleted_is_forgotten(tmp_path):
    world = red_world(tmp_path)
    await world.report()
    world.scene.runs[0].jobs[0].log_state = "never"
    async with world.watching() as watch:
        with pytest.raises(CiwatchError):
            await world.clock.run(watch.downloads.log(watch.board.runs[0].jobs[0]))
    assert b"assert 1 == 2" not in stored(tmp_path)


async def test_a_revoked_tokens_inbox_ends_and_is_forgotten(tmp_path):
    world = red_world(tmp_path)
    async with world.inbox():
        pass
    del world.scene.tokens["demo"]
    async with world.watcher(world.target()) as watcher:
        inbox = await Inbox(watcher, None, warm=True).start()
        await world.clock.advance(1)
        with pytest.raises(AuthError):
            await anext(inbox.changes())
        await inbox.close()
    assert stored(tmp_path) == b""


@pytest.mark.parametrize(
    ("status", "content_type"), [(200, "text/html"), (404, "text/html"), (200, "text/plain")]
)
async def test_a_proxys_page_in_place_of_a_log_is_no_cause_and_is_not_kept(tmp_path, status, content_type):
    world = red_world(tmp_path)
    world.github.faults.append(HtmlBody(status, content_type, path="/blobs/"))
    (cause,) = (await world.board()).causes
    assert "check any proxy" in cause.finding.remark
    assert b"sign in" not in stored(tmp_path)
    world.github.faults.clear()
    assert "assert 1 == 2" in (await world.report())["causes"][0]["headline"]


def test_no_cache_clear_cache_and_the_demo(tmp_path):
    scene, folder = red_world(None).scene, tmp_path / "caches" / "ciwatch"
    with serve(Simulator(scene)) as server:
        env = environment(tmp_path, server, XDG_CACHE_HOME=str(folder.parent))
        assert run(scene.target, "--no-cache", env=env).returncode == 1
        assert run("--demo", "--plain", env=env).returncode == 0
        assert not folder.exists()
        assert run(scene.target, env=env).returncode == 1
        assert list(folder.iterdir())
        assert run("--clear-cache", env=env).returncode == 0
        assert not list(folder.iterdir())
