"""A, C, B, M and R by their keys, on a pull request and from the inbox."""

import pytest

from ciwatch.simulator.scene import Scene
from tests.actions.test_pull_writes import RUNNING, theirs, writes_of
from tests.support.faults import Hang, HttpStatus
from tests.support.scenes import demo, pull_request
from tests.support.screen import on_screen
from tests.support.world import World
from tests.triage.test_next_step import BROKEN, fix_main, requires, scene_with

SMALL = (80, 24)


def sent(screen):
    return [name for name, _ in writes_of(screen.world)]


async def test_the_demo_goes_from_red_to_merged_by_the_keys_that_the_step_names():
    async with on_screen(demo(at=70), SMALL) as screen:
        for hint, keys, seconds in (
            ("C tell them", ["C", "ctrl+s"], 30),
            ("B update", ["B"], 100),
            ("A approve", ["A"], 5),
            ("M merge", ["M"], 10),
        ):
            await screen.until(lambda hint=hint: hint in screen.lines[2])
            await screen.press(*keys, "enter")
            await screen.play(seconds)
        assert "it has been merged" in screen.lines[2]
        assert sent(screen) == ["comments", "update-branch", "reviews", "merge-async"]


@pytest.mark.parametrize("keys", [["R"], ["A"], ["B"], ["M"], ["C", "x", "ctrl+s"]])
async def test_keys_typed_ahead_answer_no_question(keys):
    async with on_screen(World(theirs(None, fix_main))) as screen:
        screen.type_ahead(*keys, "enter", "y", "enter")
        await screen.until(
            lambda: "was pressed before this" in screen.message and screen.app.key_queue.is_idle
        )
        await screen.play(10)
        assert sent(screen) == []
        await screen.press("enter")
        await screen.play(10)
        assert len(sent(screen)) == 1


@pytest.mark.parametrize("key", "ACBM")
async def test_read_only_turns_the_keys_off_and_the_step_names_none(key):
    async with on_screen(World(theirs()), read_only=True) as screen:
        await screen.press(key)
        assert "--read-only" in screen.message
        assert "merge it" in screen.lines[2]
        assert "M merge" not in screen.text


@pytest.mark.parametrize("keys", [["A"], ["B"], ["M"], ["C", "x", "ctrl+s"]])
async def test_a_push_during_the_question_leaves_nothing_to_confirm(keys):
    scene = theirs(None, fix_main)
    scene.push_and_test(scene.pulls[0], 10, "Sneak something in")
    async with on_screen(World(scene)) as screen:
        await screen.press(*keys)
        await screen.play(120)
        assert "A push has replaced" in screen.dialog
        await screen.press("enter", "enter")
        await screen.play(10)
        assert sent(screen) == []


async def test_a_check_that_turns_red_during_the_question_makes_a_new_one():
    scene = theirs({**RUNNING, "end": 20, "conclusion": "failure"}, requires("lint"))
    async with on_screen(World(scene), SMALL) as screen:
        await screen.press("M")
        assert "1 optional check still to end: test" in screen.dialog
        await screen.play(40)
        await screen.press("enter")
        assert "confirm it again" in screen.dialog
        assert "1 optional check did not pass: test" in screen.dialog
        assert sent(screen) == []
        await screen.press("j", "enter")
        await screen.play(10)
        assert writes_of(screen.world)[0][1]["merge_method"] == "merge"


async def test_m_sees_a_review_that_has_just_come_and_else_says_what_is_in_the_way():
    scene = theirs(review="review_required")
    scene.allows_auto_merge = False
    async with on_screen(World(scene)) as screen:
        await screen.press("M")
        assert "the next step is to review it" in screen.message
        scene.pulls[0].review = "approved"
        await screen.press("M")
        assert "Squash and merge" in screen.dialog


def forked(files, **fields):
    scene, _, run = pull_request(fork="stranger", files=files, **fields)
    run.conclusion = "action_required"
    return scene


MANY = [f"src/{number}.py" for number in range(2999)]


@pytest.mark.parametrize(
    ("scene", "words"),
    [
        (lambda: forked(["a.py"]), "It changes no workflow file"),
        (
            lambda: forked([".github/actions/a/action.yml", *MANY[:1500], ".github/workflows/ci.yml"]),
            "2 files in .github/: .github/workflows/ci.yml .github/actions/a/action.yml",
        ),
        (
            lambda: forked(["b"], file_fields={"b": {"previous_filename": ".github/workflows/b.yml"}}),
            ".github/workflows/b.yml",
        ),
        (lambda: forked([*MANY, "z", ".github/workflows/ci.yml"]), "so it may change a workflow"),
    ],
)
async def test_the_question_about_a_forks_runs_says_which_workflows_it_changes(scene, words):
    async with on_screen(World(scene()), SMALL) as screen:
        await screen.press("A")
        assert words in screen.dialog


async def test_files_that_cannot_be_read_are_not_said_to_be_harmless():
    world = World(forked(["a.py"]))
    world.github.faults.append(HttpStatus(403, "Resource not accessible", path="/files"))
    async with on_screen(world) as screen:
        await screen.press("A")
        assert "could not be read, so it may change a workflow" in screen.dialog


