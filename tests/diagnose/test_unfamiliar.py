"""What the general scorer makes of tools that have no rule."""

import pytest

from ciwatch.diagnose.matchers import values_first
from tests.support.logs import excerpt_of, fixture, job_log

GOODS = ("apples", "bread", "cheese", "dates", "eggs", "flour", "grapes", "honey")


def among(template, odd, last):
    lines = [template.format(each) for each in GOODS]
    return "\n".join([*lines[:2], odd, *lines[2:], last])


@pytest.mark.parametrize(
    "template", ["weighed {}", "{} is in stock", "-> {}.csv", "ticket for {} errors fine"]
)
@pytest.mark.parametrize(
    "last", ["Found 1 problem.", "1 of 9 failed", "Problems: 1", "Error: undefined", "All done"]
)
def test_the_line_that_breaks_the_routine_is_what_the_last_words_count(tmp_path, template, last):
    odd = "the crate of milk holds 11 bottles and should hold 12"
    excerpt = excerpt_of(tmp_path, job_log(among(template, odd, last)))
    assert excerpt.headline == odd
    assert not any("grapes" in line for line in excerpt.lines)


def test_the_check_that_failed_is_named_before_its_finding(tmp_path):
    output = among(
        "weighed {}", "the milk is three days older than its label", "Freshness check failed, see above"
    )
    headline = excerpt_of(tmp_path, job_log(output)).headline
    assert headline == "Freshness check failed: the milk is three days older than its label"


@pytest.mark.parametrize("last", ["the checker found WARNINGs", "Aborted with 1 warning in strict mode"])
def test_a_warning_leads_when_the_last_words_count_only_warnings(tmp_path, last):
    output = f"reading the shelves\nWARNING: the milk has two prices\nNote: the till opens at nine\n{last}"
    assert excerpt_of(tmp_path, job_log(output)).headline == "WARNING: the milk has two prices"


def test_a_warning_does_not_lead_when_errors_are_counted_too(tmp_path):
    output = "the milk has an invalid price\nWARNING: the till is slow\nerrors: 1\nwarnings: 1"
    assert excerpt_of(tmp_path, job_log(output)).headline == "the milk has an invalid price"


def test_a_failed_row_among_passing_ones_is_a_test_with_the_message_under_it(tmp_path):
    output = among(
        "Sells {}      | PASS |", "Sells milk      | FAIL |\n11 bottles != 12", "Whole shop      | FAIL |"
    )
    assert "11 bottles != 12" in excerpt_of(tmp_path, job_log(output)).headline


def test_a_hooks_name_comes_before_the_diff_that_it_made(tmp_path):
    hook = "Fixing perms\nsort imports.....Failed\n- hook id: sort\n- files were modified by this hook\n"
    headline = excerpt_of(
        tmp_path, job_log(hook + "All changes made by hooks:\n" + fixture("git-diff"))
    ).headline
    assert headline.startswith("sort imports")


def test_what_an_indented_diff_quotes_is_no_error(tmp_path):
    diff = "    @@ -1,2 +1,2 @@\n     Error: the till is stuck\n    -a\n    +b"
    assert "till is stuck" not in excerpt_of(tmp_path, job_log(f"cart.txt is out of date\n{diff}")).headline


@pytest.mark.parametrize(
    ("matcher", "values"),
    [
        ("expect(received).toBe(expected) // Object.is equality", "Expected: 3, Received: 4"),
        ("assertion `left == right` failed", "left: 3, right: 4"),
        ("Assert.Equal() Failure: Values differ", "Expected: 3, Actual: 4"),
    ],
)
def test_the_values_come_before_the_matchers_words(matcher, values):
    assert values_first(f"{matcher}, {values}") == f"{values} · {matcher}"
    assert values_first(matcher) == matcher


def test_the_headings_of_a_table_are_no_error(tmp_path):
    output = "Shelf   Errors   Missing\nmilk    0        2\nthe shelves are not full"
    assert excerpt_of(tmp_path, job_log(output)).headline == "the shelves are not full"


def test_a_warning_does_not_lead_over_a_summary_that_names_the_file(tmp_path):
    output = "Warning: unknown word 'till' in the list\nshop/cart.txt would be reformatted"
    assert excerpt_of(tmp_path, job_log(output)).headline == "shop/cart.txt would be reformatted"
