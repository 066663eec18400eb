"""The user's pull requests in other repositories, for the inbox."""

import random
from typing import Any

from ciwatch.simulator.scene import DAY, HOUR, Pull, Scene, SimulatedRun

_LINK_CHECK = "BrokenLinkError: guide/install.html: https://example.com/download timed out after 3 tries"
_OVERFLOW = (
    "thread 'index::grows' panicked at src/index.rs:88:9:\nattempt to add with overflow\n"
    "test index::grows ... FAILED\n\nfailures:\n    index::grows\n\n"
    "test result: FAILED. 211 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 4.10s"
)
_SYSTEMS = ("macos", "ubuntu", "windows")


def add_to(scene: Scene) -> None:
    """Add three more repositories to the scene, with pull requests that the user wrote or is to review."""
    docs = scene.neighbour("acme/docs")
    for age in range(12, 0, -1):
        at = -age * DAY
        job = docs.run("Site", sha=docs.commit(at=at), at=at).job("link check", seconds=50)
        if age in (3, 6, 10):
            job.conclusion, job.log = "failure", _LINK_CHECK
    docs.pull(77, "Fix the anchors", author="octocat", at=-900)
    docs.run("Site", at=-900).job(
        "link check", seconds=95, conclusion="failure", log=_LINK_CHECK, passes_on_retry=True
    )

    engine = scene.neighbour("acme/engine")
    engine.rule("merge_queue")
    engine.history("CI", {f"test ({system}, {shard})": 420 for system in _SYSTEMS for shard in range(4)})
    _tested(engine, 4242, "Fuse truncations", -3 * HOUR, author="octocat", review="approved")
    _tested(engine, 4250, "Bump numpy", -300, author="octocat", review="review_required")
    _tested(engine, 4231, "Shard the index", -2 * DAY, reviewers=["octocat"], review="review_required")
    dequeued = _tested(
        engine, 4238, "Grow the index in place", -5 * HOUR, author="octocat", review="approved"
    )
    dequeued.left_queue = (-1200, "failed_checks")
    branch = f"gh-readonly-queue/main/pr-4238-{engine.tip()}"
    queued = engine.run("CI", sha=engine.commit(branch=branch, at=-1800), event="merge_group", at=-1800)
    _shards(queued)
    queued.jobs[5].conclusion, queued.jobs[5].log = "failure", _OVERFLOW

    cli = scene.neighbour("acme/cli")
    cli.pull(19, "Add --quiet", fork="newcomer", reviewers=["octocat"])
    cli.run("CI", conclusion="action_required")


def _tested(scene: Scene, number: int, title: str, at: float, **fields: Any) -> Pull:
    pull = scene.pull(number, title, at=at, **fields)
    _shards(scene.run("CI", at=at))
    return pull


def _shards(run: SimulatedRun) -> None:
    rng = random.Random(run.sha)
    for system in _SYSTEMS:
        for shard in range(4):
            run.job(f"test ({system}, {shard})", seconds=rng.randint(200, 560))