async def test_a_draft_is_edited_and_survives_a_change_of_screen_a_failed_send_and_a_push():
    scene = theirs(BROKEN)
    world = World(scene)
    world.github.faults.append(HttpStatus(422, "Validation Failed", method="POST", path="/reviews", times=1))
    async with on_screen(world, SMALL) as screen:
        await screen.press("C", *"Hiq", "enter")
        assert not screen.message
        await screen.press("escape", "p", "enter", "C", "ctrl+s", "j", "enter")
        await screen.play(5)
        assert "Validation Failed" in screen.message
        scene.push_and_test(scene.pulls[0], world.github.now, "Try again")
        await screen.play(130)
        await screen.press("C")
        assert "before a push" in screen.dialog
        assert screen.app.unsent_drafts()[0].startswith(
            "Your unsent draft for acme/reactor #1:\n\nHiq\nCould"
        )
        await screen.press("ctrl+s", "j", "enter")
        await screen.play(5)
        (review,) = scene.pulls[0].reviews
        assert (review.state, review.body[:9]) == ("CHANGES_REQUESTED", "Hiq\nCould")
        assert screen.app.unsent_drafts() == []
        await screen.press("C")
        assert screen.dialog == "You have already told the author of this commit. Write in Markdown"
        await screen.press("ctrl+n")
        assert "Could you look" in screen.dialog


async def test_quitting_warns_of_a_draft_and_an_empty_one_is_not_sent():
    async with on_screen(World(theirs())) as screen:
        await screen.press("C", "ctrl+s")
        assert "The draft is empty" in screen.message
        await screen.press("x", "escape", "q")
        assert "Quitting drops your draft for acme/reactor #1" in screen.message


async def test_a_review_is_finished_from_the_inbox_and_its_row_stays_for_the_merge():
    scene = theirs(review="review_required", reviewers=["octocat"])
    async with on_screen(World(scene), SMALL, inbox=True) as screen:
        await screen.until("A approve")
        await screen.press("A")
        assert "acme/reactor #1 at commit" in screen.dialog
        await screen.press("enter")
        await screen.play(90)
        await screen.until("M merge")
        assert "1 needs you" in screen.text
        await screen.press("M", "enter")
        await screen.play(15)
        await screen.until("There are no open pull requests")
        assert "Merged acme/reactor #1 into main" in screen.message
        assert sent(screen) == ["reviews", "merge-async"]


async def test_a_merge_is_followed_after_its_screen_is_left_and_the_row_goes_back_to_the_background():
    scene = scene_with()
    scene.reaction_seconds = 100
    async with on_screen(World(scene), inbox=True) as screen:
        await screen.until("M merge")
        (watch,) = screen.app.screen.inbox.watches
        await screen.press("M", "n")
        await screen.until(lambda: not watch.is_open)
        await screen.press("enter", "M", "enter", "escape")
        await screen.play(120)
        assert "Merged acme/reactor #1" in screen.message


def cancelled_beside_a_failure_of_main():
    scene = scene_with(BROKEN, on_main=BROKEN)
    scene.run("Docs", at=-600).job("links", conclusion="cancelled")
    return scene


@pytest.mark.parametrize("inbox", [False, True])
async def test_the_rerun_that_the_step_calls_for_comes_first(inbox):
    scene = cancelled_beside_a_failure_of_main()
    links = scene.runs[-1]["links"]
    async with on_screen(World(scene), inbox=inbox) as screen:
        await screen.until("R re-run")
        await screen.press("R", "enter")
        await screen.play(5)
        assert [each.path.split("/actions/")[1] for each in screen.world.requests(method="POST")] == [
            f"jobs/{links.id}/rerun"
        ]


@pytest.mark.parametrize("key", "ACBM")
async def test_a_branch_has_no_pull_request_to_act_on(key):
    scene = Scene()
    scene.run("CI").job("test")
    async with on_screen(World(scene), target="https://github.com/acme/reactor/tree/main") as screen:
        await screen.press(key)
        assert ("No run is waiting" if key == "A" else "needs a pull request") in screen.message


async def test_the_files_of_a_commit_that_was_pushed_and_withdrawn_do_not_vouch_for_the_one_on_screen():
    scene = forked([".github/workflows/ci.yml"])
    pull = scene.pulls[0]
    async with on_screen(World(scene)) as screen:
        scene.push(pull, 0)
        pull.files = ["README.md"]
        await screen.press("5")
        await screen.until("A push came while its files were being read")
        pull.commits.pop()
        pull.files = [".github/workflows/ci.yml"]
        await screen.play(10)
        await screen.press("A")
        assert ".github/workflows/ci.yml" in screen.dialog


async def test_a_question_that_does_not_fit_says_so_and_scrolls():
    scene = theirs(None, requires("test"))
    for number in range(30):
        scene.status(scene.pulls[0].sha, f"check {number}", "failure")
    async with on_screen(World(scene), (60, 20)) as screen:
        await screen.press("M")
        assert "30 optional checks did not pass" in screen.dialog
        assert "Rebase and merge pgdn 21 more lines to read" in screen.dialog
        await screen.press(*["pagedown"] * 3)
        await screen.until("check 29")


async def test_escape_cancels_a_question_that_is_still_being_prepared_and_q_is_kept_for_it():
    async with on_screen(World(theirs())) as screen:
        screen.world.github.faults.append(Hang(path="/graphql"))
        screen.type_ahead("M")
        await screen.until(lambda: "Reading its state" in screen.message)
        screen.type_ahead("q", "escape")
        await screen.until(lambda: screen.app.key_queue.is_idle)
        assert (screen.app.screen, screen.app.return_code) == (screen.app.commit_screen, None)
