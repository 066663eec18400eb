"""A test is flaky only where the script retried its suite, and the retry shows that it passed."""

import pytest

from tests.diagnose.runners.jobs import RECORDINGS, found_in, recorded, step
from tests.diagnose.runners.test_recordings import prefixed

NOTICE = "Retrying the tests"
RETRIED = [name for name in RECORDINGS if name.startswith("again-") and name != "again-pytest-last-failed"]


def tries(runner):
    """Return the red run and the green run of a recording."""
    return recorded(f"again-{runner}").split(f"\n{NOTICE}\n")


def outcomes(folder, *outputs, script="./ci.sh"):
    return [test.outcome for test in found_in(folder, step("\n".join(outputs), script)).tests]


@pytest.mark.parametrize("name", RETRIED)
def test_a_later_green_run_alone_may_be_another_configuration(tmp_path, name):
    assert outcomes(tmp_path, recorded(name).replace(NOTICE, "")) == ["failed"]


@pytest.mark.parametrize(
    "script",
    [
        "pytest || pytest",
        "pip install pytest\npytest -q tests || pytest -q tests --lf\nruff check",
        "npm test || npm test || npm test",
        "for i in 1 2 3; do pytest && break; done",
        "for i in $(seq 3); do\n  pytest \\\n    -q && exit 0\ndone",
        "until pytest; do sleep 1; done",
    ],
)
def test_a_script_may_retry_without_a_word(tmp_path, script):
    assert outcomes(tmp_path, *tries("pytest"), script=script) == ["flaky"]


@pytest.mark.parametrize(
    "script",
    [
        "pytest || true\npytest",
        "pytest; pytest",
        "tox || tox",
        "npm ci || npm ci\npytest",
        "DB=postgres pytest || DB=sqlite pytest",
        "for i in 1 2; do pytest; done",
        "for i in 1 2; do DB=$i pytest && break; done",
        "for db in postgres sqlite; do\nexport DB=$db\npytest || pytest\ndone",
        "# pytest || pytest\n./ci.sh",
    ],
)
def test_other_scripts_show_no_retry(tmp_path, script):
    assert outcomes(tmp_path, *tries("pytest"), script=script) == ["failed"]


@pytest.mark.parametrize(
    ("notice", "script", "outcome"),
    [
        ("##[warning]Attempt 1 failed. Reason: Child_process exited with error code 1", "./ci.sh", "flaky"),
        ("Tests failed, re-running in 5s...", "./ci.sh", "flaky"),
        ("Attempt 2 of 3", "retry 3 pytest", "flaky"),
        ("Retrying in 2 seconds...", "./ci.sh", "failed"),
        ("Retrying the tests with SQLite", "./ci.sh", "failed"),
        ("Running the tests again", "./ci.sh", "failed"),
        ("    retrying the tests", "./ci.sh", "failed"),
        (NOTICE, "pytest || DB=sqlite pytest", "failed"),
        (NOTICE, "for db in postgres sqlite; do ./ci.sh $db; done", "failed"),
    ],
)
def test_a_notice_must_be_of_a_plain_retry_of_the_tests(tmp_path, notice, script, outcome):
    red, green = tries("pytest")
    assert outcomes(tmp_path, red, notice, green, script=script) == [outcome]


def test_what_the_tests_print_in_every_run_is_no_notice(tmp_path):
    red, green = tries("mocha")
    assert outcomes(tmp_path, NOTICE, red, NOTICE, green) == ["failed"]


@pytest.mark.parametrize(
    ("runner", "old", "new"),
    [
        ("pytest", "Python 3.11", "Python 3.12"),
        ("pytest", "shop/shop", "shop/shop/docs"),
        ("pytest", "2 passed", "3 passed"),
        ("pytest", "2 passed", "1 passed, 1 skipped"),
        ("pytest", "2 passed", "1 passed, 1 deselected"),
        ("pytest", "2 passed", "1 failed, 1 passed"),
        ("unittest", "OK", "OK (skipped=1)"),
        ("jest", "1 passed, 1 total", "2 passed, 2 total"),
        ("vitest", "shop/shop", "shop/shop/docs"),
        ("mocha", "2 passing", "1 passing"),
        ("cargo", "deps/shop-5", "deps/shop-6"),
        ("go", "\tshaky", "\tsteady"),
        ("go", "0.011s", "0.011s [no tests to run]"),
    ],
)
def test_the_retry_must_be_of_the_same_tests(tmp_path, runner, old, new):
    red, green = tries(runner)
    assert outcomes(tmp_path, red, NOTICE, green.replace(old, new)) == ["failed"]


def test_another_package_is_no_retry(tmp_path):
    red, green = tries("jest")
    assert outcomes(tmp_path, prefixed(red, "api:test: "), NOTICE, prefixed(green, "web:test: ")) == [
        "failed"
    ]
    red, green = f"> nx run api:test\n{red}", f"> nx run web:test\n{green}"
    assert outcomes(tmp_path, red, NOTICE, green) == ["failed"]


def test_a_configuration_that_passes_in_every_try_excuses_nothing(tmp_path):
    red, green = tries("pytest")
    assert outcomes(tmp_path, red, green, NOTICE, red, green) == ["failed"]
    assert outcomes(tmp_path, green, red, NOTICE, green) == ["failed"]
    assert outcomes(tmp_path, red, red, green, script="pytest || pytest") == ["failed"]


def test_a_test_may_pass_in_a_retry_that_another_fails(tmp_path):
    red, _ = tries("pytest")
    found = found_in(tmp_path, step("\n".join([red, NOTICE, red.replace("test_shaky", "test_fine")])))
    names = [(test.name.rpartition("::")[2], test.outcome) for test in found.tests]
    assert (names, found.counted) == ([("test_fine", "failed"), ("test_shaky", "flaky")], 1)


def test_a_retry_that_stopped_early_may_not_have_reached_the_test(tmp_path):
    red, _ = tries("pytest")
    *report, summary = red.replace("test_shaky", "test_fine").split("\n")
    stop = "!!!!!!!!!! stopping after 1 failures !!!!!!!!!!"
    assert outcomes(tmp_path, red, NOTICE, *report, stop, summary) == ["failed", "failed"]


def test_a_test_may_pass_only_in_the_third_try(tmp_path):
    red, green = tries("jest")
    assert outcomes(tmp_path, red, NOTICE, red, NOTICE, green) == ["flaky"]
    assert outcomes(tmp_path, red, NOTICE, red, NOTICE, red) == ["failed"]


@pytest.mark.parametrize(
    "script",
    [
        'npm test || { echo "Tests failed, retrying"; npm run test:update; }',
        "pytest -c ci/a.ini || pytest -c ci/b.ini",
        "pytest || { echo Retrying; export DB=sqlite; pytest; }",
        'pytest || { pip install "numpy<2"; pytest; }',
        'for i in 1 2; do echo "Attempt $i"; DB=db$i pytest; done',
        "for i in 1 2; do export SHARD=$i; pytest && break; done",
        "until pytest; do git checkout HEAD~1; done",
    ],
)
def test_a_script_that_changes_something_between_tries_excuses_nothing(tmp_path, script):
    red, green = tries("pytest")
    assert outcomes(tmp_path, red, NOTICE, green, script=script) == ["failed"]
