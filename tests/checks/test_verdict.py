import pytest

from ciwatch.simulator.scene import NEVER, SimulatedGate, SimulatedToken
from tests.poll.watching import head, one_job_world, pull_world, recording, states, verdicts
from tests.support.faults import DroppedRun, Hang, HttpStatus

RED = {"conclusion": "failure"}
RUNNING = {"start": -10, "end": NEVER}
CANCELLED = {"conclusion": "cancelled"}
GATED = {"gate": SimulatedGate(reviewers=["mona"])}
STALE = {"conclusion": "stale"}


async def verdict(world, text=None):
    return (await world.board(text)).verdict


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ([RED, RUNNING, GATED, CANCELLED, STALE, {}], "failed"),
        ([RUNNING, GATED, CANCELLED, STALE, {}], "pending"),
        ([GATED, CANCELLED, STALE, {}], "blocked"),
        ([CANCELLED, STALE, {}], "cancelled"),
        ([STALE, {}], "pending"),
        ([{"conclusion": "skipped"}, {"conclusion": "neutral"}, {}], "passed"),
        ([{"conclusion": "timed_out"}], "failed"),
        ([{"gate": SimulatedGate(minutes=30)}], "pending"),
        ([{"status": "daydreaming"}], "pending"),
        ([{"conclusion": "triumph"}], "pending"),
    ],
)
async def test_the_first_row_that_applies_decides(jobs, expected):
    world = pull_world()
    for number, job in enumerate(jobs):
        world.scene.run(f"Workflow {number}").job("test", **job)
    assert await verdict(world) == expected


async def test_no_checks_yet_is_pending():
    board = await pull_world().board()
    assert (board.verdict, board.active) == ("pending", False)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ({}, "pending"),
        ({"status": "pending"}, "pending"),
        ({"status": "requested"}, "pending"),
        ({"status": "hibernating"}, "pending"),
        ({"conclusion": "stale"}, "pending"),
        ({"conclusion": "startup_failure"}, "failed"),
        ({"conclusion": "failure"}, "failed"),
        ({"conclusion": "action_required"}, "blocked"),
        ({"conclusion": "cancelled"}, "cancelled"),
        ({"conclusion": "skipped"}, "passed"),
    ],
)
async def test_a_run_with_no_jobs_counts_beside_a_green_one(run, expected):
    world = one_job_world()
    world.scene.run("Other", **run)
    assert await verdict(world) == expected


@pytest.mark.parametrize("red_event", ["push", "pull_request"])
async def test_a_job_under_one_event_does_not_hide_its_namesake(red_event):
    world = pull_world()
    for event in ("push", "pull_request"):
        world.scene.run(event=event).job("test", **(RED if event == red_event else {}))
    board = await world.board()
    assert (board.verdict, board.counts) == ("failed", {"failed": 1, "passed": 1})


async def test_the_same_workflow_on_two_branches_decides_twice():
    world = pull_world()
    world.scene.run(event="push", branch="one").job("test", **RED)
    world.scene.run(event="push", branch="two").job("test")
    assert await verdict(world) == "failed"


@pytest.mark.parametrize(
    ("older", "newer", "expected"),
    [
        (RED, {}, "passed"),
        ({}, RED, "failed"),
        ({}, RUNNING, "pending"),
        (RED, RUNNING, "pending"),
        (CANCELLED, {}, "passed"),
        (RED, {"conclusion": "skipped"}, "failed"),
    ],
)
async def test_the_newest_run_that_ran_stands(older, newer, expected):
    world = pull_world()
    world.scene.run(at=-900).job("test", **older)
    world.scene.run(at=-100).job("test", **newer)
    assert await verdict(world) == expected


async def test_a_successful_run_of_skipped_jobs_does_not_replace_a_red_one():
    world = pull_world()
    world.scene.run(at=-900).job("test", **RED)
    world.scene.run(at=-100, conclusion="success").job("test", conclusion="skipped")
    assert await verdict(world) == "failed"


@pytest.mark.parametrize("event", ["schedule", "workflow_run", "issue_comment", "workflow_dispatch"])
async def test_a_run_that_merely_shares_the_commit_is_listed_apart(event):
    world = one_job_world()
    nightly = world.scene.run("Nightly", event=event)
    nightly.job("soak", **RED)
    board = await world.board()
    assert board.verdict == "passed"
    assert [group.run.id for group in board.groups if not group.deciding] == [nightly.id]


async def test_a_scheduled_run_decides_when_it_is_asked_for():
    world = one_job_world()
    nightly = world.scene.run("Nightly", event="schedule")
    nightly.job("soak", **RED)
    assert await verdict(world, world.scene.url(nightly)) == "failed"


