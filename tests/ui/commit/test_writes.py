import json

import pytest

from ciwatch.simulator.scene import SimulatedToken
from tests.support.faults import HttpStatus, Reset
from tests.support.scenes import demo, pull_request
from tests.support.screen import on_screen
from tests.support.world import World


def red(**more):
    scene, pull, run = pull_request()
    run.job("test", conclusion="failure", passes_on_retry=True)
    run.job("lint", **more)
    return World(scene), pull, run


def sent(world):
    return [each.path.split("/actions/")[1] for each in world.requests(method="POST")]


@pytest.mark.parametrize(
    ("keys", "path"),
    [([], "runs/{run}/rerun-failed-jobs"), (["j"], "jobs/{job}/rerun"), (["j", "j"], "runs/{run}/rerun")],
)
async def test_a_rerun_asks_first_is_sent_once_and_shows_promptly(keys, path):
    world, pull, run = red()
    path = path.format(run=run.id, job=run["test"].id)
    async with on_screen(world) as screen:
        await screen.press("R", *keys, "d")
        assert f"acme/reactor #1 at commit {pull.sha[:7]}" in screen.dialog
        assert not sent(world)
        await screen.press("enter")
        await screen.play(6)
        assert "attempt 2" in screen.text
        await screen.play(90)
        assert (sent(world), screen.job) == ([path], "test")
        assert json.loads(world.requests(method="POST")[0].body) == {"enable_debug_logging": True}
        await screen.press("l")
        assert "passed on retry" in screen.detail


async def test_the_failed_jobs_of_every_run_can_be_rerun():
    async with on_screen(demo(at=70)) as screen:
        await screen.press("R", "G", "y")
        await screen.play(10)
        assert [path.rpartition("/")[2] for path in sent(screen.world)] == ["rerun-failed-jobs"] * 2


@pytest.mark.parametrize("key", ["n", "escape", "q"])
async def test_leaving_the_question_sends_nothing(key):
    world, _, _ = red()
    async with on_screen(world) as screen:
        await screen.press("R", key)
        await screen.play(10)
        assert (sent(world), screen.app.screen) == ([], screen.app.commit_screen)


async def test_a_rerun_of_an_unfinished_run_is_held_until_it_ends():
    world, _, run = red(start=-5, end=60)
    async with on_screen(world) as screen:
        await screen.press("R")
        assert "GitHub refuses a re-run until the run has ended" in screen.dialog
        await screen.press("enter")
        await screen.play(50)
        assert not sent(world)
        assert "To be re-run when it ends: CI #101." in screen.text
        await screen.play(40)
        assert sent(world) == [f"runs/{run.id}/rerun-failed-jobs"]


async def test_a_held_rerun_is_dropped_by_a_push():
    world, pull, _ = red(start=-5, end=60)
    world.scene.push(pull, at=20)
    async with on_screen(world) as screen:
        await screen.press("R", "enter")
        await screen.play(120)
        assert not sent(world)
        assert "will not be re-run" in screen.message


async def test_a_new_attempt_during_the_question_asks_again():
    world, _, run = red()
    run["test"].passes_on_retry = False
    run.rerun(5, longest=2)
    async with on_screen(world) as screen:
        await screen.press("R")
        await screen.play(30)
        await screen.press("enter")
        assert "confirm it again" in screen.dialog
        assert "attempt 3" in screen.dialog
        assert not sent(world)
        await screen.press("enter")
        await screen.play(1)
        assert len(sent(world)) == 1


async def test_a_push_that_no_poll_has_seen_yet_stops_an_approval():
    scene, pull, _ = pull_request(fork="stranger")
    scene.runs[0].conclusion = "action_required"
    scene.run("CI", sha=scene.push(pull, at=1), at=1, conclusion="action_required")
    async with on_screen(World(scene)) as screen:
        await screen.press("A")
        await screen.play(2)
        await screen.press("enter")
        await screen.until(f"at commit {pull.sha[:7]}")
        assert "confirm it again" in screen.dialog
        assert not sent(screen.world)


async def test_approving_a_fork_says_whose_code_runs():
    async with on_screen(demo(), target="acme/reactor#359") as screen:
        assert "◆ Blocked" in screen.lines[1]
        await screen.press("A")
        assert "runs the contributor's code from newcomer/reactor" in screen.dialog
        await screen.press("enter")
        await screen.play(15)
        assert [path.rpartition("/")[2] for path in sent(screen.world)] == ["approve"] * 2
        assert "Pending" in screen.lines[1]


async def test_a_deployment_gate_names_who_may_approve():
    async with on_screen(demo(), target="acme/reactor#357") as screen:
        assert "The deployment to staging waits for approval by octocat or lisa." in screen.detail
        assert "Press A to approve it." in screen.detail


