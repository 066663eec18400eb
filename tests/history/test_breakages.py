"""Who broke a branch. Each history has one commit an hour, oldest first, and None is a commit with no run."""

import pytest

from ciwatch.model.scope import Scope
from ciwatch.simulator.jobs import CHECKOUT
from ciwatch.simulator.scene import DAY, HOUR, Scene, SimulatedStep, SimulatedToken
from tests.support.scenes import pytest_failures, red, with_history
from tests.support.world import World

GREEN = {}
X, Y, XY = red(test_x="boom"), red(test_y="bang"), red(test_x="boom", test_y="bang")
SKIPPED = {"conclusion": "skipped"}
EXPIRED = X | {"log_state": "expired"}
STEPS = (CHECKOUT, SimulatedStep("Build", "make"), SimulatedStep("Run tests", "pytest"))
BUILD_FAILS = {
    "conclusion": "failure",
    "steps": STEPS,
    "main_step": "Build",
    "log": "a.c:3:1: error: expected ';'",
}
STEP_SKIPPED = {"steps": (CHECKOUT, SimulatedStep("Run tests", conclusion="skipped"))}
OUTAGE = {
    "conclusion": "failure",
    "log": "fatal: unable to access 'https://github.com/acme/a/': The requested URL returned error: 503",
}
TIMEOUT = {
    "conclusion": "cancelled",
    "annotations": ["The job has exceeded the maximum execution time of 6h0m0s"],
}


def origins(report, shas):
    """By each failure's first word: the positions of its first bad commit, last good one and suspects."""

    def position(sha):
        return sha and shas.index(sha)

    return {
        each["headline"].split(":")[0]: (
            position(each["first_bad"]),
            position(each["last_good"]),
            sorted(map(position, each["suspects"])),
        )
        for each in report["broken"]
    }


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([GREEN, X, X], {"test_x": (1, 0, [1])}),
        ([GREEN, X, GREEN], {}),
        ([GREEN, None, None, X], {"test_x": (3, 0, [1, 2, 3])}),
        ([GREEN, X, None], {"test_x": (1, 0, [1])}),
        ([X, X], {"test_x": (None, None, [])}),
        pytest.param([GREEN, X, STEP_SKIPPED, X], {"test_x": (1, 0, [1])}, id="a pass that skipped the step"),
        pytest.param([GREEN, STEP_SKIPPED, X], {"test_x": (2, 0, [1, 2])}, id="the step was skipped before"),
        pytest.param([GREEN, X, STEP_SKIPPED], {"test_x": (1, 0, [1])}, id="the step is skipped at the tip"),
        pytest.param(
            [GREEN, *[X] * 5, *[XY] * 5, *[X] * 3, *[XY] * 25],
            {"test_x": (1, 0, [1]), "test_y": (14, 13, [14])},
            id="fixed and broken again between the logs that bisection reads",
        ),
        pytest.param([GREEN, X, X, XY, XY], {"test_x": (1, 0, [1]), "test_y": (3, 2, [3])}, id="two reasons"),
        pytest.param([GREEN, X, XY, Y], {"test_y": (2, 1, [2])}, id="the first reason was fixed"),
        pytest.param(
            [GREEN, X, XY, Y, XY], {"test_y": (2, 1, [2]), "test_x": (4, 3, [4])}, id="broken again"
        ),
        pytest.param(
            [GREEN, X, X, Y], {"test_y": (3, 0, [1, 2, 3])}, id="one failure may have hidden the next"
        ),
        pytest.param([GREEN, SKIPPED, X], {"test_x": (2, 0, [1, 2])}, id="a green run skipped the job"),
        pytest.param([GREEN, X, SKIPPED, SKIPPED], {"test_x": (1, 0, [1])}, id="skipped ever since"),
        pytest.param([GREEN, EXPIRED, X], {"test_x": (2, 0, [1, 2])}, id="the first log has expired"),
        pytest.param(
            [GREEN, EXPIRED, EXPIRED], {'Step "Run tests" failed': (1, 0, [1, 2])}, id="all expired"
        ),
        pytest.param(
            [{"steps": STEPS}, BUILD_FAILS, X | {"steps": STEPS}],
            {"test_x": (2, 0, [1, 2])},
            id="the build kept the tests from running",
        ),
        pytest.param(
            [{"steps": STEPS}, X | {"steps": STEPS}, BUILD_FAILS],
            {"a.c": (2, 1, [2])},
            id="the build passed while the tests failed",
        ),
        pytest.param([GREEN, X, X | {"name": "check"}], {"test_x": (1, 0, [1])}, id="renamed while red"),
        pytest.param([GREEN, X | {"name": "check"}], {"test_x": (1, None, [])}, id="a new job"),
        pytest.param([GREEN, X, {"name": "check"}], {}, id="a removed job"),
        pytest.param([GREEN, OUTAGE], {"fatal": (1, 0, [])}, id="an outage"),
        pytest.param([GREEN, TIMEOUT, TIMEOUT], {"Timed out": (1, 0, [1])}, id="a timeout"),
        pytest.param(
            [GREEN, {"conclusion": "cancelled"}, X], {"test_x": (2, 0, [1, 2])}, id="a cancelled run"
        ),
        pytest.param([GREEN, {"conclusion": "failure", "got_runner": False}], {"The job failed": (1, 0, [])}),
    ],
)
async def test_each_failure_is_followed_to_where_it_began(results, expected):
    scene, shas = with_history(results)
    assert origins(await World(scene).history(), shas) == expected


