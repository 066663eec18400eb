import pytest

from ciwatch.failures.scorer import Scorer
from ciwatch.failures.window import TAIL_LINES
from ciwatch.model.excerpt import Location
from tests.support.logs import EXIT, FIXTURES, excerpt_of, fixture, job_log, stamped, step

# For each tool: what the headline says, what else the excerpt shows, and the first place.
TOOLS = {
    "cargo-build": ("mismatched types", "src/lib.rs:2:5", ("src/lib.rs", 2)),
    "cargo-test": ("`left == right` failed", "left: 4", ("src/lib.rs", 3)),
    "clang": ('"_total", referenced', "main.c.o", None),
    "cmake": ("FindFrobnicate.cmake", "did not find one", ("CMakeLists.txt", 4)),
    "disk": ("No space left", "cp:", None),
    "docker": ("Unable to locate package", ">>> RUN", ("Dockerfile", 2)),
    "dotnet": ("Values differ · Shop.CartTests.Totals", "Actual:   4", ("tests\\CartTests.cs", 12)),
    "eslint": ("never used", "cart.js", ("cart.js", 1)),
    "gcc": ("undeclared", "return price", ("cart.c", 3)),
    "go-build": ("undefined: price", "cart.go", ("./cart.go", 2)),
    "go-test": ("want 3 · TestTotal", "--- FAIL", ("cart_test.go", 5)),
    "gradle": ("invalid source release", ":compileJava", None),
    "gtest": ("Cart.Totals", "Which is: 4", ("cart_test.cc", 4)),
    "javac": ("cannot find symbol", "variable price", ("Cart.java", 2)),
    "jest": ("cart › totals prices", "Received: 4", ("j/cart.test.js", 3)),
    "julia": ("eltype(y) == Int64", "Int32 == Int64", ("test/ops.jl", 112)),
    "linker": ("undefined reference to `total'", "main.c", None),
    "maven-resolve": ("Execution default-resources", "Failed to execute goal", None),
    "maven-test": ("expected: <3> but was: <4>", "CartTest.totals", ("CartTest.java", 9)),
    "memory": ("Killed", "train.py", None),
    "minitest": ("CartTest#test_total", "Actual: 4", ("cart_test.rb", 4)),
    "mocha": ("4 !== 3 · cart totals prices", "AssertionError", ("m/cart.js", 3)),
    "msvc": ("undeclared identifier", "C2065", ("src\\cart.cpp", 3)),
    "mypy": ("Incompatible types", "[assignment]", ("shop.py", 2)),
    "network": ("Could not resolve host", "curl", None),
    "ninja": ("undeclared", "FAILED: ", ("cart.c", 3)),
    "npm": ("No matching version", "ETARGET", None),
    "phpunit": ("4 is identical to 3", "testTotal", ("tests/CartTest.php", 14)),
    "pip": ("Cannot install", "depends on httpcore", None),
    "pre-commit": ("docs/cart.md", "trim trailing whitespace", None),
    "prettier": ("cart.js", "Code style issues", None),
    "pytest": ("assert 4 == 3 · test_total", "where 4 = total", ("test_cart.py", 6)),
    "python": ("KeyError: 'port'", "json.loads", ("run.py", 3)),
    "rspec": ("Cart totals prices", "got: 4", ("./spec/cart_spec.rb", 7)),
    "ruff": ("I001", "F401", ("shop.py", 1)),
    "ruff-format": ("shop.py", "-y = [1,", None),
    "shell": ("frobnicate: command not found", "bash", None),
    "tsc": ("not assignable", "TS2322", ("cart.ts", 1)),
    "unittest": ("6 != 5 · test_discount", "assertEqual", ("test_cart.py", 9)),
    "vitest": ("expected 4 to be 3", "totals prices", ("v/cart.test.mjs", 3)),
}


@pytest.mark.parametrize("tool", sorted(path.stem for path in FIXTURES.glob("*.txt")))
def test_a_tools_failure_is_explained(tmp_path, tool):
    headline, shown, place = TOOLS[tool]
    excerpt = excerpt_of(tmp_path, job_log(fixture(tool)))
    text = "\n".join(excerpt.lines)
    assert headline in excerpt.headline
    assert shown in text
    assert not any(decoy in text for decoy in ("cache is cold", "never printed", "not a git repository"))
    assert excerpt.headline_number in excerpt.line_numbers
    assert excerpt.signature
    assert place is None or excerpt.locations[0] == Location(*place)


@pytest.mark.parametrize("tool", ["gcc", "pytest", "cargo-build", "network", "tsc", "python"])
def test_the_general_scorer_needs_no_rule(tmp_path, tool):
    excerpt = excerpt_of(tmp_path, job_log(fixture(tool)), scorer=Scorer([]))
    assert TOOLS[tool][0].split(" · ")[0] in "\n".join(excerpt.lines)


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


def test_a_silent_kill_shows_the_last_words_and_the_code(tmp_path):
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
    assert excerpt_of(tmp_path, fixture("pytest")).headline == "assert 4 == 3 · test_total"


def test_clean_up_inside_the_failed_step_is_no_cause(tmp_path):
    output = (
        "TEST FAILURE: timeout\nKilling containers\nError: No such object: db-1\nRemoving unused networks"
    )
    assert excerpt_of(tmp_path, job_log(output)).lines == ("TEST FAILURE: timeout",)
