import re

import pytest

from ciwatch.simulator.scene import SimulatedAnnotation, SimulatedToken
from tests.support.faults import Offline
from tests.support.scenes import HOSTILE, HOSTILE_AS_TEXT, demo, pull_request, pytest_failure
from tests.support.screen import on_screen
from tests.support.world import World

X86 = "Julia 1.10 - {} - ubuntu - x86"


def small_matrix(failing=("windows",)):
    scene, pull, run = pull_request()
    for system in ("macos", "ubuntu", "windows"):
        for version in ("3.9", "3.10", "3.11"):
            run.job(
                f"test ({system}, {version})",
                conclusion="failure" if system in failing else "success",
                log=pytest_failure(),
            )
    return scene, pull, run


async def test_the_cause_comes_on_screen_with_no_key_pressed():
    async with on_screen(demo()) as screen:
        assert "Pending" in screen.lines[1]
        await screen.play(16)
        assert screen.job == X86.format("core")
        assert "Evaluated: Int32 == Int64" in screen.text
        assert "16>     @test eltype(y) == Int64" in screen.text
        await screen.play(60)
        assert "✗ Failed · 6 of 38 jobs failed, 3 because of this PR" in screen.lines[1]
        assert (
            "This PR: it fails at a changed line, test/ops.jl:16. Same cause in 3 jobs: every x86 job"
            in screen.detail
        )


async def test_after_a_key_no_refresh_moves_the_cursor_or_the_grid():
    def shape():
        """Where each glyph of the grid stands."""
        return [[each.start() for each in re.finditer("[✓✗●○]", line)] for line in screen.view[4:12]]

    async with on_screen(demo()) as screen:
        await screen.press("j", "j", "l")
        job, before = screen.job, shape()
        await screen.play(70)
        assert (screen.job, shape()) == (job, before)


async def test_n_goes_round_the_failures_of_all_workflows():
    async with on_screen(demo(at=70)) as screen:
        visited = []
        for key in "nnnnnnN":
            await screen.press(key)
            visited.append(screen.job)
        groups = ("neural_networks", "integration")
        assert visited == [
            *map(X86.format, groups),
            "CI passed",
            "Examples",
            "Links",
            X86.format("core"),
            "Links",
        ]


async def test_a_running_job_shows_its_step_its_queue_time_and_a_ticking_duration():
    scene, _, run = pull_request()
    scene.history("CI", {"test": 200})
    run.job("test", listed=-75, start=-60, end=140)
    async with on_screen(World(scene)) as screen:
        assert '● running "Run tests" · 1m 0s' in screen.detail
        assert "Queued for 15s" in screen.detail
        assert "usually 3m 20s" in screen.detail
        assert "about 2m left" in screen.lines[1]
        screen.world.clock.set(3)
        await screen.until("●  1m  3s  test")


async def test_300_jobs_fit_beside_the_cause():
    async with on_screen(demo("large")) as screen:
        headings = re.compile(r"[✗●○◎◐✓] \d+\b")
        job_views = "".join(headings.sub("", line) for line in screen.view)
        assert len(re.findall("[✗●○◎◐✓]", job_views)) == 300
        assert "assert 1024.0 == 2048" in screen.text


async def test_headers_stay_in_view_while_scrolling():
    async with on_screen(demo("large"), (80, 24)) as screen:
        await screen.press(*"j" * 7)
        assert "text" in screen.job
        assert "CI #" in screen.view[0]
        assert "ubuntu-22.04" in "".join(screen.view[1:4])
        assert any("▸" in line and "text" in line for line in screen.lines)


async def test_green_workflows_fold_only_when_space_is_short_and_only_before_a_key():
    scene, _, _ = small_matrix()
    for name, end in (("Early", -5), ("Late", 20)):
        run = scene.run(name)
        for index in range(60):
            run.job(f"{name} shard ({index // 6}, part-{index % 6})", start=-50, end=end)
    async with on_screen(World(scene), (120, 60)) as screen:
        assert "▾ Early" in screen.text
    async with on_screen(World(scene), (60, 20)) as screen:
        await screen.press("j")
        await screen.play(40)
        folded = screen.app.commit_screen.state.folded
        assert [
            group.run.workflow for group in screen.app.commit_screen.state.groups if group.key in folded
        ] == ["Early"]


async def test_folding_filtering_and_narrowing():
    scene, _, _ = small_matrix()
    scene.require("test (macos, 3.9)")
    async with on_screen(World(scene)) as screen:

        def job_views():
            return sum(len(re.findall("[✓✗]", line)) for line in screen.view[1:])

        await screen.press("space")
        assert job_views() == 0
        await screen.press("space")
        assert (job_views(), screen.job) == (9, "test (windows, 3.9)")
        await screen.press("/", *"3.10 UB", "enter")
        assert screen.job == "test (ubuntu, 3.10)"
        await screen.press("escape", "f")
        assert job_views() == 3
        await screen.press("f")
        assert screen.job == "test (macos, 3.9)"
        await screen.press("f")
        assert screen.job == "test (ubuntu, 3.10)"
        await screen.press("/", *"nothing")
        assert "No job matches" in screen.text


async def test_z_overrides_the_size_of_cells():
    async with on_screen(World(small_matrix()[0])) as screen:
        assert "30s" in "".join(screen.view)
        await screen.press("z", "z", "z")
        assert "30s" not in "".join(screen.view)


