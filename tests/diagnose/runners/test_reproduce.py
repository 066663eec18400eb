"""A name is untrusted: it must reach the runner as one argument, and never as an option."""

import shlex

import pytest

from ciwatch.diagnose.reproduce import MAX_COMMAND_CHARACTERS, command_for
from ciwatch.diagnose.runners.table import RUNNERS
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

HOSTILE = [
    "a'; evil; '",
    'a" && evil "',
    "$(evil) `evil` ${evil}",
    "a | evil > b &",
    "a\nevil\r\x1b[2J\x03\u202e",
    "-evil",
    "--evil=1",
    "@evil",
    "~evil/* !!",
    "evil\\",
]


def failed(runner, name, *selector, outcome=Outcome.FAILED):
    return FailedTest(name, outcome, runner=runner, selector=selector)


def shapes(runner, text):
    """Return tests that have the text in every field, and in each field alone."""
    yield FailedTest(text, Outcome.FAILED, "", runner, text, 1)
    for outcome in (Outcome.FAILED, Outcome.NOT_LOADED):
        for length in (1, 2, 3):
            yield failed(runner, text, *[text] * length, outcome=outcome)
    for index in range(3):
        yield failed(runner, "plain", *[text if turn == index else "plain" for turn in range(3)])


def unquoted(command):
    """Return what the shell sees outside single quotes."""
    return "".join(command.replace("'\"'\"'", "").split("'")[::2])


@pytest.mark.parametrize("runner", RUNNERS)
def test_no_name_reaches_the_shell_or_becomes_an_option(runner):
    for text in HOSTILE:
        for test in shapes(runner, text):
            command = command_for([test]) or ""
            assert command.isprintable(), test
            assert not set(unquoted(command).replace("; ", " ")) & set(';&|$`<>"\\*~!()'), command
            assert not [
                word for word in shlex.split(command) if word.startswith(("-evil", "--evil", "@evil"))
            ]


@pytest.mark.parametrize(
    ("test", "command"),
    [
        (failed("pytest", "-p.py::test_a[it's]"), "pytest './-p.py::test_a[it'\"'\"'s]'"),
        (failed("jest", "a", "a.js", "-x (y)"), r"npx jest --runTestsByPath a.js -t '^(-x \(y\))$'"),
        (failed("go", "a", "shop/cart", "TestA/b|c"), r"go test shop/cart -run '^TestA$/^b\|c$'"),
        # A report gives less than a log.
        (failed("go", "TestA/b", "shop/cart"), "go test shop/cart -run '^TestA$/^b$'"),
        (failed("gradle", "a", "shop.CartTest", "adds()"), "./gradlew test --tests=shop.CartTest.adds"),
        (failed("rspec", "Cart adds", "spec/a_spec.rb:3"), "bundle exec rspec spec/a_spec.rb:3"),
        (failed("ant", "shop.CartTest.adds"), None),
        (failed("", "adds"), None),
    ],
)
def test_builds_the_command(test, command):
    assert command_for([test]) == command


def test_too_many_tests_are_run_by_their_files_and_too_many_files_all_together():
    tests = [failed("pytest", f"a.py::test_{number}") for number in range(1000)]
    assert command_for(tests) == "pytest a.py"
    spread = [replace(test, name=f"{number}{test.name}") for number, test in enumerate(tests)]
    assert command_for(spread) == "pytest"


def test_the_commands_of_all_runners_together_fit_the_cap():
    tests = [failed(name, f"t{n}", f"f{n}", f"t{n}") for name in RUNNERS for n in range(300)]
    assert len(command_for(tests)) <= MAX_COMMAND_CHARACTERS
