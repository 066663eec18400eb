import json

import pytest

from ciwatch.model.scope import OwnJob, Scope
from ciwatch.report.as_json import json_report
from ciwatch.report.markdown import markdown_report
from ciwatch.report.plain import plain_report
from ciwatch.simulator.scene import NEVER, SimulatedToken
from ciwatch.triage.merging import Obstacle
from tests.poll.watching import head, pull_world

RED = {"conclusion": "failure"}
CHAIN = """
jobs:
  build: {}
  test: {needs: build}
  docs: {}
"""


def mixed_world():
    world = pull_world()
    world.scene.workflow("CI", "jobs: {test: {}, slow: {name: 'test [slow]'}, lint: {}}")
    ci = world.scene.run("CI")
    ci.job("test (linux)")
    ci.job("test [slow]", end=NEVER)
    ci.job("lint", **RED)
    world.scene.run("Docs").job("build")
    world.scene.status(head(world), "coverage", "failure")
    world.scene.require("test (linux)", "build")
    return world


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        (Scope(), "failed"),
        (Scope(required=True), "passed"),
        (Scope(only=("Docs",)), "passed"),
        (Scope(only=("CI",)), "failed"),
        (Scope(only=("test*",)), "pending"),
        (Scope(only=("test [slow]",)), "pending"),
        (Scope(only=("CI / test (linux)", "build")), "passed"),
        (Scope(only=("coverage",)), "failed"),
        (Scope(only=("nothing",)), "pending"),
        (Scope(only=("build", "misspelt")), "pending"),
        (Scope(ignore=("lint",)), "failed"),
        (Scope(ignore=("lint", "coverage")), "pending"),
        (Scope(ignore=("lint", "coverage", "*slow*")), "passed"),
        (Scope(ignore=("*",)), "pending"),
    ],
)
async def test_only_what_is_in_the_scope_counts(scope, expected):
    assert (await mixed_world().board(scope=scope)).verdict == expected


async def test_every_report_names_the_scope():
    board = await mixed_world().board(scope=Scope(required=True, ignore=("lint",)))
    for report in (plain_report(board, 0), markdown_report(board, 0)):
        assert "required" in report.partition("Scope")[2].splitlines()[0]
    assert json.loads(json_report(board, 0))["scope"].items() >= {("required", True)}


@pytest.mark.parametrize("token", [SimulatedToken(), SimulatedToken(rules=False)])
async def test_required_is_pending_where_nothing_is_known_to_be(token):
    world = pull_world()
    world.scene.run().job("test")
    world.scene.tokens["demo"] = token
    assert (await world.board(scope=Scope(required=True))).verdict == "pending"


async def test_a_required_check_that_has_not_reported_stays_in_the_scope():
    world = mixed_world()
    world.scene.require("e2e")
    assert (await world.board(scope=Scope(required=True))).verdict == "pending"


@pytest.mark.parametrize(
    ("build", "expected"), [(RED, "failed"), ({"end": NEVER}, "pending"), ({}, "passed")]
)
@pytest.mark.parametrize("scope", [Scope(only=("test", "docs")), Scope(ignore=("build",))])
async def test_a_job_that_waits_for_one_outside_the_scope_has_not_passed(scope, build, expected):
    world = pull_world()
    world.scene.workflow("CI", CHAIN)
    run = world.scene.run()
    run.job("docs")
    run.job("test", needs=[run.job("build", **build)])
    assert (await world.board(scope=scope)).verdict == expected


@pytest.mark.parametrize(
    ("other", "expected"), [({}, "passed"), (RED, "failed"), ({"end": NEVER}, "pending")]
)
@pytest.mark.parametrize(("key", "runner"), [("gate", ""), ("unlike-its-name", "ours")])
async def test_inside_a_workflow_our_own_job_is_left_out(other, expected, key, runner):
    world = pull_world()
    world.scene.require("gate")
    run = world.scene.run()
    run.job("test", **other)
    run.job("gate", end=NEVER, raw={"runner_name": "ours"})
    assert (await world.board(scope=Scope(own_job=OwnJob(run.id, key, runner)))).verdict == expected