async def test_the_mouse_picks_opens_and_changes_tab():
    async with on_screen(World(small_matrix()[0])) as screen:
        y = next(y for y, line in enumerate(screen.lines) if y > 5 and "✓" in line[:40])
        spot = (screen.lines[y].index("✓"), y)
        await screen.pilot.click(offset=spot)
        assert screen.job == "test (macos, 3.9)"
        await screen.pilot.click(offset=spot, times=2)
        await screen.until("Complete job")
        await screen.press("escape")
        await screen.pilot.click(offset=(screen.lines[3].index("Time"), 3))
        await screen.until("job time")


async def test_resizing_keeps_the_place():
    async with on_screen(demo("large")) as screen:
        await screen.press("G")
        job = screen.job
        await screen.pilot.resize_terminal(60, 20)
        await screen.until(lambda: any("▸" in line for line in screen.view))
        assert screen.job == job


async def test_a_job_url_opens_on_that_job():
    scene, _, run = small_matrix()
    async with on_screen(World(scene), target=scene.url(run["test (ubuntu, 3.11)"])) as screen:
        assert screen.job == "test (ubuntu, 3.11)"


async def test_a_push_keeps_the_cursor_and_says_what_was_fixed():
    scene, pull, run = small_matrix()
    again = scene.run("CI", sha=scene.push(pull, at=10), at=45)
    for job in run.jobs:
        again.job(
            job.name,
            start=50,
            end=80,
            conclusion="failure" if job.name == "test (windows, 3.9)" else "success",
        )
    async with on_screen(World(scene)) as screen:
        await screen.press("n")
        job = screen.job
        await screen.play(40)
        assert f"New push: {pull.sha[:7]}" in screen.text
        assert "assert 3 == 4" not in screen.text
        await screen.play(60)
        assert screen.job == job
        assert "2 jobs passing now, 1 job failing for a new reason." in screen.text


async def test_an_outage_keeps_the_data_and_shows_its_age():
    world = World(small_matrix(failing=())[0])
    world.github.faults.append(Offline(start=1, end=600))
    async with on_screen(world) as screen:
        await screen.play(300)
        assert "Stale, last updated 5 minutes ago. Cannot reach" in screen.text
        assert "● Pending · 9 passed" in screen.text
        await screen.play(340)
        assert "✓ Passed" in screen.text
        assert "Stale" not in screen.text


async def test_rules_that_cannot_be_read_are_said_once():
    scene, _, _ = small_matrix()
    scene.tokens["demo"] = SimulatedToken(rules=False)
    async with on_screen(World(scene)) as screen:
        await screen.play(3)
        assert screen.text.count("required checks") == 1


async def test_another_apps_check_shows_its_own_words():
    async with on_screen(demo(at=70)) as screen:
        await screen.press("/", *"patch", "enter")
        await screen.play()
        for words in (
            "94.1% of the diff is covered",
            "16 of 17 new lines",
            "Added line #L14 was not covered",
        ):
            assert words in screen.detail


async def test_attempts_and_the_failed_log_of_a_retried_job():
    async with on_screen(demo(at=70)) as screen:
        await screen.press("/", *"orbit", "enter")
        assert "↺ passed on retry" in screen.detail
        await screen.press("F")
        await screen.until("attempt 1")
        assert screen.lines[0].startswith(" ✗ test (Orbit)")
        await screen.press("escape", "a")
        await screen.play()
        assert "attempt 1 · earlier" in screen.text
        assert "✗ failed" in screen.detail
        await screen.press("a")
        assert "earlier" not in screen.text


async def test_a_leads_to_an_older_run_on_the_commit():
    scene, _, _ = small_matrix()
    again = scene.run("CI", at=-50)
    for job in scene.runs[0].jobs:
        again.job(job.name)
    async with on_screen(World(scene)) as screen:
        await screen.press("a")
        await screen.play()
        assert "CI #101 · attempt 1 · earlier" in screen.text
        assert "✓ Passed" in screen.lines[1]


@pytest.mark.parametrize(
    ("key", "answer"),
    [
        ("n", "Nothing has failed"),
        ("a", "no earlier attempt"),
        ("F", "has not failed"),
        ("e", "Nothing here names a file"),
        ("u", "No run here was superseded"),
        ("X", "nothing to cancel"),
        ("d", "In Artifacts: Download"),
        ("w", "In a log: Wrap"),
    ],
)
async def test_a_key_that_cannot_act_says_why(key, answer):
    async with on_screen(World(small_matrix(failing=())[0])) as screen:
        await screen.press(key)
        await screen.until(answer)


async def test_text_from_github_is_text_on_every_screen():
    scene, _, run = pull_request(title=HOSTILE, branch="b[red]")
    run.name = HOSTILE
    run.job(
        HOSTILE,
        start=-5,
        end=5,
        conclusion="failure",
        log=f"error: {HOSTILE}",
        steps=[HOSTILE],
        annotations=[SimulatedAnnotation(HOSTILE, path="a.py")],
    )
    run.artifact(HOSTILE, files={"[/]": HOSTILE})
    async with on_screen(World(scene), (200, 40)) as screen:
        await screen.play(20)
        for keys in (
            ["1"],
            ["enter"],
            ["escape", "2"],
            ["3"],
            ["4"],
            ["enter"],
            ["escape", "1", "R"],
            ["escape", "p"],
        ):
            await screen.press(*keys)
            await screen.until(HOSTILE_AS_TEXT)
            assert all(line.isprintable() for line in screen.lines)
        assert screen.sequences
        assert not [each for each in screen.sequences if "]52" in each or "[2J" in each]
