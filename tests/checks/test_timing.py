import pytest

from ciwatch.checks.timing import critical_path, totals
from ciwatch.triage.forecast import forecast, is_late
from ciwatch.wording.checks import notes_text
from ciwatch.wording.marks import duration
from tests.support.scenes import demo, pull_request
from tests.support.world import World


async def total_of(world):
    board = await world.board()
    return totals(board.runs, board.fetched, world.clock.now())


async def test_the_matrix_page_adds_up():
    assert duration((await total_of(demo("usage-matrix"))).job) == "6h 50m 41s"


async def test_carried_over_jobs_count_once():
    time = await total_of(demo("usage-rerun"))
    assert (duration(time.job), duration(time.job + time.copied)) == ("2h 23m 23s", "4h 44m 52s")
    assert time.lost == 38 + 4
    run = (await demo("usage-rerun").report())["runs"][0]
    assert (len(run["jobs"]), run["run_seconds"]) == (21, 2 * 3600 + 23 * 60 + 23)


async def test_jobs_that_did_not_run_add_nothing():
    scene, _, run = pull_request()
    run.job("ran", listed=-110, start=-100, end=-40, labels=["macos-14"])
    run.job("cancelled", listed=-100, start=-100, end=-90, conclusion="cancelled")
    run.job("skipped", conclusion="skipped")
    run.job("queued", start=500)
    run.job("inverted", raw={"started_at": "2026-01-02T00:00:00Z", "completed_at": "2026-01-01T00:00:00Z"})
    time = await total_of(World(scene))
    assert (time.job, time.queued, time.lost, time.wall) == (70, 10, 10, 70)
    assert time.by_runner == {"macos-14": 60, "ubuntu-latest": 10}


WORKFLOW = """
jobs:
  build: {name: Build}
  lint: {}
  test:
    needs: [build, lint]
    name: test ${{ matrix.os }}
    strategy: {matrix: {os: [linux, windows]}}
  ship: {needs: test}
"""


def staged(*, build="success", start=-400):
    scene, _, run = pull_request()
    scene.workflow("CI", WORKFLOW)
    needs = [
        run.job("Build", start=start, seconds=100, conclusion=build),
        run.job("lint", start=start, seconds=10),
    ]
    tests = [run.job("test linux", needs=needs, seconds=20), run.job("test windows", needs=needs, seconds=60)]
    run.job("ship", needs=tests, seconds=5)
    return scene


async def test_the_critical_path_follows_the_latest_need():
    world = World(staged())
    group = (await world.board()).groups[0]
    assert {key.name for key in critical_path(group, world.clock.now())} == {"Build", "test windows", "ship"}


async def test_a_skipped_job_names_the_failure_behind_it():
    notes = {
        each.job.name: notes_text(each) for each in (await World(staged(build="failure")).board()).job_views()
    }
    assert notes["ship"] == notes["test linux"] == "Skipped because Build failed."


async def test_jobs_that_are_not_listed_yet_say_what_they_wait_for():
    world = World(staged(start=-50))
    board = await world.board()
    assert {each.job.name: notes_text(each) for each in board.job_views() if each.notes} == {
        "test": "Waits for Build.",
        "ship": "Waits for test.",
    }
    assert [job["name"] for job in (await world.report())["runs"][0]["jobs"]] == ["Build", "lint"]


async def test_the_workflow_file_names_the_axes():
    matrix = (await World(staged()).report())["runs"][0]["matrices"][0]
    assert matrix["axes"] == [{"name": "os", "values": ["linux", "windows"]}]


@pytest.mark.parametrize(
    "source", ["jobs: [", "jobs: {a: {needs: b}, b: {needs: a}}", "42", "jobs: {Build: 3}", "\0"]
)
async def test_an_odd_workflow_file_changes_nothing(source):
    scene = staged()
    scene.workflow("CI", source)
    report = await World(scene).report()
    assert (report["verdict"], len(report["runs"][0]["jobs"])) == ("passed", 5)


async def test_the_estimate_covers_jobs_that_are_not_listed_yet():
    scene = staged(start=-40)
    for past in scene.history("CI", {"Build": 100, "lint": 10}, count=1):
        past.job("ship", needs=past.jobs[:1], seconds=50)
    world = World(scene)
    async with world.watching() as watch:
        outlook = forecast(watch.board, watch.session.now())
        assert (outlook.last_job, outlook.partial) == ("ship", False)
        assert outlook.seconds == pytest.approx(60 + 50, abs=5)


async def test_with_no_history_there_is_no_estimate():
    async with World(staged(start=-40)).watching() as watch:
        assert forecast(watch.board, watch.session.now()) is None


async def test_slow_and_long_queued_jobs_are_marked():
    scene, _, run = pull_request()
    scene.history("CI", {"slow": 60, "usual": 600})
    run.job("slow", start=-400, end=100)
    run.job("usual", start=-400, end=100)
    run.job("stuck", listed=-900, start=100)
    run.job("fresh", listed=-30, start=100)
    async with World(scene).watching() as watch:
        late = [
            each.job.name
            for each in watch.board.job_views()
            if is_late(each, watch.board.fetched, watch.session.now())
        ]
        assert late == ["slow", "stuck"]
