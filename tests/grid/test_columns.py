"""Tests of what keeps a layout readable: straight columns, titles, distinct labels and stable axes."""

import random

import pytest

from ciwatch.grid import Density, GridSection, LabelRole, fit, lay_out
from ciwatch.grid.shortening import cut_distinct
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
        (["cross-test-with-locks", "cross-test-without-locks"], 14, ["…test-with…", "…test-without…"]),
        (
            ["run the slow suite on red", "run the slow suite on blue"],
            14,
            ["…suite on red", "…suite on blue"],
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
