import codecs
import io
import random
import tracemalloc

import pytest

from ciwatch.diagnose.formats import collector, elements
from ciwatch.diagnose.reports import read_report
from ciwatch.model.errors import TooLargeError, UsageError
from ciwatch.model.failed_tests import Outcome
from tests.support.logs import FIXTURES

REPORTS = FIXTURES / "reports"
FAILED, FLAKY, NOT_LOADED = Outcome
# For each report: its runner, its number of cases, and each test's name, outcome, message and place.
RECORDED = {
    "ant.xml": (
        "ant",
        3,
        ("shop.CartTest.totals", FAILED, "expected:<3> but was:<4>", "CartTest.java:9"),
        ("shop.CartTest.settles", FAILED, "not yet", "CartTest.java:10"),
    ),
    "ctest.xml": (
        "ctest",
        5,
        ("totals", FAILED, "got 4, want 3", ""),
        ("slow", FAILED, "", ""),
        ("unbuilt", FAILED, "Unable to find executable", ""),
    ),
    "gotestsum.xml": (
        "go",
        5,
        ("TestTotal/two_prices", FAILED, "got 4, want 3", "cart_test.go:10"),
        ("TestSettles", FLAKY, "not yet", "cart_test.go:16"),
    ),
    "gradle.xml": (
        "gradle",
        3,
        ("shop.CartTest.totals", FAILED, "expected:<3> but was:<4>", "CartTest.java:9"),
        ("shop.CartTest.settles", FAILED, "not yet", "CartTest.java:10"),
    ),
    "gtest.xml": (
        "googletest",
        5,
        ("Cart.Totals", FAILED, "Which is: 4", "cart_test.cc:3"),
        ("Small/Prices.ArePositive/1", FAILED, "-1 vs 0", "cart_test.cc:6"),
    ),
    "jest.xml": (
        "jest",
        5,
        ("cart totals adds prices", FAILED, "expect(received).toBe", "j/cart.test.js:3"),
        ("opens", FAILED, "TypeError: no till", "j/cart.test.js:7"),
        ("j/broken.test.js", NOT_LOADED, "Cannot find module", "j/broken.test.js:1"),
    ),
    "mocha.xml": ("mocha", 2, ("cart totals adds prices", FAILED, "4 !== 3", "m/cart.js:3")),
    "mocha-xunit.xml": (
        "mocha",
        3,
        ("opens", FAILED, "no till", "m/cart.js:7"),
        ("cart totals adds prices", FAILED, "4 !== 3", "m/cart.js:3"),
    ),
    "mstest.trx": (
        "dotnet",
        6,
        ("Totals", FAILED, "Expected:<3>. Actual:<4>", "tests/CartTests.cs:12"),
        ("IsPositive (-1)", FAILED, "Assert.IsTrue failed", ""),
        ("Totals (Shop.TillTests)", FAILED, "Timeout", ""),
    ),
    "nextest.xml": (
        "nextest",
        3,
        ("tests::total", FAILED, "`left == right` failed", "src/lib.rs:6"),
        ("tests::settles", FLAKY, "not yet", "src/lib.rs:8"),
    ),
    "node.xml": (
        "",
        3,
        ("cart > totals > adds prices", FAILED, "4 !== 3", "n/cart.test.js:4"),
        ("opens", FAILED, "no till", "n/cart.test.js:8"),
    ),
    "phpunit.xml": (
        "phpunit",
        4,
        ("Shop\\CartTest::testTotal", FAILED, "4 is identical to 3", "tests/CartTest.php:7"),
        ('Shop\\CartTest::testPrice with data set "less"', FAILED, "-1 is greater", "tests/CartTest.php:9"),
    ),
    "playwright.xml": (
        "playwright",
        4,
        ("[chromium] › cart.spec.js › cart › adds prices", FAILED, "toBe", "cart.spec.js:3"),
        ("[firefox] › cart.spec.js › cart › adds prices", FAILED, "toBe", "cart.spec.js:3"),
        ("[chromium] › cart.spec.js › cart › settles", FLAKY, "toBe", "p/cart.spec.js:4"),
        ("[firefox] › cart.spec.js › cart › settles", FLAKY, "toBe", "p/cart.spec.js:4"),
    ),
    "pytest.xml": (
        "pytest",
        10,
        ("tests/test_broken.py", NOT_LOADED, "No module named", "tests/test_broken.py:1"),
        ("tests/test_cart.py::TestCart::test_total[4.5]", FAILED, "4.5 == 3", "tests/test_cart.py:13"),
        ("tests/test_cart.py::test_closes", FAILED, "'open' == 'shut'", "tests/test_cart.py:16"),
        ("tests/test_cart.py::test_always", FAILED, "KeyError: 'port'", "tests/test_cart.py:19"),
    ),
    "rspec.xml": ("rspec", 2, ("Cart totals prices", FAILED, "expected: 3 got: 4", "spec/cart_spec.rb:3")),
    "surefire.xml": (
        "surefire",
        3,
        ("shop.CartTest.totals", FAILED, "expected:<3> but was:<4>", "CartTest.java:9"),
        ("shop.CartTest.settles", FLAKY, "not yet", "CartTest.java:10"),
    ),
    "unittest.xml": (
        "unittest",
        2,
        ("tests.test_cart.CartTest.test_total", FAILED, "AssertionError: 4 != 3", "tests/test_cart.py:5"),
    ),
    "vitest.xml": (
        "vitest",
        4,
        ("v/broken.test.mjs", NOT_LOADED, "Cannot find package", "v/broken.test.mjs:1"),
        ("v/cart.test.mjs > cart > totals > adds prices", FAILED, "expected 4 to be 3", "v/cart.test.mjs:3"),
        ("v/cart.test.mjs > opens", FAILED, "no till", "v/cart.test.mjs:7"),
    ),
}


