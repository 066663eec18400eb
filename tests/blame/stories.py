"""Pull requests whose failure has a known culprit: one function for each kind of story.

Each takes a `Dice`, and returns a scene. `STORIES` gives its truth, and whether the evidence can show that.
"""

import json
import random
import re
from typing import NamedTuple

from ciwatch.simulator.jobs import CHECKOUT
from ciwatch.simulator.scene import DAY, HOUR, SimulatedStep
from tests.support.logs import fixture
from tests.support.scenes import pytest_failures, red, with_history
from tests.support.shared import SHARED

GREEN = {}
OLD = red(test_old="assert 1 == 2")
SOURCE_PATCH = {"src/app.py": "@@ -1,2 +1,3 @@\n import sys\n+import os\n \n"}
UNUSED_IMPORT = "src/app.py:2:1: F401 'os' imported but unused"
# These are outages, and so no story's own failure.
_REAL_OUTAGES = ("logdx-moby-buildx-bake", "wild-medimages-jl")


def failing(log, **fields):
    return {"conclusion": "failure", "log": log, **fields}


def in_step(command, output):
    """The fields of a job that fails in a step with this script or action."""
    if command == "Set up job":
        return failing(output, steps=[CHECKOUT], main_step=command)
    return failing(output, steps=[CHECKOUT, SimulatedStep(f"Run {command}", command)])


def passing_like(job):
    return {"steps": job["steps"]} if "steps" in job else GREEN


def outages(truth):
    """The cases of ../shared/outages.json with this truth, by their ids."""
    path = SHARED / "outages.json"
    cases = json.loads(path.read_text(encoding="utf-8")) if path.exists() else []
    return {
        each["id"]: in_step(each["step"], "\n".join(each["lines"]))
        for each in cases
        if each["truth"] == truth
    }


class Dice(random.Random):
    def failures(self, count):
        """Different failures: real logs where ../shared has them, and else recordings of real tools."""
        paths = [each for each in sorted(SHARED.glob("logs/*.log")) if each.stat().st_size < 300_000]
        if paths := [each for each in paths if each.stem not in _REAL_OUTAGES]:
            return [failing(each.read_bytes()) for each in self.sample(paths, count)]
        tools = [
            "pytest",
            "jest",
            "go-test",
            "gcc",
            "tsc",
            "mypy",
            "cargo-test",
            "rspec",
            "eslint",
            "surefire",
        ]
        return [failing(fixture(each)) for each in self.sample(tools, count)]

    def failure(self):
        return self.failures(1)[0]

    def outage(self):
        return self.choice([*outages("outage").values(), in_step("npm ci", fixture("npm-503"))])

    def past(self, job=GREEN):
        """Some commits of main, a few of which have no result."""
        return self.choices([job, None, {"conclusion": "cancelled"}], [12, 1, 1], k=self.randint(1, 10))


def story(main, ours, *, merged=-1, files=None, **run):
    """A main with these results, oldest first, and a pull request that was merged with one of its commits."""
    scene, shas = with_history(main)
    scene.pull(merge_base=shas[merged], files=SOURCE_PATCH if files is None else files)
    scene.run("CI", merged_with=shas[merged], **run).job("test", **ours)
    return scene


def other_pull(scene, job, hours_ago, *, then_passes=False, name="test", **run):
    at = -hours_ago * HOUR
    scene.pull(len(scene.pulls) + 1, at=at - 60)
    other = scene.run("CI", at=at, **run)
    other.job(name, passes_on_retry=then_passes, **job)
    if then_passes:
        other.rerun_failed(at + 600)


def two_failed_steps(first, second):
    """A job whose second step runs under `if: !cancelled()`. Each is a script, and its output if it fails."""
    steps = [
        SimulatedStep(f"Run {script}", script, output or "", conclusion="failure" if output else "success")
        for script, output in (first, second)
    ]
    return {"conclusion": "failure" if first[1] or second[1] else "success", "steps": [CHECKOUT, *steps]}


def subtests(*numbers):
    reports = (
        f"{'=' * 70}\nFAIL: test_even (test_a.Case.test_even) (n={number})\n{'-' * 70}\n"
        'Traceback (most recent call last):\n  File "test_a.py", line 9, in test_even\n'
        "AssertionError: False is not true\n\n"
        for number in numbers
    )
    return failing(f"{''.join(reports)}{'-' * 70}\nRan 8 tests in 0.012s\n\nFAILED (failures={len(numbers)})")