async def test_a_list_with_unnamed_failures_clears_no_commit():
    incomplete = {"conclusion": "failure", "log": pytest_failures({"test_x": "boom"}, unnamed=1)}
    scene, shas = with_history([GREEN, incomplete, XY])
    assert origins(await World(scene).history(), shas)["test_y"] == (2, 0, [1, 2])


async def test_a_streak_that_is_too_long_to_read_is_bisected_and_says_so():
    scene, shas = with_history([GREEN, *[X] * 17, *[XY] * 100])
    (cause,) = (await World(scene).report("https://github.com/acme/reactor/tree/main"))["causes"]
    evidence = " ".join(cause["evidence"])
    assert f"test_y: It first failed at {shas[18][:7]}" in evidence
    assert "Some runs or logs were not read" in evidence


@pytest.mark.parametrize(("other_shard", "suspects"), [(X, [1]), (EXPIRED, []), (SKIPPED, [])])
async def test_a_test_that_moved_to_another_shard_is_not_blamed_on_the_move(other_shard, suspects):
    scene, shas = with_history([GREEN, GREEN, X], job="test (1)")
    for run, fields in zip(scene.runs, [GREEN, other_shard, GREEN], strict=True):
        run.job("test (2)", **fields)
    assert origins(await World(scene).history(), shas)["test_x"][2] == suspects


@pytest.mark.parametrize("event", ["issue_comment", "workflow_run", "workflow_dispatch", "pull_request"])
async def test_a_run_that_is_only_filed_under_the_branch_clears_no_commit(event):
    scene, shas = with_history([GREEN, None, X])
    scene.run("CI", sha=shas[1], event=event, at=-3 * HOUR).job("test")
    report = await World(scene).history()
    assert origins(report, shas) == {"test_x": (2, 0, [1, 2])}
    assert [each["verdict"] for each in report["commits"]] == ["failed", None, "passed"]


async def test_the_runs_of_commits_that_a_force_push_dropped_are_no_evidence():
    scene, shas = with_history([GREEN, GREEN])
    shas.append(scene.commit(at=-HOUR, parent=shas[0]))
    shas.append(scene.commit(at=-HOUR))
    scene.run("CI", sha=shas[-1], at=-HOUR).job("test", **X)
    assert origins(await World(scene).history(), shas) == {"test_x": (3, 0, [2, 3])}


