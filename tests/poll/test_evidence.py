"""The absence of bad news is no good news."""

from functools import partial

import pytest

from ciwatch.model.errors import AuthError
from ciwatch.model.scope import Scope
from ciwatch.simulator.scene import NEVER, SimulatedToken
from ciwatch.triage.merging import Obstacle
from ciwatch.ui.alerts import StepAlerts
from tests.poll.watching import head, one_job_world, pull_world, recording, verdicts
from tests.support import faults

RED = {"conclusion": "failure"}
REFUSALS = {
    "a proxy's 404": lambda **when: faults.HtmlBody(404, **when),
    "a proxy's 403": lambda **when: faults.HtmlBody(403, **when),
    "a gateway's 403": lambda **when: faults.GatewayJson(403, **when),
    "a gateway's 404": lambda **when: faults.GatewayJson(404, **when),
    "GitHub's 403": lambda **when: faults.HttpStatus(403, "Resource not accessible by integration", **when),
    "GitHub's 404": lambda **when: faults.HttpStatus(404, "Not Found", **when),
}
BAD_NEWS = {
    "/rules/": lambda world: world.scene.require("missing"),
    "/branches/": lambda world: world.scene.require("missing", classic=True),
    "/check-runs": lambda world: world.scene.check(head(world), "sonar", **RED),
    "/status$": lambda world: world.scene.status(head(world), "deploy", "failure"),
}


async def ever_passed(world, seconds=120):
    async with recording(world) as (_, seen):
        await world.clock.advance(seconds)
    return any(board.verdict == "passed" for _, board in seen)


@pytest.mark.parametrize("path", BAD_NEWS)
@pytest.mark.parametrize("refusal", REFUSALS)
async def test_one_refusal_hides_nothing(path, refusal):
    world = one_job_world()
    BAD_NEWS[path](world)
    world.github.faults.append(fault := REFUSALS[refusal](path=path, times=1))
    assert not await ever_passed(world, 20)
    assert fault.struck


@pytest.mark.parametrize("path", BAD_NEWS)
@pytest.mark.parametrize("refusal", [name for name in REFUSALS if "GitHub" not in name])
async def test_only_github_can_close_a_source(path, refusal):
    world = one_job_world()
    world.github.faults.append(REFUSALS[refusal](path=path))
    assert not await ever_passed(world)


async def test_a_clean_merge_state_vouches_for_what_github_refuses():
    world = one_job_world()
    world.scene.tokens["demo"] = SimulatedToken(checks=False, rules=False)
    report = await world.report()
    assert (report["verdict"], report["unreadable"]) == ("passed", ["checks", "required checks"])


@pytest.mark.parametrize(
    ("token", "path", "permission"),
    [
        (SimulatedToken(checks=False), "/check-runs", "Checks"),
        (SimulatedToken(statuses=False), "/status$", "Commit statuses"),
        (SimulatedToken(rules=False), "/rules/", "Metadata"),
    ],
)
async def test_bad_news_that_the_token_may_not_read_is_no_pass(token, path, permission):
    world = one_job_world()
    world.scene.tokens["demo"] = token
    BAD_NEWS[path](world)
    report = await world.report()
    assert (report["verdict"], report["merge"]["state"]) == ("pending", "blocked")
    assert permission in report["notices"][0]
    assert not await ever_passed(world)


async def test_only_judges_the_readable_checks_that_it_names_but_is_not_ready():
    world = one_job_world()
    world.scene.tokens["demo"] = SimulatedToken(checks=False)
    BAD_NEWS["/check-runs"](world)
    board = await world.board(scope=Scope(only=("test",)))
    assert (board.verdict, board.merging.state) == ("passed", "unknown")


@pytest.mark.parametrize(("review", "expected"), [(None, "passed"), ("review_required", "pending")])
async def test_required_needs_githubs_word_that_it_would_merge_where_checks_are_unreadable(review, expected):
    world = one_job_world()
    world.scene.tokens["demo"], world.scene.pulls[0].review = SimulatedToken(checks=False), review
    world.scene.require("test")
    BAD_NEWS["/check-runs"](world)
    assert (await world.board(scope=Scope(required=True))).verdict == expected


@pytest.mark.parametrize(("state", "expected"), [("success", "passed"), ("pending", "pending")])
@pytest.mark.parametrize("target", ["acme/reactor#1", "https://github.com/acme/reactor/commit/{sha}"])
async def test_the_rollup_vouches_where_the_merge_state_cannot(target, state, expected):
    world = one_job_world()
    world.scene.pulls[0].review = "review_required"
    world.scene.status(head(world), "deploy", state)
    world.github.faults.append(REFUSALS["GitHub's 403"](path="/status$"))
    assert (await world.report(target.format(sha=head(world))))["verdict"] == expected


async def test_a_pass_and_ready_expire_while_the_quota_keeps_them_from_being_confirmed():
    world = one_job_world()
    async with world.watching() as watch:
        await world.clock.until(lambda: watch.board.merging.state == "ready")
        news = partial(StepAlerts().news, now=0, settled=True, reruns_to_come=False)
        news(watch.board)
        world.github.quota().used = 4990
        await world.clock.advance(300)
        assert news(watch.board) is None
        assert (watch.board.verdict, watch.board.merging.state) == ("pending", "blocked")
        await world.clock.run(watch.refresh())
        await world.clock.advance(1)
        assert (watch.board.verdict, watch.board.merging.state) == ("passed", "ready")
        assert news(watch.board) is None


