"""Random scenes under random faults, judged against the scene itself."""

import random

import pytest

from ciwatch.simulator.scene import SimulatedToken
from tests.poll.watching import errors, head, pull_world, recording, states
from tests.support import faults
from tests.support.world import LIVE

FAULTS_END = 420
STATE_OF = {"success": "passed", "failure": "failed", "skipped": "skipped"}


def random_world(dice):
    world = pull_world(latency=dice.choice([0, 0.1, 0.7]))
    scene = world.scene
    scene.tokens["demo"] = SimulatedToken(checks=dice.random() < 0.8)
    scene.lists_old_attempts = dice.random() < 0.5
    for number in range(dice.randint(1, 4)):
        run = scene.run(f"Workflow {number}", at=-30)
        for index in range(dice.randint(1, 5)):
            needs = [run.jobs[-1]] if index and dice.random() < 0.4 else []
            job = run.job(f"job {number}.{index}", seconds=dice.randint(5, 40), needs=needs)
            if job.conclusion == "success" and dice.random() < 0.12:
                job.conclusion, job.follows_needs, job.passes_on_retry = "failure", False, dice.random() < 0.7
        if dice.random() < 0.6:
            attempt = run.rerun(run.attempts[0].ends + dice.randint(5, 150), run.failed_jobs() or None)
            if dice.random() < 0.2:
                attempt.jobs[-1].conclusion = "failure"
    scene.status(head(world), "deploy", "pending")
    scene.status(head(world), "deploy", dice.choice(["success"] * 5 + ["failure"]), at=dice.randint(0, 200))
    for _ in range(14):
        start = dice.uniform(1, FAULTS_END - 60)
        when = {"start": start, "end": start + dice.uniform(5, 60), "seed": dice.random()}
        world.github.faults.append(random_fault(dice, probability=dice.choice([0.2, 0.6, 1]), **when))
    return world


def random_fault(dice, **when):
    return dice.choice(
        [
            faults.HttpStatus(dice.choice([500, 502, 503]), **when),
            faults.HttpStatus(404, "Not Found", path=r"/runs/\d+", **when),
            faults.SecondaryLimit(20, **when),
            faults.StaleRunList(as_of=when["start"] - dice.uniform(0, 200), **when),
            *(kind(**when) for kind in (faults.Reset, faults.Hang, faults.CutBody, faults.HtmlBody)),
            *(kind(**when) for kind in (faults.Offline, faults.LinkLoop, faults.MalformedJob)),
            *(kind(**when) for kind in (faults.DroppedRun, faults.EmptyRunList)),
        ]
    )


def truth(scene, at):
    """Each job's and status's state, with every unfinished one called running."""
    result = {}
    for run in scene.runs:
        attempt = [each for each in run.attempts if each.start <= at][-1]
        result |= {job.name: STATE_OF[job.conclusion] if job.end <= at else "running" for job in attempt.jobs}
    status = [each for each in scene.statuses if each.at <= at][-1]
    return result | {status.context: STATE_OF.get(status.state, "running")}


def is_green(scene, at):
    return set(truth(scene, at).values()) <= {"passed", "skipped"}


@pytest.mark.parametrize("seed", range(16))
async def test_never_falsely_green_and_true_once_the_faults_stop(seed):
    world = random_world(random.Random(seed))
    async with recording(world, subscription=LIVE) as (watch, seen):
        await world.clock.advance(FAULTS_END + 240)
    for at, board in seen:
        if board.verdict == "passed":
            polled = board.snapshot.checked_at - world.github.epoch
            assert any(is_green(world.scene, each) for each in range(int(polled), int(at) + 2)), at
    assert any(fault.struck for fault in world.github.faults)
    assert (states(watch.board), errors(watch.board)) == (truth(world.scene, world.github.now), "")
    assert watch.board.verdict == ("passed" if is_green(world.scene, world.github.now) else "failed")
