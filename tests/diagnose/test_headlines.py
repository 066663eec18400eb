"""The kinds of line that look like a cause and are not."""

import pytest

from ciwatch.model.runs import Step
from ciwatch.model.state import State
from tests.support.logs import EXIT, excerpt_of, fixture, job_log, stamped, step

# No rule knows the first, and the second has no alarming word.
ERRORS = ["docs/cart.md links to a page that does not exist: till.md", "prices.csv has 3 columns, not 4"]
WRAPPERS = [
    'ERROR: "lint" exited with 2.',
    "Error: Too many retries.",
    "##[error]Final attempt failed. Child_process exited with error code 1",
    "FAILED: Build did NOT complete successfully",
    "ninja: build stopped: subcommand failed.",
    "make[1]: *** [Makefile:12: check] Error 1\nmake: *** [Makefile:3: all] Error 2",
    "error Command failed with exit code 1.",
    'error: script "lint" exited with code 1',
    "##[error]The process '/usr/bin/npm' failed with exit code 1",
    'task: Failed to run task "lint": exit status 1',
    "exit status 1",
    "[lint] npm run lint exited with code 1",
    "ERROR: InvocationError for command /usr/bin/check docs (exited with code 1)",
    "lerna ERR! npm run lint exited 1 in 'cart'",
    " NX   Running target lint for project cart failed\n\nFailed tasks:\n\n- cart:lint",
    "rake aborted!\nCommand failed with status (1): [check docs...]",
    "* What went wrong:\nExecution failed for task ':docs'.\n"
    "> Process 'command 'check'' finished with non-zero exit value 1",
    "[ERROR] Failed to execute goal org.codehaus.mojo:exec-maven-plugin:3.1.0:exec (docs) on project shop: "
    "Command execution failed.: Process exited with an error: 1 (Exit value: 1) -> [Help 1]",
    "ERROR conda.cli.main_run:execute(125): `conda run check` failed. (See above for error)",
    "Error: Process completed with exit code 2.",
    "##[error]Docker run failed with exit code 1",
    'Traceback (most recent call last):\n  File "ci.py", line 2, in <module>\n'
    "subprocess.CalledProcessError: Command 'check' returned non-zero exit status 1.",
]
MISSING_REPORTS = [
    "No files were found with the provided path: reports/. No artifacts will be uploaded.",
    "No test report files were found",
    "❌ No test results found!",
    "Path does not exist: results.sarif",
    "Error: ENOENT: no such file or directory, open 'coverage/lcov.info'",
    "No coverage reports found. Please make sure you're generating reports successfully.",
]


def headline(folder, output, **options):
    return excerpt_of(folder, job_log(output, **options)).headline


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("error", ERRORS)
def test_a_tools_own_line_wins_over_its_wrappers(tmp_path, error, wrapper):
    assert headline(tmp_path, f"checking 12 files\n{error}\n{wrapper}") == error


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("tool", ["tsc", "python", "pytest", "black"])
def test_a_wrapper_changes_neither_headline_nor_signature(tmp_path, tool, wrapper):
    bare, wrapped = (excerpt_of(tmp_path, job_log(fixture(tool) + end)) for end in ("", wrapper))
    assert (wrapped.headline, wrapped.signature) == (bare.headline, bare.signature)


def test_a_wrapper_leads_when_nothing_else_was_printed(tmp_path):
    assert headline(tmp_path, WRAPPERS[0]) == WRAPPERS[0]


def test_a_spec_wins_over_the_go_test_that_runs_it(tmp_path):
    assert "TestGinkgoSuite" not in headline(tmp_path, fixture("ginkgo"))


def test_the_end_of_a_long_chain_of_errors_is_kept(tmp_path):
    assert "502 Bad Gateway" in headline(tmp_path, fixture("maven-502"))


@pytest.mark.parametrize("missing", MISSING_REPORTS)
@pytest.mark.parametrize("ending", [[EXIT], []], ids=["failed", "allowed to fail"])
def test_a_missing_report_is_a_consequence(tmp_path, missing, ending):
    build = stamped("set-up") + step("make", *fixture("gcc").splitlines(), *ending)
    assert "undeclared" in excerpt_of(tmp_path, build + step("report", f"##[error]{missing}")).headline


@pytest.mark.parametrize("missing", MISSING_REPORTS)
def test_a_missing_report_does_not_outweigh_a_quiet_error(tmp_path, missing):
    content = step("check", ERRORS[1], EXIT) + step("report", f"##[error]{missing}")
    assert excerpt_of(tmp_path, content).headline == ERRORS[1]


@pytest.mark.parametrize(
    "output",
    [
        "======== ERROR ========\n{}",
        "*** CHECK FAILED ***\n\n{}",
        "########################\n# ERROR: check failed  #\n########################\n{}",
        "ERROR:\n{}",
        "##[error]Validation failed\n{}",
        "❌ Check failed!\n{}",
        "The following problems were found:\n  {}",
        "{}\nPlease run 'make docs' to fix the errors.",
        "{}\n##[error]Run 'make docs' and commit the result.",
        "{}\nERROR: See above for details.",
        "{}\nTo fix this error, run make docs",
        "{}\nFound 1 error.",
    ],
)
@pytest.mark.parametrize("error", ERRORS)
def test_the_statement_wins_over_a_banner_or_an_instruction(tmp_path, error, output):
    assert error in headline(tmp_path, "checking 12 files\n" + output.format(error))


