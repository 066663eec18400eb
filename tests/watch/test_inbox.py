"""The inbox and merge readiness, from the simulator's HTTP answers."""

import json
import re

import graphql
import pytest

from ciwatch.github import graphql as queries
from ciwatch.model.errors import ForbiddenError, NotFoundError
from ciwatch.report.as_json import json_inbox
from ciwatch.report.markdown import markdown_inbox
from ciwatch.report.plain import plain_inbox, plain_report
from ciwatch.simulator.scene import NEVER, Scene, SimulatedToken
from ciwatch.watch.inbox import Inbox
from ciwatch.wording.inbox import lines_of, title_of
from tests.bench.inbox import build as thirty_pull_requests
from tests.simulator.asking import post_graphql
from tests.support.faults import Hang, HttpStatus, Offline, StaleAnswer, Unauthorized
from tests.support.scenes import HOSTILE, demo, pull_request, red
from tests.support.shared import shared
from tests.support.world import World


def rows(inbox):
    return {line.name: (line.entry.verdict, line.why_text) for line in lines_of(inbox)}


def two_repositories(**job):
    scene, _, run = pull_request(author="octocat")
    run.job("test", **job)
    other = scene.neighbour("acme/other")
    other.pull(2, reviewers=["octocat"])
    other.run("CI").job("test")
    return World(scene), other


@pytest.mark.parametrize(
    ("pull", "job", "state", "words"),
    [
        ({}, {}, "ready", "ready to merge"),
        ({"review": "review_required"}, {}, "blocked", "needs a review"),
        ({"review": "changes_requested"}, {}, "blocked", "changes were requested"),
        ({"behind": True}, {}, "behind", "behind main"),
        ({"mergeable": False}, {}, "conflict", "conflicts with main"),
        ({"draft": True}, {}, "draft", "still a draft"),
        ({"mergeable": None}, {}, "unknown", "1 passed\n"),
        ({"queue_position": 3}, {}, "queued", "in the merge queue, at place 3"),
        ({"left_queue": (-10, "failed_checks")}, {}, "ejected", "removed from the merge queue"),
        ({"left_queue": (-9000, "failed_checks")}, {}, "ready", "ready to merge"),
        ({"left_queue": (-10, "manual")}, {}, "ready", "ready to merge"),
        ({"state": "merged"}, {}, "merged", "merged"),
        ({}, {"conclusion": "failure"}, "blocked", "1 of 1 job failed\n"),
        ({}, {"end": NEVER}, "blocked", "1 running\n"),
    ],
)
async def test_merge_state(pull, job, state, words):
    scene, _, run = pull_request(**pull)
    run.job("test", **job)
    assert (await World(scene).report())["merge"]["state"] == state
    assert words in plain_report(await World(scene).board(), 0)


async def test_without_graphql_the_merge_state_comes_from_rest():
    scene, _, run = pull_request(behind=True)
    run.job("test")
    world = World(scene)
    world.github.faults.append(HttpStatus(404, path="/graphql"))
    assert (await world.report())["merge"] == {"state": "behind", "reasons": ["behind main"]}


async def test_a_pull_request_that_was_thrown_out_gives_the_queues_cause_and_keeps_its_verdict():
    world = demo()
    report = await world.report("acme/engine#4238")
    assert (report["verdict"], report["merge"]["state"], report["causes"]) == ("passed", "ejected", [])
    assert "attempt to add with overflow" in report["merge"]["reasons"][-1]
    assert (await world.board("acme/engine#4238")).groups[-1].title.startswith("Merge queue · CI")