async def test_a_red_nightly_counts_though_later_pushes_are_green_and_shows_what_changed():
    scene, shas = with_history([GREEN, GREEN, GREEN])
    for hours, version, fields in ((3.8, "2.2.4", GREEN), (3.5, "2.3.0", X)):
        install = SimulatedStep("Install", "pip install .", f"Successfully installed numpy-{version}")
        run = scene.run("CI", sha=shas[0], event="schedule", at=-hours * HOUR)
        run.job("test", steps=(install, "Run tests"), **fields)
    report = await World(scene).history()
    assert origins(report, shas) == {"test_x": (0, 0, [])}
    assert report["broken"][0]["changes"] == [{"what": "numpy", "was": "2.2.4", "now": "2.3.0"}]


@pytest.mark.parametrize("state", ["disabled_manually", "disabled_inactivity", "deleted"])
async def test_a_disabled_workflow_does_not_count(state):
    scene, _ = with_history([GREEN, X])
    scene.workflow_states["CI"] = state
    report = await World(scene).history()
    assert (report["broken"], report["notices"]) == ([], ["Left out, as disabled or deleted: CI."])


async def test_a_branch_that_is_tested_only_in_the_merge_queue_has_a_history():
    scene, shas = with_history([None, None])
    queue = {"event": "merge_group", "branch": "gh-readonly-queue/main/pr-1-abc"}
    scene.run("CI", sha=shas[0], at=-3 * HOUR, **queue).job("test")
    scene.run("CI", sha=scene.commit(branch=queue["branch"]), at=-2 * HOUR, **queue).job("test", **X)
    report = await World(scene).history()
    assert (report["broken"], [each["verdict"] for each in report["commits"]]) == ([], [None, "passed"])


async def test_an_invalid_workflow_file_is_a_failure_and_hides_no_other():
    scene, shas = with_history([GREEN, X, None])
    scene.run("CI", sha=shas[2], at=-HOUR, conclusion="startup_failure")
    found = {each["job"]: each["suspects"] for each in (await World(scene).history())["broken"]}
    assert found == {"CI / test": [shas[1]], "CI / (workflow error)": [shas[2]]}


async def test_a_job_that_only_relays_a_failure_is_not_one():
    scene, _ = with_history([GREEN, X])
    scene.runs[-1].job("all green", conclusion="failure", log="Some required jobs have failed")
    assert [each["job"] for each in (await World(scene).history())["broken"]] == ["CI / test"]


@pytest.mark.parametrize(("failures", "suspects"), [(1, 0), (3, 1)])
async def test_a_known_flake_accuses_no_commit_until_it_keeps_failing(failures, suspects):
    scene, _ = with_history([X | {"passes_on_retry": True}, GREEN, *[X] * failures])
    scene.runs[0].rerun_failed(scene.runs[0].created + 600)
    assert len((await World(scene).history())["broken"][0]["suspects"]) == suspects


@pytest.mark.parametrize("has_graphql", [True, False])
@pytest.mark.parametrize("squash", [True, False])
async def test_the_first_bad_commit_has_its_pull_request_and_the_author_of_the_change(has_graphql, squash):
    scene, _ = with_history([GREEN])
    sha = scene.merge(scene.pull(7, "Cache the graph", author="hubot", at=-2 * HOUR), -HOUR, squash=squash)
    scene.run("CI", sha=sha, at=-HOUR).job("test", **X)
    world = World(scene)
    if not has_graphql:
        world.github.extensions.clear()
    report = await world.history()
    assert report["broken"][0]["suspects"] == [sha]
    assert (report["commits"][0]["author"], report["commits"][0]["pull_request"]) == ("hubot", 7)
    assert "#7 Cache the graph, by hubot" in report["broken"][0]["evidence"][0]


