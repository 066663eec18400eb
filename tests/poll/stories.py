"""Random stories of a pull request whose truth is known at every second, and what ciwatch says of them."""

import asyncio
import random
from dataclasses import dataclass, field

from ciwatch.model.scope import Scope
from ciwatch.simulator.scene import NEVER, Scene, SimulatedToken
from ciwatch.triage.next_step import next_step
from ciwatch.watch.inbox import Inbox
from tests.support import faults
from tests.support.world import LIVE, World

# An earlier start fills the cache before the story begins.
BEGINS = 10
ENDS = 330
# How old good news may be: between polls or lists, and where the quota stops them.
USUAL_AGE = 45
GREATEST_AGE = 190

NO_NEWS = (False, False, False)
FILES = {
    "plain": "jobs: {lint: {}, build: {}, test: {needs: NEED, strategy: {matrix: {os: [a]}}}}",
    "called": "jobs: {ci: {uses: ./.github/workflows/checks.yml}}",
}
SCOPES = [
    Scope(),
    Scope(),
    Scope(required=True),
    Scope(only=("*test*",)),
    Scope(only=("test*", "*lint")),
    Scope(ignore=("*build",)),
]


@dataclass
class Story:
    world: World
    scope: Scope
    # By workflow and name, since when each check is green. Jobs that are never listed are here too.
    green_since: dict = field(default_factory=dict)
    # By the second: a function that changes the scene.
    events: dict = field(default_factory=dict)
    # The time of a check that turns red later.
    red_since: float = NEVER

    @property
    def required(self):
        scene = self.world.scene
        return {name for branch, name, _, _ in scene.required if branch == scene.pulls[0].base}

    def green_checks(self, now):
        checks = {key: since <= now for key, since in self.green_since.items()}
        checks |= {("", "late"): False} if self.red_since <= now else {}
        names = {name for _, name in checks}
        return checks | {("", name): False for name in self.required - names}

    def is_passed(self, now):
        scope = self.scope
        return all(
            is_green
            for (workflow, name), is_green in self.green_checks(now).items()
            if scope.names(workflow, name) and (name in self.required or not scope.required)
        )

    def is_ready(self, now):
        return self.is_passed(now) and self.may_merge(now)

    def may_merge(self, now):
        required = (green for (_, name), green in self.green_checks(now).items() if name in self.required)
        return all(required) and self.world.scene.pulls[0].review is None


def add_ci(story, dice):
    """Add the workflow CI, in which `test` needs `build`, and return the name of `test`."""
    scene, shape = story.world.scene, dice.choice(list(FILES))
    if dice.random() < 0.7:
        scene.workflow("CI", FILES[shape].replace("NEED", dice.choice(["build", "Build"])))
    if shape == "called" and dice.random() < 0.5:
        scene.workflow("checks", FILES["plain"].replace("NEED", "build"))
    prefix = "ci / " if shape == "called" else ""
    lint, build, test = (prefix + name for name in ("lint", "build", "test (a)"))
    fates = {"green": 8, "slow": 8, "red": 3, "action_required": 1, "cancelled": 1, "matrix": 1, "stopped": 1}
    (fate,) = dice.choices(list(fates), fates.values())
    story.green_since |= {("CI", name): NEVER for name in (lint, build, test)}
    if fate in ("action_required", "cancelled"):
        scene.run("CI", at=-300, conclusion=fate)
        return test
    run = scene.run("CI", at=-300, conclusion="failure" if fate == "matrix" else None)
    run.job(lint)
    if fate == "stopped":
        run.job(build, end=100)
        run.cancel(-200)
        story.green_since["CI", lint] = -NEVER
        return test
    run.job(
        build,
        end=dice.randint(60, 120) if fate == "slow" else -200,
        conclusion="failure" if fate == "red" else None,
    )
    if fate != "matrix":
        # A matrix that is skipped is listed under its bare name.
        run.job(test.removesuffix(" (a)") if fate == "red" else test, needs=[build])
    story.green_since |= {("CI", job.name): job.end for job in run.jobs if job.conclusion == "success"}
    return test


