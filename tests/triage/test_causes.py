import pytest

from ciwatch.simulator.scene import SimulatedAnnotation
from tests.support.scenes import demo, pull_request, pytest_failure, red
from tests.support.world import World

SUPERSEDED = "Canceling since a higher priority waiting request for ci-main exists"


async def causes(scene, **options):
    return (await World(scene, **options).report())["causes"]


async def test_forty_red_cells_become_two_causes():
    scene, _, run = pull_request()
    for shard in range(30):
        home = "/home/runner/work/reactor/reactor" if shard % 2 else "D:\\a\\reactor\\reactor"
        run.job(f"unit ({shard})", conclusion="failure", log=pytest_failure(home=home))
    for shard in range(10):
        run.job(f"api ({shard})", conclusion="failure", log=pytest_failure("test_get", "KeyError: 'id'"))
    first, second = await causes(scene)
    assert (len(first["jobs"]), len(second["jobs"])) == (30, 10)
    assert "assert 3 == 4" in first["headline"]
    assert "KeyError: 'id'" in second["headline"]


@pytest.mark.parametrize("token", ["demo", None])
async def test_the_exit_code_line_never_makes_two_failures_one(token):
    scene, _, run = pull_request()
    run.job("lint", conclusion="failure")
    run.job("docs", conclusion="failure")
    assert [len(cause["jobs"]) for cause in await causes(scene, token=token)] == [1, 1]


async def test_without_a_token_an_annotation_explains_the_failure():
    scene, _, run = pull_request()
    notes = [
        "Process completed with exit code 1.",
        SimulatedAnnotation("Name 'x' is not defined", path="a.py", line=3),
    ]
    run.job("types", conclusion="failure", annotations=notes)
    assert (await causes(scene, token=None))[0]["headline"] == "Name 'x' is not defined"


@pytest.mark.parametrize(
    ("message", "conclusion", "kind", "verdict"),
    [
        (
            "Canceling since a higher priority waiting request for 'a b' exists",
            "cancelled",
            "superseded",
            "cancelled",
        ),
        ('The job was canceled because "_3_8" failed.', "cancelled", "fail_fast", "cancelled"),
        (
            'The strategy configuration was cancelled because "test._18_x" failed',
            "cancelled",
            "fail_fast",
            "cancelled",
        ),
        ("The job has exceeded the maximum execution time of 15m0s", "cancelled", "timeout", "failed"),
        (
            "The job running on runner X has exceeded the maximum execution time of 360 minutes.",
            "cancelled",
            "timeout",
            "failed",
        ),
        ("The action 'Test' has timed out after 5 minutes.", "failure", "timeout", "failed"),
        ("The run was canceled by @mona.", "cancelled", "cancelled", "cancelled"),
        ("The hosted runner: X lost communication with the server.", "failure", "runner", "failed"),
        ("The job was not acquired by Runner of type hosted", "cancelled", "runner", "cancelled"),
        ("The job was not started because your account is locked", "failure", "runner", "failed"),
    ],
)
async def test_an_ending_is_read_for_its_reason(message, conclusion, kind, verdict):
    scene, _, run = pull_request()
    run.job("test", conclusion=conclusion, annotations=["The operation was canceled.", message])
    report = await World(scene).report()
    assert ([cause["kind"] for cause in report["causes"]], report["verdict"]) == ([kind], verdict)


async def test_a_tests_own_words_are_not_taken_for_the_runners():
    scene, _, run = pull_request()
    note = SimulatedAnnotation("query exceeded the maximum execution time of 5s", path="db.py", line=2)
    run.job("test", conclusion="failure", annotations=[note])
    assert (await causes(scene))[0]["kind"] == "error"


