"""Approving, commenting, updating and merging, through the dispatcher and HTTP."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from ciwatch.actions import pull_writes
from ciwatch.actions.outcomes import OutdatedWriteError
from ciwatch.actions.pull_writes import PullVerb
from ciwatch.model.errors import CiwatchError, UsageError
from ciwatch.model.scope import Scope
from ciwatch.simulator.scene import Review, SimulatedToken
from ciwatch.wording.pull_writes import merge_remarks, why_no_merge
from tests.support.faults import HttpStatus, Offline, Reset
from tests.support.world import World
from tests.triage.test_next_step import (
    BROKEN,
    ENDED,
    THREAD,
    fix_main,
    having,
    requires,
    scene_with,
    stacked,
)

RUNNING = {"start": -60, "end": 300}


def theirs(job=None, *changes, **fields):
    return having(scene_with(job, **{"author": "mona", **fields}), *changes)


def setting(**values):
    def change(scene):
        for name, value in values.items():
            setattr(scene, name, value)

    return change


def token(**fields):
    return lambda scene: scene.tokens.update(demo=SimulatedToken(**fields))


def classic(*names):
    return lambda scene: scene.require(*names, classic=True)


def rule(kind, **parameters):
    return lambda scene: scene.rule(kind, **parameters)


def writes_of(world):
    """Each request that could change something: its last path segment or mutation, and its body."""
    found = []
    for each in world.github.requests:
        body = json.loads(each.body or "{}")
        if each.path == "/graphql" and "mutation" in body["query"]:
            found.append((body["query"].split()[1].partition("(")[0], body["variables"]["input"]))
        elif each.method != "GET" and each.path != "/graphql":
            found.append((each.path.rpartition("/")[2], body))
    return found


class User:
    def __init__(self, world, watch):
        self.world, self.watch, self.said = world, watch, []
        self.sha = watch.board.snapshot.subject.sha
        watch.writes.on_outcome = lambda outcomes: self.said.append(outcomes[-1].text)

    def merges(self):
        return pull_writes.ways_to_merge(self.watch.board, self.sha)

    def choice(self, name):
        board = self.watch.board
        if name in ("comment", "request changes"):
            return pull_writes.ways_to_tell(board, self.sha, "Please fix it.")[name != "comment"]
        offer = {"approve": pull_writes.approval, "update": pull_writes.branch_update}
        return offer.get(name, pull_writes.ways_to_merge)(board, self.sha)[0]

    async def send(self, write):
        write = self.choice(write) if isinstance(write, str) else write
        return await self.world.clock.run(self.watch.writes.submit_to_pull(write, "#1"))


@asynccontextmanager
async def acting(scene, **options):
    world = World(scene)
    async with world.watching(**options) as watch:
        await world.clock.advance(3)
        await world.clock.run(watch.reread())
        yield User(world, watch)


async def test_a_merge_names_the_commit_never_bypasses_and_is_followed_to_its_end():
    scene = theirs(None, requires("test"), setting(reaction_seconds=20))
    async with acting(scene) as user:
        assert await user.send("merge")
        body = {
            "sha": user.sha,
            "bypass_rules": False,
            "merge_action": "direct_merge",
            "merge_method": "squash",
        }
        assert writes_of(user.world) == [("merge-async", body)]
        assert "accepted" in user.said[0]
        assert user.said[1:] == ["Merged acme/reactor #1 into main."]
        assert user.watch.board.merging.state == "merged"


@pytest.mark.parametrize(
    ("changes", "methods"),
    [
        ((), ["squash", "merge", "rebase"]),
        ((setting(merge_methods=["rebase", "merge"]),), ["rebase", "merge"]),
        ((setting(requires_linear_history=True),), ["squash", "rebase"]),
        (
            (
                rule("required_linear_history"),
                rule("pull_request", allowed_merge_methods=["merge", "rebase"]),
            ),
            ["rebase"],
        ),
        ((setting(merge_methods=["merge"]), rule("required_linear_history")), []),
    ],
)
async def test_only_methods_that_the_repository_and_every_rule_allow_are_offered(changes, methods):
    async with acting(theirs(None, *changes)) as user:
        assert [each.method for each in user.merges()] == methods
        if methods:
            assert await user.send(user.merges()[-1])
        else:
            assert "No merge method is allowed" in why_no_merge(user.watch.board, 0)


def gate_skipped_after_a_failure(**fields):
    scene = theirs(BROKEN, requires("all done"), **fields)
    scene.runs[-1].job("all done", needs=["test"])
    return scene


IN_THE_WAY = {
    "failed": lambda: theirs(BROKEN, classic("test")),
    "running": lambda: theirs(RUNNING, classic("test")),
    "not reported": lambda: theirs(None, classic("test", "ghost")),
    "skipped after a failure": gate_skipped_after_a_failure,
    "review": lambda: theirs(review="review_required"),
    "changes requested": lambda: theirs(review="changes_requested", changes_requested_by=["lisa"]),
    "conversation": lambda: theirs(None, setting(protects_conversations=True), conversations=THREAD),
    "behind": lambda: theirs(behind=True),
    "draft": lambda: theirs(draft=True),
    "conflict": lambda: theirs(mergeable=False),
    "not yet known": lambda: theirs(mergeable=None),
    "untested": lambda: theirs(base_changed_at=-100),
    "below in the stack": lambda: stacked(review="review_required"),
}


@pytest.mark.parametrize("case", IN_THE_WAY)
@pytest.mark.parametrize("scope", [Scope(), Scope(only=("lint",))], ids=["all", "only lint"])
async def test_an_administrator_is_not_offered_a_merge_past_a_rule(case, scope):
    async with acting(having(IN_THE_WAY[case](), token(admin=True)), scope=scope) as user:
        assert user.merges() == []


async def test_an_administrator_who_cannot_read_the_rules_is_not_offered_a_merge_that_is_not_clean():
    async with acting(theirs(RUNNING, requires("test"), token(admin=True, rules=False))) as user:
        await user.world.clock.advance(30)
        assert user.merges() == []


@pytest.mark.parametrize("changes", [(), (requires("lint"),)], ids=["none required", "another required"])
@pytest.mark.parametrize(
    ("job", "words"),
    [(BROKEN, "1 optional check did not pass:\n  test"), (RUNNING, "1 optional check still to end:\n  test")],
)
async def test_an_optional_check_is_named_and_not_in_the_way(job, words, changes):
    async with acting(theirs(job, *changes)) as user:
        assert merge_remarks(user.watch.board, 0, PullVerb.MERGE) == [(words, "warning")]
        assert await user.send("merge")


@pytest.mark.parametrize(
    "meanwhile", ["push", "re-run", "review", "new rule", "optional failure", "objection", "new base"]
)
async def test_the_state_is_read_once_more_before_a_merge(meanwhile):
    scene = theirs(None, classic("test"), token(admin=True))
    pull = scene.pulls[0]
    async with acting(scene) as user:
        write, now = user.choice("merge"), user.world.github.now
        if meanwhile == "push":
            scene.push_and_test(pull, now - 100, "Sneak something in")
        elif meanwhile == "re-run":
            scene.runs[-1].rerun(now - 1)
        elif meanwhile == "review":
            pull.review = "changes_requested"
        elif meanwhile == "objection":
            pull.changes_requested_by = ["lisa"]
        elif meanwhile == "new rule":
            scene.require("ghost", classic=True)
        elif meanwhile == "optional failure":
            scene.status(pull.sha, "coverage", "failure")
        else:
            scene.commit(branch="release")
            pull.base = "release"
        with pytest.raises(OutdatedWriteError, match="nothing was sent"):
            await user.send(write)
        assert writes_of(user.world) == []


async def test_nothing_is_merged_if_the_state_cannot_be_read_again():
    async with acting(theirs()) as user:
        write = user.choice("merge")
        user.world.github.faults.append(HttpStatus(502, path="/graphql"))
        with pytest.raises(CiwatchError, match=r"(?i)nothing was sent"):
            await user.send(write)
        assert writes_of(user.world) == []


async def test_an_accepted_merge_that_fails_is_not_called_merged():
    scene = theirs()
    async with acting(scene) as user:
        scene.push(scene.pulls[0], user.world.github.now + 2)
        assert not await user.send("merge")
        assert "Head branch was modified" in user.said[-1]
        assert "look at the new commit" in user.said[-1]
        assert scene.pulls[0].state == "open"


async def test_a_stack_is_named_and_merged_whole():
    scene = stacked()
    async with acting(scene) as user:
        (remark, _), _ = merge_remarks(user.watch.board, 0, PullVerb.MERGE)
        assert remark == "This also merges 1 pull request below it in the stack:\n  #2 Add a feature"
        assert await user.send("merge")
        assert user.said[-1] == "Merged acme/reactor #1 and #2 into main."
        assert [pull.state for pull in scene.pulls] == ["merged", "merged"]


async def test_a_push_to_a_lower_pull_request_stops_the_merge_of_a_stack():
    scene = stacked()
    async with acting(scene) as user:
        write = user.choice("merge")
        scene.push(scene.pulls[0], 0)
        with pytest.raises(OutdatedWriteError):
            await user.send(write)


@pytest.mark.parametrize(
    ("changes", "sent"),
    [
        ((setting(has_async_merge=False),), ["merge-async", "merge"]),
        ((rule("merge_queue"),), ["merge-async"]),
        (
            (rule("merge_queue"), setting(has_async_merge=False, allows_auto_merge=False)),
            ["merge-async", "Enqueue"],
        ),
    ],
)
async def test_the_queue_and_a_host_without_asynchronous_merges(changes, sent):
    scene = theirs(None, *changes)
    async with acting(scene) as user:
        assert await user.send("merge")
        assert [name for name, _ in writes_of(user.world)] == sent
        assert all(user.sha in body.values() for _, body in writes_of(user.world))
        assert ("is not merged yet" in user.said[-1]) == (scene.pulls[0].state == "open")
        await user.world.clock.until(lambda: user.watch.board.merging.state == "merged", within=90)


async def test_an_older_host_is_not_asked_for_a_merge_that_could_bypass_a_rule_that_we_do_not_judge():
    scene = theirs(BROKEN, requires("lint"), rule("code_scanning"), setting(has_async_merge=False))
    async with acting(scene) as user:
        assert not await user.send("merge")
        assert "could bypass a rule" in user.said[-1]
        assert scene.pulls[0].state == "open"


async def test_auto_merge_is_turned_on_and_off():
    scene = theirs(RUNNING, requires("test"))
    async with acting(scene) as user:
        assert await user.send("merge")
        assert [each.verb for each in user.merges()] == [PullVerb.DISABLE_AUTO_MERGE]
        assert await user.send("merge")
        assert await user.send("merge")
        assert [name for name, _ in writes_of(user.world)] == [
            "EnableAutoMerge",
            "DisableAutoMerge",
            "EnableAutoMerge",
        ]
        assert writes_of(user.world)[0][1]["expectedHeadOid"] == user.sha
        await user.world.clock.until(lambda: user.watch.board.merging.state == "merged")
        assert user.world.github.now >= RUNNING["end"]


@pytest.mark.parametrize(
    "scene",
    [
        lambda: theirs(RUNNING, requires("test"), setting(allows_auto_merge=False)),
        lambda: theirs(BROKEN, requires("test")),
        lambda: theirs(review="review_required", base_changed_at=-100),
        lambda: gate_skipped_after_a_failure(review="review_required"),
    ],
)
@pytest.mark.parametrize("scope", [Scope(), Scope(only=("lint",))], ids=["all", "only lint"])
async def test_auto_merge_is_not_offered_where_it_is_off_or_would_merge_what_has_not_passed(scene, scope):
    async with acting(scene(), scope=scope) as user:
        assert user.merges() == []


async def test_an_approval_is_for_the_commit_that_was_shown_and_only_once():
    scene = theirs(review="review_required")
    async with acting(scene) as user:
        assert await user.send("approve")
        assert writes_of(user.world) == [("reviews", {"commit_id": user.sha, "event": "APPROVE"})]
        assert user.merges()[0].verb is PullVerb.MERGE
        with pytest.raises(UsageError, match="already approved"):
            user.choice("approve")


async def test_nobody_approves_or_requests_changes_on_their_own():
    async with acting(scene_with()) as user:
        with pytest.raises(UsageError, match="your own"):
            user.choice("approve")
        assert [each.verb for each in pull_writes.ways_to_tell(user.watch.board, user.sha, "x")] == [
            PullVerb.COMMENT
        ]


@pytest.mark.parametrize("name", ["approve", "comment", "request changes", "update", "merge"])
async def test_every_write_stops_at_a_push_that_no_poll_has_seen(name):
    scene = theirs(None, fix_main)
    async with acting(scene) as user:
        write = user.choice(name)
        scene.push(scene.pulls[0], 0)
        with pytest.raises(OutdatedWriteError, match="A push has replaced"):
            await user.send(write)
        assert writes_of(user.world) == []


@pytest.mark.parametrize("name", ["approve", "comment", "request changes", "update", "merge"])
@pytest.mark.parametrize("is_handled", [True, False])
async def test_after_a_lost_answer_the_outcome_is_read_and_nothing_is_sent_again(name, is_handled):
    async with acting(theirs(None, fix_main)) as user:
        for method in ("POST", "PUT"):
            user.world.github.faults.append(Reset(handled=is_handled, method=method, path="/repos/"))
        assert await user.send(name) == is_handled
        assert len(writes_of(user.world)) == 1
        assert ("No effect shows" in user.said[-1]) != is_handled


async def test_a_comment_that_was_posted_unseen_is_not_posted_again():
    scene = theirs()
    async with acting(scene) as user:
        now = user.world.github.now
        user.world.github.faults += [
            Reset(handled=True, path="/comments", times=1),
            Offline(start=now + 0.5, end=now + 80),
        ]
        assert not await user.send("comment")
        user.sha = scene.push(scene.pulls[0], now + 90)
        await user.world.clock.advance(100)
        assert await user.send("comment")
        assert len(scene.pulls[0].comments) == 1


async def test_an_update_names_the_head_and_follows_the_new_one():
    scene = theirs(BROKEN, fix_main, on_main=BROKEN)
    async with acting(scene) as user:
        assert await user.send("update")
        assert writes_of(user.world) == [("update-branch", {"expected_head_sha": user.sha})]
        assert user.watch.board.snapshot.subject.sha == scene.pulls[0].sha != user.sha
        assert scene.pulls[0].sha[:7] in user.said[-1]
        await user.world.clock.until(lambda: user.watch.board.verdict == "passed")


def unsent_review(scene):
    scene.pulls[0].reviews.append(Review("octocat", "PENDING"))


@pytest.mark.parametrize(
    ("name", "scene", "words"),
    [
        ("merge", lambda: theirs(None, token(lacks=("contents",))), "write access to Contents,"),
        ("merge", lambda: theirs(RUNNING, requires("test"), token(lacks=("contents",))), "Contents and Pull"),
        ("comment", lambda: theirs(None, token(lacks=("pull_requests",))), "write access to Pull requests"),
        ("approve", lambda: theirs(None, unsent_review), "one pending review per pull request. Submit or"),
        ("update", theirs, "no new commits on the base branch. Only a push"),
        (
            "update",
            lambda: theirs(None, fix_main, fork="mona", maintainer_can_modify=False),
            "permission to update head repository. You may not push",
        ),
    ],
)
async def test_a_refusal_gives_githubs_reason_and_what_to_try(name, scene, words):
    async with acting(scene()) as user:
        assert not await user.send(name)
        assert words in user.said[-1]
        assert len(writes_of(user.world)) == 1


async def test_someone_who_may_only_read_is_told_who_can_merge():
    async with acting(theirs(ENDED, token(write=False))) as user:
        assert user.merges() == []
        assert "ask a maintainer" in why_no_merge(user.watch.board, 0)


async def test_an_administrator_who_is_told_unstable_with_no_check_to_explain_it_is_offered_no_merge():
    scene = theirs(None, token(admin=True))
    scene.pulls[0].lacks_signatures = True
    async with acting(scene) as user:
        assert user.merges() == []
        assert "does not say by which rule" in why_no_merge(user.watch.board, 0)


async def test_an_approval_stops_if_auto_merge_has_been_turned_on_since_the_question():
    scene = theirs(review="review_required")
    async with acting(scene) as user:
        write, scene.pulls[0].auto_merge = user.choice("approve"), True
        with pytest.raises(OutdatedWriteError):
            await user.send(write)


async def test_someone_elses_merge_of_a_later_commit_is_not_reported_as_ours():
    scene = theirs()
    async with acting(scene) as user:
        user.world.github.faults.append(Reset(method="PUT"))
        sending = asyncio.create_task(user.watch.writes.submit_to_pull(user.choice("merge"), "#1"))
        await user.world.clock.until(lambda: writes_of(user.world))
        scene.push(scene.pulls[0], 0)
        scene.merge(scene.pulls[0], 0)
        assert not await user.world.clock.run(sending)
        assert f"it was merged at {scene.pulls[0].sha[:7]}" in user.said[-1]


async def test_a_merge_that_is_already_under_way_is_followed():
    scene = theirs(None, setting(reaction_seconds=70))
    async with acting(scene) as user:
        user.world.github.faults.append(Reset(handled=True, method="PUT", times=1))
        assert not await user.send("merge")
        assert await user.send("merge")
        assert user.said[-1] == "Merged acme/reactor #1 into main."


@pytest.mark.parametrize(
    ("condition", "is_offered"),
    [
        ("success()", False),
        ("always()", True),
        ("${{ !cancelled() }}", True),
        ("${{ !failure() && !cancelled() }}", False),
        (None, False),
    ],
)
async def test_auto_merge_waits_while_an_optional_job_may_have_a_required_one_skipped(condition, is_offered):
    scene = theirs(RUNNING, requires("all done"))
    scene.runs[-1].job("all done", needs=["test"])
    gate = f"  done:\n    name: all done\n    needs: test\n    if: {condition}\n"
    scene.workflow("CI", f"on: pull_request\njobs:\n  test: {{}}\n  lint: {{}}\n{gate}" if condition else "?")
    async with acting(scene) as user:
        await user.world.clock.until(lambda: not user.watch.is_fetching())
        assert bool(user.merges()) == is_offered
        assert is_offered or "takes for a pass" in why_no_merge(user.watch.board, 0)


async def test_without_graphql_a_changed_base_is_not_called_ready():
    world = World(theirs(base_changed_at=-100))
    world.github.faults.append(HttpStatus(502, path="/graphql"))
    report = await world.report()
    assert (report["merge"]["state"], report["next"]["action"]) == ("unknown", "wait")
    assert "GraphQL" in report["next"]["text"]


async def test_auto_merge_waits_for_an_optional_job_that_is_not_listed_yet():
    scene = theirs(RUNNING, requires("test", "all done"))
    scene.runs[-1].job("e2e", needs=["test"])
    scene.runs[-1].job("all done", needs=["e2e"])
    jobs = "{test: {}, lint: {}, e2e: {needs: test}, done: {name: all done, needs: e2e}}"
    scene.workflow("CI", f"on: pull_request\njobs: {jobs}")
    async with acting(scene) as user:
        await user.world.clock.until(lambda: not user.watch.is_fetching())
        assert user.merges() == []
