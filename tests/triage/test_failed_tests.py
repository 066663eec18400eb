"""Failed tests, from logs and from the reports in artifacts."""

import pytest

from ciwatch.report.markdown import markdown_report
from ciwatch.report.plain import plain_report
from ciwatch.simulator.scene import SimulatedStep
from tests.support.scenes import pull_request, pytest_failures, red
from tests.support.world import World

QUIET = {"conclusion": "failure", "log": "There were failing tests. See the report."}


def junit(*names):
    cases = "".join(
        f'<testcase classname="shop.CartTest" name="{name}"><failure message="no"/></testcase>'
        for name in names
    )
    return {"junit.xml": f'<testsuite name="s"><testcase name="fine"/>{cases}</testsuite>'}


def names_by_job(report):
    jobs = {job["id"]: job["name"] for run in report["runs"] for job in run["jobs"]}
    return {
        test["name"].rpartition(".")[2]: [jobs[each] for each in test["jobs"]] for test in report["tests"]
    }


async def test_the_same_tests_in_another_order_are_one_cause():
    scene, _, run = pull_request()
    run.job("a", **red(test_x="boom x", test_y="boom y"))
    run.job("b", **red(test_y="boom y", test_x="boom x"))
    run.job("c", **red(test_x="boom x"))
    report = await World(scene).report()
    assert [(len(each["jobs"]), each["tests_failed"]) for each in report["causes"]] == [(2, 2), (1, 1)]
    assert report["causes"][0]["command"] == "pytest tests/test_math.py::test_x tests/test_math.py::test_y"
    assert report["tests"][0] == {
        "name": "tests/test_math.py::test_x",
        "outcome": "failed",
        "message": "boom x",
        "path": "tests/test_math.py",
        "line": 3,
        "jobs": [job.id for job in run.jobs],
        "blame": "unknown",
        "reproduce": "pytest tests/test_math.py::test_x",
    }


async def test_a_job_with_no_tests_gives_its_steps_script():
    scene, _, run = pull_request()
    run.job(
        "lint",
        conclusion="failure",
        log="a.py:3:1: F401 unused",
        steps=[SimulatedStep("Lint", "cd src\nflake8")],
    )
    (cause,) = (await World(scene).report())["causes"]
    assert (cause["step"], cause["command"], cause["path"], cause["line"]) == (
        "Lint",
        "cd src\nflake8",
        "a.py",
        3,
    )


async def test_a_report_goes_to_the_job_that_its_name_or_the_log_points_to():
    scene, _, run = pull_request()
    for system in ("linux", "windows"):
        run.job(f"test ({system})", **QUIET)
        run.artifact(f"test-results-{system}", files=junit(f"on_{system}"))
    run.job("e2e", conclusion="failure", log="Artifact junit-7 has been successfully uploaded!")
    run.artifact("junit-7", files=junit("in_e2e"))
    run.artifact("test-results", files=junit("whose"))
    run.artifact("wheels-linux", files=junit("never"))
    world = World(scene)
    assert names_by_job(await world.report()) == {
        "on_linux": ["test (linux)"],
        "on_windows": ["test (windows)"],
        "in_e2e": ["e2e"],
    }
    assert len(world.requests("/zip")) == 3


async def test_a_log_that_names_all_its_failures_costs_no_download():
    scene, _, run = pull_request()
    run.job("test", **red(test_x="boom"))
    run.artifact("test-results", files=junit("other"))
    world = World(scene)
    assert len((await world.report())["tests"]) == 1
    assert not world.requests("/zip")


async def test_an_earlier_attempts_report_is_not_this_ones():
    scene, _, run = pull_request()
    run.job("test", start=-900, **QUIET)
    run.artifact("test-results", files=junit("then"), at=-875)
    run.rerun(-300)
    assert (await World(scene).report())["tests"] == []


@pytest.mark.parametrize(
    "content",
    [
        "<testsuite><testcase",
        "<testsuite>" + "<a>" * 500,
        '<!DOCTYPE testsuite [<!ENTITY a "b">]><testsuite/>',
    ],
)
async def test_a_bad_report_gets_a_sentence_and_costs_nothing_else(content):
    scene, _, run = pull_request()
    run.job("test", conclusion="failure", log=pytest_failures({"test_x": "boom"}, unnamed=2))
    run.artifact("test-results", files={"junit.xml": content})
    board = await World(scene).board()
    text = plain_report(board, 0)
    assert "junit.xml" in board.causes[0].finding.remark
    assert "✗ 3 tests · " in text
    assert "- and 2 more" in text


async def test_reports_lead_with_the_causes_and_markdown_fits_a_comment():
    scene, _, run = pull_request()
    for job in range(30):
        run.job(f"test ({job})", **red(**{f"test_{job}_{each}": "boom" for each in range(40)}))
    board = await World(scene).board()
    assert plain_report(board, 0).split("\n")[4].startswith("✗ 40 tests")
    markdown = markdown_report(board, 0)
    assert markdown.partition("<details>")[0].count("\n") <= 15
    assert len(markdown) < 65_536
