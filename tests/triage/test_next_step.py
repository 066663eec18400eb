"""Every row of the table of next steps, through HTTP."""

import json

import pytest

from ciwatch.cli import waiting
from ciwatch.fetch.subscriptions import NEXT_STEP
from ciwatch.model.scope import Scope
from ciwatch.report.as_json import json_inbox, json_next
from ciwatch.simulator.scene import DAY, HOUR, Scene, SimulatedToken
from ciwatch.triage.next_step import next_step
from tests.support.scenes import red
from tests.support.world import World

ENDED = {"start": -500, "end": -400}
BROKEN = red(test_sum="assert 3 == 4")
DRAFT_GATE = "on: pull_request\njobs: {lint: {}, test: {if: '!github.event.pull_request.draft'}}"


def scene_with(job=None, *, on_main=None, **fields):
    """Pull request 1 with the jobs `lint` and `test`, on a main where `test` has these fields."""
    scene = Scene()
    base = scene.run("CI", sha=scene.commit(at=-2 * HOUR), at=-2 * HOUR)
    base.job("lint")
    base.job("test", **(on_main or {}))
    scene.pull(**{"author": "octocat", **fields})
    run = scene.run("CI", at=-600)
    run.job("lint", **ENDED)
    run.job("test", **{**ENDED, **(job or {})})
    return scene


def fix_main(scene, at=-300):
    run = scene.run("CI", sha=scene.commit(at=at), at=at)
    run.job("lint", seconds=10)
    run.job("test", seconds=10)


def having(scene, *changes):
    for change in changes:
        change(scene)
    return scene


def requires(*names):
    return lambda scene: scene.require(*names)


def with_file(source):
    return lambda scene: scene.workflow("CI", source)


def resolves_conversations(scene):
    scene.rule("pull_request", required_review_thread_resolution=True)


def without_checks(*changes, **fields):
    scene = Scene()
    scene.pull(author="octocat", review="approved", **fields)
    return having(scene, *changes)


def stacked(**below):
    scene = Scene()
    scene.pull(2, branch="lower", **below)
    scene.commit(branch="lower")
    scene.pull(1, base="lower", stack_base="main", author="octocat")
    scene.run("CI", at=-600).job("test", **ENDED)
    scene.target = "acme/reactor#1"
    return scene


def old_cancelled_run():
    scene = Scene()
    scene.pull(at=-40 * DAY, author="octocat")
    scene.run("CI", at=-31 * DAY).job("test", conclusion="cancelled")
    return scene


def failed_in_queue():
    scene = scene_with(left_queue=(-100, "failed_checks"))
    queued = scene.run(
        "CI", sha="a" * 40, event="merge_group", branch="gh-readonly-queue/main/pr-1-abc", at=-300
    )
    queued.job("test", **BROKEN)
    return scene


def retried(files):
    scene = scene_with({**BROKEN, "passes_on_retry": True}, files=files)
    scene.runs[-1].rerun_failed(-300)
    return scene