def scattered(dice, job):
    return [
        GREEN,
        *(each for _ in range(dice.randint(2, 4)) for each in (job, *[GREEN] * dice.randint(1, 3))),
    ]


def new_failure(dice):
    later = [GREEN] * dice.randint(0, 2)
    return story([*dice.past(), GREEN, *later], dice.failure(), merged=-1 - len(later))


def new_failure_where_main_flakes_otherwise(dice):
    ours, theirs = dice.failures(2)
    return story(scattered(dice, theirs), ours)


def new_failure_and_a_later_pass(dice):
    return story([*dice.past(), None, GREEN], dice.failure(), merged=-2)


def new_failure_and_another_pull_passes(dice):
    scene = story([*dice.past(), GREEN, None], dice.failure())
    other_pull(scene, GREEN, 0.5, merged_with=scene.tip())
    return scene


def error_on_a_changed_line(dice):
    return story([*dice.past(), dice.choice([None, GREEN, dice.failure()])], failing(UNUSED_IMPORT))


def new_test_beside_mains(dice):
    tests = dice.sample([("test_old", "assert 1 == 2"), ("test_new", "KeyError: 'rank'")], 2)
    return story([*dice.past(), OLD], red(**dict(tests)))


def look_alike_of_an_outage(dice):
    job = dice.choice([*outages("change").values(), in_step("npm ci", fixture("npm-peers"))])
    return story([passing_like(job)], job)


def later_step_fails_after_an_outage(dice):
    lint = dice.choice([UNUSED_IMPORT, "src/app.py:1:1: F401 'sys' imported but unused"])
    main = two_failed_steps(("npm ci", None), ("flake8", None))
    return story([main], two_failed_steps(("npm ci", fixture("npm-503")), ("flake8", lint)))


def later_step_fails_after_mains_failure(dice):
    first = ("make test", fixture(dice.choice(["pytest", "gcc", "go-test", "jest"])))
    main = two_failed_steps(first, ("make docs", None))
    return story([main], two_failed_steps(first, ("make docs", "Error: docs/api.md is out of date")))


def more_subtests_than_main(dice):
    return story([subtests(1)], dice.choice([subtests(1, 3, 5), subtests(3)]))


def other_value_than_main(dice):
    form, theirs, ours = dice.choice(
        [
            ("assert {} == 1700000000", "1700000001", "1799999999"),
            ("wrong peer {}", "10.0.0.5", "10.0.0.9"),
            ("read from {}", "0xdeadbeef", "0x00000010"),
            ("due on {}", "2026-03-01", "1970-01-01"),
            ("took {} s, over the limit", "2.1", "48.7"),
            ("digest is {}", "3be1c09a77d2", "9f00aa17c3de"),
            ("no reply from localhost:{}", "5432", "6379"),
        ]
    )
    make = dice.choice([lambda text: red(test_x=text), lambda text: failing(f"Error: {text}")])
    return story([make(form.format(theirs))], make(form.format(ours)))


def run_of_a_comment_tested_the_pull(dice):
    ours = dice.failure()
    scene = story([*dice.past(), GREEN], ours)
    for hours in (1.5, 1):
        event = dice.choice(["issue_comment", "workflow_run", "workflow_dispatch"])
        scene.run("CI", sha=scene.tip(), event=event, at=-hours * HOUR).job("test", **ours)
    return scene


def broken_again(dice):
    ours = dice.failure()
    return story([GREEN, *[ours] * dice.randint(2, 4), GREEN, GREEN], ours)


def flaky_test_that_the_pull_broke(dice):
    return story(scattered(dice, OLD), OLD, files={"tests/test_math.py": "@@ -20 +20 @@\n-a\n+b"})


def mains_failure(dice):
    job = dice.failure()
    return story([*dice.past(), *[job] * dice.randint(1, 4)], job)


def mains_failure_with_no_result_at_the_merge(dice):
    job, gap = dice.failure(), dice.choice([None, {"conclusion": "skipped"}, {"conclusion": "cancelled"}])
    after = dice.choice([[], [job]])
    return story([GREEN, job, gap, *after], job, merged=2)


def mains_failure_in_another_shard(dice):
    job, here, there = dice.failure(), *dice.sample(range(1, 5), 2)
    name = dice.choice(["test ({}/4)", "test ({}, 4)", "shard {}"])
    scene = story([GREEN], GREEN)
    for run, red_shard in zip(scene.runs, (there, here), strict=True):
        for shard in range(1, 5):
            run.job(name.format(shard), **(job if shard == red_shard else GREEN))
    return scene