def read(content):
    return read_report(io.BytesIO(content if isinstance(content, bytes) else content.encode()), "r.xml")


def suite(*cases, name="s"):
    return f'<testsuite name="{name}" tests="99" failures="98">{"".join(cases)}</testsuite>'


def case(name="totals", inside='<failure message="no"/>', classname="Cart"):
    return f'<testcase classname="{classname}" name="{name}">{inside}</testcase>'


def outcomes(content):
    return [(test.name, test.outcome) for test in read(content).failed.tests]


class Endless(io.RawIOBase):
    """A stream that gives a start and then repeats a piece for ever, counting the bytes taken."""

    def __init__(self, start, piece):
        self.waiting, self.piece, self.taken = start.encode(), piece.encode(), 0

    def read(self, size):
        data = self.waiting or self.piece * max(size // len(self.piece), 1)
        self.waiting = b""
        self.taken += len(data)
        return data


@pytest.mark.parametrize("file", sorted(path.name for path in REPORTS.iterdir()))
def test_a_runners_report_lists_its_failed_tests(file):
    runner, cases, *expected = RECORDED[file]
    report = read((REPORTS / file).read_bytes())
    tests = report.failed.tests
    assert [(test.name, test.outcome) for test in tests] == [each[:2] for each in expected]
    for test, (_, _, message, place) in zip(tests, expected, strict=True):
        assert message in test.message
        assert (f"{test.path}:{test.line}" if test.path else "") == place
        assert (test.runner, test.log_line) == (runner, None)
    assert (report.cases, report.failed.counted) == (cases, report.failed.named)


def test_cases_are_counted_and_not_the_headers_figure():
    report = read(f"<testsuites>{suite(suite(case(), case('b', '')), case('c', '<skipped/>'))}</testsuites>")
    assert (report.cases, report.failed.counted) == (3, 1)


def test_a_report_without_failures_is_still_a_report():
    report = read(suite(case(inside="")))
    assert (report.cases, report.failed.tests, report.failed.counted) == (1, (), 0)


def test_an_unknown_writer_names_no_runner():
    (test,) = read(suite(case(inside="<error>\nthe till is stuck\nat cart.lua:3</error>"))).failed.tests
    assert (test.name, test.runner, test.message, test.path) == (
        "Cart.totals",
        "",
        "the till is stuck",
        "cart.lua",
    )


def test_a_suites_own_error_is_a_file_that_did_not_load():
    assert outcomes(suite('<error message="no driver"/>', name="db")) == [("db", NOT_LOADED)]


def test_a_go_package_that_does_not_build_did_not_load():
    failure = '<failure message="Failed">FAIL shop/cart [build failed]</failure>'
    assert outcomes(suite(case("TestMain", failure, ""), name="shop/cart")) == [("shop/cart", NOT_LOADED)]


def test_bazel_gives_the_message_in_the_suite():
    output = "<system-out>Executing tests\nValueError: no till\nFAILED (errors=1)</system-out>"
    report = suite(case("a/b", '<error message="exited with error code 1"/>', ""), output, name="a/b")
    assert read(report).failed.tests[0].message == "ValueError: no till"


@pytest.mark.parametrize(
    ("name", "frame", "outcome"),
    [
        ("totals()", "org.gradle.Worker.run(Worker.java:1)", FLAKY),
        ("[1] 4", "org.gradle.Worker.run(Worker.java:1)", FAILED),
        ("totals", "org.testng.Runner.run(Runner.java:1)", FAILED),
        ("totals", "cart.js:1", FAILED),
    ],
)
def test_a_later_pass_of_the_same_name_is_a_retry_only_where_the_runner_means_that(name, frame, outcome):
    report = suite(case(name, f"<failure>no\n at {frame}</failure>"), case(name, ""))
    assert [each for _, each in outcomes(report)] == [outcome]


def test_tests_of_one_name_in_two_suites_are_both_listed():
    report = f"<testsuites>{suite(case(), case(), name='a')}{suite(case(), name='b')}</testsuites>"
    assert outcomes(report) == [("Cart.totals", FAILED), ("Cart.totals (b)", FAILED)]


def test_failures_past_the_list_are_counted(monkeypatch):
    monkeypatch.setattr(collector, "MAX_TESTS", 3)
    failed = read(suite(*(case(f"t{n}") for n in range(10)))).failed
    assert (len(failed.tests), failed.unnamed) == (3, 7)


@pytest.mark.parametrize(
    ("declared", "saved"),
    [
        ("UTF-8", lambda text: codecs.BOM_UTF8 + text.encode()),
        ("UTF-8", lambda text: text.encode("utf-16")),
        ("UTF-16", lambda text: text.encode("utf-16-be")),
        ("UTF-16", str.encode),
        ("UTF-8", lambda text: text.replace("\n", "\r\n").encode()),
        ("UTF-8", lambda text: b"\r\n" + text.encode()),
        ("ISO-8859-1", lambda text: text.encode("latin-1")),
        ("no-such-encoding", str.encode),
        ("unicode_escape", str.encode),
        ("UTF-16", lambda text: text.encode("utf-16")),
    ],
)
def test_a_report_reads_the_same_however_it_was_saved(declared, saved):
    text = suite(case("café", "<failure>\nrefusé:\nà la caisse</failure>"))
    assert read(saved(f'<?xml version="1.0" encoding="{declared}"?>\n{text}')) == read(text)


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;", "#x1B", "&amp;#27;"])
def test_colours_and_controls_are_dropped(escape):
    failure = f"<failure>{escape}[31mred{escape}[0m\x00&#0;\u202e &#xD83D;text</failure>"
    (test,) = read(suite(case("a&#10;b\x07", failure))).failed.tests
    assert (test.name, test.message) == ("Cart.a b", "red text")


def test_a_forbidden_reference_may_lie_across_two_reads():
    for padding in range(65_400, 65_540):
        assert outcomes(suite(" " * padding, case("a&#x1F;b"))) == [("Cart.ab", FAILED)]


def test_long_text_is_cut():
    long = "word " * 100_000
    (test,) = read(suite(case(long, f'<failure message="{long}">{long}</failure>'))).failed.tests
    assert (len(test.name), len(test.message)) == (collector.MAX_NAME_CHARACTERS, 200)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"FAILED <testsuite>",
        b"\x89PNG\r\n\x00\x00",
        b'{"testsuite": 1}',
        b"<?xml version='1.0'?><coverage><testsuite/>",
        b"<!doctype html><p>",
        b'<!DOCTYPE svg [<!ENTITY a "b">]><svg/>',
    ],
)
def test_what_is_no_report_gives_none(content):
    assert read(content) is None