def add_event(story, dice):
    world, at = story.world, dice.choice([BEGINS, dice.randint(BEGINS, 100)])
    scene, pull = world.scene, world.scene.pulls[0]
    kind = dice.choice(["none", "base", "review", "late check"])
    if kind == "base":
        scene.commit(branch="release")
        scene.require("e2e", branch="release")
        story.events[at] = lambda: setattr(pull, "base", "release")
    elif kind == "review":
        story.events[at] = lambda: setattr(pull, "review", "changes_requested")
    elif kind == "late check":
        scene.check(pull.sha, "late", start=at, end=at, conclusion="failure")
        story.red_since = at


def random_story(dice, cache):
    scene = Scene()
    pull = scene.pull(author="octocat")
    story = Story(World(scene, cache=cache, latency=dice.choice([0, 0.2])), dice.choice(SCOPES))
    scene.run("Docs", at=-300).job("test docs")
    story.green_since["Docs", "test docs"] = -NEVER
    scene.require("test docs", *dice.choice([[], [add_ci(story, dice)]]))
    sonar, deploy = dice.choices(["success", "failure"], [7, 1], k=2)
    scene.check(pull.sha, "sonar", conclusion=sonar)
    scene.status(pull.sha, "deploy", deploy)
    for name, result in (("sonar", sonar), ("deploy", deploy)):
        story.green_since["", name] = -NEVER if result == "success" else NEVER
    refused = dice.choices([None, "checks", "statuses", "rules"], [5, 2, 2, 1])[0]
    scene.tokens["demo"] = SimulatedToken(**({refused: False} if refused else {}))
    add_event(story, dice)
    return story


async def boards_of_watch(watcher, story):
    async with await watcher.watch_warm(story.world.target(), LIVE) as watch:
        async for board in watch.boards():
            yield board


async def boards_of_row(watcher, story):
    inbox = await Inbox(watcher, None, warm=True).start()
    try:
        async for _ in inbox.changes():
            yield next((entry.board for entry in inbox.entries()), None)
    finally:
        await inbox.close()


def good_news_of(board):
    return board.verdict == "passed", board.merging.state == "ready", next_step(board).action == "merge"


async def play(story, source, until):
    """Return what was said and what was true at each second, as (passed, ready, merge)."""
    world, said, true, showing = story.world, {}, {}, [NO_NEWS]

    async def follow():
        async with world.watcher(world.target(), scope=story.scope) as watcher:
            async for board in source(watcher, story):
                showing.append(good_news_of(board) if board else NO_NEWS)

    following = asyncio.create_task(follow())
    while (now := int(world.github.now)) < until:
        story.events.pop(now, lambda: None)()
        await world.clock.advance(1)
        true[now] = story.is_passed(now), story.is_ready(now), story.may_merge(now)
        # What was shown for only a moment counts too.
        said[now] = tuple(map(any, zip(*showing, strict=True)))
        del showing[:-1]
    assert not following.done(), following.result()
    following.cancel()
    await asyncio.wait([following])
    return said, true


async def wrongs(seed, cache):
    """Return the false good news in a random story, and the true good news that never came."""
    dice = random.Random(seed)
    story = random_story(dice, cache)
    world, source = story.world, dice.choice([boards_of_watch, boards_of_row])
    if dice.random() < 0.5:
        await play(story, source, BEGINS)
    await world.clock.advance(BEGINS - world.github.now)
    if source is boards_of_row and story.red_since < NEVER:
        world.github.faults.append(faults.StaleAnswer(as_of=0, path="/check-runs", end=200))
    is_quota_short = dice.random() < 0.35
    if is_quota_short:
        story.events.setdefault(BEGINS + 15, lambda: setattr(world.github.quota(), "used", 4990))
    said, true = await play(story, source, ENDS)
    found, age = [], GREATEST_AGE if is_quota_short else USUAL_AGE
    for position, word in enumerate(("passed", "ready", "merge")):
        for now in (now for now in said if said[now][position]):
            if not any(true[then][position] for then in range(max(now - age, BEGINS), min(now + 2, ENDS))):
                found.append(f"falsely {word} at {now}")
                break
        can_tell = world.scene.tokens["demo"] == SimulatedToken() and not is_quota_short
        is_all_green = true[ENDS - 1][position] and all(story.green_checks(ENDS).values())
        if can_tell and is_all_green and not said[ENDS - 1][position]:
            found.append(f"never {word}")
    return found