@pytest.mark.parametrize(("build", "expected"), [({"end": NEVER}, "pending"), (RED, "failed")])
async def test_a_leading_wildcard_waits_for_a_matrix_that_is_not_listed_yet(build, expected):
    world = pull_world()
    matrix = "strategy: {matrix: {os: [ubuntu]}}"
    world.scene.workflow(
        "CI", f"jobs:\n  lint: {{{matrix}}}\n  build: {{}}\n  test: {{needs: build, {matrix}}}\n"
    )
    ci = world.scene.run("CI")
    ci.job("lint (ubuntu)")
    ci.job("build", **build)
    ci.job("test", needs=["build"])
    assert (await world.board(scope=Scope(only=("*ubuntu*",)))).verdict == expected


@pytest.mark.parametrize("file", [None, CHAIN])
async def test_a_job_skipped_after_a_failure_has_not_passed_though_the_file_does_not_place_every_job(file):
    world = pull_world()
    if file:
        world.scene.workflow("CI", file)
    ci = world.scene.run("CI")
    ci.job("lint")
    ci.job("build", **RED)
    ci.job("test", needs=["build"])
    world.scene.require("lint", "test")
    assert (await world.board(scope=Scope(required=True))).verdict == "failed"


CALLER = "jobs:\n  ci: {uses: ./.github/workflows/checks.yml}\n"
MATRIX = "jobs:\n  build: {}\n  test: {needs: build, strategy: {matrix: '${{ fromJSON(x) }}'}}\n  lint: {}\n"


def beside_a_green_test(file, **run):
    """A run of CI, beside another workflow whose job "test docs" has passed."""
    world = pull_world()
    if file:
        world.scene.workflow("CI", file)
    world.scene.run("Docs").job("test docs")
    return world, world.scene.run("CI", **run)


@pytest.mark.parametrize("file", [None, "jobs: [not: valid", "jobs: {another: {}}"])
@pytest.mark.parametrize("scope", [Scope(only=("*test*",)), Scope(only=("test*",)), Scope(ignore=("build",))])
async def test_without_its_workflow_file_a_scope_waits_for_the_run(file, scope):
    world, ci = beside_a_green_test(file)
    ci.job("test", needs=[ci.job("build", start=-10, end=100)])
    assert (await world.board(scope=scope)).verdict == "pending"
    await world.clock.advance(200)
    assert (await world.board(scope=scope)).verdict == "passed"


@pytest.mark.parametrize("glob", ["Docs", "Docs / *"])
async def test_a_glob_that_names_a_workflow_does_not_wait_for_one_of_githubs_own(glob):
    world, ci = beside_a_green_test(None, event="dynamic", path="dynamic/github-code-scanning/codeql")
    ci.job("build", end=NEVER)
    assert (await world.board(scope=Scope(only=(glob,)))).verdict == "passed"


@pytest.mark.parametrize(
    ("build", "expected"), [({"end": NEVER}, "pending"), (RED, "failed"), ({}, "passed")]
)
@pytest.mark.parametrize(
    "scope", [Scope(only=("*test*",)), Scope(only=("ci / test", "ci / lint")), Scope(ignore=("*build",))]
)
async def test_a_job_of_a_called_workflow_has_not_passed_before_its_needs_have(scope, build, expected):
    world, ci = beside_a_green_test(CALLER)
    ci.job("ci / lint")
    ci.job("ci / test", needs=[ci.job("ci / build", **build)])
    assert (await world.board(scope=scope)).verdict == expected


@pytest.mark.parametrize(
    ("file", "prefix"), [(CALLER, "ci / "), (CHAIN.replace("needs: build", "needs: Build"), "")]
)
async def test_a_required_job_that_was_skipped_after_a_failure_has_failed(file, prefix):
    world, ci = beside_a_green_test(file)
    ci.job(f"{prefix}test", needs=[ci.job(f"{prefix}build", **RED)])
    world.scene.require(f"{prefix}test", "test docs")
    assert (await world.board(scope=Scope(required=True))).verdict == "failed"


