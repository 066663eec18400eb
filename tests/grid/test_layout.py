import random

import pytest

from ciwatch.grid import Density, GridSection, LabelRole, fit, lay_out
from ciwatch.grid.labels import abbreviate, width_of
from ciwatch.grid.shortening import cut_distinct
from ciwatch.model.values import replace
from ciwatch.workflow.matrix import infer
from ciwatch.workflow.matrix.naming import name_axes
from tests.grid.painting import SUITES, SYSTEMS, VERSIONS, matrix_names, paint, three_hundred_jobs
from tests.workflow.matrix.generating import any_names

SMALL = matrix_names("test", ("linux", "macos", "windows"), ("3.9", "3.10", "3.11", "3.12"))


def drawn(names, width=74, density=Density.GLYPH, **options):
    return lay_out([GridSection("ci", "CI", tuple(names), **options)], width, density)


def texts(layout, role):
    return [label.text for line in layout.lines for label in line.labels if label.role is role]


def test_a_small_run():
    assert paint(drawn([*SMALL, "lint"], density=Density.BRIEF)) == [
        " ▾ CI                                   ✓ n",
        "   ✓ 15m  lint",
        "",
        "   test     3.9    3.10   3.11   3.12",
        "   linux    ✓ 15m  ✓ 15m  ✓ 15m  ✓ 15m",
        "   macos    ✓ 15m  ✓ 15m  ✓ 15m  ✓ 15m",
        "   windows  ✓ 15m  ✓ 15m  ✓ 15m  ✓ 15m",
    ]


def test_three_hundred_jobs_fit_one_screen():
    layout = fit(three_hundred_jobs(), 74, 28)
    lines = paint(layout)
    assert len(lines) <= 28
    assert "".join(line for line in lines if not line.endswith("✓ n")).count("✓") == 300
    assert lines[1].split() == list(SYSTEMS)
    assert lines[2].split() == ["3.x", *["10", "11", "12", "13", "14"] * 4]
    assert len({line.index("✓") for line in lines[-8:]}) == 1


def test_fit_takes_the_roomiest_density_that_needs_no_scrolling():
    sections = three_hundred_jobs()
    heights = {density: len(lay_out(sections, 250, density).lines) for density in Density}
    for height in heights.values():
        assert fit(sections, 250, height).density is next(one for one in Density if heights[one] <= height)


def test_durations_stay_when_dropping_them_would_not_spare_the_scrolling():
    assert fit([GridSection("ci", "CI", SMALL)], 74, 2).density is Density.FULL


def test_a_folded_section_is_its_heading():
    layout = drawn(SMALL, folded=True)
    assert (texts(layout, LabelRole.FOLD), [cell.index for cell in layout.cells]) == (["▸"], [None])


def test_a_filter_drops_empty_rows_and_columns():
    shown = frozenset(at for at, name in enumerate(SMALL) if "macos" not in name and "3.9" not in name)
    layout = drawn(SMALL, density=Density.FULL, shown=shown)
    assert {cell.index for cell in layout.cells[1:]} == shown
    assert texts(layout, LabelRole.ROW_HEADER) == ["linux", "windows"]
    assert texts(layout, LabelRole.COLUMN_HEADER) == ["3.10", "3.11", "3.12"]


def test_stages_order_grids_and_singles():
    layout = drawn(["announce", *SMALL, "prepare"], stages=(2, *[1] * len(SMALL), 0))
    assert (layout.cells[1].index, layout.cells[-1].index) == (len(SMALL) + 1, 0)


def test_the_workflow_file_names_an_axis_that_needs_it():
    names = matrix_names("test", ("integration", "unit", "fuzz"), ("18", "20", "22", "24"))
    family = name_axes(infer(names).families[0], [{"node": ["18", "20", "22", "24"]}])
    assert texts(drawn(names, families=(family,)), LabelRole.AXIS_NAME) == ["node:"]


def test_a_caller_is_shown_once():
    layout = drawn(["static / black", "static / spelling"], density=Density.FULL)
    assert texts(layout, LabelRole.FAMILY_TITLE) + texts(layout, LabelRole.JOB_NAME) == [
        "static /",
        "black",
        "spelling",
    ]


def test_families_over_the_same_values_share_their_columns():
    layout = drawn([*matrix_names("build", SYSTEMS), *matrix_names("test", SYSTEMS)], density=Density.FULL)
    assert (texts(layout, LabelRole.ROW_HEADER), texts(layout, LabelRole.COLUMN_HEADER)) == (
        ["build", "test"],
        [*SYSTEMS],
    )


def test_a_sparse_family_is_a_list():
    names = [f"test ({suite}, {VERSIONS[at % 5]}, {SYSTEMS[at % 4]})" for at, suite in enumerate(SUITES)]
    assert len(texts(drawn(names), LabelRole.JOB_NAME)) == len(names)


def test_rows_keep_their_headers_in_view():
    layout = fit(three_hundred_jobs(), 58, 12)
    lines = paint(layout)
    rows = [line for line in layout.lines if line.section == 0 and line.cells][1:]
    assert {len(line.sticky) for line in rows} == {3}
    assert "macos-14" in lines[rows[0].sticky[1]]
    assert "windows-2022" in lines[rows[-1].sticky[1]]


def test_a_row_knows_the_labels_that_it_leaves_out():
    layout = drawn(
        matrix_names("test", ("linux", "macos"), SUITES, ("3.9", "3.10", "3.11")), 60, Density.FULL
    )
    last = layout.lines[-1]
    assert ([one.text for one in last.implied], [one.text for one in last.labels]) == (["macos"], ["3.11"])


