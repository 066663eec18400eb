"""Whatever goes wrong, the data stays, its age shows, and the watch recovers by itself."""

import pytest

from ciwatch.model.errors import AuthError
from ciwatch.simulator.scene import HOUR, NEVER, SimulatedToken
from tests.poll.watching import (
    POLLING_ONLY,
    errors,
    head,
    one_job_world,
    pull_world,
    recording,
    states,
    verdicts,
)
from tests.support import faults

API = "https://api.github.com"


def paged_world(**options):
    """The one failure is the first entry of page 2 of the job list."""
    world = pull_world(**options)
    run = world.scene.run(status="in_progress")
    for number in range(210):
        run.job(f"shard {number}", conclusion="failure" if number == 100 else None)
    return world


@pytest.mark.parametrize(
    ("fault", "arguments", "words"),
    [
        (faults.HttpStatus, [500], "HTTP 500"),
        (faults.HttpStatus, [502], "HTTP 502"),
        (faults.HttpStatus, [503], "HTTP 503"),
        (faults.Reset, [], "was cut"),
        (faults.Hang, [], "did not answer in time"),
        (faults.CutBody, [], "was cut"),
        (faults.HtmlBody, [200], "not the JSON"),
        (faults.HtmlBody, [403], "Something other than GitHub"),
        (faults.Offline, [], "Cannot reach api.github.com"),
    ],
)
async def test_ten_bad_minutes(fault, arguments, words):
    world = one_job_world(start=-5, end=100)
    world.github.faults.append(fault(*arguments, start=10, end=610))
    async with recording(world) as (watch, seen):
        await world.clock.advance(600)
        assert states(watch.board) == {"test": "running"}
        assert watch.session.now() - watch.board.snapshot.checked_at == pytest.approx(592, abs=2)
        assert words in errors(watch.board)
        await world.clock.advance(55)
        assert watch.session.now() - watch.board.snapshot.checked_at <= 25
    assert verdicts(seen) == ["pending", "passed"]
    assert len([each for each in world.github.requests if 10 <= each.time < 610]) < 1000


@pytest.mark.parametrize("fault", [faults.HttpStatus, faults.Reset, faults.CutBody, faults.HtmlBody])
async def test_one_stumble_is_never_seen(fault):
    world = one_job_world()
    world.github.faults += [fault(times=1), fault(start=5, times=1)]
    async with recording(world) as (_, seen):
        await world.clock.advance(20)
    assert [each.struck for each in world.github.faults] == [1, 1]
    assert verdicts(seen) == ["passed"]


async def test_a_502_at_large_pages_is_met_with_small_ones():
    world = paged_world()
    world.github.faults.append(faults.HttpStatus(502, per_page=100, path="/jobs$|/check-runs$"))
    async with world.watching(subscription=POLLING_ONLY) as watch:
        assert (watch.board.counts, errors(watch.board)) == ({"passed": 209, "failed": 1}, "")
        world.github.requests.clear()
        await world.clock.advance(60)
    assert {each.query["per_page"] for each in world.requests("/check-runs")} == {"30"}


@pytest.mark.parametrize("skips", [False, True])
async def test_a_page_that_shifts_is_noticed_and_read_again(skips):
    world = paged_world()
    world.scene.tokens["demo"] = SimulatedToken(checks=False)
    world.github.faults.append(faults.ShiftingPage(skips, path="/jobs$", end=5))
    async with world.watching(subscription=POLLING_ONLY) as watch:
        assert "changed while it was being read" in errors(watch.board)
        await world.clock.advance(10)
        assert (watch.board.counts, errors(watch.board)) == ({"passed": 209, "failed": 1}, "")


@pytest.mark.parametrize("fault", [faults.LinkLoop, faults.ForeignLink])
async def test_links_that_lead_astray_are_not_followed(fault):
    world = paged_world()
    world.github.faults.append(fault())
    async with world.watching(subscription=POLLING_ONLY) as watch:
        assert (watch.board.counts, errors(watch.board)) == ({"passed": 209, "failed": 1}, "")
    assert {each.origin for each in world.github.requests} == {API}
    assert len(world.github.requests) < 25


async def test_pages_are_read_though_a_proxy_drops_the_link_header():
    world = pull_world()
    for number in range(101):
        world.scene.status(head(world), f"item {number}", "failure" if number == 100 else "success")
    world.github.faults.append(faults.ChangedHeaders({"link": None}))
    assert (await world.board()).verdict == "failed"


async def test_a_poll_interval_on_a_polled_endpoint_is_obeyed_while_it_is_sent():
    world = one_job_world(start=-5, end=NEVER)
    world.github.faults.append(faults.ChangedHeaders({"x-poll-interval": "60"}, path="/runs$", end=30))
    async with world.watching(subscription=POLLING_ONLY):
        await world.clock.advance(70)
    assert [each.time for each in world.requests("/status")] == [0, 60, 68]


async def test_a_repository_renamed_before_the_watch_goes_by_its_new_name():
    world = one_job_world()
    world.scene.rename("acme/fusion")
    report = await world.report("acme/reactor#1")
    assert (report["repository"], report["verdict"]) == ("acme/fusion", "passed")


