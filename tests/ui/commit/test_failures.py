"""Failed tests and blame on the screen."""

from tests.support.logs import fixture
from tests.support.scenes import demo, pull_request, red, with_history
from tests.support.screen import on_screen
from tests.support.world import World

OLD = red(test_old="assert 1 == 2")


def mixed():
    scene, shas = with_history([{"log": "collected 43 items"}, OLD])
    scene.pull()
    scene.run("CI").job("test", **red(test_old="assert 1 == 2", test_a="boom a", test_b="boom b"))
    return World(scene), shas


def cursor_line(screen):
    return next((line for line in screen.lines if line.startswith("▸")), "")


async def test_a_test_leads_to_its_place_in_the_log_and_n_to_the_next():
    async with on_screen(mixed()[0]) as screen:
        assert "this PR tests/test_math.py::test_a" in screen.detail
        await screen.press("c")
        assert screen.app.clipboard.count("::test_") == 3
        await screen.press("2", "j", "j", "c")
        assert screen.app.clipboard == "pytest tests/test_math.py::test_b"
        await screen.press("enter")
        await screen.until(lambda: "_ test_b _" in cursor_line(screen))
        for name in ("test_old", "test_a"):
            await screen.press("n")
            assert f"_ {name} _" in cursor_line(screen)
        await screen.press("c")
        assert screen.app.clipboard == "pytest tests/test_math.py::test_a"


async def test_the_detail_pane_shows_the_jobs_results_on_the_base_branch():
    world, _ = mixed()
    async with on_screen(world) as screen:
        assert "main ✓✗" in screen.detail


async def test_d_dims_the_lines_that_the_green_log_has_too():
    def colours(screen):
        strips = screen.app.screen._compositor.render_strips()
        texts = {part.text.strip(): part.style.color for strip in strips for part in strip}
        return [
            next(colour for text, colour in texts.items() if words in text)
            for words in ("collected", "3 failed")
        ]

    world, _ = mixed()
    job = world.scene.runs[-1]["test"]
    job.log = "collected 45 items\n" + job.log
    async with on_screen(world) as screen:
        await screen.press("enter")
        await screen.until("collected 45 items")
        before = colours(screen)
        await screen.press("d")
        await screen.until("are dimmed")
        assert [now == then for now, then in zip(colours(screen), before, strict=True)] == [False, True]


async def test_marked_jobs_and_outages_are_rerun_together():
    scene, _, run = pull_request()
    for name in "abc":
        run.job(name, **OLD, passes_on_retry=True)
    run.job("d", conclusion="failure", log=fixture("npm-503"))
    async with on_screen(World(scene)) as screen:
        await screen.press("m", "n", "m", "R")
        assert "The 2 marked jobs CI #101: a, then b, each when the run has ended again" in screen.dialog
        assert "The flaky and infrastructure failures CI #101: d." in screen.dialog
        await screen.press("enter")
        await screen.play(5)
        assert "To be re-run when it ends: b in CI #101" in screen.text
        await screen.play(200)
        assert [[job.name for job in each.jobs if not job.carried_from] for each in run.attempts[1:]] == [
            ["a"],
            ["b"],
        ]


async def test_a_reaches_an_earlier_push():
    scene, pull, run = pull_request()
    run.job("test", start=-900, **OLD)
    first = pull.sha
    scene.run("CI", sha=scene.push(pull, -100)).job("test")
    async with on_screen(World(scene)) as screen:
        assert f"Since the last push (from {first[:7]}): test_old fixed." in screen.text
        await screen.press("a")
        await screen.until(f"earlier push {first[:7]}")
        await screen.until("assert 1 == 2")
        assert first[:7] in screen.lines[0]
        assert screen.lines[1].startswith(" An earlier push  ✗ 1")
        assert "Passed" not in screen.text
        await screen.press("M")
        assert "This is an earlier push" in screen.message
        await screen.press("escape")
        assert pull.sha[:7] in screen.lines[0]
        assert "✓ Passed" in screen.lines[1]


async def test_a_report_in_an_artifact_is_a_list_of_tests():
    async with on_screen(demo(at=70)) as screen:
        await screen.press("4", "/", *"x86-core", "enter", "enter")
        await screen.until("junit.xml")
        await screen.press("enter")
        await screen.until("1 failed")
        assert "hlo_call" in screen.lines[1]
        assert "<test" not in screen.text