def main_broke_where_it_has_no_result(dice):
    unfinished = {"start": -HOUR, "end": HOUR}
    step_skipped = {"steps": [CHECKOUT, SimulatedStep("Run tests", conclusion="skipped")]}
    gap = dice.choice([None, unfinished, {"conclusion": "skipped"}, step_skipped])
    return story([*dice.past(), GREEN, gap], dice.failure())


def main_stopped_before_this_test(dice):
    first, count = {"test_a": "assert 1 == 2"}, dice.randint(1, 30)
    stopped = re.sub(
        r"\n(?==+ 1 failed)", "\n!!!!! stopping after 1 failures !!!!!\n", pytest_failures(first)
    )
    main = dice.choice([stopped, pytest_failures(first, passed=count)])
    return story([GREEN, failing(main)], red(test_z="KeyError: 'rank'"))


def main_never_ran_this_step(dice):
    steps = [CHECKOUT, SimulatedStep("Build", "make"), SimulatedStep("Run tests", "pytest")]
    return story([failing(fixture("gcc"), steps=steps, main_step="Build")], OLD | {"steps": steps})


def new_advisory(dice):
    job = dice.choice([dice.failure(), in_step("npm audit", "left-pad  <2\n1 high severity vulnerability")])
    scene = story([passing_like(job), *[None] * 72], job, merged=0)
    for hours in range(1, dice.randint(3, 6)):
        other_pull(scene, job, hours)
    return scene


def flake_of_main(dice):
    job = dice.failure()
    return story(scattered(dice, job), job)


def flake_of_other_pulls(dice):
    job = dice.failure()
    scene = story([*dice.past(), GREEN], job)
    name = dice.choice(["test", "test (windows)"])
    for _ in range(dice.randint(2, 9)):
        other_pull(scene, job, dice.uniform(1, 13 * DAY / HOUR), then_passes=True, name=name)
    return scene


def flake_that_a_rerun_repeated(dice):
    job = dice.failure()
    scene = story(scattered(dice, job), job | {"start": -900}, at=-1000)
    scene.runs[-1].rerun(-300)
    return scene


def flake_with_other_values(dice):
    def slow():
        return red(test_timer=f"assert {dice.uniform(0.3, 0.9):.4f} < 0.25")

    return story([GREEN, slow(), GREEN, slow(), GREEN], slow())


def flake_whose_logs_have_expired(dice):
    job = dice.failure()
    return story(scattered(dice, job | {"log_state": "expired"}), job)


def outage(dice):
    job = dice.outage()
    return story([passing_like(job)], job)


class Truth(NamedTuple):
    blame: str
    is_knowable: bool = True


STORIES = {
    new_failure: Truth("pr"),
    new_failure_where_main_flakes_otherwise: Truth("pr"),
    new_failure_and_a_later_pass: Truth("pr"),
    new_failure_and_another_pull_passes: Truth("pr"),
    error_on_a_changed_line: Truth("pr"),
    new_test_beside_mains: Truth("pr"),
    look_alike_of_an_outage: Truth("pr"),
    later_step_fails_after_an_outage: Truth("pr"),
    later_step_fails_after_mains_failure: Truth("pr"),
    run_of_a_comment_tested_the_pull: Truth("pr"),
    more_subtests_than_main: Truth("pr", is_knowable=False),
    other_value_than_main: Truth("pr", is_knowable=False),
    broken_again: Truth("pr", is_knowable=False),
    flaky_test_that_the_pull_broke: Truth("pr", is_knowable=False),
    mains_failure: Truth("base"),
    mains_failure_with_no_result_at_the_merge: Truth("base"),
    mains_failure_in_another_shard: Truth("base"),
    main_broke_where_it_has_no_result: Truth("base", is_knowable=False),
    main_stopped_before_this_test: Truth("base", is_knowable=False),
    main_never_ran_this_step: Truth("base", is_knowable=False),
    new_advisory: Truth("base", is_knowable=False),
    flake_of_main: Truth("flaky"),
    flake_of_other_pulls: Truth("flaky"),
    flake_that_a_rerun_repeated: Truth("flaky", is_knowable=False),
    flake_with_other_values: Truth("flaky", is_knowable=False),
    flake_whose_logs_have_expired: Truth("flaky", is_knowable=False),
    outage: Truth("infrastructure"),
}
