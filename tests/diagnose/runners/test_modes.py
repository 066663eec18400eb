"""Variations on the recordings that change a test's outcome, name or command."""

import re

import pytest

from ciwatch.diagnose.reproduce import command_for
from tests.diagnose.runners.jobs import found_in, recorded, step


def found(folder, *outputs):
    return found_in(folder, step("\n".join(outputs))).tests


def test_unit_and_integration_tests_of_one_build_get_a_command_each(tmp_path):
    tests = found(tmp_path, recorded("surefire"), recorded("failsafe"))
    unit, integration = command_for(tests).split("; ")
    assert unit == command_for(found(tmp_path, recorded("surefire")))
    assert integration.startswith("mvn verify '-Dit.test=shop.CartIT#saves' ")


@pytest.mark.parametrize(
    ("old", "new"),
    [(r"--- maven-(\w+)-plugin", r"--- \1"), (r".*--- maven-.*\n", ""), (r".*Failed to execute.*", "")],
    ids=["Maven 3.9", "quiet", "failures ignored"],
)
def test_failsafe_is_known_by_its_heading_or_by_the_goal_that_failed(tmp_path, old, new):
    assert command_for(found(tmp_path, re.sub(old, new, recorded("failsafe")))).startswith("mvn verify ")


def test_in_a_parallel_build_the_heading_above_may_be_another_modules(tmp_path):
    heading = "[INFO] --- maven-failsafe-plugin:3.5.2:integration-test (default) @ db ---\n"
    output = recorded("surefire").replace("[INFO] Running", heading + "[INFO] Running", 1)
    tests = found(tmp_path, "[INFO] Using the MultiThreadedBuilder implementation", output)
    assert command_for(tests) == command_for(found(tmp_path, recorded("surefire")))


def test_unittest_after_a_green_django_run_is_not_django(tmp_path):
    green = "System check identified no issues (0 silenced).\n.\nRan 1 test in 0.001s\n\nOK"
    assert command_for(found(tmp_path, green, recorded("unittest"))).startswith("python -m unittest ")


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [("failed: 2", "failed: 0", "flaky"), ("failed: 2", "failed: 3", "failed"), ("total: 4", "", "failed")],
)
def test_the_testing_platforms_count_decides_what_passed_on_retry(tmp_path, old, new, outcome):
    tests = found(tmp_path, recorded("dotnet-platform-retry").replace(old, new))
    assert [test.outcome for test in tests] == [outcome] * 3


def test_an_xdist_group_is_cut_from_parameters_that_hold_a_dash(tmp_path):
    tests = found(tmp_path, recorded("pytest-xdist-groups").replace("[a@b.c]", "[a - b]"))
    assert [test.name.partition("::")[2] for test in tests[1:3]] == [
        "test_mails[a - b]",
        "test_greets[a - b]",
    ]
    assert len(tests) == 4
