"""Tests of what keeps a layout readable: straight columns, titles, distinct labels and stable axes."""

import random

import pytest

from ciwatch.grid import Density, GridSection, LabelRole, fit, lay_out
from ciwatch.grid.shortening import Shortener, cut_distinct
from tests.grid.painting import SYSTEMS, matrix_names, paint
from tests.workflow.matrix.generating import any_names, full_matrix


def drawn(*names, width=60, density=Density.BRIEF):
    return paint(lay_out([GridSection("ci", "CI", names)], width, density))[1:]


def test_long_names_go_last_and_leave_the_columns_straight():
    long = "Compare the generated bindings with the headers"
    assert drawn("audit", long, "fmt", "semver", "valgrind", "spelling", "zizmor") == [
        "   ✓ 15m  audit      ✓ 15m  fmt        ✓ 15m  semver",
        "   ✓ 15m  spelling   ✓ 15m  valgrind   ✓ 15m  zizmor",
        f"   ✓ 15m  {long}",
    ]


def test_every_list_of_a_layout_is_on_the_same_tab_stops():
    for seed in range(100):
        rng = random.Random(seed)
        layout = lay_out([GridSection(at, "CI", any_names(rng)) for at in range(2)], 100, Density.BRIEF)
        labels = [label for line in layout.lines for label in line.labels if label.role is LabelRole.JOB_NAME]
        first = 10
        steps = {label.x - first for label in labels} - {0}
        assert any(all(step % pitch == 0 for step in steps) for pitch in range(18, 100)), seed


def test_a_stack_is_titled_by_what_its_rows_share_or_else_run_over():
    def corner(*bases):
        names = [name for base in bases for name in matrix_names(base, SYSTEMS)]
        return drawn(*names, width=80)[0].split("  ")[1]

    assert corner("cross build", "cross test").strip() == "cross"
    assert corner("build", "test").strip() == "by system"


def test_a_missing_value_is_a_word():
    names = (*matrix_names("test", SYSTEMS), *matrix_names("test", SYSTEMS, ["uring"]))
    assert "(plain)" in "".join(drawn(*names, width=80))


@pytest.mark.parametrize(
    ("labels", "width", "expected"),
    [
        (["cross-test-with-locks", "cross-test-without-locks"], 14, ["…-with-locks", "…-without-…"]),
        (
            ["run the slow suite on red", "run the slow suite on blue"],
            14,
            ["… suite on red", "run … on blue"],
        ),
        (["documentation", "lint"], 8, ["documen…", "lint"]),
    ],
)
def test_what_labels_share_is_cut_first(labels, width, expected):
    assert cut_distinct(labels, width) == expected


def test_no_size_swaps_rows_and_columns():
    for seed in range(40):
        sections = [GridSection("ci", "CI", tuple(full_matrix(random.Random(seed))[0]))]
        seen = set()
        for size in ((44, 20), (74, 28), (79, 8), (200, 55)):
            lines = fit(sections, *size).lines
            labels = [
                label for line in lines for label in line.labels if label.role is LabelRole.COLUMN_HEADER
            ]
            if labels:
                # A wrapped grid repeats no column, so the jobs under each header say what the columns are.
                seen.add(frozenset(frozenset(label.jobs) for label in labels))
        assert len(seen) <= 1, seed


def test_seconds_are_dropped_before_a_name_is_cut():
    sections = [GridSection("ci", "CI", ("Compare the bindings with the headers",))]
    assert [fit(sections, width, 9).density for width in (48, 60)] == [Density.BRIEF, Density.FULL]


SHARDS = [f"test ppr {mode} ({shard}/5)" for mode in ("dev", "prod") for shard in range(1, 6)]
CUBE = matrix_names("test", ["macos-14", "ubuntu-22.04"], ["3.12", "3.13"], ["core", "gpu"])
SUITES = [f"run the whole suite on the {name}" for name in ("client", "server")]


@pytest.mark.parametrize(
    ("names", "name", "width", "expected"),
    [
        (SHARDS, "test ppr prod (4/5)", 14, "… prod (4/5)"),
        (CUBE, "test (macos-14, 3.12, gpu)", 22, "…(macos-14, 3.12, gpu)"),
        (CUBE, "test (macos-14, 3.12, gpu)", 18, "…(…, 3.12, gpu)"),
        (SUITES, SUITES[1], 15, "… on the server"),
    ],
)
def test_a_short_name_has_its_punctuation_and_whole_values(names, name, width, expected):
    assert Shortener(names).cut(name, width, (name,)) == expected


def test_a_short_name_keeps_what_tells_it_from_its_rivals():
    rivals = ("test (macos-14, 3.12, gpu)", "test (ubuntu-22.04, 3.12, gpu)")
    cuts = [Shortener(CUBE).cut(name, 20, rivals) for name in rivals]
    assert ["macos-14" in cuts[0], "ubuntu-22.04" in cuts[1]] == [True, True]


def test_words_after_a_comma_can_be_dropped_one_by_one():
    names = [f"Build, install the wheel and test it on {machine}" for machine in ("arm", "x64")]
    assert [Shortener(names).cut(name, 17, tuple(names))[-3:] for name in names] == ["arm", "x64"]


def test_a_name_takes_more_room_only_where_it_would_look_like_a_rival():
    names = [
        f"Test {python} on {system}-latest" for python in ("3.9", "3.10") for system in ("macos", "ubuntu")
    ]
    shortener = Shortener(names)
    assert len({shortener.cut_among(name, tuple(names), 14, 26) for name in names}) == 4
    assert len(shortener.cut_among(names[0], (names[0], names[3]), 14, 26)) <= 14