@pytest.mark.parametrize("used", [0, 4400, 4480])
async def test_requested_changes_end_ready_at_the_next_poll_however_short_the_quota_is(used):
    world = one_job_world()
    async with world.watching() as watch:
        await world.clock.until(lambda: watch.board.merging.state == "ready")
        world.github.quota().used, world.scene.pulls[0].review = used, "changes_requested"
        await world.clock.run(watch.refresh())
        await world.clock.advance(1)
        assert watch.board.merging.obstacles == (Obstacle.CHANGES_REQUESTED,)


async def test_a_newly_required_check_ends_a_pass_at_the_next_poll():
    world = one_job_world()
    async with world.watching() as watch:
        world.scene.require("new check")
        await world.clock.advance(10)
        assert watch.board.unreported == ("new check",)


COPILOT_REVIEW = {"event": "dynamic", "path": "dynamic/agents/copilot-pull-request-reviewer"}


async def test_a_failed_review_by_copilot_decides_nothing():
    world = one_job_world()
    world.scene.run("Copilot code review", **COPILOT_REVIEW).job("Agent", **RED)
    report = await world.report()
    assert (report["verdict"], report["causes"], report["merge"]["state"]) == ("passed", [], "ready")


@pytest.mark.parametrize("event", ["pull_request_review", "pull_request_review_comment"])
@pytest.mark.parametrize(
    ("actor", "earlier", "expected"),
    [("Copilot", {}, "passed"), ("Copilot", RED, "failed"), ("lisa", {}, "blocked")],
)
async def test_a_run_that_is_held_because_of_copilot_decides_nothing_and_hides_nothing(
    event, actor, earlier, expected
):
    world = one_job_world()
    world.scene.run("Reviews", event=event, at=-900).job("count", **earlier)
    world.scene.run("Reviews", event=event, actor=actor, conclusion="action_required")
    assert (await world.report())["verdict"] == expected


async def test_a_source_that_was_read_and_is_now_refused_is_failing():
    world = one_job_world(start=-5, end=30)
    world.github.faults.append(REFUSALS["GitHub's 403"](path="/check-runs", start=5))
    async with recording(world) as (watch, seen):
        await world.clock.advance(200)
    assert verdicts(seen) == ["pending"]
    assert isinstance(watch.board.snapshot.failing["checks"], AuthError)


def pushed_world(at):
    world = one_job_world(start=-900, end=-800)
    world.scene.run(sha=world.scene.push(world.scene.pulls[0], at=at), at=at).job("test", end=NEVER)
    return world


@pytest.mark.parametrize("path", ["/pulls/1$", "/commits/[^/]+$", "/pulls/1$|/commits/[^/]+$"])
@pytest.mark.parametrize("start", [0, 20])
async def test_one_stale_answer_does_not_lead_back_to_a_green_commit(path, start):
    world = pushed_world(-100)
    world.github.faults.append(faults.StaleAnswer(as_of=-200, path=path, start=start, times=1))
    assert not await ever_passed(world)


async def test_a_pull_request_that_lags_behind_its_branch_is_pending():
    world = pushed_world(-10)
    world.scene.pulls[0].lag = 60
    assert (await world.report())["verdict"] == "pending"
    assert not await ever_passed(world)


async def test_a_forced_push_back_to_an_earlier_commit_is_followed():
    world = pushed_world(-100)
    async with recording(world) as (watch, _):
        world.scene.pulls[0].commits.pop()
        await world.clock.advance(60)
        assert (watch.board.snapshot.subject.sha, watch.board.verdict) == (head(world), "passed")


@pytest.mark.parametrize(
    ("path", "total_agrees"),
    [("/status$", False), ("/status$", True), ("/check-runs", False), ("/runs$", False), ("/jobs$", False)],
)
async def test_a_list_that_disagrees_with_itself_is_failing(path, total_agrees):
    world = one_job_world()
    world.scene.status(head(world), "licence")
    if path in BAD_NEWS:
        BAD_NEWS[path](world)
    elif path == "/runs$":
        world.scene.run("Broken", conclusion="startup_failure")
    else:
        world.scene.tokens["demo"] = SimulatedToken(checks=False)
        world.scene.runs[0].job("extra", **RED, allowed_to_fail=True)
        world.scene.require("extra")
    world.github.faults.append(faults.ShortList(total_agrees, path=path))
    async with recording(world) as (watch, seen):
        await world.clock.advance(30)
    assert verdicts(seen) == ["pending"]
    assert watch.board.snapshot.failing


async def test_the_start_keeps_within_the_quota_that_is_left():
    world = pull_world()
    for number in range(55):
        world.scene.run(f"Workflow {number}").job("test")
    world.github.quota().used = 4900
    assert (await world.report())["verdict"] == "passed"
    assert world.github.charged < 100
    assert all(each.status != 403 for each in world.github.requests)
