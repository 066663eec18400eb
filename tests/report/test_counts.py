"""How many failed, in the words of reports and of the detail pane."""

import pytest

from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.model.failed_tests import FailedTest, FailedTests, Outcome
from ciwatch.report.markdown import markdown_report
from ciwatch.report.plain import plain_report
from ciwatch.ui.commit.failure_rows import finding_rows
from ciwatch.wording import failures
from tests.diagnose.runners.jobs import found_in, recorded, step
from tests.support.scenes import pull_request
from tests.support.world import World

# With xdist, each worker reports the file that it could not import.
TWO_WORKERS = """\
=========================== short test summary info ============================
ERROR tests/test_broken.py - ModuleNotFoundError: No module named 'nowhere'
ERROR tests/test_broken.py - ModuleNotFoundError: No module named 'nowhere'
FAILED tests/test_cart.py::test_total - assert 4 == 3
========================= 1 failed, 2 errors in 1.50s =========================="""


def failing_with(log):
    scene, _, run = pull_request()
    run.job("test", conclusion="failure", log=log)
    return World(scene)


def unloaded(runner, count):
    return tuple(FailedTest(f"unit{n}", Outcome.NOT_LOADED, "no", runner) for n in range(count))


async def test_every_view_gives_the_runners_figures():
    world = failing_with(TWO_WORKERS)
    board = await world.board()
    (cause,) = board.causes
    rows = finding_rows(cause.finding, cause, board, 100)
    pane = "\n".join(text for row in rows if not callable(row.spans) for text, _ in row.spans)
    for view in (pane, plain_report(board, world.clock.now()), markdown_report(board, world.clock.now())):
        assert "The runner counted 1 failure and 2 errors, with 1 repeat." in view
    assert failures.brief(cause.finding).startswith("1 test, 1 file · ")


async def test_the_json_has_the_runners_count_and_each_test_once():
    report = await failing_with(TWO_WORKERS).report()
    (cause,) = report["causes"]
    assert (cause["tests_failed"], cause["tests_unnamed"], len(report["tests"])) == (3, 0, 2)


async def test_the_json_says_how_many_are_not_named():
    (cause,) = (await failing_with(TWO_WORKERS.replace("1 failed", "4 failed")).report())["causes"]
    assert (cause["tests_failed"], cause["tests_unnamed"]) == (6, 3)


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("pytest", "The runner counted 4 failures and 3 errors, with 1 repeat."),
        ("pytest-subtests", "The runner counted 4 failures, with 2 repeats."),
        ("vitest-projects-colour", "The runner counted 4 failures, with 2 repeats."),
        ("jest", ""),
        ("pytest-crash", ""),
        ("gradle-retry", ""),
    ],
)
def test_the_runner_is_quoted_only_where_it_counted_a_test_again(tmp_path, name, sentence):
    assert failures.count_sentence(found_in(tmp_path, step(recorded(name)))) == sentence


@pytest.mark.parametrize(
    ("tests", "words"),
    [
        (FailedTests(unloaded("go", 3), 3), "3 packages did not build"),
        (FailedTests(unloaded("bazel", 2), 2), "2 targets did not build"),
        (FailedTests(unloaded("jest", 2), 2), "2 files did not load"),
        (FailedTests((FailedTest("a", Outcome.FAILED), *unloaded("go", 2)), 3), "1 test, 2 packages"),
        (FailedTests(unloaded("jest", 1), 3), "3 failures"),
        (FailedTests((FailedTest("a", Outcome.FAILED, runner="go"),), 3), "3 failures"),
        (FailedTests((FailedTest("a", Outcome.FAILED, runner="jest"),), 3), "3 tests"),
    ],
)
def test_what_did_not_load_is_not_called_a_test(tests, words):
    assert failures.what_failed(tests) == words


def test_a_package_did_not_build_and_a_file_did_not_load():
    said = [failures.message_of(unloaded(runner, 1)[0]) for runner in ("go", "pytest")]
    assert said == ["did not build: no", "did not load: no"]


@pytest.mark.parametrize(
    ("named", "counted", "listed", "words"),
    [
        (2, 2, 2, ""),
        (5, 5, 2, "and 3 more"),
        (2, 5, 2, "and 3 more, not named"),
        (4, 5, 2, "and 3 more, 1 of them not named"),
        (0, 5, 0, "5 failures, not named"),
    ],
)
def test_a_list_ends_with_what_it_leaves_out(named, counted, listed, words):
    finding = Finding(EndingKind.ERROR, "no", tests=FailedTests(unloaded("jest", named), counted))
    assert failures.rest_of_tests(finding, listed) == words
