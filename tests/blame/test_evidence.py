"""Which runs, steps and shards are evidence, and what is said where the evidence is missing."""

import pytest

from ciwatch.actions.run_writes import rerun_of_excused
from ciwatch.model.identity import shards_of
from ciwatch.simulator.jobs import CHECKOUT
from ciwatch.simulator.scene import HOUR, SimulatedStep
from tests.blame.stories import (
    GREEN,
    OLD,
    UNUSED_IMPORT,
    failing,
    other_pull,
    story,
    subtests,
    two_failed_steps,
)
from tests.support.logs import fixture
from tests.support.scenes import pytest_failures, red
from tests.support.world import World

FLAKY_MAIN = [GREEN, OLD, GREEN, OLD, GREEN]
INSTALL_FAILS = ("npm ci", fixture("npm-503"))
BOTH_PASS = two_failed_steps(("npm ci", None), ("flake8", None))


async def cause_of(scene):
    return (await World(scene).report())["causes"][0]


@pytest.mark.parametrize(
    ("at_merge", "gap"),
    [
        (None, "has no run of this workflow"),
        ({"start": -HOUR, "end": HOUR}, "the job has not ended on main"),
        ({"conclusion": "skipped"}, "it was skipped on main"),
        ({"conclusion": "cancelled"}, "it was cancelled on main"),
    ],
)
async def test_the_gap_is_named_with_the_older_pass(at_merge, gap):
    scene = story([GREEN, at_merge], OLD)
    cause = await cause_of(scene)
    assert gap in cause["evidence"][0]
    assert f"only the older {scene.runs[0].sha[:7]} is known to pass" in cause["evidence"][0]
    assert cause["evidence_urls"] == [scene.url(scene.runs[0]["test"])]


async def test_a_later_step_that_fails_for_the_change_leads_and_is_not_rerun():
    scene = story([BOTH_PASS], two_failed_steps(INSTALL_FAILS, ("flake8", UNUSED_IMPORT)))
    (cause,) = (await World(scene).report())["causes"]
    assert (cause["blame"], cause["headline"], cause["step"]) == ("pr", UNUSED_IMPORT, "Run flake8")
    assert cause["evidence"][1] == 'Step "Run npm ci": infrastructure: packages.example answered 503.'
    assert rerun_of_excused(await World(scene).board()) is None


async def test_a_job_with_only_the_outage_is_a_cause_of_its_own():
    scene = story([BOTH_PASS], two_failed_steps(INSTALL_FAILS, ("flake8", UNUSED_IMPORT)))
    scene.runs[-1].job("docs", **two_failed_steps(INSTALL_FAILS, ("flake8", None)))
    assert [each["blame"] for each in (await World(scene).report())["causes"]] == ["pr", "infrastructure"]


async def test_a_later_step_that_may_only_follow_from_an_outage_is_neither_accused_nor_excused():
    scene = story([BOTH_PASS], two_failed_steps(INSTALL_FAILS, ("flake8", "flake8: command not found")))
    assert (
        'Unknown: it may only follow from the failure of "Run npm ci"'
        in (await cause_of(scene))["evidence"][0]
    )


async def test_two_steps_that_main_fails_too_are_mains():
    job = two_failed_steps(("make test", fixture("pytest")), ("flake8", UNUSED_IMPORT))
    assert (await cause_of(story([job], job)))["blame"] == "base"


async def test_a_failed_step_that_the_log_does_not_show_keeps_the_job_from_being_excused():
    job = two_failed_steps(INSTALL_FAILS, ("flake8", "lost")) | {"log": fixture("npm-503").encode()}
    assert (await cause_of(story([BOTH_PASS], job)))["blame"] == "unknown"


@pytest.mark.parametrize(("ours", "blame"), [((1,), "base"), ((1, 3), "base"), ((5,), "unknown")])
async def test_each_subtest_must_fail_on_main(ours, blame):
    assert (await cause_of(story([subtests(1, 3)], subtests(*ours))))["blame"] == blame


async def test_a_failure_before_the_checkout_is_not_the_pull_requests():
    steps = [SimulatedStep("Check the runner", "./check"), CHECKOUT]
    job = failing("Error: wrong kernel", steps=steps, main_step="Check the runner")
    assert "before the pull request's code" in (await cause_of(story([{"steps": steps}], job)))["evidence"][0]


