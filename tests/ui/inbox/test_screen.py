"""The inbox on the screen, and the news of merging."""

from ciwatch.simulator.scene import Scene, SimulatedGate
from tests.support.faults import Hang
from tests.support.scenes import demo, pull_request, red
from tests.support.screen import on_screen
from tests.support.world import World


def cursor_line(screen):
    return next((line for line in screen.lines if line.startswith("▸")), "")


def rings(screen):
    return [each.partition("ciwatch: ")[2].rstrip("\x07") for each in screen.sequences if "]9;" in each]


async def test_enter_opens_with_what_is_known_and_esc_comes_back():
    world = demo(at=70)
    async with on_screen(world, inbox=True) as screen:
        await screen.until("Inbox · 5 need you")
        await screen.until("this PR")
        assert "\x1b]2;Inbox · 5 need you" in screen.sequences[-1]
        world.github.faults.append(Hang(end=world.github.now + 1))
        await screen.press(*"jjjjj", "enter")
        await screen.until("Evaluated: Int32 == Int64")
        await screen.play(60)
        assert "Runner: ubuntu-latest" in screen.detail
        await screen.press("escape")
        assert "#358" in cursor_line(screen)
        assert not any(watch.is_open for watch in screen.app.screen.inbox.watches)


async def test_the_filter_finds_all_that_is_shown():
    async with on_screen(demo(at=70), (80, 24), inbox=True) as screen:
        await screen.until("needs your review")
        await screen.press("/", *"your review", "enter")
        assert "#4231" in cursor_line(screen)
        assert "#358" not in screen.text
        await screen.press("escape")
        assert "#358" in screen.text


async def test_the_cursor_stays_on_its_row_and_news_of_ones_own_rings():
    scene, _, run = pull_request(author="octocat")
    run.job("test", start=-5, end=100)
    scene.pull(2, author="octocat", at=-4000)
    scene.run("CI").job("test", start=-5, end=50, **red(test_x="boom"))
    scene.pull(3, reviewers=["octocat"])
    scene.run("CI").job("test", start=-5, end=50, conclusion="failure")
    world = World(scene)
    async with on_screen(world, inbox=True) as screen:
        await screen.until("0 of 1")
        await screen.press("g")
        await world.clock.advance(90)
        await screen.until("unknown")
        assert ("#2" in screen.lines[2], "#1" in cursor_line(screen)) == (True, True)
        await world.clock.advance(60)
        await screen.until("ready to merge")
        assert rings(screen) == [
            "acme/reactor #2: [unknown] look into an unexplained failure: test_x (boom)",
            "acme/reactor #1: ready to merge",
        ]


async def test_p_lists_the_repository_and_each_level_leads_back():
    async with on_screen(demo(at=70)) as screen:
        screen.type_ahead("p", "slash", *"tuples", "enter", "enter")
        await screen.until("✓ Passed")
        assert "#355" in screen.lines[0]
        await screen.press("p")
        assert "Pull requests of acme/reactor" in screen.lines[0]
        await screen.press("q")
        assert "#358" in screen.lines[0]
        screen.world.github.requests.clear()
        await screen.play(60)
        assert screen.world.requests("1a95462")
        assert all("1a95462" in each.path for each in screen.world.requests("/check-runs"))


async def test_a_held_rerun_outlives_the_way_back_to_the_inbox():
    scene, _, run = pull_request(author="octocat")
    run.job("test", conclusion="failure")
    run.job("slow", start=-5, end=100)
    world = World(scene)
    async with on_screen(world, inbox=True) as screen:
        await screen.press("enter")
        await screen.play()
        await screen.press("R", "enter")
        await screen.play(1)
        await screen.press("q", "q")
        assert "Quitting drops the request for CI #101" in screen.message
        await world.clock.advance(160)
        assert len(world.requests(method="POST")) == 1


async def test_one_pull_request_rings_when_it_is_ready_thrown_out_and_merged():
    scene, pull, run = pull_request(review="review_required")
    run.job("test")
    world = World(scene)
    async with on_screen(world) as screen:
        assert "needs a review" in screen.lines[1]
        for change in (
            {"review": "approved"},
            {"queue_position": 2},
            {"queue_position": None, "left_queue": (320, "failed_checks")},
            {"state": "merged"},
        ):
            for name, value in change.items():
                setattr(pull, name, value)
            await screen.play(180)
        assert [each.partition("#1: ")[2] for each in rings(screen)] == [
            "ready to merge",
            "look into why the merge queue removed it (failed checks)",
            "has been merged",
        ]


async def test_a_reviewer_of_a_deployment_approves_it_with_a():
    scene, _, run = pull_request()
    run.job("ship", gate=SimulatedGate("staging", ["octocat"]))
    async with on_screen(World(scene)) as screen:
        await screen.press("A")
        assert "Deploy to staging" in screen.dialog
        await screen.press("enter")
        await screen.play(90)
        assert "✓ Passed" in screen.lines[1]


async def test_each_move_that_becomes_mine_rings_once():
    scene = Scene()
    mine = [scene.pull(number, author="octocat", review="review_required") for number in (1, 2, 3, 4)]
    asked, turns_green = scene.pull(5, review="review_required"), scene.pull(6, reviewers=["octocat"])
    outage = {"conclusion": "failure", "log": "npm error code ECONNRESET\nnpm error network aborted\n"}
    for pull in scene.pulls:
        later = {4: {"end": 100, **outage}, 6: {"end": 100}}.get(pull.number, {"end": -400})
        scene.run("CI", sha=pull.sha, at=-600).job("test", start=-500, **later)
    world = World(scene)
    async with on_screen(world, inbox=True) as screen:
        await screen.until("Inbox · none need you")
        mine[0].review, mine[1].mergeable, mine[2].state = "changes_requested", False, "merged"
        asked.reviewers = ["octocat"]
        for rung in (4, 6, 6):
            await world.clock.advance(80)
            await screen.until(lambda rung=rung: len(rings(screen)) >= rung)
        by_number = dict(each.removeprefix("acme/reactor #").split(": ", 1) for each in rings(screen))
        assert len(rings(screen)) == len(by_number) == 6
        assert by_number["1"].startswith("make the changes requested")
        assert by_number["2"] == "resolve the conflict with main"
        assert by_number["3"] == "has been merged"
        assert "outage" in by_number["4"]
        assert by_number[str(asked.number)] == by_number[str(turns_green.number)] == "needs your review"
        assert next(line for line in screen.lines if "#2" in line)[1] == "!"


async def test_a_row_is_marked_when_it_has_changed_since_it_was_open():
    scene, pull, run = pull_request(author="octocat", review="review_required")
    run.job("test")
    world = World(scene)
    async with on_screen(world, inbox=True) as screen:
        await screen.until("review it")
        await screen.press("enter")
        await screen.play()
        await screen.press("escape")
        assert "•" not in screen.text
        pull.review = "approved"
        await world.clock.advance(50)
        await screen.until("✓•")
        await screen.press("enter")
        await screen.play()
        await screen.press("escape")
        assert "•" not in screen.text


async def test_a_long_name_loses_its_owner_unless_another_repository_has_that_name():
    home = Scene("a-large-organisation/engine")
    for scene in (home, *(home.neighbour(f"{owner}/transformers") for owner in ("alice", "huggingface"))):
        scene.pull(7, author="octocat")
        scene.run("CI").job("test")
    async with on_screen(World(home), (60, 20), inbox=True) as screen:
        await screen.until(lambda: screen.text.count("#7") == 3)
        starts = sorted(line[4:9] for line in screen.lines if "#7" in line)
        assert starts == ["alice", "engin", "huggi"]
