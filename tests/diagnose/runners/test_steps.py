"""Which lines of a job are read, and how several runs in it add up."""

import pytest

from ciwatch.diagnose import tests as finder
from ciwatch.model.failed_tests import FailedTests, Outcome
from tests.diagnose.runners.jobs import expected, found_in, recorded, step, table

EXPECTED = expected()


def swapped(output, first, second):
    """Move the line that holds `second` above the one that holds `first`."""
    lines = output.split("\n")
    moved = lines.pop(next(turn for turn, line in enumerate(lines) if second in line))
    lines.insert(next(turn for turn, line in enumerate(lines) if first in line), moved)
    return "\n".join(lines)


def test_an_echoed_script_names_no_test(tmp_path):
    assert found_in(tmp_path, step("a\nb\nc\nd", script=recorded("pytest"))) == FailedTests()


def test_a_step_that_passed_is_not_read_when_another_failed_on_its_own(tmp_path):
    text = step(recorded("pytest"), end="") + step("a\nb\nc\nerror: no such file")
    assert found_in(tmp_path, text) == FailedTests()


def test_a_step_that_only_relays_a_result_has_the_earlier_tests(tmp_path):
    text = step(recorded("pytest"), end="") + step("Tests failed", script="exit 1")
    assert table(found_in(tmp_path, text)) == EXPECTED["pytest"]


def test_a_run_that_is_repeated_counts_once(tmp_path):
    assert table(found_in(tmp_path, step(recorded("jest") + "\n" + recorded("jest")))) == EXPECTED["jest"]


def test_two_runners_add_up(tmp_path):
    found = found_in(tmp_path, step(recorded("rspec") + "\n" + recorded("phpunit")))
    assert (found.counted, found.named) == (9, 9)


def test_a_run_that_did_not_finish_leaves_the_count_unknown(tmp_path):
    found = found_in(tmp_path, step(recorded("rspec") + "\n" + recorded("pytest-crash")))
    assert (found.counted, found.named) == (None, 6)


def test_a_count_above_the_names_is_kept(tmp_path):
    found = found_in(tmp_path, step("\n".join(recorded("jest").split("\n")[-6:])))
    assert (found.tests, found.unnamed) == ((), 5)


def test_what_a_test_printed_is_not_listed(tmp_path):
    quoted = "FAILED tests/test_other.py::test_quoted - no"
    output = recorded("pytest-subtests").replace(quoted, recorded("go") + "\n" + recorded("pytest"))
    assert table(found_in(tmp_path, step(output))) == EXPECTED["pytest-subtests"]


def test_cargos_rerun_hint_may_overtake_the_result(tmp_path):
    output = swapped(recorded("cargo-quiet"), "test result:", "to rerun pass")
    assert table(found_in(tmp_path, step(output))) == EXPECTED["cargo-quiet"]


def test_a_line_of_the_other_stream_may_part_a_heading_from_its_title(tmp_path):
    output = recorded("minitest").replace("Error:\n", "Error:\nrake aborted!\n")
    assert table(found_in(tmp_path, step(output))) == EXPECTED["minitest"]


@pytest.mark.parametrize("name", ["pytest", "go", "surefire", "gradle", "dotnet", "cargo", "unittest"])
def test_a_problem_matcher_may_mark_any_line(tmp_path, name):
    output = "\n".join(f"##[error]{line}" for line in recorded(name).split("\n"))
    assert table(found_in(tmp_path, step(output))) == EXPECTED[name]


def test_past_the_cap_the_rest_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(finder, "MAX_TESTS", 2)
    found = found_in(tmp_path, step(recorded("rspec")))
    assert ([test.outcome for test in found.tests], found.unnamed) == ([Outcome.FAILED] * 2, 3)