async def test_a_merge_that_puts_the_old_tip_second_is_not_blamed_for_what_that_broke():
    scene, shas = with_history([GREEN, X])
    shas.append(scene.commit(at=-HOUR, parent=shas[0]))
    scene.commits[shas[2]].merged_parent = shas[1]
    scene.run("CI", sha=shas[2], at=-HOUR).job("test", **X)
    assert origins(await World(scene).history(), shas) == {"test_x": (1, 0, [1])}


async def test_runs_that_have_been_deleted_are_not_taken_for_untested_commits():
    scene = Scene()
    for age in range(10, 0, -1):
        run = scene.run("CI", sha=scene.commit(at=-age * DAY), at=-age * DAY)
        run.job("test", **X)
        run.deleted = run.created + 3.5 * DAY
    report = await World(scene).history()
    assert (report["complete"], report["broken"][0]["first_bad"]) == (False, None)
    assert "GitHub may have deleted older ones" in report["notices"][0]


async def test_without_a_token_the_job_is_followed_and_no_commit_is_singled_out():
    scene, shas = with_history([GREEN, X, XY])
    report = await World(scene, token=None).history()
    assert origins(report, shas) == {'Step "Run tests" failed': (1, 0, [1, 2])}
    assert not report["complete"]
    assert "only with a token" in report["notices"][0]


async def test_a_token_that_may_not_read_checks_gets_the_same_history():
    scene, shas = with_history([GREEN, X])
    scene.tokens["demo"] = SimulatedToken(checks=False)
    assert origins(await World(scene).history(), shas) == {"test_x": (1, 0, [1])}


async def test_a_red_branch_says_since_which_commit_in_its_report():
    scene, _ = with_history([GREEN])
    first = scene.merge(scene.pull(7, "Cache the graph", author="hubot", at=-2 * HOUR), -HOUR)
    for sha in (first, scene.commit(at=-600)):
        scene.run("CI", sha=sha, at=scene.commits[sha].at).job("test", **X)
    report = await World(scene).report("https://github.com/acme/reactor/tree/main")
    assert report["causes"][0]["red_since"] == {"sha": first, "pull_request": 7}
    assert f"Red since {first[:7]}: #7 Cache the graph, by hubot" in report["notices"]


async def test_a_pull_request_with_a_failure_of_its_base_says_since_when_the_base_has_that_one():
    scene, shas = with_history([GREEN, X, XY, XY])
    scene.pull()
    scene.run("CI").job("test", **Y)
    (cause,) = (await World(scene).report())["causes"]
    assert (cause["blame"], cause["red_since"]) == ("base", {"sha": shas[2], "pull_request": None})


async def test_a_flake_on_another_system_is_not_where_a_failure_began():
    scene, shas = with_history([GREEN, GREEN, GREEN, X, X, X], job="linux")
    for run, result in zip(scene.runs, [GREEN, X, GREEN, GREEN, GREEN, GREEN], strict=True):
        run.job("windows", **result)
    assert origins(await World(scene).history(), shas) == {"test_x": (3, 2, [3])}


@pytest.mark.parametrize(("workflow", "event"), [("CI", "schedule"), ("Slow", "push")])
async def test_no_commit_is_suspected_of_what_failed_elsewhere_on_the_last_good_one(workflow, event):
    scene, shas = with_history([GREEN, GREEN, X])
    scene.run(workflow, sha=shas[1], event=event, at=-2.5 * HOUR).job("test", **X)
    report = await World(scene).history()
    assert [each["suspects"] for each in report["broken"] if each["job"] == "CI / test"] == [[]]


async def test_no_commit_is_suspected_of_what_an_old_commit_fails_too_by_now():
    scene, shas = with_history([GREEN, GREEN, X])
    scene.run("CI", sha=shas[0], at=-HOUR).job("test", **X)
    assert origins(await World(scene).history(), shas) == {"test_x": (2, 1, [])}