THREAD = [("src/a.py", 12, "alice", "Why not a set?")]
SKIPPED = {"conclusion": "skipped"}
OUTAGE = {"conclusion": "failure", "log": "npm error code ECONNRESET\nnpm error network aborted\n"}
OBJECTION = {"review": "changes_requested", "changes_requested_by": ["alice"]}
TIMED_OUT = {"left_queue": (-100, "checks_timed_out")}
CASES = {
    "merged": (lambda: scene_with(state="merged"), "none", "merged"),
    "closed": (lambda: scene_with(BROKEN, state="closed"), "none", "closed"),
    "conflict": (lambda: scene_with(BROKEN, mergeable=False), "resolve_conflict", "conflict with main"),
    "fork": (
        lambda: without_checks(lambda s: s.run("CI", conclusion="action_required"), fork="newcomer"),
        "approve_runs",
        "approve the waiting runs",
    ),
    "own failure": (lambda: scene_with(BROKEN), "fix", "fix test_sum"),
    "unexplained": (lambda: scene_with(BROKEN, on_main=SKIPPED), "fix", "look into an unexplained failure"),
    "failed in the queue": (failed_in_queue, "fix", "in the merge queue: test_sum: assert 3 == 4"),
    "thrown out": (lambda: scene_with(**TIMED_OUT), "fix", "removed it (checks timed out)"),
    "changes requested": (lambda: scene_with(**OBJECTION), "address_review", "requested by alice"),
    "another is asked": (lambda: scene_with(**OBJECTION, reviewers=["bob"]), "address_review", "by alice"),
    "asked again": (lambda: scene_with(**OBJECTION, reviewers=["alice"]), "review", "review it again"),
    "conversation": (
        lambda: having(scene_with(review="approved", conversations=THREAD), resolves_conversations),
        "address_review",
        'alice\'s conversation on src/a.py:12: "Why not a set?"',
    ),
    "conversation, classic": (
        lambda: having(
            scene_with(conversations=THREAD), lambda s: setattr(s, "protects_conversations", True)
        ),
        "address_review",
        "src/a.py:12",
    ),
    "conversation, no rule": (
        lambda: scene_with(conversations=THREAD, review="review_required"),
        "review",
        "review it",
    ),
    "finished draft": (lambda: scene_with(draft=True), "address_review", "ready for review"),
    "running draft": (lambda: scene_with({"end": HOUR}, draft=True), "wait", "1 of 2"),
    "main fixed": (
        lambda: having(scene_with(BROKEN, on_main=BROKEN), fix_main),
        "update_branch",
        "main has been fixed",
    ),
    "main broken": (lambda: scene_with(BROKEN, on_main=BROKEN), "wait", "wait for main to be fixed"),
    "behind": (lambda: scene_with(behind=True), "update_branch", "up to date"),
    "base changed after": (lambda: scene_with(base_changed_at=-100), "update_branch", "untested"),
    "base changed before": (lambda: scene_with(base_changed_at=-700), "merge", "merge it"),
    "skipped for the draft": (
        lambda: having(scene_with(SKIPPED, left_draft_at=-100), with_file(DRAFT_GATE)),
        "update_branch",
        "untested",
    ),
    "skipped for the draft by an expression": (
        lambda: having(
            scene_with(SKIPPED, left_draft_at=-100),
            with_file("jobs: {lint: {}, test: {if: '${{ !github.event.pull_request.draft }}'}}"),
        ),
        "update_branch",
        "untested",
    ),
    "skipped for another reason": (
        lambda: having(
            scene_with(SKIPPED, left_draft_at=-100), with_file("jobs: {lint: {}, test: {if: 'false'}}")
        ),
        "merge",
        "merge it",
    ),
    "no run for the new base": (
        lambda: without_checks(
            with_file(DRAFT_GATE), lambda s: s.check(s.pulls[0].sha, "cla"), base_changed_at=-30
        ),
        "update_branch",
        "untested",
    ),
    "optional failure beside a running job": (
        lambda: having(scene_with(BROKEN), requires("e2e"), lambda s: s.runs[-1].job("e2e", end=HOUR)),
        "wait",
        "not in the way",
    ),
    "no checks, and no permission": (
        lambda: without_checks(lambda s: s.tokens.update(demo=SimulatedToken(rules=False))),
        "configure",
        "use a token",
    ),
    "too old to re-run": (old_cancelled_run, "update_branch", "no longer allows a re-run"),
    "outage": (lambda: scene_with(OUTAGE), "rerun", "outage"),
    "cancelled": (lambda: scene_with({"conclusion": "cancelled"}), "rerun", "cancelled: test"),
    "no merge_group": (
        lambda: having(scene_with(**TIMED_OUT), requires("test"), with_file(DRAFT_GATE)),
        "configure",
        "ci.yml has no merge_group trigger",
    ),
    "no permission": (
        lambda: having(
            scene_with(review="review_required"), lambda s: s.tokens.update(demo=SimulatedToken(checks=False))
        ),
        "configure",
        "use a token that may read checks",
    ),
    "queued": (lambda: scene_with(queue_position=2), "wait", "merge queue"),
    "auto-merge": (lambda: scene_with(auto_merge=True), "wait", "auto-merge"),
    "not known to merge": (lambda: scene_with(mergeable=None), "wait", "checking"),
    "overdue": (
        lambda: having(scene_with({"start": -42 * 60, "end": HOUR}, on_main={"seconds": 420})),
        "wait",
        "test is overdue at 42m, against its usual 7m",
    ),
    "stack, not ready below": (lambda: stacked(review="review_required"), "wait", "#2"),
    "stack, ready below": (stacked, "merge", "merge it"),
    "review": (lambda: scene_with(review="review_required"), "review", "review it"),
    "green": (scene_with, "merge", "merge it"),
    "optional failure": (
        lambda: having(scene_with(BROKEN), requires("lint")),
        "merge",
        "test did not pass, but is optional and not in the way",
    ),
    "optional failure, and a review": (
        lambda: having(scene_with(BROKEN, review="review_required"), requires("lint")),
        "review",
        "not in the way",
    ),
    "optional failure that skipped a required job": (
        lambda: having(scene_with(BROKEN), requires("e2e"), lambda s: s.runs[-1].job("e2e", **SKIPPED)),
        "fix",
        "test_sum",
    ),
    "no CI": (without_checks, "merge", "no check runs for it"),
    "no CI, just pushed": (lambda: without_checks(at=-5), "wait", "wait for checks to report"),
    "CI that has not started": (lambda: without_checks(with_file(DRAFT_GATE)), "wait", "wait for checks"),
    "another app's CI": (
        lambda: without_checks(lambda s: s.status(s.tip(), "buildkite")),
        "wait",
        "wait for checks",
    ),
    "own test passed on a re-run": (
        lambda: retried(["tests/test_math.py"]),
        "merge",
        "test_sum, in a changed file, passed only on a re-run",
    ),
}
WHO = {"none": None, "wait": None, "review": "reviewer"} | dict.fromkeys(
    ("approve_runs", "configure", "merge"), "maintainer"
)


