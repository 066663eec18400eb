"""Scores blame on generated histories of known truth: python -m tests.bench.score_blame [FIRST_SEED]."""

import asyncio
import random
import sys
from collections import Counter

from ciwatch.simulator.scene import SimulatedToken
from tests.support.logs import fixture
from tests.support.scenes import pytest_failures, with_history
from tests.support.world import World

HISTORIES = 300
EXCUSES = ("base", "flaky", "infrastructure")
MESSAGES = {"test_a": "assert 1 == 2", "test_b": "KeyError: 'rank'", "test_c": "TimeoutError: no reply"}
STORIES = [
    "new",
    "new beside old",
    "broken again",
    "new beside flake",
    "other message",
    "old",
    "flake",
    "outage",
]


def _job(failures, unnamed=0):
    return {"conclusion": "failure", "log": pytest_failures(failures, unnamed=unnamed)} if failures else {}


def _main_and_ours(dice, length, merged):
    """Main's failures at each commit, the pull request's job, and whose fault that is."""
    main = [{} for _ in range(length)]
    ours, other = dice.sample(sorted(MESSAGES), 2)

    def fail(test, commits):
        for at in commits:
            main[at][test] = MESSAGES[test]

    def until_the_merge():
        return range(max(0, merged - dice.randint(0, 5)), min(length, merged + dice.randint(1, 4)))

    def now_and_then():
        return [at for at in range(max(0, length - 20), length) if dice.random() < 0.22 and at != merged]

    story, failures, truth = dice.choice(STORIES), {ours: MESSAGES[ours]}, "pr"
    if story == "outage":
        return (
            main,
            {"conclusion": "failure", "log": fixture(dice.choice(["npm-503", "apt-503"]))},
            "infrastructure",
        )
    if story == "broken again":
        end = dice.randint(1, merged)
        fail(ours, range(max(0, end - dice.randint(1, 5)), end))
    elif story in ("new beside old", "new beside flake"):
        fail(other, until_the_merge() if story == "new beside old" else now_and_then())
        failures = dict(dice.sample([*failures.items(), (other, MESSAGES[other])], 2))
        if dice.random() < 0.15:
            # The list is cut off before the new test.
            return main, _job({other: MESSAGES[other]}, unnamed=1), truth
    elif story == "other message":
        fail(ours, now_and_then())
        failures = {ours: "AttributeError: 'NoneType' object has no attribute 'shape'"}
    elif story == "old":
        fail(ours, until_the_merge())
        truth = "base"
    elif story == "flake":
        while len(commits := now_and_then()) < 3:
            pass
        fail(ours, commits)
        truth = "flaky"
    return main, _job(failures), truth


def generated(seed):
    dice = random.Random(seed)
    length = dice.randint(14, 28)
    merged = length - 1 - dice.choice([0, 0, 1, 3])
    main, ours, truth = _main_and_ours(dice, length, merged)
    jobs = [_job(failures) for failures in main]
    expired_before = dice.choice([0] * 5 + [length // 2])
    renamed_at = dice.choice([0] * 9 + [dice.randint(0, length)])
    for at, job in enumerate(jobs):
        job |= {"log_state": "expired"} if at < expired_before else {}
        job |= {"name": "tests (old name)"} if at < renamed_at else {}
        jobs[at] = dice.choices([job, None, {"conclusion": "cancelled"}], [30, 1, 1])[0]
    scene, shas = with_history(jobs)
    scene.tokens["demo"] = SimulatedToken(checks=dice.random() < 0.9)
    scene.pull(merge_base=shas[dice.randint(0, merged)])
    says_its_merge = merged < length - 1 or dice.random() < 0.5
    scene.run("CI", merged_with=shas[merged] if says_its_merge else None).job("test", **ours)
    return scene, truth


async def outcome_of(seed):
    scene, truth = generated(seed)
    return truth, (await World(scene).board()).causes[0].blame.value


async def score(first):
    outcomes = Counter([await outcome_of(seed) for seed in range(first, first + HISTORIES)])
    right = sum(count for (truth, said), count in outcomes.items() if truth == said)
    false_excuses = sum(
        count for (truth, said), count in outcomes.items() if truth == "pr" and said in EXCUSES
    )
    for (truth, said), count in sorted(outcomes.items()):
        print(f"{count:4}  {truth} called {said}")
    print(f"Right: {right} of {HISTORIES} ({right / HISTORIES:.0%}). False excuses: {false_excuses}.")
    return 1 if false_excuses or right < 0.9 * HISTORIES else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(score(int(sys.argv[1]) if sys.argv[1:] else 0)))
