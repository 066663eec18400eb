"""In a monorepo a test is named after its package, whatever else failed."""

import pytest

from ciwatch.diagnose.signature import short_name
from tests.diagnose.runners.jobs import found_in, recorded, step
from tests.diagnose.runners.test_recordings import PACKAGES, PREFIXES, prefixed

JEST = recorded("again-jest").partition("Retrying")[0]
NAME = "cart.test.js › cart › is shaky"


def names(folder, *outputs):
    return [test.name for test in found_in(folder, step("\n".join(outputs))).tests]


@pytest.mark.parametrize("wrapper", PREFIXES)
def test_only_a_monorepos_prefix_names_a_package(tmp_path, wrapper):
    [name] = names(tmp_path, prefixed(JEST, PREFIXES[wrapper]))
    assert name == (f"{PACKAGES[wrapper]}:{NAME}" if wrapper in PACKAGES else NAME)
    assert short_name(name) == short_name(NAME)


@pytest.mark.parametrize(
    "runner", ["jest", "vitest", "mocha", "pytest", "unittest", "playwright", "node-spec"]
)
def test_one_name_in_two_packages_is_two_tests(tmp_path, runner):
    api, web = (prefixed(recorded(runner), f"{package}:test: ") for package in ("api", "web"))
    both = names(tmp_path, api, web)
    assert sorted(both) == sorted(names(tmp_path, api) + names(tmp_path, web))
    assert len(set(both)) == 2 * len(names(tmp_path, recorded(runner)))


def test_a_crates_test_keeps_its_name_when_it_fails_alone(tmp_path):
    first_crate = recorded("cargo-workspace").partition("`-p api --lib`")
    assert names(tmp_path, "".join(first_crate[:2])) == ["api::adds"]


@pytest.mark.parametrize(
    "name", ["turbo-github", "nx-github", "lerna-github", "npm-workspaces", "pnpm-one", "pnpm-10-one"]
)
def test_what_runs_before_or_after_the_packages_is_in_none(tmp_path, name):
    assert names(tmp_path, recorded(f"wrapped-{name}"), JEST)[-1] == NAME
    assert names(tmp_path, JEST, recorded(f"wrapped-{name}"))[0] == NAME


def test_a_project_that_is_no_workspace_is_no_package(tmp_path):
    assert names(tmp_path, "> shop@1.0.0 test", "> jest", JEST) == [NAME]
