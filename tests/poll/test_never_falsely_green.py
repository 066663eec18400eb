"""Random pull requests: `passed` and `ready` are said only when the scene itself is green.

The first half puts the network and GitHub's answers at fault. The second takes every way to good news:
scopes, called workflows, refused sources, warm starts and inbox rows.
"""

import random
from weakref import WeakKeyDictionary

import pytest

from ciwatch.checks import confirmation, scoping, unlisted, verdict
from ciwatch.poll.head import HeadReader
from ciwatch.watch.watch import Watch
from tests.poll import stories
from tests.poll.watching import pull_world, recording
from tests.support import faults

STORY_ENDS = 200
FAULTS_END = 260
PATHS = [
    "",
    "/rules/",
    "/branches/",
    "/check-runs",
    "/status$",
    "/runs$",
    "/jobs$",
    "/pulls/",
    "/commits/[^/]+$",
]


def populate(scene, dice, sha, since):
    """Mostly green, so that one thing that is missed makes the difference."""

    def conclusion():
        return dice.choices(["success", "skipped", "failure"], [12, 2, 1])[0]

    for workflow in ("CI", "Lint")[: dice.randint(1, 2)]:
        runs = []
        for at in (since, since + dice.randint(25, 40))[: dice.randint(1, 2)]:
            runs.append(run := scene.run(workflow, sha=sha, at=at))
            run.job(f"{workflow} changes", start=at, seconds=dice.randint(2, 20))
            run.job(f"{workflow} test", start=at, seconds=dice.randint(2, 20), conclusion=conclusion())
        if dice.random() < 0.3:
            runs[0].rerun(since + dice.randint(65, 80)).jobs[-1].conclusion = conclusion()
    scene.run("Manual", sha=sha, event="workflow_dispatch", at=since).job("extra", conclusion=conclusion())
    scene.check(sha, "sonar", start=since, end=since + dice.randint(0, 30), conclusion=conclusion())
    scene.status(sha, "licence", at=since)
    scene.status(sha, "deploy", dice.choices(["success", "failure"], [10, 1])[0], at=since)


def random_fault(dice):
    path, start = dice.choice(PATHS), dice.choice([0, 0, dice.uniform(0, FAULTS_END - 40)])
    span = {"path": path, "start": start, "end": start + dice.uniform(1, 40)}
    return dice.choice(
        [
            faults.HtmlBody(dice.choice([200, 403, 404, 407]), **span),
            faults.GatewayJson(dice.choice([401, 403, 404]), **span),
            faults.HttpStatus(502, **span),
            faults.Reset(**span),
            faults.CutBody(**span),
            faults.ShortList(path == "/status$", **span),
        ]
    )


def random_world(dice):
    world = pull_world(latency=dice.choice([0, 0.1, 0.7]))
    scene, pull = world.scene, world.scene.pulls[0]
    populate(scene, dice, pull.sha, -400)
    if dice.random() < 0.6:
        at, pull.lag = dice.choice([-150, -5, dice.randint(0, 60)]), dice.choice([0, 0, 30])
        populate(scene, dice, scene.push(pull, at), at)
    if dice.random() < 0.5:
        scene.require(dice.choice(["CI test", "sonar", "extra"]), classic=dice.random() < 0.5)
    world.github.faults += [random_fault(dice) for _ in range(5)]
    # GitHub itself is believed when it says the same twice, so these strike once.
    once = {"times": 1, "start": dice.choice([0, dice.uniform(0, STORY_ENDS)]), "end": FAULTS_END}
    world.github.faults += [
        faults.HttpStatus(dice.choice([403, 404]), "Refused", path=dice.choice(PATHS[1:7]), **once),
        faults.StaleAnswer(as_of=-200, path=dice.choice(PATHS[-2:]), **once),
    ]
    return world


def is_green(scene, at):
    sha = [commit for commit in scene.pulls[0].commits if commit.at <= at][-1].sha
    results, executions = {}, []
    for run in (run for run in scene.runs if run.sha == sha and run.event == "pull_request"):
        for attempt in [each for each in run.attempts if each.start <= at][-1:]:
            if attempt.ends > at:
                return False
            executions += attempt.jobs
    for job in sorted(executions, key=lambda job: (job.conclusion != "skipped", job.start)):
        results[job.name] = job.conclusion
    results |= {each.name: each.end <= at and each.conclusion for each in scene.checks if each.sha == sha}
    results |= {each.context: each.state for each in scene.statuses if each.sha == sha}
    required = {context for _, context, _, _ in scene.required}
    return required <= results.keys() and set(results.values()) <= {"success", "skipped"}


async def wrongs(seed):
    world = random_world(random.Random(seed))
    async with recording(world, patiently=True) as (watch, seen):
        await world.clock.advance(FAULTS_END + 90 - world.github.now)
    found = []
    for at, board in seen:
        if board.verdict == "passed":
            polled = board.snapshot.checked_at - world.github.epoch
            if not any(is_green(world.scene, each) for each in range(int(polled) - 1, int(at) + 2)):
                found.append(f"falsely green at {at}")
    if (watch.board.verdict == "passed") != is_green(world.scene, world.github.now):
        found.append(f"ended as {watch.board.verdict}")
    return found


@pytest.mark.parametrize("seed", range(40))
async def test_passed_is_said_only_of_a_green_scene_and_is_said_in_the_end(seed):
    assert await wrongs(seed) == []


STORIES = range(150)


@pytest.mark.parametrize("seed", STORIES)
async def test_no_way_to_good_news_gives_it_falsely_and_each_gives_it_in_the_end(seed, tmp_path):
    assert await stories.wrongs(seed, tmp_path) == []


def _as_first_read():
    read, known = HeadReader.read_pull, WeakKeyDictionary()

    async def read_once(reader, number):
        if reader not in known:
            known[reader] = await read(reader, number)
        return known[reader]

    return read_once


GUARDS = {
    "unreadable sources": (confirmation, "unconfirmed_sources", lambda snapshot: frozenset()),
    "reading the pull request again": (HeadReader, "read_pull", _as_first_read()),
    "the list's own checks": (confirmation, "_lags_behind_the_list", lambda snapshot: False),
    "a run without its file": (unlisted.UnlistedJobs, "_may_have_more", lambda *arguments: False),
    "jobs that the file foretells": (
        unlisted.UnlistedJobs,
        "_may_give_scope",
        lambda *arguments, **options: False,
    ),
    "called workflows": (unlisted, "_calls", lambda graph, names: {}),
    "failures behind a skipped job": (scoping._Part, "_failures_behind", lambda part, admitted: []),
    "expiry": (Watch, "_seconds_until_expiry", lambda watch: 1000.0),
    "every doubt": (verdict, "unconfirmed_reasons", lambda snapshot: iter(())),
}


@pytest.mark.parametrize("guard", GUARDS)
async def test_the_stories_notice_a_guard_that_is_removed(guard, monkeypatch, tmp_path):
    monkeypatch.setattr(*GUARDS[guard])
    for seed in STORIES:
        if any(each.startswith("falsely") for each in await stories.wrongs(seed, tmp_path / str(seed))):
            return
    pytest.fail("No story depends on this guard.")