async def test_each_row_says_why_and_what_needs_the_user_comes_first():
    async with demo(at=70).inbox() as inbox:
        lines = lines_of(inbox)
        whys = [re.sub(r"^\d+ of \d+", "pending", line.why_text).split()[0] for line in lines]
        assert [(line.name, why, line.needs_you) for line, why in zip(lines, whys, strict=True)] == [
            ("acme/docs #77", "flaky", True),
            ("acme/cli #19", "approve", True),
            ("acme/engine #4242", "ready", True),
            ("acme/engine #4238", "queue", True),
            ("acme/engine #4231", "needs", True),
            ("acme/reactor #358", "this", False),
            ("acme/reactor #361", "pending", False),
            ("acme/engine #4250", "pending", False),
        ]
        assert [line.section for line in lines] == ["Your move"] * 5 + ["The author's move"] + ["Waiting"] * 2
        assert lines[5].extent == " (6 jobs, +2 causes)"
        assert title_of(inbox, lines) == "Inbox · 5 need you"
        row = json.loads(json_inbox(inbox))["pull_requests"][5]
    assert (row["role"], row["verdict"], row["causes"][0]["blame"]) == ("reviewer", "failed", "pr")
    assert row.keys() >= {"repository", "pull_request", "title", "url", "sha", "merge"}


async def test_the_verdict_is_ours_and_not_the_rollups():
    world, other = two_repositories(conclusion="failure", start=-900)
    world.scene.run("CI", at=-300).job("test")
    other.require("never reported")
    async with world.inbox() as inbox:
        assert rows(inbox) == {
            "acme/reactor #1": ("passed", "ready to merge"),
            "acme/other #2": ("pending", "wait for never reported to report"),
        }


async def test_a_stacked_pull_request_is_judged_by_its_stacks_rules():
    scene, _, run = pull_request(author="octocat", base="lower", stack_base="main")
    run.job("test")
    scene.require("deploy")
    async with World(scene).inbox() as inbox:
        assert rows(inbox)["acme/reactor #1"][0] == "pending"


@pytest.mark.parametrize("token", [SimulatedToken(), SimulatedToken(checks=False)])
@pytest.mark.parametrize("change", ["push", "rerun", "run with no jobs"])
async def test_a_change_to_a_green_row_shows_within_a_minute(token, change):
    world, _ = two_repositories()
    scene = world.scene
    scene.tokens["demo"] = token
    async with world.inbox() as inbox:
        await world.clock.advance(100)
        now = world.github.now + 1
        if change == "push":
            scene.push(scene.pulls[0], now)
        elif change == "rerun":
            scene.runs[0].rerun(now).jobs[0].end = NEVER
        else:
            scene.run("Late", at=now)
        assert await world.clock.until(lambda: rows(inbox)["acme/reactor #1"][0] == "pending") <= 60
        await world.clock.advance(120)
        assert rows(inbox)["acme/reactor #1"][0] == "pending"


async def test_rows_that_have_finished_cost_only_the_list():
    world, _ = two_repositories()
    async with world.inbox():
        world.github.requests.clear()
        await world.clock.advance(1500)
    assert {each.path for each in world.github.requests} == {"/graphql"}


async def test_in_a_long_outage_no_row_stays_green():
    world, _ = two_repositories()
    world.github.faults.append(Offline(start=10, end=300))
    async with world.inbox() as inbox:
        await world.clock.advance(180)
        assert {verdict for verdict, _ in rows(inbox).values()} == {"pending"}
        assert "Stale, last listed" in plain_inbox(inbox)
        await world.clock.advance(300)
        assert {verdict for verdict, _ in rows(inbox).values()} == {"passed"}


@pytest.mark.parametrize("status", [403, 404])
async def test_a_repository_that_fails_spoils_only_its_own_rows(status):
    world, _ = two_repositories()
    world.github.faults.append(HttpStatus(status, "No entry", path="/acme/other/"))
    async with world.inbox() as inbox:
        await world.clock.advance(100)
        good, bad = json.loads(json_inbox(inbox))["pull_requests"]
    assert (good["verdict"], good["error"], bad["verdict"], bool(bad["error"])) == (
        "passed",
        None,
        "pending",
        True,
    )


@pytest.mark.parametrize(
    ("trouble", "count", "words"),
    [
        ("saml", 1, "SAML enforcement"),
        ("rollup", 2, "not accessible"),
    ],
)
async def test_a_partial_answer_loses_only_what_it_must_and_says_so(trouble, count, words):
    world, other = two_repositories()
    other.tokens["demo"] = SimulatedToken(saml=trouble == "saml", checks=trouble != "rollup")
    async with world.inbox() as inbox:
        assert [verdict for verdict, _ in rows(inbox).values()] == ["passed"] * count
        assert words in plain_inbox(inbox)


