"""Under random pushes, reviews, faults and delays, only what was shown is approved or merged."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

from ciwatch.actions import pull_writes
from ciwatch.actions.pull_writes import PullVerb
from ciwatch.model.errors import CiwatchError
from ciwatch.simulator.scene import Scene, SimulatedToken
from tests.actions.test_pull_writes import writes_of
from tests.support.faults import Hang, HttpStatus, Reset
from tests.support.world import World

SEEDS = 60
SPAN = 200


def story(rng):
    """A pull request of an administrator, whose merges GitHub would let past the classic rules."""
    scene = Scene()
    scene.tokens["demo"] = SimulatedToken(admin=True)
    scene.require("test", classic=rng.random() < 0.8)
    scene.has_async_merge = rng.random() < 0.5
    scene.reaction_seconds = rng.uniform(0, 8)
    if rng.random() < 0.2:
        scene.rule("merge_queue")
    pull = scene.pull(review=rng.choice([None, "review_required"]), lag=rng.choice([0, 0, 4]))
    for at in [-20, *sorted(rng.uniform(0, SPAN) for _ in range(rng.randint(0, 4)))]:
        sha = scene.push(pull, at)
        run = scene.run("CI", sha=sha, at=at + rng.uniform(0, 6))
        for name in ("test", "optional"):
            conclusion = "failure" if rng.random() < 0.3 else "success"
            run.job(name, seconds=rng.uniform(2, 30), conclusion=conclusion)
        if rng.random() < 0.4:
            again = run.rerun(run.attempts[0].ends + rng.uniform(1, 40))
            again["test"].conclusion = rng.choice(["success", "failure"])
    return scene, pull


def has_passed(scene, sha, at):
    attempts = [each for run in scene.runs if run.sha == sha for each in run.attempts if each.start <= at]
    return bool(attempts) and attempts[-1]["test"].end <= at and attempts[-1]["test"].conclusion == "success"


async def play(seed):
    """Press A or M again and again. Return the writes that were agreed to, each with its time and its end."""
    rng = random.Random(seed)
    scene, pull = story(rng)
    world, agreed, unreviewed = World(scene), [], []
    answer = world.transport.handle_async_request

    async def delayed(request):
        await world.clock.sleep(rng.choice([0, 0, 0, 0.2, 2]))
        response = await answer(request)
        await world.clock.sleep(rng.choice([0, 0, 0, 0.2, 2]))
        return response

    async def object_to_it():
        await world.clock.sleep(rng.uniform(0, 2 * SPAN))
        pull.review, pull.changes_requested_by = "changes_requested", ["lisa"]
        unreviewed.append(world.github.now)

    async def press(watch):
        board = watch.board
        offer = rng.choice([pull_writes.approval, pull_writes.ways_to_merge, pull_writes.ways_to_merge])
        for write in offer(board, board.snapshot.subject.sha)[:1]:
            await world.clock.sleep(rng.choice([0, 3, 20]))
            began, before = world.github.now, len(writes_of(world))
            with suppress(CiwatchError):
                await watch.writes.submit_to_pull(write, "#1")
            agreed.append((write, began, writes_of(world)[before:]))

    async with world.watching() as watch:
        world.transport.handle_async_request = delayed
        world.github.faults += [
            HttpStatus(502, probability=0.04, seed=seed),
            Reset(handled=True, method="PUT", probability=0.3, seed=seed),
            Reset(handled=True, probability=0.03, seed=seed + 1),
            Hang(probability=0.003, seed=seed + 2),
        ]
        objecting = asyncio.create_task(object_to_it())
        while world.github.now < SPAN and pull.state == "open":
            await world.clock.advance(rng.uniform(1, 12))
            with suppress(CiwatchError):
                await world.clock.run(press(watch), within=2000)
        objecting.cancel()
    return world, pull, agreed, unreviewed


async def test_only_the_commit_that_was_shown_is_approved_or_merged_and_never_past_a_rule():
    seen = Counter()
    for seed in range(SEEDS):
        world, pull, agreed, objections = await play(seed)
        merges = [each.time for each in world.github.requests if each.method == "PUT"]
        assert sum(len(sent) for _, _, sent in agreed) == len(writes_of(world)), seed
        for write, began, sent in agreed:
            seen[write.verb, bool(sent)] += 1
            assert max(Counter(name for name, _ in sent).values(), default=0) <= 1, seed
            assert all(write.sha in body.values() for name, body in sent if "Disable" not in name), seed
            if sent and write.verb in (PullVerb.MERGE, PullVerb.ENQUEUE):
                # What changes after the last reading is beyond any client.
                sent_at = min(at for at in merges if at >= began)
                moments = [began + (sent_at - began) * step / 200 for step in range(201)]
                assert any(has_passed(world.scene, write.sha, at) for at in moments), seed
                assert all(at >= began for at in objections), seed
        shown = {(write.verb, write.sha) for write, _, _ in agreed}
        assert all((PullVerb.APPROVE, review.sha) in shown for review in pull.reviews), seed
        if pull.state == "merged":
            seen["merged"] += 1
            assert {(PullVerb.MERGE, pull.sha), (PullVerb.ENQUEUE, pull.sha)} & shown, seed
    # The stories must reach what they are about.
    assert seen["merged"] >= SEEDS // 4
    assert all(
        seen[verb, was_sent] for verb in (PullVerb.APPROVE, PullVerb.MERGE) for was_sent in (True, False)
    )