@pytest.mark.parametrize(
    ("files", "blame"), [(["src/a.py"], "pr"), ([".github/workflows/ci.yml"], "unknown")]
)
async def test_a_step_of_another_name_is_new_only_if_the_workflow_was_changed(files, blame):
    job = OLD | {"steps": [CHECKOUT, SimulatedStep("Test feature-1", "pytest")]}
    assert (await cause_of(story([GREEN], job, files=files)))["blame"] == blame


@pytest.mark.parametrize(("pulls", "blame"), [(0, "pr"), (1, "unknown"), (2, "flaky"), (30, "flaky")])
async def test_a_flake_needs_two_other_branches(pulls, blame):
    scene = story([GREEN], OLD)
    for hours in range(pulls):
        other_pull(scene, OLD, 3 + hours, then_passes=True)
    cause = await cause_of(scene)
    assert cause["blame"] == blame
    assert cause["evidence_urls"][0] == scene.url(scene.runs[2 if pulls else 0].attempts[0]["test"])


async def test_a_flake_is_found_behind_many_reruns_of_other_jobs():
    scene = story([GREEN], OLD)
    for hours in range(20):
        other_pull(scene, failing("Error: no"), 3 + hours, then_passes=True, name="lint")
    for hours in (50, 60):
        other_pull(scene, OLD, hours, then_passes=True)
    assert "passed on a re-run on 2 other branches" in (await cause_of(scene))["evidence"][0]


@pytest.mark.parametrize("other", [OLD, red(test_old="assert 1 == 2", test_new="boom")])
async def test_history_excuses_nothing_that_fails_in_several_jobs(other):
    scene = story(FLAKY_MAIN, OLD)
    scene.runs[-1].job("test too", **other)
    assert "flaky" not in [each["blame"] for each in (await World(scene).report())["causes"]]


@pytest.mark.parametrize(("hours_ago", "blame"), [((1.5,), "pr"), ((1.5, 1.2), "unknown"), ((5, 6), "pr")])
async def test_two_other_pull_requests_count_only_since_main_last_passed(hours_ago, blame):
    scene = story([GREEN], OLD)
    for hours in hours_ago:
        other_pull(scene, OLD, hours)
    assert (await cause_of(scene))["blame"] == blame


async def test_a_pass_on_a_pull_request_with_an_older_base_shows_nothing():
    scene = story([GREEN, None], OLD)
    other_pull(scene, GREEN, 0.5, merged_with=scene.runs[0].sha)
    assert (await cause_of(scene))["blame"] == "unknown"


async def test_a_green_run_of_a_comment_is_no_pass_of_main():
    scene = story([None], OLD)
    scene.run("CI", sha=scene.tip(), event="issue_comment", at=-HOUR).job("test")
    assert (await cause_of(scene))["blame"] == "unknown"


async def test_mains_history_is_found_behind_many_runs_of_comments():
    scene = story(FLAKY_MAIN, OLD)
    for minutes in range(60):
        scene.run("CI", sha=scene.tip(), event="issue_comment", at=-HOUR + minutes).job("test")
    assert (await cause_of(scene))["blame"] == "flaky"


@pytest.mark.parametrize(("result", "blame"), [(GREEN, "pr"), (OLD, "base")])
async def test_a_run_of_the_merge_queue_whose_commit_landed_is_mains(result, blame):
    scene = story([None], OLD)
    for sha, job in ((scene.tip(), result), ("e" * 40, OLD)):
        queued = scene.run("CI", sha=sha, event="merge_group", branch="gh-readonly-queue/main/pr-7", at=-HOUR)
        queued.job("test", **job)
    assert (await cause_of(scene))["blame"] == blame


async def test_a_nightly_that_fails_on_the_base_commit_after_its_push_passed_is_mains():
    scene = story([GREEN], OLD)
    scene.run("CI", sha=scene.tip(), event="schedule", at=-HOUR).job("test", **OLD)
    assert (await cause_of(scene))["blame"] == "base"


async def test_a_failure_on_another_version_is_no_excuse():
    scene = story([GREEN], GREEN)
    for run, red_version in zip(scene.runs, (18, 20), strict=True):
        for version in (18, 20):
            run.job(f"node ({version})", **(OLD if version == red_version else GREEN))
    assert (await cause_of(scene))["blame"] == "unknown"