@pytest.mark.parametrize("output", ["{message}\n{diff}", "{diff}{message}"])
@pytest.mark.parametrize("message", ["Generated files are out of date", "go.mod is not tidy"])
def test_the_statement_wins_over_the_diff_that_shows_it(tmp_path, output, message):
    assert headline(tmp_path, output.format(message=message, diff=fixture("git-diff"))) == message


def test_a_chain_of_causes_is_followed_to_its_end(tmp_path):
    frames = "".join(f"          {n}: 0x1d79 - shop!total\n" for n in range(900))
    output = (
        "Error: failed to run `shop`\n\nCaused by:\n    0: failed to invoke the command\n"
        f"    1: error while executing at:\n{frames}    2: the till is closed"
    )
    assert "the till is closed" in headline(tmp_path, output)


def test_a_bare_assertion_gives_its_place(tmp_path):
    output = (
        fixture("surefire").replace(": expected:<3> but was:<4>", "").replace(" expected:<3> but was:<4>", "")
    )
    assert "CartTest.java:9" in headline(tmp_path, output)


def test_a_comparison_gives_its_first_difference(tmp_path):
    values = "- Expected  - 1\n    + Received  + 1\n\n      Array [\n    -   3,\n    +   4,\n      ]"
    output = fixture("jest-console").replace("Expected: 3\n    Received: 4", values)
    assert "- 3, + 4 ·" in headline(tmp_path, output)


def test_a_test_that_gives_an_exit_status_gives_the_programs_error(tmp_path):
    output = (
        "--- FAIL: TestOpens (0.10s)\n    cart_test.go:7: running till: exit status 1\n"
        "        stderr:\n        Error: the drawer is stuck\nFAIL\nFAIL\texample.com/shop\t0.1s"
    )
    assert "exit status 1: Error: the drawer is stuck" in headline(tmp_path, output)


def test_code_that_did_not_compile_comes_before_tests_that_ran(tmp_path):
    broken = "# example.com/till\n./till.go:2:27: undefined: price\nFAIL\texample.com/till [build failed]\n"
    failing = "".join(f"--- FAIL: Test{name} (0.00s)\n    a_test.go:5: no till\n" for name in "ABC")
    assert "undefined: price" in headline(tmp_path, f"{broken}{failing}FAIL\nFAIL\texample.com/shop\t0.1s")


def test_boilerplate_from_another_stream_is_no_tests_message(tmp_path):
    output = fixture("minitest-error").replace("test_opens:\n", "test_opens:\nTasks: TOP => test\n")
    assert headline(tmp_path, output) == headline(tmp_path, fixture("minitest-error"))


def test_the_source_line_that_throws_a_message_is_not_the_message(tmp_path):
    output = (
        "FAIL ./a.test.js\n  ● opens\n\n    the till is stuck\n\n"
        "    > 1 | test('opens', () => { throw new Error('the till is stuck'); });\n\n"
        "Tests:       1 failed, 1 total"
    )
    assert headline(tmp_path, output) == "opens: the till is stuck"


def test_a_test_that_passed_on_retry_does_not_lead(tmp_path):
    output = (
        "[ERROR] Failures: \n[ERROR]   CartTest.totals:9 expected:<3> but was:<4>\n"
        "[WARNING] Flakes: \n[WARNING] shop.CartTest.settles\n"
        "[ERROR]   Run 1: CartTest.settles:14 IllegalStateException: not yet\n[INFO]   Run 2: PASS\n"
        "[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Flakes: 1"
    )
    first = (
        "[ERROR] shop.CartTest.settles  Time elapsed: 0.01 s  <<< ERROR!\n"
        "java.lang.IllegalStateException: not yet\n\tat shop.CartTest.settles(CartTest.java:14)\n"
    )
    found = headline(tmp_path, first + "[INFO] Results:\n" + output)
    assert "but was:<4>" in found
    assert "settles" not in found


@pytest.mark.parametrize("tool", ["cargo-test", "pytest", "go-test", "jest"])
def test_an_error_that_a_passing_test_prints_does_not_lead(tmp_path, tool):
    expected = fixture("cargo-build").split("error: could not")[0] + "test ui::rejects ... ok\n"
    assert headline(tmp_path, expected + fixture(tool)) == headline(tmp_path, fixture(tool))


def test_an_exception_among_passing_tests_does_not_lead(tmp_path):
    output = "ValueError: no such till\n===== 12 passed in 0.3s =====\ncannot publish the shop"
    assert headline(tmp_path, output) == "cannot publish the shop"


@pytest.mark.parametrize("tool", ["pytest", "go-test", "jest", "surefire", "rspec", "ctest"])
def test_failed_tests_need_no_error_line(tmp_path, tool):
    assert headline(tmp_path, fixture(tool), ending="done") == headline(tmp_path, fixture(tool))


def test_the_last_lines_of_a_log_that_stops_are_no_cause(tmp_path):
    content = stamped("set-up") + step("make", "linking the shop", "copying 3 files")
    steps = [Step(1, "make", State.FAILED)]
    excerpt = excerpt_of(tmp_path, content, steps)
    assert excerpt.cut_short
    assert excerpt.signature is None
