"""Which execution of a job decides, where a commit has several runs."""

import pytest

from ciwatch.report.markdown import markdown_report
from ciwatch.report.plain import plain_report
from ciwatch.simulator.scene import NEVER, Scene, SimulatedGate
from tests.poll.watching import head, one_job_world, pull_world, states
from tests.support.world import World

RED = {"conclusion": "failure"}
SKIPPED = {"conclusion": "skipped"}
SUPERSEDED = "Canceling since a higher priority waiting request for 'ci-topic' exists"


async def verdict(world, text=None):
    return (await world.board(text)).verdict


def branch_world():
    scene = Scene()
    scene.target = "https://github.com/acme/reactor/tree/main"
    return World(scene)


@pytest.mark.parametrize(
    ("again", "expected"), [({"end": NEVER}, "pending"), (RED, "failed"), ({}, "passed")]
)
async def test_an_old_run_that_is_run_again_is_the_latest(again, expected):
    world = pull_world()
    first = world.scene.run(at=-900)
    first.job("test")
    world.scene.run(at=-600).job("test")
    job = first.rerun(-300)["test"]
    for name, value in again.items():
        setattr(job, name, value)
    assert await verdict(world) == expected


async def test_a_job_carried_into_a_new_attempt_keeps_its_old_time():
    world = pull_world()
    first = world.scene.run(at=-900)
    first.job("test")
    first.job("lint", **RED, passes_on_retry=True)
    second = world.scene.run(at=-600)
    second.job("test", **RED)
    second.job("lint")
    first.rerun_failed(-300)
    board = await world.board()
    assert (board.verdict, states(board)) == ("failed", {"test": "failed", "lint": "passed"})


@pytest.mark.parametrize(
    ("later", "expected"),
    [(SKIPPED, "failed"), (None, "failed"), ({}, "passed"), ({"end": NEVER}, "pending")],
)
async def test_a_failure_stands_until_the_job_runs_again(later, expected):
    world = pull_world()
    first, second = world.scene.run(at=-900), world.scene.run(at=-300)
    for run, test in ((first, RED), (second, later)):
        run.job("changes")
        if test is not None:
            run.job("test", **test)
    board = await world.board()
    assert board.verdict == expected
    assert ("with results of #101" in board.groups[0].title) == (expected == "failed")


async def test_any_unfinished_run_keeps_it_pending():
    world = pull_world()
    world.scene.run(at=-900)
    world.scene.run(at=-300).job("test")
    assert await verdict(world) == "pending"


@pytest.mark.parametrize(("later", "expected"), [({}, "passed"), (SKIPPED, "failed")])
async def test_a_run_that_failed_with_no_jobs_counts_until_a_later_one_has_run(later, expected):
    world = pull_world()
    world.scene.run(at=-900, conclusion="startup_failure")
    world.scene.run(at=-300).job("test", **later)
    assert await verdict(world) == expected


@pytest.mark.parametrize(
    ("twin_has", "reason", "expected"),
    [
        (["test", "lint"], SUPERSEDED, "passed"),
        (["test"], SUPERSEDED, "cancelled"),
        (["test", "lint"], "The run was canceled by @octocat.", "cancelled"),
    ],
)
async def test_a_run_cancelled_by_its_twin(twin_has, reason, expected):
    world = pull_world()
    push, twin = world.scene.run(event="push", at=-300), world.scene.run(at=-295)
    for name in ("test", "lint"):
        push.job(name, seconds=100)
    push.cancel(-294, reason)
    for name in twin_has:
        twin.job(name)
    assert await verdict(world) == expected


async def test_a_failure_from_before_the_twin_cancelled_its_run_counts():
    world = pull_world()
    push, twin = world.scene.run(event="push", at=-300), world.scene.run(at=-200)
    push.job("lint", **RED)
    push.job("test", seconds=500)
    push.cancel(-199, SUPERSEDED)
    twin.job("lint")
    twin.job("test")
    assert await verdict(world) == "failed"