async def test_force_cancel_is_offered_when_cancel_has_no_effect():
    world, _, run = red(start=-5, end=9000)
    run.ignores_cancel = True
    async with on_screen(world) as screen:
        await screen.press("X", "enter")
        await screen.play(60)
        assert "press X on it to force-cancel" in screen.message
        await screen.press("X", "enter")
        await screen.play(15)
        assert sent(world) == [f"runs/{run.id}/cancel", f"runs/{run.id}/force-cancel"]
        assert "1 cancelled" in screen.lines[1]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (
            HttpStatus(403, "This workflow run cannot be retried", method="POST"),
            "This workflow run cannot be retried",
        ),
        (HttpStatus(502, method="POST"), "may have taken effect, and was not sent again"),
    ],
)
async def test_a_refusal_is_shown_and_never_retried(fault, words):
    world, _, _ = red()
    world.github.faults.append(fault)
    async with on_screen(world) as screen:
        await screen.press("R", "enter")
        await screen.play(120)
        assert words in screen.message
        assert len(sent(world)) == 1


async def test_a_token_without_write_access_hears_githubs_reason():
    world, _, _ = red()
    world.scene.tokens["demo"] = SimulatedToken(write=False)
    async with on_screen(world) as screen:
        await screen.press("R", "enter")
        await screen.play(1)
        assert "GitHub refused" in screen.message


@pytest.mark.parametrize("key", "RXA")
async def test_read_only_turns_acting_off(key):
    async with on_screen(red(start=-5, end=60)[0], read_only=True) as screen:
        await screen.press(key)
        assert "--read-only" in screen.message


async def test_cancelling_a_run_withdraws_its_held_rerun():
    world, _, run = red(start=-5, end=600)
    async with on_screen(world) as screen:
        for key in "RXX":
            await screen.press(key, "enter")
            await screen.play()
        await screen.play(60)
        assert sent(world) == [f"runs/{run.id}/cancel"]


async def test_a_held_rerun_is_dropped_when_a_newer_run_replaces_its_run():
    world, _, run = red(start=-5, end=600)
    world.scene.run("CI", at=20).job("test", start=25, end=600)
    run.cancel(22)
    async with on_screen(world) as screen:
        await screen.press("R", "enter")
        await screen.play(120)
        assert not sent(world)


async def test_the_same_order_given_twice_is_sent_once():
    world, _, _ = red()
    async with on_screen(world) as screen:
        for _ in range(2):
            await screen.press("R", "enter")
            await screen.play()
        assert "is not sent again" in screen.message
        assert len(sent(world)) == 1


async def test_three_jobs_of_one_run_are_rerun_in_turn_with_no_alarm_between():
    scene, _, run = pull_request()
    for name in ("a", "b", "c"):
        run.job(name, conclusion="failure", passes_on_retry=True)
    async with on_screen(World(scene)) as screen:
        for _ in range(3):
            await screen.press("R", "j", "enter")
            await screen.play()
            await screen.press("n")
        await screen.play(300)
        redone = [[job.name for job in each.jobs if not job.carried_from] for each in run.attempts[1:]]
        assert redone == [["a"], ["b"], ["c"]]
        alerts = [each for each in screen.sequences if "]9;" in each]
        assert ["ready to merge" in each for each in alerts] == [True]


async def test_a_bots_runs_in_the_same_repository_are_released_by_a_rerun():
    scene, _, run = pull_request(author="github-actions[bot]")
    run.job("test")
    run.conclusion = "action_required"
    async with on_screen(World(scene)) as screen:
        await screen.press("A", "enter")
        await screen.play(90)
        assert sent(screen.world) == [f"runs/{run.id}/rerun"]
        assert "✓ Passed" in screen.text


async def test_a_force_push_back_to_an_earlier_commit_during_the_question_stops_the_rerun():
    world, pull, _ = red()
    world.scene.run("CI", sha=world.scene.push(pull, at=5), at=5).job("test", end=6, conclusion="failure")
    async with on_screen(world) as screen:
        await screen.play(30)
        await screen.press("R")
        pull.commits.pop()
        await screen.press("enter")
        await screen.play(5)
        assert not sent(world)
        assert f"at commit {pull.sha[:7]}" in screen.dialog


@pytest.mark.parametrize(("key", "lint"), [("R", {}), ("X", {"start": -5, "end": 600})])
async def test_confirming_again_while_the_request_is_on_its_way_sends_nothing_more(key, lint):
    world, _, _ = red(**lint)
    answer = world.transport.handle_async_request

    async def slow_to_write(request):
        await world.clock.sleep(10 if "/actions/" in request.url.path and request.method == "POST" else 0)
        return await answer(request)

    async with on_screen(world) as screen:
        world.transport.handle_async_request = slow_to_write
        for _ in range(2):
            await screen.press(key, "enter")
            await screen.play(1)
        assert "is not sent again" in screen.message
        await screen.play(200)
        assert len(sent(world)) == 1


async def test_an_order_whose_answer_was_lost_is_not_sent_again_before_it_could_show():
    world, _, _ = red()
    world.scene.reaction_seconds = 20
    world.github.faults.append(Reset(handled=True, path="/rerun"))
    async with on_screen(world) as screen:
        for _ in range(2):
            await screen.press("R", "enter")
            await screen.play(3)
        assert ("is not sent again" in screen.message, len(sent(world))) == (True, 1)
