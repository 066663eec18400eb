"""What a runner gets from its description, beyond what the recordings show."""

import pytest

from tests.diagnose.runners.jobs import found_in, recorded, step, table


@pytest.mark.parametrize(
    "output",
    [
        "3 tests, 1 failure",  # Bats
        "Failed: 2 tests",
        "1 test passed, 2 failed.",
        "Shop/main.swift:3: Fatal error: Index out of range",
    ],
)
def test_a_line_that_other_tools_print_too_is_no_failed_test(tmp_path, output):
    assert table(found_in(tmp_path, step(output))) == ["count None"]


@pytest.mark.parametrize(
    ("name", "summary", "named"),
    [("flutter", "Some tests failed", 3), ("dart-github", "test passed", 4), ("pest", "  Tests:", 4)],
)
def test_a_run_without_its_summary_names_its_tests_and_has_no_count(tmp_path, name, summary, named):
    found = found_in(tmp_path, step(recorded(name).partition(summary)[0]))
    assert (found.named, found.counted) == (named, None)


def test_julias_count_may_come_before_its_reports(tmp_path):
    lines = recorded("julia").split("\n")
    count_first = sorted(lines, key=lambda line: "did not pass" not in line)
    assert table(found_in(tmp_path, step("\n".join(count_first)))) == table(
        found_in(tmp_path, step(recorded("julia")))
    )


def test_pests_names_that_are_cut_alike_stay_two_tests_and_select_by_their_start(tmp_path):
    report = "   FAILED  Tests\\CartTest > it takes th…\n  no rate\n"
    found = found_in(tmp_path, step(f"{report}{report}  Tests:    2 failed (2 assertions)"))
    assert table(found) == [
        "count 2",
        r"failed | Tests\CartTest > it takes th… |  | no rate",
        r"failed | Tests\CartTest > it takes th… (2) |  | no rate",
        r"$ vendor/bin/pest '--filter=/(Tests\\CartTest::(test)?[\W_]*it[\W_]*takes[\W_]*th)/i'",
    ]