@pytest.mark.parametrize(("start", "piece"), [("<coverage>", "<line/>"), ("<!--", "x"), ("", " ")])
def test_what_is_no_report_is_recognised_from_its_start(start, piece):
    stream = Endless(start, piece)
    assert read_report(stream, "r.xml") is None
    assert stream.taken < 200_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (suite(case())[:-20], "is broken at line 1"),
        ("<testsuite name=x>", "is broken at line 1"),
        (suite("&nbsp;"), "undefined entity"),
        ('<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + suite("&b;"), "declares XML entities"),
        ('<!DOCTYPE a [<!ENTITY a SYSTEM "other.xml">]>' + suite("&a;"), "declares XML entities"),
        ('<!DOCTYPE a [<!ATTLIST testcase a CDATA "long">]>' + suite(case()), "declares XML entities"),
    ],
)
def test_a_broken_report_gets_one_sentence(content, cause):
    with pytest.raises(UsageError, match=rf"^r\.xml .*{cause}.*: .*log\.$"):
        read(content)


@pytest.mark.parametrize(
    ("start", "piece", "cause", "most_read"),
    [
        ("<testsuite>", "<testsuite>", "nested over 100 deep", 200_000),
        ("<TestRun>", "<a/>", "over 50,000 elements", 400_000),
        ('<testsuite><testcase name="', "x", "a tag of over 4 MB", 4_200_000),
        ("<testsuite><system-out>", "x", "over 20 MB", 20_200_000),
        ("<testsuite>" + "".join(f"<a{n}/>" for n in range(2000)), " ", "over 1,000 kinds", 200_000),
    ],
    ids=["deep", "many", "tag", "text", "names"],
)
def test_a_report_past_a_limit_is_not_read_further(monkeypatch, start, piece, cause, most_read):
    monkeypatch.setattr(elements, "MAX_ELEMENTS", 50_000)
    monkeypatch.setattr(elements, "MAX_BYTES", 20_000_000)
    stream = Endless(start, piece)
    with pytest.raises(TooLargeError, match=rf"^r\.xml .*{cause}"):
        read_report(stream, "r.xml")
    assert stream.taken < most_read


def test_memory_does_not_grow_with_the_report():
    passing = case(inside=f"<system-out>{'x' * 2000}</system-out>")
    stream = io.BytesIO(
        suite(passing * 5000, case("last", f"<failure>{'y ' * 5_000_000}</failure>")).encode()
    )
    tracemalloc.start()
    report = read_report(stream, "r.xml")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.cases == 5001
    assert peak < 3_000_000


def test_a_damaged_report_is_read_or_refused():
    dice, results = random.Random(1), set()
    originals = [path.read_bytes() for path in sorted(REPORTS.iterdir())]
    for _ in range(1500):
        data = dice.choice(originals)
        at, donor = dice.randrange(len(data)), dice.choice([*originals, dice.randbytes(40)])
        start = dice.randrange(len(donor))
        try:
            report = read(
                data[:at] + donor[start : start + dice.randrange(20)] + data[at + dice.randrange(20) :]
            )
        except UsageError:
            results.add("refused")
        else:
            results.add(report and "read")
            assert all(
                (test.name + test.message).isprintable() for test in (report.failed.tests if report else ())
            )
    assert results == {"read", "refused", None}