async def test_a_repository_renamed_in_mid_watch_is_followed_without_repeated_redirects():
    world = one_job_world(start=-5, end=50)
    async with recording(world) as (_, seen):
        world.scene.rename("acme/fusion")
        await world.clock.advance(60)
    assert verdicts(seen) == ["pending", "passed"]
    assert {each.time for each in world.github.requests if each.status == 301} == {8}


@pytest.mark.parametrize("job", [{"conclusion": "failure"}, {"start": -5, "end": NEVER}])
async def test_a_deleted_run_goes_and_the_one_before_it_stands(job):
    world = pull_world()
    world.scene.run(at=-900).job("older", conclusion="cancelled")
    world.scene.run(deleted=20).job("newer", **job)
    async with recording(world) as (watch, _):
        await world.clock.advance(90)
        assert (states(watch.board), errors(watch.board)) == ({"older": "cancelled"}, "")
        await world.clock.advance(60)
    assert max(each.time for each in world.github.requests if each.status == 404) < 90


async def test_lost_access_is_not_taken_for_deleted_runs():
    world = one_job_world(conclusion="failure")
    world.scene.private = True
    async with recording(world) as (watch, seen):
        world.scene.tokens["demo"] = SimulatedToken(private=False)
        await world.clock.advance(30)
        assert "check the token" in errors(watch.board)
        world.scene.tokens["demo"] = SimulatedToken()
        await world.clock.advance(30)
    assert (verdicts(seen), errors(watch.board)) == (["failed"], "")


@pytest.mark.parametrize("token", ["demo", None])
async def test_after_a_laptops_sleep_the_watch_catches_up_promptly(token):
    world = one_job_world({"token": token})
    pushed = world.scene.push(world.scene.pulls[0], at=2 * HOUR)
    world.scene.run().job("test", conclusion="failure")
    async with world.watching(subscription=POLLING_ONLY) as watch:
        await world.clock.advance(100)
        world.clock.jump(8 * HOUR)
        assert await world.clock.until(lambda: watch.board.verdict == "failed") <= 25
        assert watch.board.snapshot.subject.sha == pushed


@pytest.mark.parametrize("skew", [-5 * HOUR, 5 * HOUR])
async def test_a_wrong_local_clock_changes_neither_durations_nor_the_wait_for_a_reset(skew):
    world = one_job_world({"skew": skew}, start=-60, end=100)
    async with world.watching(subscription=POLLING_ONLY) as watch:
        assert watch.session.now() - watch.board.runs[0].jobs[0].started_at == pytest.approx(60, abs=2)
        assert watch.session.now() - watch.board.snapshot.checked_at < 2
        world.github.quota().used, world.github.quota().reset = 5000, 300
        assert 300 <= await world.clock.until(lambda: watch.board.verdict == "passed") <= 310


async def test_a_token_that_expires_is_read_again():
    world = one_job_world(start=-5, end=30)
    async with recording(world) as (_, seen):
        world.scene.tokens = {"fresh": SimulatedToken()}
        world.env["GH_TOKEN"] = "fresh"
        await world.clock.advance(40)
    assert verdicts(seen) == ["pending", "passed"]
    assert not any(board.snapshot.failing for _, board in seen)


@pytest.mark.parametrize("second_token", ["demo", "also-bad"])
async def test_after_a_401_nothing_is_asked_until_the_user_refreshes(second_token):
    world = one_job_world(start=-5, end=30)
    world.github.faults.append(faults.Unauthorized(start=5, end=100))
    async with world.watching(subscription=POLLING_ONLY) as watch:
        world.env["GH_TOKEN"] = second_token
        await world.clock.advance(600)
        assert "refused the token from GH_TOKEN" in errors(watch.board)
        assert states(watch.board) == {"test": "running"}
        assert max(each.time for each in world.github.requests) == 8
        world.env["GH_TOKEN"] = "demo"
        await watch.refresh()
        await world.clock.settle()
        assert watch.board.verdict == "passed"


async def test_saml_at_the_start_is_explained_without_its_link():
    world = one_job_world()
    world.scene.tokens["demo"] = SimulatedToken(saml=True)
    with pytest.raises(AuthError, match="SAML single sign-on") as raised:
        await world.board()
    assert "authorization_request" not in str(raised.value)


async def test_saml_in_mid_watch_is_outlasted():
    world = one_job_world()
    async with recording(world) as (watch, seen):
        world.scene.tokens["demo"] = SimulatedToken(saml=True)
        await world.clock.advance(20)
        assert "SAML" in errors(watch.board)
        world.scene.tokens["demo"] = SimulatedToken()
        await world.clock.advance(20)
    assert (verdicts(seen), watch.board.snapshot.unreadable) == (["passed", "pending", "passed"], ())


@pytest.mark.parametrize("token", [SimulatedToken(), SimulatedToken(checks=False)], ids=["feed", "lists"])
async def test_one_malformed_job_costs_the_pass_and_not_the_other_jobs(token):
    world = one_job_world()
    world.scene.tokens["demo"] = token
    broken = world.scene.runs[0].job("lint")
    world.github.faults.append(faults.MalformedJob(broken.id, end=30))
    async with recording(world) as (watch, seen):
        assert states(watch.board) == {"test": "passed"}
        assert "cannot be read" in errors(watch.board)
        await world.clock.advance(40)
    assert (verdicts(seen), watch.board.counts) == (["pending", "passed"], {"passed": 2})
