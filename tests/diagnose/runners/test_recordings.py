"""What real runners printed, as it is and behind whatever may have run them."""

import re

import pytest

from ciwatch.model.values import replace
from tests.diagnose.runners.jobs import RECORDINGS, expected, found_in, recorded, step, table

EXPECTED = expected()
UNWRAPPED = [name for name in RECORDINGS if not name.startswith("wrapped-")]
PREFIXES = {
    "buildx": "#14 {clock:.3f} ",
    "compose": "tests-1  | ",
    "turbo": "@shop/web:test: ",
    "nx and lerna": "@shop/web: ",
    "pnpm": "packages/web test: ",
    "yarn": "➤ YN0000: [@shop/web]: ",
    "concurrently": "[0] ",
    "maven": "[INFO] ",
    "ant": "     [exec] ",
    "gradle": "2026-11-04T18:37:31.272+0000 [QUIET] [system.out] ",
    "clock": "[18:37:31] ",
    "timestamp": "2026-11-04T18:37:31.272Z ",
    "turbo in buildx": "#14 {clock:.3f} web:test: ",
}
PACKAGES = {
    "turbo": "@shop/web",
    "nx and lerna": "@shop/web",
    "pnpm": "packages/web",
    "yarn": "@shop/web",
    "turbo in buildx": "web",
}
_MARKER = re.compile(r"^##\[\w+\]", re.MULTILINE)


def prefixed(output, prefix):
    lines = _MARKER.sub("", output).split("\n")
    return "\n".join(prefix.format(clock=1 + turn / 100) + line for turn, line in enumerate(lines))


def outside_package(found, wrapper):
    """Return the tests without the package that this wrapper's prefix names."""
    package = PACKAGES.get(wrapper)
    tests = (
        replace(test, name=test.name_in_package, package_prefix="")
        if test.package_prefix in (f"{package}:", f"{package} › ")
        else test
        for test in found.tests
    )
    return replace(found, tests=tuple(tests))


def test_every_recording_has_its_table():
    assert sorted(EXPECTED) == RECORDINGS


@pytest.mark.parametrize("name", RECORDINGS)
def test_lists_the_tests(tmp_path, name):
    assert table(found_in(tmp_path, step(recorded(name)))) == EXPECTED[name]


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_line_in_the_log_is_at_the_test_or_its_message(tmp_path, name):
    text = step(recorded(name))
    lines = re.sub(r"\x1b\[[\d;]*m", "", text).split("\n")
    for test in found_in(tmp_path, text).tests:
        near = " ".join(lines[max(test.log_line - 2, 0) : test.log_line + 6])
        words = re.findall(r"[A-Za-z]+", test.name)[-2:] + test.message.split()[:1]
        assert any(word in near for word in words), test


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_way_a_log_was_saved_changes_nothing(tmp_path, name):
    output = recorded(name)
    assert table(found_in(tmp_path, step(output), newline="\r\n")) == EXPECTED[name]
    assert table(found_in(tmp_path, step(output.replace("\x1b", "^[")))) == EXPECTED[name]
    assert table(found_in(tmp_path, output + "\n")) == EXPECTED[name]


@pytest.mark.parametrize("name", UNWRAPPED)
def test_a_prefix_changes_nothing_but_the_package(tmp_path, name):
    tables = {
        wrapper: table(outside_package(found_in(tmp_path, step(prefixed(recorded(name), prefix))), wrapper))
        for wrapper, prefix in PREFIXES.items()
    }
    assert {wrapper: rows for wrapper, rows in tables.items() if rows != EXPECTED[name]} == {}


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_log_that_is_cut_short_names_no_other_tests(tmp_path, name):
    lines = recorded(name).split("\n")
    whole = found_in(tmp_path, step("\n".join(lines)))
    for stop in range(1, len(lines), 7):
        found = found_in(tmp_path, step("\n".join(lines[:stop])))
        assert found.named <= len(whole.tests)


def test_two_programs_whose_lines_alternate_are_read_apart(tmp_path):
    sides = [prefixed(recorded(name), f"{name}-1  | ").split("\n") for name in ("pytest", "jest")]
    lines = [side[turn] for turn in range(max(map(len, sides))) for side in sides if turn < len(side)]
    rows = table(found_in(tmp_path, step("\n".join(lines))))
    assert rows[0] == "count 12, by the runner 13"
    assert sorted(rows[1:-1]) == sorted(EXPECTED["pytest"][1:-1] + EXPECTED["jest"][1:-1])


@pytest.mark.parametrize("name", ["pytest", "jest", "go", "rspec", "mocha", "cargo-quiet", "surefire"])
def test_the_lines_that_buildx_repeats_are_not_counted_again(tmp_path, name):
    lines = prefixed(recorded(name), PREFIXES["buildx"]).split("\n")
    repeated = [line.removeprefix("#14 ") for line in lines[-10:]]
    output = "\n".join([*lines, "------", " > [test 4/4] RUN make test:", *repeated, "------"])
    assert table(found_in(tmp_path, step(output))) == EXPECTED[name]