async def test_a_test_is_not_known_to_pass_while_another_shard_was_cancelled():
    scene = story([GREEN], GREEN)
    scene.runs[0].job("shard 1")
    scene.runs[0].job("shard 2", conclusion="cancelled")
    scene.runs[1].job("shard 1", **OLD)
    assert (await cause_of(scene))["blame"] == "unknown"


@pytest.mark.parametrize(
    ("name", "names", "shards"),
    [
        ("t (1/2)", ["t (1/2)", "t (2/2)", "lint"], ["t (2/2)"]),
        ("t (3/3)", ["t (1/2)", "t (2/2)"], ["t (1/2)", "t (2/2)"]),
        ("t (18, 1)", ["t (18, 1)", "t (18, 2)", "t (20, 1)", "t (20, 2)"], ["t (18, 2)"]),
        ("t (18)", ["t (18)", "t (19)", "t (20)"], []),
        ("t (numpy 1)", ["t (numpy 1)", "t (numpy 2)"], []),
        ("t (CGO=0)", ["t (CGO=0)", "t (CGO=1)"], []),
        ("t (3.10)", ["t (3.10)", "t (3.11)"], []),
    ],
)
def test_shards_count_up_and_versions_do_not(name, names, shards):
    assert shards_of(name, names) == shards


@pytest.mark.parametrize(
    "log",
    [
        "tests/test_math.py::test_old SKIPPED (needs a database)\n==== 40 passed, 1 skipped in 2.31s ====",
        "==== no tests ran in 0.01s ====",
        OLD["log"] + "##[error]Process completed with exit code 1.",
    ],
    ids=["skipped", "no tests", "continue-on-error"],
)
async def test_a_green_job_whose_log_shows_no_pass_of_the_test_accuses_nobody(log):
    assert (await cause_of(story([{"log": log}], OLD)))["blame"] == "unknown"


async def test_a_script_that_ended_at_an_earlier_suite_did_not_reach_the_test():
    ours = failing("==== 900 passed in 9.10s ====\n" + pytest_failures({"test_web": "boom"}, passed=3))
    main = failing(pytest_failures({"test_core": "bang"}, passed=899))
    assert (await cause_of(story([main], ours)))["blame"] == "unknown"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (">       assert emailed\nE       assert False", ">       assert created\nE       assert False"),
        (
            "E       assert False\n\nshop/billing.py:9: KeyError",
            "E       assert False\n\nshop/login.py:9: KeyError",
        ),
        (
            "E       assert False\n\ntests/test_math.py:9: Error",
            "E       assert False\n\ntests/test_math.py:25: Error",
        ),
    ],
)
async def test_one_message_from_other_code_is_another_failure(theirs, ours):
    log = red(test_old="assert False")["log"]
    main, job = (failing(log.replace("E       assert False", each)) for each in (theirs, ours))
    assert (await cause_of(story([main], job)))["blame"] == "unknown"
    assert (await cause_of(story([job], job)))["blame"] == "base"


async def test_a_value_on_a_messages_next_line_is_compared():
    def go_test(total):
        report = f"    x_test.go:9: result differs\n        total is {total}\n"
        return failing(f"--- FAIL: TestTotal (0.00s)\n{report}FAIL\nFAIL\tshop/cart\t0.012s\nFAIL")

    assert (await cause_of(story([go_test(3)], go_test(3))))["blame"] == "base"
    assert (await cause_of(story([go_test(3)], go_test(9000))))["blame"] == "unknown"


async def test_a_pass_behind_many_cancelled_runs_still_shows_that_main_was_fixed():
    main = [OLD, None, *[{"conclusion": "cancelled"}] * 6, GREEN]
    assert (await cause_of(story(main, OLD, merged=1)))["blame"] == "unknown"


async def test_an_error_on_a_changed_line_waits_for_the_other_shards_logs():
    scene = story([GREEN], GREEN)
    scene.runs[0].job("shard 1", **failing("Error: no"))
    scene.runs[0].job("shard 2", **failing(UNUSED_IMPORT))
    scene.runs[1].job("shard 1", **failing(UNUSED_IMPORT))
    assert (await cause_of(scene))["blame"] == "base"


@pytest.mark.parametrize(
    "message", ["ModuleNotFoundError: No module named 'yaml'", "FileNotFoundError: [Errno 2] 'a.json'"]
)
async def test_what_is_not_found_is_no_network_error(message):
    assert (await cause_of(story([GREEN], red(test_load=message))))["blame"] == "pr"
