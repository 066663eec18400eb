import pytest

from ciwatch.diagnose.scorer import Scorer
from ciwatch.diagnose.window import TAIL_LINES
from ciwatch.logs.line import parse_line
from ciwatch.model.excerpt import Location, OutageKind
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from tests.diagnose.tools import TOOLS
from tests.support.logs import EXIT, FIXTURES, excerpt_of, fixture, job_log, stamped, step


@pytest.mark.parametrize("tool", sorted(path.stem for path in FIXTURES.glob("*.txt")))
def test_a_tools_failure_is_explained(tmp_path, tool):
    headline, shown, place = TOOLS[tool]
    excerpt = excerpt_of(tmp_path, job_log(fixture(tool)))
    text = "\n".join(excerpt.lines)
    start, message = headline if isinstance(headline, tuple) else ("", headline)
    assert excerpt.headline.startswith(start)
    assert message in excerpt.headline
    assert shown in text
    assert not any(decoy in text for decoy in ("cache is cold", "never printed", "not a git repository"))
    assert excerpt.headline_number in excerpt.line_numbers
    assert excerpt.signature
    assert place is None or excerpt.locations[0] == Location(*place)


@pytest.mark.parametrize("tool", ["gcc", "pytest", "cargo-build", "network", "tsc", "python"])
def test_the_general_scorer_needs_no_rule(tmp_path, tool):
    excerpt = excerpt_of(tmp_path, job_log(fixture(tool)), scorer=Scorer([]))
    said = TOOLS[tool][0]
    assert (said[1] if isinstance(said, tuple) else said) in "\n".join(excerpt.lines)


def test_an_unknown_tool_is_judged_by_its_words(tmp_path):
    output = "reading error_codes.dat\nwidget 7 is invalid: cannot have two lids\n" + "tidying\n" * 30
    assert excerpt_of(tmp_path, job_log(output)).headline == "widget 7 is invalid: cannot have two lids"


def test_a_cause_far_from_the_end_is_found(tmp_path):
    output = "step\n" * 50 + fixture("gcc") + "building another target\n" * (TAIL_LINES + 100)
    assert "undeclared" in excerpt_of(tmp_path, job_log(output)).headline


def test_the_first_of_a_compilers_errors_leads(tmp_path):
    output = "\n".join(f"a.c:{n}:1: error: {name} undeclared" for n, name in enumerate("xyzuvw", 1))
    assert excerpt_of(tmp_path, job_log(output)).headline == "a.c:1:1: error: x undeclared"


def test_a_warning_leads_when_warnings_are_fatal(tmp_path):
    output = "A.java:3: warning: [rawtypes] found raw type: List\nerror: warnings found and -Werror specified"
    assert "found raw type" in excerpt_of(tmp_path, job_log(output)).lines[0]


def test_a_timeout_is_the_cause(tmp_path):
    ending = "##[error]The action 'Test' has timed out after 5 minutes."
    assert "timed out" in excerpt_of(tmp_path, job_log("waiting for the database", ending)).headline


def test_a_silent_kill_shows_the_last_lines_and_the_code(tmp_path):
    ending = "##[error]Process completed with exit code 137."
    lines = excerpt_of(tmp_path, job_log("loading the model", ending)).lines
    assert lines == ("loading the model", "Process completed with exit code 137.")


def test_a_step_that_only_exits_points_to_the_one_before(tmp_path):
    content = stamped("set-up") + step("check", *fixture("tsc").splitlines()) + step("exit 1", EXIT)
    assert "TS2322" in excerpt_of(tmp_path, content).headline


def test_a_silent_step_shows_its_script_and_has_no_signature(tmp_path):
    excerpt = excerpt_of(tmp_path, step("test -f dist/app", EXIT))
    assert (excerpt.lines[0], excerpt.signature) == ("test -f dist/app", None)


def test_a_later_steps_error_is_a_consequence(tmp_path):
    upload = step("upload", "##[error]No files were found with the provided path: dist")
    assert (
        "undeclared" in excerpt_of(tmp_path, step("cc", *fixture("gcc").splitlines(), EXIT) + upload).headline
    )


@pytest.mark.parametrize("content", ["", "all is well\n", job_log("ValueError: expected", ending="done")])
def test_a_log_without_a_failure_has_no_excerpt(tmp_path, content):
    assert excerpt_of(tmp_path, content) is None


def test_a_tools_own_output_needs_no_runner(tmp_path):
    assert excerpt_of(tmp_path, fixture("pytest")).headline == "test_total: assert 4 == 3"


def parallel_job(is_interleaved):
    """Two background steps, of which the first to start fails, and the step that waits for them."""
    lint = [(1, step("make lint", second=1)), (6, stamped("cart.md has no title", EXIT, second=6))]
    fetch = [(1, step("npm ci", second=1)), (4, stamped("npm error code ECONNRESET", second=4))]
    fetch.append((9, stamped("added 12 packages", second=9)))
    ends = ("Finished waiting for all background step(s).", "  Lint: Failed", "  Fetch: Succeeded")
    parts = [*lint, *fetch, (10, stamped(*ends, second=10))]
    ordered = sorted(parts, key=lambda part: part[0]) if is_interleaved else parts
    began = parse_line(stamped("")).time // 1
    times = {"Set up job": (0, 1), "Fetch": (1, 9), "Lint": (1, 6), "Wait": (1, 10)}
    steps = [
        Step(1, name, State.FAILED if name in ("Lint", "Wait") else State.PASSED, began + start, began + end)
        for name, (start, end) in times.items()
    ]
    return stamped("set-up") + "".join(text for _, text in ordered), steps


def test_a_step_that_ran_in_parallel_is_found_by_its_end(tmp_path):
    excerpt = excerpt_of(tmp_path, *parallel_job(is_interleaved=False))
    assert (excerpt.step, excerpt.script, excerpt.headline) == ("Lint", "make lint", "cart.md has no title")
    assert excerpt.steps_not_found == 0


def test_a_step_whose_lines_are_mixed_with_anothers_is_not_given_that_ones_script_or_outage(tmp_path):
    excerpt = excerpt_of(tmp_path, *parallel_job(is_interleaved=True))
    assert (excerpt.step, excerpt.script) == ("Lint", "")
    assert "cart.md has no title" in excerpt.lines
    (failed,) = excerpt.failed_steps
    assert failed.outage is None or failed.outage.kind is OutageKind.SUSPECTED