async def test_a_job_of_a_called_workflow_that_was_skipped_at_once_owes_nothing_to_a_later_failure():
    world, ci = beside_a_green_test(CALLER)
    ci.job("ci / test")
    ci.job("ci / test slow", conclusion="skipped")
    ci.job("ci / lint", **RED)
    assert (await world.board(scope=Scope(ignore=("*lint",)))).verdict == "passed"


@pytest.mark.parametrize("file", [None, MATRIX])
@pytest.mark.parametrize(
    ("conclusion", "expected"),
    [("action_required", "blocked"), ("cancelled", "cancelled"), ("startup_failure", "failed")],
)
async def test_a_run_that_ended_with_no_jobs_counts_if_it_may_hold_the_scope(file, conclusion, expected):
    world, _ = beside_a_green_test(file, conclusion=conclusion)
    assert (await world.board(scope=Scope(only=("test*",)))).verdict == expected


async def test_a_run_that_ended_with_no_jobs_is_left_out_if_its_file_has_nothing_of_the_scope():
    world, _ = beside_a_green_test("jobs: {build: {}}", conclusion="action_required")
    assert (await world.board(scope=Scope(only=("test*",)))).verdict == "passed"


@pytest.mark.parametrize(("file", "lint"), [(None, {}), (MATRIX, {}), (MATRIX, RED), (CALLER, {})])
async def test_a_run_that_failed_at_its_matrix_counts_and_is_the_cause(file, lint):
    world, ci = beside_a_green_test(file, conclusion="failure")
    prefix = "ci / " if file == CALLER else ""
    ci.job(f"{prefix}build")
    ci.job(f"{prefix}lint", **lint)
    board = await world.board(scope=Scope(only=("*test*",)))
    assert (board.verdict, board.causes[0].finding.headline) == ("failed", "CI failed outside any job")


@pytest.mark.parametrize("file", [None, MATRIX])
async def test_a_matrix_that_was_cancelled_before_it_was_expanded_has_not_passed(file):
    world, ci = beside_a_green_test(file)
    world.scene.runs[0].job("test (docs)")
    ci.job("test", needs=[ci.job("build", start=-50, end=100)])
    ci.cancel(-20)
    assert (await world.board(scope=Scope(only=("test (*",)))).verdict == "cancelled"


async def test_ignoring_a_matrix_by_its_bare_name_does_not_ignore_its_jobs():
    world, ci = beside_a_green_test(MATRIX)
    ci.job("lint")
    ci.job("test (a)", needs=[ci.job("build", end=NEVER)])
    assert (await world.board(scope=Scope(ignore=("build", "test")))).verdict == "pending"
    assert (
        await world.board(scope=Scope(ignore=("build", "test (*", "test / *", "test")))
    ).verdict == "passed"


async def test_a_job_that_the_base_branch_has_added_to_the_workflow_is_waited_for():
    world, ci = beside_a_green_test("jobs: {build: {}}")
    ci.job("test", needs=[ci.job("build", end=NEVER)])
    assert (await world.board(scope=Scope(only=("test*",)))).verdict == "passed"
    world.scene.file(ci.path, CHAIN, sha=world.scene.commit(at=-600))
    assert (await world.board(scope=Scope(only=("test*",)))).verdict == "pending"


async def test_inside_a_called_workflow_our_own_job_is_not_waited_for():
    world, ci = beside_a_green_test(CALLER)
    ci.job("ci / test")
    ci.job("ci / gate", end=NEVER, raw={"runner_name": "ours"})
    assert (await world.board(scope=Scope(own_job=OwnJob(ci.id, "gate", "ours")))).verdict == "passed"


async def test_a_pass_of_the_scope_is_not_ready_while_a_required_check_outside_it_runs():
    world, ci = beside_a_green_test(CHAIN)
    ci.job("build", end=NEVER)
    # The simulator's merge state overlooks this rule, as GitHub's has been seen to for an administrator.
    world.scene.rule("required_status_checks", required_status_checks=[{"context": "build"}])
    board = await world.board(scope=Scope(only=("Docs",)))
    assert (board.verdict, board.snapshot.subject.pull.merge_status) == ("passed", "unstable")
    assert board.merging.obstacles == (Obstacle.REQUIRED_OUTSIDE_SCOPE,)


