"""Times the list of tests on large logs: python -m tests.diagnose.runners.speed [WORD]."""

import resource
import sys
import tempfile
import time
from pathlib import Path

from ciwatch.diagnose.reproduce import command_for
from ciwatch.diagnose.tests import find_tests
from ciwatch.logs.file import LogFile
from tests.diagnose.runners.jobs import EXIT, STAMP, recorded

LINES = 1_000_000
TESTS = 10_000
PLAIN = "\x1b[32mworker\x1b[0m handled request {0:07} for customer {0:07} in 12 ms."
NOISY = "ERROR worker: request {0:07} FAILED, 1 failed for customer {0:07}."
PASSES = {
    "pytest": "tests/test_cart.py::test_total_of_many_prices[{0:07}] PASSED     [ 50%]",
    "jest": "PASS packages/shop/src/components/cart/total-{0:07}.test.js (5.012 s)",
    "go-verbose": "=== RUN   TestTotal/of_many_prices_with_tax_and_a_discount_{0:07}_EU",
    "gradle": "shop.cart.CartTest > totalOfManyPricesWithTax(int) > [{0:07}] PASSED",
}
ENDINGS = (
    *("pytest", "unittest", "jest", "vitest", "mocha", "playwright", "bun", "node-tap", "go-verbose"),
    *("ginkgo", "cargo", "nextest", "surefire", "gradle", "ant", "dotnet", "rspec", "minitest", "phpunit"),
    *("ctest-output", "googletest", "bazel-errors", "julia", "swift", "flutter", "exunit", "pest"),
)
# A template with `{0}` is repeated for each test.
MANY = {
    "pytest": (
        "=== test session starts ===\n=== FAILURES ===",
        "___ test_{0} ___\n\n    def test_{0}():\n>       assert 0\n"
        "E       assert 0\n\na.py:3: AssertionError",
        "=== short test summary info ===",
        "FAILED a.py::test_{0} - assert 0",
        f"=== {TESTS} failed in 1.00s ===",
    ),
    "jest": (
        "FAIL a.test.js",
        "  ● adds {0}\n\n    wrong\n\n    > 1 | add()\n\n      at Object.<anonymous> (a.test.js:1:2)\n",
        f"Test Suites: 1 failed, 1 total\nTests: {TESTS} failed, {TESTS} total",
    ),
    "vitest": (
        f"⎯⎯⎯ Failed Tests {TESTS} ⎯⎯⎯",
        " FAIL  a.test.js > adds {0}\nError: wrong\n ❯ a.test.js:1:2\n\n⎯⎯⎯⎯⎯\n",
        f" Test Files  1 failed (1)\n      Tests  {TESTS} failed ({TESTS})",
    ),
    "mocha": (
        f"  {TESTS} failing\n",
        "  {0}) cart\n       adds {0}:\n     Error: wrong\n      at a.js:1:2\n",
    ),
    "playwright": (
        "  {0}) a.spec.js:1:2 › adds {0}\n\n    Error: wrong\n        at a.spec.js:1:2\n",
        f"  {TESTS} failed",
        "    a.spec.js:1:2 › adds {0}",
    ),
    "go": ("=== RUN   Test{0}\n    a_test.go:3: wrong\n--- FAIL: Test{0} (0.00s)", "FAIL\nFAIL\tshop\t1.0s"),
    "go packages": ("--- FAIL: TestA (0.00s)\n    a_test.go:3: wrong\nFAIL\nFAIL\tshop/p{0}\t1.0s",),
    "cargo": (
        "test t{0} ... FAILED",
        "---- t{0} stdout ----\nthread 't{0}' panicked at src/lib.rs:1:2:\nwrong\n",
        "failures:",
        "    t{0}",
        f"\ntest result: FAILED. 0 passed; {TESTS} failed; 0 ignored",
    ),
    "surefire": (
        "[ERROR] a.ATest.t{0} -- Time elapsed: 0.1 s <<< FAILURE!\nwrong\n\tat a.ATest.t{0}(ATest.java:3)\n",
        f"[ERROR] Tests run: {TESTS}, Failures: {TESTS}, Errors: 0, Skipped: 0",
    ),
    "gradle": (
        "ATest > t{0}() FAILED\n    java.lang.AssertionError at ATest.java:3\n",
        f"{TESTS} tests completed, {TESTS} failed",
    ),
}


def long_log(line, ending):
    yield from map(line.format, range(LINES))
    yield recorded(ending)


def many_tests(templates):
    for template in templates:
        yield from map(template.format, range(1, TESTS + 1)) if "{0}" in template else [template]


def measure(label, texts, path):
    with path.open("w", encoding="utf-8") as file:
        for text in texts:
            file.writelines(f"{STAMP}{line}\n" for line in text.split("\n"))
        file.write(f"{STAMP}{EXIT}\n")
    started = time.process_time()
    with LogFile(path) as log:
        found = find_tests(log)
    command_for(found.tests)
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{label:32}{log.size / 1e6:5.0f} MB {found.named:6} tests {seconds:6.2f} s  peak {peak:.0f} MB")


def main():
    cases = {f"long, {name}": long_log(PLAIN, name) for name in ENDINGS}
    cases |= {f"many, {name}": many_tests(templates) for name, templates in MANY.items()}
    cases |= {f"verbose, {name}": long_log(line, name) for name, line in PASSES.items()}
    cases["noisy, pytest"] = long_log(NOISY, "pytest")
    with tempfile.TemporaryDirectory() as folder:
        for label, texts in cases.items():
            if all(word in label for word in sys.argv[1:]):
                measure(label, texts, Path(folder) / "job.log")


if __name__ == "__main__":
    main()