async def test_past_a_hundred_the_most_recently_updated_are_shown():
    scene = Scene()
    for number in range(1, 104):
        scene.pull(number, at=number - 1000)
    async with World(scene).inbox("acme/reactor") as inbox:
        assert rows(inbox).keys() == {f"#{number}" for number in range(4, 104)}
        assert inbox.notices == ("Only the 100 most recently updated of 103 are shown.",)


async def test_a_repository_is_listed_without_graphql_too_and_a_missing_one_is_named():
    world, _ = two_repositories(**red(test_x="boom"))
    with pytest.raises(NotFoundError, match="acme/nope was not found"):
        async with world.inbox("acme/nope"):
            pass
    world.github.faults.append(HttpStatus(404, path="/graphql"))
    async with world.inbox("acme/reactor") as inbox:
        assert "test_x" in rows(inbox)["#1"][1]


async def test_short_of_quota_a_row_says_that_it_was_not_checked():
    world, _ = two_repositories()
    async with world.inbox() as inbox:
        world.github.quota().used = 4950
        await inbox.refresh()
        await world.clock.advance(1)
        await inbox.refresh()
        await world.clock.advance(1)
        assert set(rows(inbox).values()) == {("pending", "not checked, to spare the quota")}


async def test_a_title_stays_text():
    world, _ = two_repositories()
    world.scene.pulls[0].title = f"{HOSTILE} `@mona`"
    async with world.inbox() as inbox:
        assert all(line.isprintable() for line in plain_inbox(inbox).split("\n"))
        assert "`` [/] [red]" in markdown_inbox(inbox)


def test_the_simulators_answer_is_what_the_schema_would_make_of_it():
    schema = graphql.build_schema(shared("github/schema.graphql").read_text(), assume_valid=True)
    variables = {"yours": "", "asked": "", "first": 100}
    data = post_graphql(demo(at=70).github, queries.OWN_PULLS[0], variables)["data"]
    result = graphql.execute_sync(
        schema,
        graphql.parse(queries.OWN_PULLS[0]),
        data,
        variable_values=variables,
        field_resolver=lambda parent, info, **_: parent.get(info.path.key),
        type_resolver=lambda value, *_: (
            "User"
            if "login" in value
            else "PullRequest"
            if "number" in value
            else "RemovedFromMergeQueueEvent"
        ),
    )
    assert (result.errors, result.data) == (None, data)


async def test_a_row_that_changed_while_it_was_open_is_polled_when_it_comes_back():
    world, _ = two_repositories()
    async with world.inbox() as inbox:
        watch = inbox.open(("acme/reactor", 1))
        await world.clock.advance(38)
        world.scene.run("Late").job("lint", conclusion="failure")
        await world.clock.advance(3)
        inbox.hand_back(watch)
        assert rows(inbox)["acme/reactor #1"][0] != "passed"
        await world.clock.advance(5)
        assert rows(inbox)["acme/reactor #1"][0] == "failed"


async def test_nothing_is_ready_on_the_strength_of_an_old_list():
    world, _ = two_repositories()
    async with world.inbox() as inbox:
        assert rows(inbox)["acme/reactor #1"] == ("passed", "ready to merge")
        world.github.faults.append(HttpStatus(502, path="/graphql", method="POST"))
        await world.clock.advance(60)
        assert rows(inbox)["acme/reactor #1"] == ("passed", "passed")


async def test_a_finished_row_learns_of_a_newly_required_check():
    world, _ = two_repositories()
    async with world.inbox() as inbox:
        world.scene.require("new check")
        await world.clock.advance(1900)
        assert rows(inbox)["acme/reactor #1"][0] == "pending"