REMOTE_CALLER = "jobs: {ci: {uses: acme/shared/.github/workflows/checks.yml@main}}"


def calling(caller, called):
    world, ci = beside_a_green_test(caller)
    (world.scene.neighbour("acme/shared") if caller == REMOTE_CALLER else world.scene).workflow(
        "checks", called
    )
    return world, ci


@pytest.mark.parametrize("caller", [CALLER, REMOTE_CALLER])
@pytest.mark.parametrize(
    ("called", "expected"), [(MATRIX, "failed"), ("jobs: {build: {}, lint: {}}", "passed")]
)
async def test_a_called_file_shows_a_matrix_that_failed_behind_another_failure(caller, called, expected):
    world, ci = calling(caller, called)
    ci.job("ci / build")
    ci.job("ci / lint", **RED)
    assert (await world.board(scope=Scope(only=("*test*",)))).verdict == expected


async def test_a_called_file_that_has_no_more_of_the_scope_is_not_waited_for():
    world, ci = calling(CALLER, "jobs: {build: {}, test: {}, docs: {needs: build}}")
    ci.job("ci / test")
    ci.job("ci / build", end=NEVER)
    assert (await world.board(scope=Scope(only=("*test",)))).verdict == "passed"


async def test_a_workflow_that_calls_itself_is_judged_all_the_same():
    world, ci = calling(CALLER, CALLER)
    ci.job("ci / ci / build", end=NEVER)
    assert (await world.board(scope=Scope(only=("*test*",)))).verdict == "pending"


@pytest.mark.parametrize(("file", "build"), [(None, "build"), (CALLER, "ci / build")])
@pytest.mark.parametrize("scope", [Scope(only=("*test*",)), Scope(ignore=("*build",))])
async def test_a_run_that_was_cancelled_before_the_scopes_turn_has_not_passed(file, build, scope):
    world, ci = beside_a_green_test(file)
    ci.job(build, start=-50, end=100)
    ci.cancel(-20)
    assert (await world.board(scope=scope)).verdict == "cancelled"


async def test_a_second_job_of_the_same_name_is_waited_for():
    world, ci = beside_a_green_test("jobs: {a: {name: test}, build: {}, b: {name: test, needs: build}}")
    ci.job("test")
    ci.job("build", end=NEVER)
    assert (await world.board(scope=Scope(only=("test",)))).verdict == "pending"


async def test_a_caller_with_another_workflows_name_is_waited_for():
    world, ci = beside_a_green_test(CALLER.replace("ci:", "Docs:"))
    ci.job("Docs / build", end=NEVER)
    assert (await world.board(scope=Scope(only=("Docs / test*",)))).verdict == "pending"


async def test_a_run_that_awaits_approval_may_get_the_scopes_job_from_the_base():
    world, ci = beside_a_green_test("jobs: {build: {}}", conclusion="action_required")
    world.scene.file(ci.path, CHAIN, sha=world.scene.commit(at=-600))
    assert (await world.board(scope=Scope(only=("test*",)))).verdict == "blocked"


async def test_a_job_that_needs_the_failed_one_only_on_the_base_has_not_passed():
    world, ci = beside_a_green_test(CHAIN)
    world.scene.file(ci.path, "jobs: {build: {}, test: {}}", sha=head(world))
    ci.job("build", **RED)
    ci.job("test", needs=["build"])
    assert (await world.board(scope=Scope(only=("test",)))).verdict == "failed"


async def test_a_glob_with_a_workflows_name_may_also_name_a_job_of_an_unreadable_file():
    world, ci = beside_a_green_test(None)
    ci.job("build", end=NEVER)
    assert (await world.board(scope=Scope(only=("Docs",)))).verdict == "pending"


@pytest.mark.parametrize(("glob", "expected"), [("test (*", "pending"), ("test (a)", "passed")])
async def test_the_rest_of_a_partly_listed_matrix_is_waited_for(glob, expected):
    world, ci = beside_a_green_test("jobs: {lint: {}, test: {strategy: {matrix: {os: [a, b]}}}}")
    ci.job("test (a)")
    ci.job("lint", end=NEVER)
    assert (await world.board(scope=Scope(only=(glob,)))).verdict == expected