async def test_fail_fast_and_gates_rank_under_what_caused_them():
    scene, _, run = pull_request()
    run.job("all green", conclusion="failure", log="Some of the required jobs failed or were cancelled")
    for shard in range(5):
        run.job(
            f"test ({shard})",
            conclusion="cancelled",
            annotations=['The job was canceled because "_5" failed.'],
        )
    culprit = run.job("test (5)", conclusion="failure", log=pytest_failure())
    found = await causes(scene)
    assert [(cause["kind"], cause["consequence"]) for cause in found] == [
        ("error", False),
        ("error", True),
        ("fail_fast", True),
    ]
    assert found[0]["jobs"] == [culprit.id]
    assert found[0]["pattern"] is None


async def test_a_silent_gate_is_known_by_the_workflow_file():
    scene, _, run = pull_request()
    scene.workflow("CI", "jobs:\n  test: {}\n  done:\n    needs: test\n")
    run.job("done", conclusion="failure")
    culprit = run.job("test", conclusion="failure")
    first, second = await causes(scene)
    assert (first["jobs"], first["consequence"], second["consequence"]) == ([culprit.id], False, True)


@pytest.mark.parametrize("token", ["demo", None])
async def test_the_pattern_is_said_even_when_logs_cannot_be_read(token):
    scene, _, run = pull_request()
    for system in ("ubuntu", "macos", "windows"):
        for version in ("3.12", "3.13"):
            conclusion = "failure" if system == "windows" else "success"
            run.job(f"test ({system}, {version})", conclusion=conclusion, log=pytest_failure())
    assert {cause["pattern"] for cause in await causes(scene, token=token)} == {"every windows job, no other"}


@pytest.mark.parametrize(("name", "count"), [("superseded-27", 26), ("superseded-26", 26)])
async def test_a_superseded_run_is_one_cause(name, count):
    report = await demo(name).report()
    assert report["verdict"] == "cancelled"
    assert [(cause["kind"], len(cause["jobs"])) for cause in report["causes"]] == [("superseded", count)]
    assert max(each["count"] for each in report["annotations"]) == count


async def test_a_timeout_is_found_among_many_cancellations_without_a_token():
    scene, _, run = pull_request()
    for shard in range(40):
        run.job(f"test ({shard})", conclusion="cancelled", annotations=[SUPERSEDED])
    run.job(
        "slow",
        start=-3000,
        end=-60,
        conclusion="cancelled",
        annotations=["It has exceeded the maximum execution time of 49m0s"],
    )
    world = World(scene, token=None)
    report = await world.report()
    assert [(cause["kind"], len(cause["jobs"])) for cause in report["causes"]] == [
        ("timeout", 1),
        ("superseded", 40),
    ]
    assert world.github.charged <= 30


async def test_an_allowed_failure_is_shown_and_is_no_cause():
    scene, _, run = pull_request()
    run.job("nightly", conclusion="failure", allowed_to_fail=True)
    report = await World(scene).report()
    assert (report["verdict"], report["causes"]) == ("passed", [])
    assert report["runs"][0]["jobs"][0]["allowed_to_fail"]


async def test_a_stray_failure_does_not_hide_a_red_column():
    scene, _, run = pull_request()
    for system in ("ubuntu", "macos", "windows"):
        for minor in range(10, 15):
            is_red = system == "windows" or (system, minor) == ("macos", 12)
            run.job(f"test ({system}, 3.{minor})", conclusion="failure" if is_red else "success")
    assert (await causes(scene, token=None))[0]["pattern"] == "every windows job, and 1 other"


async def test_one_test_that_fails_in_two_ways_is_two_causes_but_not_for_another_number():
    scene, _, run = pull_request()
    messages = ["assert 3 == 4", "assert 30 == 4", "ModuleNotFoundError: No module named 'till'"]
    for name, message in zip("abc", messages, strict=True):
        run.job(name, **red(test_sum=message))
    causes = (await World(scene).board()).causes
    assert [(cause.finding.headline, len(cause.job_views)) for cause in causes] == [
        ("test_sum: assert 3 == 4", 2),
        ("test_sum: ModuleNotFoundError: No module named 'till'", 1),
    ]