@pytest.mark.parametrize("name", CASES)
async def test_the_report_and_the_inbox_give_the_step(name):
    build, action, text = CASES[name]
    step = (await World(build()).report())["next"]
    assert (step["action"], step["who"]) == (action, WHO.get(action, "author")), step["text"]
    assert text in step["text"]
    if action != "none":
        async with World(build()).inbox() as inbox:
            (row,) = json.loads(json_inbox(inbox))["pull_requests"]
        assert row["next"] == step
        assert row["needs_you"] == (step["who"] in ("author", "maintainer"))


@pytest.mark.parametrize(
    ("name", "verdict", "state"),
    [
        ("no CI", "pending", "blocked"),
        ("optional failure", "failed", "blocked"),
        ("base changed after", "passed", "blocked"),
        ("skipped for the draft", "passed", "blocked"),
    ],
)
async def test_the_verdict_stays_that_of_the_checks_and_untested_is_not_ready(name, verdict, state):
    report = await World(CASES[name][0]()).report()
    assert (report["verdict"], report["merge"]["state"]) == (verdict, state)


async def test_a_retried_test_outside_the_diff_is_not_named():
    assert (await World(retried(["src/a.py"])).report())["next"]["text"] == "merge it"


@pytest.mark.parametrize(("required", "action"), [("lint", "merge"), ("test", "fix")])
async def test_a_failure_outside_the_scope_is_named(required, action):
    board = await World(having(scene_with(BROKEN), requires(required))).board(scope=Scope(only=("lint",)))
    step = json.loads(json_next(board, 0))["next"]
    assert (step["action"], "test" in step["text"].split()) == (action, True)


