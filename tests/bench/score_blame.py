"""Scores blame on stories of known truth, and on outages: python -m tests.bench.score_blame [FIRST_SEED]."""

import asyncio
import sys
from collections import Counter
from itertools import cycle

from ciwatch.simulator.scene import SimulatedToken
from tests.blame.stories import STORIES, Dice, outages, passing_like, story
from tests.support.world import World

HISTORIES = 12 * len(STORIES)
MOST_UNKNOWN = 0.15


async def blame_in(scene):
    return (await World(scene).board()).causes[0].blame.value


async def outcomes_of(seeds):
    """Count each story's blames. The stories take turns, so any run of seeds has them all alike."""
    outcomes = Counter()
    for seed, tell in zip(seeds, cycle(STORIES), strict=False):
        dice = Dice(seed)
        scene = tell(dice)
        scene.tokens["demo"] = SimulatedToken(checks=dice.random() < 0.9)
        outcomes[tell, await blame_in(scene)] += 1
    return outcomes


def faults_in(outcomes):
    """Return the numbers of false excuses and accusations, and the share of unknown among the knowable."""
    counts = Counter()
    for (tell, said), count in outcomes.items():
        truth = STORIES[tell]
        counts["false excuses"] += count * (truth.blame == "pr" and said not in ("pr", "unknown"))
        counts["false accusations"] += count * (truth.blame != "pr" and said == "pr")
        counts["knowable"] += count * truth.is_knowable
        counts["unknown"] += count * (truth.is_knowable and said == "unknown")
    return counts["false excuses"], counts["false accusations"], counts["unknown"] / counts["knowable"]


def meets_targets(outcomes):
    excuses, accusations, unknown = faults_in(outcomes)
    return not excuses and not accusations and unknown <= MOST_UNKNOWN


async def score_stories(first):
    outcomes = await outcomes_of(range(first, first + HISTORIES))
    for tell, truth in STORIES.items():
        said = ", ".join(f"{count} {blame}" for (each, blame), count in outcomes.items() if each is tell)
        print(f"{tell.__name__.replace('_', ' '):44}{truth.blame:16}{said}")
    excuses, accusations, unknown = faults_in(outcomes)
    print(f"Of {HISTORIES}: {excuses} false excuses, {accusations} false accusations.")
    print(f"Unknown where the truth can be known: {unknown:.0%}.")
    return meets_targets(outcomes)


async def score_outages():
    said = {}
    for truth in ("outage", "change"):
        said[truth] = Counter(
            [await blame_in(story([passing_like(job)], job)) for job in outages(truth).values()]
        )
        print(f"Truth {truth}: {dict(said[truth])}")
    real, alike = said["outage"], said["change"]
    if not real:
        print("Outages skipped: ../shared/outages.json is absent.")
        return True
    return (
        real["pr"] <= 0.1 * real.total()
        and real["infrastructure"] >= 0.65 * real.total()
        and alike["pr"] + alike["unknown"] == alike.total()
        and alike["pr"] >= 0.6 * alike.total()
    )


async def score(first):
    return 0 if all([await score_stories(first), await score_outages()]) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(score(int(sys.argv[1]) if sys.argv[1:] else 0)))