async def test_a_timeout_that_github_calls_cancelled_is_a_failure():
    reason = "The job has exceeded the maximum execution time of 15m0s"
    assert await verdict(one_job_world(conclusion="cancelled", annotations=[reason])) == "failed"


async def test_a_failure_in_a_cancelled_run_is_a_failure():
    world = pull_world()
    world.scene.run(conclusion="cancelled").job("test", **RED)
    assert await verdict(world) == "failed"


@pytest.mark.parametrize("kind", ["job", "check", "status"])
async def test_the_only_failure_is_on_page_three(kind):
    world = one_job_world()
    scene, run = world.scene, world.scene.run("Big", status="in_progress")
    for number in range(230):
        # Check runs are listed newest first, the others oldest first.
        outcome = "failure" if number == (0 if kind == "check" else 229) else "success"
        if kind == "job":
            run.job(f"item {number}", conclusion=outcome)
        elif kind == "check":
            scene.check(head(world), f"item {number}", conclusion=outcome)
        else:
            scene.status(head(world), f"item {number}", outcome)
    board = await world.board()
    assert (board.verdict, board.counts["failed"], board.counts["passed"]) == ("failed", 1, 230)


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (None, "passed"),
        ("success", "passed"),
        ("pending", "pending"),
        ("failure", "failed"),
        ("error", "failed"),
        ("odd", "pending"),
    ],
)
async def test_commit_statuses(state, expected):
    world = one_job_world()
    if state:
        world.scene.status(head(world), "deploy", state)
    assert await verdict(world) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"), [("failure", "success", "passed"), ("success", "failure", "failed")]
)
async def test_an_apps_later_check_replaces_its_earlier_one(first, second, expected):
    world = one_job_world()
    for conclusion in (first, second):
        world.scene.check(head(world), "codecov/patch", conclusion=conclusion)
    assert await verdict(world) == expected


async def test_one_app_does_not_replace_anothers_check():
    world = one_job_world()
    world.scene.check(head(world), "build", app="circle", **RED)
    world.scene.check(head(world), "build", app="travis")
    assert await verdict(world) == "failed"


async def test_a_run_that_the_list_drops_for_a_poll_still_counts():
    world = one_job_world()
    queued = world.scene.run("Slow")
    fault = DroppedRun(queued.id, start=5, times=1)
    world.github.faults.append(fault)
    async with recording(world) as (_, seen):
        await world.clock.advance(30)
    assert (fault.struck, verdicts(seen)) == (1, ["pending"])


@pytest.mark.parametrize("path", ["/actions/runs$", "/jobs$", "/check-runs$", "/status$", "/rules/"])
async def test_a_source_that_is_failing_prevents_passed(path):
    world = one_job_world()
    world.github.faults.append(HttpStatus(500, path=path, end=30))
    async with recording(world) as (_, seen):
        await world.clock.advance(45)
    assert verdicts(seen) == ["pending", "passed"]
    assert min(at for at, board in seen if board.verdict == "passed") >= 30


async def test_nothing_is_green_before_every_source_has_loaded():
    world = one_job_world({"latency": 0.1})
    world.github.faults.append(Hang(path="/status$", times=1))
    async with recording(world) as (_, seen):
        *early, (_, last) = seen
    assert any(states(board) == {"test": "passed"} for _, board in early)
    assert {board.verdict for _, board in early} == {"pending"}
    assert last.verdict == "passed"


async def test_a_source_closed_to_the_token_is_named_and_does_not_prevent_passed():
    world = one_job_world()
    world.scene.tokens["demo"] = SimulatedToken(checks=False, rules=False)
    report = await world.report()
    assert (report["verdict"], report["unreadable"]) == ("passed", ["checks", "required checks"])


@pytest.mark.parametrize(("required", "final"), [(False, ["passed"]), (True, [])])
async def test_an_allowed_failure_counts_until_its_run_ends_or_if_required(required, final):
    world = one_job_world(start=-10, end=20)
    world.scene.runs[0].job("nightly", allowed_to_fail=True, **RED)
    if required:
        world.scene.require("nightly")
    async with recording(world) as (watch, seen):
        await world.clock.advance(40)
    assert verdicts(seen) == ["failed", *final]
    assert [each.allowed_to_fail for each in watch.board.job_views()] == [False, not required]


async def test_a_failure_that_the_base_shares_is_still_a_failure():
    world = one_job_world(log="error: no such crate", **RED)
    world.scene.run(sha=world.scene.tip(), at=-7200).job("test", log="error: no such crate", **RED)
    report = await world.report()
    assert (report["verdict"], report["causes"][0]["base"]) == ("failed", "same_failure")