async def test_a_branch_has_no_step():
    report = await World(scene_with()).report("https://github.com/acme/reactor/tree/main")
    assert (report["next"]["action"], report["author"], report["base_branch"]) == ("none", None, None)


async def test_the_command_merges_the_commit_that_was_judged():
    scene = scene_with()
    command = (await World(scene).report())["next"]["command"]
    url, sha = scene.url(scene.pulls[0]), scene.pulls[0].sha
    assert command == f"gh pr merge {url} --squash --match-head-commit {sha}"


async def test_a_fix_on_main_changes_the_step_of_an_open_watch_and_of_a_row():
    world = World(having(scene_with(BROKEN, on_main=BROKEN), lambda scene: fix_main(scene, at=100)))
    async with world.watching() as watch, world.inbox() as inbox:
        await world.clock.advance(50)
        assert (next_step(watch.board).action, inbox.entries()[0].step.action) == ("wait", "wait")
        await world.clock.advance(300)
        assert next_step(watch.board).action == inbox.entries()[0].step.action == "update_branch"


async def test_merge_beside_an_optional_failure_expires_when_nothing_confirms_it():
    world = World(CASES["optional failure"][0]())
    async with world.watching() as watch:
        await world.clock.until(lambda: next_step(watch.board).action == "merge")
        world.github.quota().used = 4990
        await world.clock.advance(300)
        assert next_step(watch.board).action == "wait"


async def wait_for_step(world, timeout=None):
    async with world.watching(subscription=NEXT_STEP) as watch:
        reading = await world.clock.run(
            waiting.read_at_end(watch, NEXT_STEP, fail_fast=False, timeout=timeout, until_step=True)
        )
    return next_step(reading.board).action


async def test_a_wait_ends_as_soon_as_there_is_a_step():
    scene = scene_with({**BROKEN, "end": 60})
    scene.run("Slow").job("soak", end=HOUR)
    world = World(scene)
    assert await wait_for_step(world) == "fix"
    assert 60 <= world.github.now < 100


async def test_a_wait_outlasts_a_broken_main():
    scene = having(scene_with(BROKEN, on_main=BROKEN), lambda scene: fix_main(scene, at=400))
    assert await wait_for_step(World(scene), timeout=200) == "wait"
    assert await wait_for_step(World(scene)) == "update_branch"


async def test_the_json_of_300_jobs_with_one_cause_is_under_4_kb():
    failures = red(
        **{f"test_case_{number}{'_long' * 20}": "assert " + "3 == 4 " * 30 for number in range(30)}
    )
    scene = scene_with(failures)
    for number in range(298):
        scene.runs[-1].job(f"test ({number})", **ENDED, **(failures if number < 55 else {}))
    text = json_next(await World(scene).board(), 0)
    report = json.loads(text)
    assert len(text) < 4000
    assert list(report) == [
        "schema",
        "repository",
        "pull_request",
        "sha",
        "verdict",
        "next",
        "causes",
        "tests",
    ]
    assert (report["causes"][0]["job_count"], report["causes"][0]["tests_failed"]) == (56, 30)
    assert report["tests"][0]["name"].startswith("tests/test_math.py::test_case_0")


async def test_a_row_does_not_blame_the_pull_request_for_a_job_that_only_sums_up_the_others():
    scene = having(scene_with(OUTAGE), with_file("jobs: {lint: {}, test: {}, all: {needs: [lint, test]}}"))
    scene.runs[0].job("all")
    scene.runs[1].job("all", conclusion="failure", **ENDED)
    async with World(scene).inbox() as inbox:
        assert inbox.entries()[0].step.action == "rerun"


async def test_an_optional_failure_that_the_step_names_is_among_its_causes():
    board = await World(CASES["optional failure, and a review"][0]()).board()
    assert [cause["blame"] for cause in json.loads(json_next(board, 0))["causes"]] == ["pr"]