@pytest.mark.parametrize(("mergeable", "expected"), [(False, "blocked"), (None, "pending"), (True, "passed")])
async def test_a_conflict_keeps_the_pull_requests_own_runs_from_starting(mergeable, expected):
    world = pull_world()
    world.scene.pulls[0].mergeable = mergeable
    world.scene.run("CodeQL", event="dynamic").job("Analyze")
    report = await world.report()
    assert report["verdict"] == expected
    assert [each["kind"] for each in report["blocked_on"]] == (["conflict"] if mergeable is False else [])


async def test_a_conflict_that_came_after_the_runs_does_not_block():
    world = one_job_world()
    world.scene.pulls[0].mergeable = False
    assert await verdict(world) == "passed"


@pytest.mark.parametrize("event", ["workflow_dispatch", "schedule", "workflow_run", "issue_comment"])
@pytest.mark.parametrize("job", [{}, RED])
async def test_a_run_that_merely_shares_the_commit_answers_no_requirement(event, job):
    world = pull_world()
    world.scene.run("Lint").job("lint")
    world.scene.run("Manual", event=event).job("test", **job)
    world.scene.require("test")
    board = await world.board()
    assert (board.verdict, board.unreported) == ("pending", ("test",))


async def test_a_stacked_pull_request_needs_what_the_stacks_base_requires():
    scene = Scene()
    scene.pull(base="feature-a", stack_base="main")
    scene.run().job("lint")
    scene.require("test", branch="main")
    board = await World(scene).board()
    assert (board.verdict, board.unreported) == ("pending", ("test",))


@pytest.mark.parametrize(
    ("event", "expected"), [(None, "pending"), ("workflow_dispatch", "pending"), ("pull_request", "passed")]
)
async def test_a_required_workflow_must_have_run(event, expected):
    world = one_job_world()
    world.scene.require_workflow("Licences")
    if event:
        world.scene.run("Licences", event=event).job("scan")
    assert await verdict(world) == expected


async def test_a_rule_that_cannot_be_judged_is_named():
    world = one_job_world()
    world.scene.rule("code_scanning", code_scanning_tools=[{"tool": "CodeQL"}])
    report = await world.report()
    assert report["verdict"] == "passed"
    assert "code scanning" in " ".join(report["unjudged_rules"]).replace("_", " ")


async def test_a_failed_dependabot_update_does_not_decide_its_branch():
    world = branch_world()
    world.scene.run().job("test")
    update = world.scene.run(
        "pip in / - Update", event="dynamic", path="dynamic/dependabot/dependabot-updates"
    )
    update.job("Dependabot", **RED)
    report = await world.report()
    assert (report["verdict"], report["required_checks_apply"]) == ("passed", False)
    assert "required checks do not apply" in " ".join(report["notices"]).lower()


@pytest.mark.parametrize(("job", "expected"), [({}, "passed"), (RED, "failed")])
async def test_a_thousand_scheduled_runs_do_not_bury_the_commits_own(job, expected):
    world = branch_world()
    world.scene.run(at=-80_000).job("test", **job)
    for number in range(1100):
        world.scene.run("Sync", event="schedule", at=-70_000 + 60 * number).job("sync")
    assert await verdict(world) == expected
    assert len(world.github.requests) < 35


async def test_a_run_name_is_not_taken_for_the_workflows():
    world = pull_world()
    world.scene.run("Deploy", run_name="Deploy by @mona").job("ship")
    assert [run["workflow"] for run in (await world.report())["runs"]] == ["Deploy"]


async def test_every_report_says_who_can_unblock():
    world = one_job_world(gate=SimulatedGate("staging", reviewers=["hubot"]))
    world.scene.status(head(world), "licence")
    board = await world.board()
    for report in (
        plain_report(board, 0),
        markdown_report(board, 0),
        str((await world.report())["blocked_on"]),
    ):
        assert "staging" in report
        assert "hubot" in report