async def test_a_refused_token_is_not_sent_again_until_the_user_asks():
    world, _ = two_repositories()
    async with world.inbox() as inbox:
        world.github.faults.append(Unauthorized(end=world.github.now + 300))
        await world.clock.advance(600)
        assert sum(each.status == 401 for each in world.github.requests) == 1
        assert "refused the token" in inbox.error
        await world.clock.run(inbox.refresh())
        await world.clock.advance(5)
        assert not inbox.error


@pytest.mark.parametrize("check", [{"conclusion": "failure"}, {"end": NEVER}])
async def test_a_row_is_polled_until_it_has_seen_the_check_that_the_list_shows(check):
    world, _ = two_repositories()
    review = {"event": "dynamic", "path": "dynamic/agents/copilot-pull-request-reviewer"}
    world.scene.run("Copilot code review", **review).job("Agent", conclusion="failure")
    async with world.inbox() as inbox:
        world.scene.check(world.scene.pulls[0].sha, "sonar", **{"start": 5, "end": 10, **check})
        world.github.faults.append(StaleAnswer(as_of=0, path="/check-runs", end=200))
        await world.clock.advance(41)
        while world.github.now < 250:
            assert rows(inbox)["acme/reactor #1"][0] != "passed"
            await world.clock.advance(1)
        assert "sonar" in [each.job.name for each in inbox.entries()[0].board.job_views()]


async def test_a_remembered_row_is_judged_by_the_base_that_it_has_now(tmp_path):
    world, _ = two_repositories()
    world.cache = tmp_path
    async with world.inbox():
        pass
    world.scene.commit(branch="release")
    world.scene.require("e2e", branch="release")
    world.scene.pulls[0].base = "release"
    world.github.faults.append(Hang(path="/graphql", times=1))
    async with world.watcher(world.target()) as watcher:
        inbox = await Inbox(watcher, None, warm=True).start()
        watch = inbox.open(("acme/reactor", 1))
        for _ in range(60):
            await world.clock.advance(0.5)
            assert watch.board.verdict == "pending"
        assert watch.board.unreported == ("e2e",)
        await inbox.close()


async def test_a_row_that_the_list_confirms_opens_as_passed_long_after_its_poll():
    world, _ = two_repositories()
    async with world.inbox() as inbox:
        await world.clock.advance(1000)
        assert inbox.open(("acme/reactor", 1)).board.merging.state == "ready"


async def test_the_cause_of_an_ejection_is_found_behind_a_hundred_later_runs_of_the_queue():
    world = demo()
    (engine,) = (each for each in world.scene.neighbours if each.repository == "acme/engine")
    for number in range(120):
        sha = engine.commit(branch=f"gh-readonly-queue/main/pr-{5000 + number}-x", at=-600)
        engine.run("CI", sha=sha, event="merge_group", at=-600).job("test")
    assert "attempt to add with overflow" in (await world.report("acme/engine#4238"))["merge"]["reasons"][-1]


async def test_opening_a_row_does_not_make_it_forget_the_lists_red_check():
    world, _ = two_repositories()
    async with world.inbox() as inbox:
        world.scene.check(world.scene.pulls[0].sha, "sonar", start=5, end=10, conclusion="failure")
        world.github.faults.append(StaleAnswer(as_of=0, path="/check-runs"))
        await world.clock.advance(41)
        watch = inbox.open(("acme/reactor", 1))
        await world.clock.advance(20)
        assert watch.board.verdict == "pending"


async def test_a_list_of_which_nothing_may_be_read_is_an_error_and_not_empty():
    scene = Scene(private=True)
    scene.pull()
    scene.tokens["demo"] = SimulatedToken(saml=True)
    with pytest.raises(ForbiddenError, match="SAML"):
        async with World(scene).inbox(scene.repository):
            pass


async def test_thirty_rows_say_why_within_300_requests():
    world = World(thirty_pull_requests(), latency=0.1)
    async with world.inbox() as inbox:
        assert sum(line.why_text.startswith("this PR") for line in lines_of(inbox)) == 10
    # The usual durations of the ten running rows cost two requests each, and come last.
    assert len(world.github.requests) - 20 < 300