async def test_a_job_that_once_flaked_with_another_error_still_has_a_suspect():
    scene, shas = with_history([GREEN, BUILD_FAILS, BUILD_FAILS])
    scene.pull()
    run = scene.run("CI", at=-HOUR)
    run.job("test", passes_on_retry=True, **OUTAGE)
    run.rerun_failed(-600)
    report = await World(scene).history()
    assert (len(report["flaky"]), report["broken"][0]["suspects"]) == (1, [shas[1]])


async def test_a_lost_runner_is_not_taken_for_the_failure_before_it():
    scene, shas = with_history([GREEN, X, {"conclusion": "failure", "got_runner": False}])
    assert origins(await World(scene).history(), shas) == {"The job failed": (2, 0, [])}


async def test_a_tests_first_message_is_told_if_it_has_another_now():
    scene, _ = with_history([GREEN, red(test_x="KeyError: 'rank'"), X])
    (entry,) = (await World(scene).history())["broken"]
    assert entry["evidence"][-1] == "At first it failed in another way: KeyError: 'rank'"


async def test_a_second_run_that_skips_the_red_job_does_not_make_the_commit_green():
    scene, shas = with_history([GREEN, X])
    again = scene.run("CI", sha=shas[1], at=-HOUR)
    again.job("lint")
    again.job("test", **SKIPPED)
    assert (await World(scene).history())["commits"][0]["verdict"] == "failed"


async def test_a_job_that_is_always_skipped_is_not_green_under_only():
    scene, _ = with_history([SKIPPED, SKIPPED])
    for run in scene.runs:
        run.job("lint")
    report = await World(scene).history(scope=Scope(only=("test",)))
    assert [each["verdict"] for each in report["commits"]] == [None, None]


async def test_a_red_job_that_later_runs_lack_is_named():
    scene, _ = with_history([X, {"name": "web"}], job="api")
    report = await World(scene).history()
    assert (report["broken"], report["notices"]) == (
        [],
        ["Failed when it last ran, and is not in later runs: CI / api."],
    )


async def test_a_history_is_not_complete_where_all_runs_may_have_been_deleted():
    scene, _ = with_history([None, None])
    scene.run("CI", at=-20 * DAY).job("test")
    report = await World(scene).history()
    assert not report["complete"]
    assert "may have deleted" in report["notices"][0]


async def test_an_unknown_workflow_is_named():
    scene, _ = with_history([GREEN])
    assert "has no workflow nope.yml" in (await World(scene).history(workflow="nope.yml"))["notices"][0]


async def test_a_second_compile_error_has_a_first_commit_of_its_own():
    both = BUILD_FAILS | {"log": f"b.c:9:1: error: unknown type name 'u8'\n{BUILD_FAILS['log']}"}
    scene, shas = with_history([GREEN, BUILD_FAILS, BUILD_FAILS, both])
    assert origins(await World(scene).history(), shas) == {"a.c": (1, 0, [1]), "b.c": (3, 0, [1, 2, 3])}


async def test_no_commit_is_suspected_of_a_test_that_could_not_reach_a_service():
    scene, shas = with_history(
        [GREEN, red(test_x="HTTPError: 502 Bad Gateway for url: https://hub.example/a")]
    )
    assert origins(await World(scene).history(), shas) == {"test_x": (1, 0, [])}


@pytest.mark.parametrize(("ending", "suspects"), [("", [2]), ("!!!!! stopping after 1 failures !!!!!\n", [])])
async def test_a_shard_that_stopped_at_its_first_failure_does_not_clear_a_test(ending, suspects):
    scene, shas = with_history([GREEN, GREEN, X], job="test (1)")
    for run, fields in zip(scene.runs, [GREEN, Y | {"log": Y["log"] + ending}, GREEN], strict=True):
        run.job("test (2)", **fields)
    assert origins(await World(scene).history(), shas)["test_x"][2] == suspects