@pytest.mark.parametrize("classic", [False, True])
async def test_a_required_check_that_has_not_reported_is_expected(classic):
    world = one_job_world()
    world.scene.require("test", "licence", classic=classic)
    report = await world.report()
    assert report["verdict"] == "pending"
    assert [(each["name"], each["state"], each["required"]) for each in report["checks"]] == [
        ("licence", "expected", True)
    ]
    assert report["runs"][0]["jobs"][0]["required"] is True


async def test_rulesets_and_classic_protection_add_up_for_the_base_branch_only():
    world = one_job_world()
    world.scene.require("one")
    world.scene.require("two", classic=True)
    world.scene.require("three", branch="release")
    assert (await world.board()).unreported == ("one", "two")


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize(("app", "expected"), [("github-actions", "passed"), ("circle", "pending")])
async def test_a_requirement_may_name_the_app(app, expected, classic):
    world = one_job_world()
    world.scene.require("test", app=app, classic=classic)
    assert await verdict(world) == expected


async def test_a_status_or_a_skipped_job_answers_a_requirement():
    world = one_job_world(conclusion="skipped")
    world.scene.status(head(world), "licence")
    world.scene.require("test", "licence")
    assert await verdict(world) == "passed"


async def test_a_job_of_an_older_run_answers_a_requirement():
    world = pull_world()
    world.scene.run(at=-900).job("old name")
    world.scene.run(at=-100).job("new name")
    world.scene.require("old name")
    assert (await world.board()).unreported == ()


async def test_classic_protection_counts_when_rulesets_are_unreadable():
    world = one_job_world()
    world.scene.tokens["demo"] = SimulatedToken(rules=False)
    world.scene.require("licence", classic=True)
    report = await world.report()
    assert (report["verdict"], report["unreadable"]) == ("pending", ["required checks"])


@pytest.mark.parametrize("state", ["closed", "merged"])
async def test_an_ended_pull_request_expects_nothing(state):
    world = one_job_world()
    world.scene.require("licence")
    world.scene.pulls[0].state = state
    assert await verdict(world) == "passed"


async def test_a_new_base_is_not_green_before_its_rules_are_read():
    world = one_job_world()
    world.scene.commit(branch="release")
    world.scene.require("licence", branch="release")
    async with recording(world) as (watch, seen):
        world.scene.pulls[0].base = "release"
        await world.clock.until(lambda: watch.board.unreported)
    retargeted = [board for _, board in seen if board.snapshot.subject.pull.base_branch == "release"]
    assert {board.verdict for board in retargeted} == {"pending"}


async def test_a_refresh_reads_the_rules_again():
    world = one_job_world()
    async with world.watching() as watch:
        world.scene.require("licence")
        await watch.refresh()
        await world.clock.settle()
        assert watch.board.unreported == ("licence",)


async def test_a_runs_url_pins_that_run_and_follows_no_push():
    world = one_job_world()
    scene, first = world.scene, head(world)
    scene.run("Other").job("lint", **RED)
    scene.status(first, "deploy", "failure")
    scene.require("licence")
    scene.push(scene.pulls[0], at=10)
    async with recording(world, scene.url(scene.runs[0])) as (watch, seen):
        await world.clock.advance(400)
    assert (verdicts(seen), states(watch.board)) == (["passed"], {"test": "passed"})
    assert watch.board.snapshot.subject.sha == first


@pytest.mark.parametrize(
    ("tail", "attempt", "expected"),
    [("", 2, "passed"), ("/attempts/1", 1, "failed"), ("/attempts/2", 2, "passed")],
)
async def test_an_attempts_url_pins_that_attempt(tail, attempt, expected):
    world = one_job_world(passes_on_retry=True, **RED)
    run = world.scene.runs[0]
    run.rerun_failed(at=-60)
    board = await world.board(world.scene.url(run) + tail)
    assert (board.verdict, board.runs[0].attempt, board.counts) == (expected, attempt, {expected: 1})


@pytest.mark.parametrize(("attempt", "expected"), [(0, "failed"), (1, "passed")])
async def test_a_jobs_url_opens_on_that_job_in_its_attempt(attempt, expected):
    world = one_job_world(passes_on_retry=True, **RED)
    run = world.scene.runs[0]
    run.rerun_failed(at=-60)
    job = run.attempts[attempt]["test"]
    board = await world.board(world.scene.url(job))
    assert (board.verdict, board.snapshot.subject.job_id) == (expected, job.id)
    assert [each.job.id for each in board.job_views()] == [job.id]
