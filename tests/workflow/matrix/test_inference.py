import random
from itertools import product

import pytest

from ciwatch.workflow.matrix import Axis, infer
from tests.workflow.matrix.generating import any_names, full_matrix


def expand(template, *axes):
    return [template.format(*values) for values in product(*(axis.split() for axis in axes))]


def only_family(names):
    inference = infer(tuple(names))
    assert inference.singles == ()
    (family,) = inference.families
    return family


def axis_values(family):
    return [axis.values for axis in family.axes]


def groups(names):
    return [sorted(names[job.index] for job in family.members) for family in infer(tuple(names)).families]


@pytest.mark.parametrize(
    ("names", "title", "axes"),
    [
        (expand("test ({})", "3.10 3.9"), "test", [("3.9", "3.10")]),
        (expand("e2e ({}/10)", "10 2 1"), "e2e", [("1/10", "2/10", "10/10")]),
        (expand("e2e shard {} of 2", "1 2"), "e2e shard", [("1 of 2", "2 of 2")]),
        (
            expand("test ({}, {}, 2, runner)", "default slow", "1 2"),
            "test · 2 · runner",
            [("default", "slow"), ("1", "2")],
        ),
        (
            expand("wheels ({}) / build ({})", "linux macos", "cp39 cp310"),
            "wheels · build",
            [("linux", "macos"), ("cp39", "cp310")],
        ),
        (
            expand("Test {} on {}", "cli core", "linux windows"),
            "Test",
            [("cli", "core"), ("linux", "windows")],
        ),
        (
            expand("test_{}_{}", "alpha b2 gamma", "fast slow"),
            "test",
            [("alpha", "b2", "gamma"), ("fast", "slow")],
        ),
        (
            expand("Python {} / Django {}", "3.11 3.12", "4.2 5.0"),
            "Python",
            [("3.11", "3.12"), ("Django 4.2", "Django 5.0")],
        ),
        (
            expand("build-{}", "aarch64-apple-darwin x86_64-pc-windows-msvc"),
            "build",
            [("aarch64-apple-darwin", "x86_64-pc-windows-msvc")],
        ),
        (["test (3.9, old)", "test (3.12, new)"], "test", [("3.9 old", "3.12 new")]),
        (["same", "same"], "same", [("#1", "#2")]),
    ],
)
def test_titles_and_axes(names, title, axes):
    family = only_family(names)
    assert (family.title, axis_values(family)) == (title, axes)


def test_a_setting_names_its_axis_and_may_be_empty():
    family = only_family(
        [*expand("run - {} - assertions={}", "x64 x86", "false true"), "run - x86 - assertions="]
    )
    assert family.axes[1] == Axis("assertions", ("", "false", "true"))


def test_a_value_that_vanished_leaves_the_others_in_their_axes():
    family = only_family(
        [*expand("test ({}, {}, {})", "linux macos", "gpu cpu", "3.9 3.10"), "test (macos, 3.9)"]
    )
    assert axis_values(family) == [("linux", "macos"), ("", "cpu", "gpu"), ("3.9", "3.10")]


def test_a_value_may_contain_the_separator():
    family = only_family([*expand("test ({}, {})", "linux macos", "cli core"), "test (linux, red, green)"])
    assert axis_values(family) == [("linux", "macos"), ("cli", "core", "red, green")]


def test_a_name_cut_at_100_characters_stays_in_its_family():
    cut = f"test (macos, {'long ' * 30}"[:97] + "... / run"
    family = only_family([*expand("test ({}, {}) / run", "linux macos", "a b"), cut])
    assert (family.title, family.axes[0].values) == ("test · run", ("linux", "macos"))


def test_values_that_a_called_job_repeats_are_shown_once():
    names = [f"ci ({card}) / {suite} {card}" for card in ("big", "small") for suite in ("fuzz", "unit")]
    assert axis_values(only_family(names)) == [("big", "small"), ("fuzz", "unit")]


def test_an_unknown_word_is_a_value_where_others_have_one():
    family = only_family(expand("wheels on {} for {}", "x64 aarch64 auto", "linux macos"))
    assert family.axes[0].values == ("aarch64", "auto", "x64")


def test_a_shared_ending_makes_a_family():
    starts = ["dns alpine", "tls debian", "tls ubi", "waf 1/2 ubi", "waf 2/2 ubi", "routes alpine"]
    names = [f"{start} smoke tests" for start in starts]
    assert groups([*names, "Prepare the smoke tests"]) == [sorted(names)]


@pytest.mark.parametrize(
    "names",
    [
        expand("Check {}", "mypy pylint ruff spelling"),
        expand("static / check-{}", "black docs imports licences"),
        ["Upload coverage (full suite)", "Upload coverage (partial suite)"],
        ["build (linux)", "test (linux)", "test"],
        ["test (${{ matrix.os }})", "test (linux)"],
        ["linux", "nightly", "release"],
    ],
)
def test_unrelated_jobs_stay_out_of_a_grid(names):
    assert groups(names) == []


@pytest.mark.parametrize("template", ["{} ({})", "{}-{}", "{} on {}", "{} / {}"])
def test_different_tasks_over_the_same_values_are_different_families(template):
    assert len(groups(expand(template, "build lint test", "linux macos windows"))) == 3


def test_a_full_matrix_gives_back_its_axes():
    for seed in range(300):
        names, axes = full_matrix(random.Random(seed))
        assert list(map(set, axis_values(only_family(names)))) == list(map(set, axes)), names


def test_every_job_appears_once_with_values_of_its_own():
    for seed in range(300):
        names = any_names(random.Random(seed))
        inference = infer(names)
        grouped = [job.index for family in inference.families for job in family.members]
        assert sorted([*grouped, *inference.singles]) == list(range(len(names))), seed
        for family in inference.families:
            rows = [job.values for job in family.members]
            assert len(set(rows)) == len(rows) > 1, seed
            assert list(map(set, zip(*rows, strict=True))) == list(map(set, axis_values(family))), seed


def test_input_order_does_not_matter():
    def by_name(names):
        inference = infer(names)
        families = [
            (family.title, family.axes, [(names[job.index], job.values) for job in family.members])
            for family in inference.families
        ]
        return families, [names[index] for index in inference.singles]

    for seed in range(150):
        names = any_names(random.Random(seed))
        assert by_name(names) == by_name(names[::-1]), seed