def test_a_filter_that_leaves_one_row_gives_a_list():
    layout = drawn(SMALL, density=Density.FULL, shown=frozenset(range(4)))
    assert texts(layout, LabelRole.FAMILY_TITLE) == ["test · linux"]
    assert texts(layout, LabelRole.JOB_NAME) == ["3.9", "3.10", "3.11", "3.12"]


def test_columns_stay_as_jobs_appear():
    def sections(suites):
        return [GridSection("ci", "CI", matrix_names("test", suites, ("3.9", "3.10", "3.11")))]

    before = lay_out(sections(SUITES[:2]), 74, Density.FULL)
    after = lay_out(sections(SUITES[:4]), 74, Density.FULL, before)
    assert texts(after, LabelRole.COLUMN_HEADER) == texts(before, LabelRole.COLUMN_HEADER)
    assert texts(lay_out(sections(SUITES[:4]), 74, Density.FULL), LabelRole.COLUMN_HEADER) == list(SUITES[:4])


def test_equal_sections_are_not_laid_out_again():
    layout = fit(three_hundred_jobs(), 74, 28)
    assert fit(three_hundred_jobs(), 74, 28) is layout
    assert fit(three_hundred_jobs(), 74, 28, layout) is layout


def test_moves_cross_holes_and_return_to_their_column():
    names = [name for name in SMALL if name not in {"test (macos, 3.10)"}]
    layout = drawn(names, density=Density.FULL)
    start = layout.cell(0, names.index("test (linux, 3.10)"))
    beside_hole = layout.move(start, 0, 1, start.x)
    assert "macos" in names[beside_hole.index]
    assert names[layout.move(beside_hole, 0, 1, start.x).index] == "test (windows, 3.10)"
    assert (
        names[layout.move(layout.cell(0, names.index("test (macos, 3.9)")), 1, 0).index]
        == "test (macos, 3.11)"
    )
    assert layout.move(start, 0, -1).index is None
    assert layout.move(layout.cells[-1], 1, 1) == layout.cells[-1]


def test_points_find_their_cells():
    layout = drawn(SMALL, density=Density.FULL)
    last = layout.cells[-1]
    assert layout.cell_at(last.duration_x, last.y) == layout.near(999, 999) == last
    assert layout.cell_at(layout.lines[0].counts_x, 0) == layout.near(-5, 30) == layout.cell(0, None)
    assert layout.cell_at(0, last.y) is None
    assert layout.cell_at(0, 999) is None


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["3.9", "3.10", "pypy"], ("3.x", ["9", "10", "pypy"])),
        (["1/2", "2/2"], ("n/2", ["1", "2"])),
        (["3.9", "3.10", "4"], ("", ["3.9", "3.10", "4"])),
    ],
)
def test_abbreviations(values, expected):
    assert abbreviate(values) == expected


def test_cut_labels_stay_distinct():
    for seed in range(300):
        rng = random.Random(seed)
        labels = sorted({"".join(rng.choices("aaab日", k=rng.randint(1, 20))) for _ in range(40)})
        width = rng.randint(4, 12)
        cuts = cut_distinct(labels, width)
        assert len(set(cuts)) == len(labels), seed
        assert max(map(width_of, cuts)) <= width, seed


def reachable(layout):
    seen, waiting = {layout.cells[0]}, [layout.cells[0]]
    while waiting:
        cell = waiting.pop()
        found = {layout.move(cell, *step) for step in ((0, 1), (0, -1), (1, 0), (-1, 0))} - seen
        seen |= found
        waiting += found
    return seen


def test_any_names_appear_once_within_the_width_and_can_be_reached():
    for seed in range(200):
        rng = random.Random(seed)
        sections = [GridSection(at, "CI 🐳\ufe0f " * rng.randint(0, 9), any_names(rng)) for at in range(2)]
        kept = frozenset(at for at in range(len(sections[1].names)) if rng.random() < 0.6)
        sections[1] = replace(sections[1], shown=kept)
        layout = lay_out(sections, rng.choice((20, 24, 33, 58, 74, 118)), rng.choice(list(Density)))
        assert "\ufe0f" not in "".join(paint(layout))
        expected = [*((0, at) for at in range(len(sections[0].names))), *((1, at) for at in sorted(kept))]
        assert (
            sorted((cell.section, cell.index) for cell in layout.cells if cell.index is not None) == expected
        )
        assert all(cell.x + cell.width <= layout.width for cell in layout.cells), seed
        assert all(layout.cell_at(cell.x, cell.y) == cell for cell in layout.cells), seed
        assert reachable(layout) == set(layout.cells), seed


def test_input_order_does_not_matter():
    for seed in range(60):
        names = any_names(random.Random(seed))
        assert paint(drawn(names)) == paint(drawn(names[::-1])), seed


@pytest.mark.parametrize(("jobs", "has_durations"), [(80, True), (40, False)])
def test_a_tall_view_scrolls_a_little_to_keep_the_durations(jobs, has_durations):
    # The shorter names fit two to a line only without durations.
    names = tuple(f"{'x' * (35 if at % 5 == 0 else 30)}{at:02}" for at in range(jobs))
    sections = [GridSection("ci", "CI", names, families=())]
    height = len(lay_out(sections, 84, Density.GLYPH).lines)
    assert len(lay_out(sections, 84, Density.BRIEF).lines) > height
    assert bool(fit(sections, 84, height, None).density.duration_width) == has_durations
