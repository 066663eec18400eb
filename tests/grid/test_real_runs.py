import json
from statistics import mean

from ciwatch.grid import Density, GridSection, LabelRole, lay_out
from ciwatch.workflow.matrix import infer
from tests.bench.score_grids import TARGET, score
from tests.grid.painting import paint
from tests.support.shared import shared

RUNS = json.loads(shared("job-names.json").read_text(encoding="utf-8"))
PAGES = shared("pages")


def names_on(page):
    lines = (PAGES / page).read_text(encoding="utf-8").partition("Job Run time\n")[2].splitlines()
    return tuple(dict.fromkeys(lines[:-1:2]))


def test_the_usage_page_is_a_grid_of_8_rows_by_3_columns():
    names = names_on("usage-matrix.txt")
    assert [names[index] for index in infer(names).singles] == ["Documentation"]
    for width in (68, 72, 78, 100, 118):
        layout = lay_out([GridSection(1, "CI", names)], width, Density.FULL)
        job_cells = layout.cells[2:]
        rows, columns = {cell.y for cell in job_cells}, {cell.x for cell in job_cells}
        assert (len(job_cells), len(rows), len(columns)) == (23, 8, 3)
        constant = [label for line in layout.lines for label in line.labels if "libReactant" in label.text]
        assert [(label.text, label.role) for label in constant] == [
            ("Julia · packaged libReactant · push", LabelRole.FAMILY_TITLE)
        ]


def test_the_rerun_page_groups_its_variants():
    sizes = {family.title: len(family.members) for family in infer(names_on("usage-rerun.txt")).families}
    assert sizes["Regression Test · test_regression_suite"] == 4
    assert sizes["Test ONNX · test_onnx_ops"] == 3


def test_grouping_reaches_its_target():
    assert mean(map(score, RUNS)) >= TARGET


def test_every_real_run_shows_every_job():
    for run in RUNS:
        for width, density in ((20, Density.FULL), (74, Density.GLYPH), (118, Density.FULL)):
            layout = lay_out([GridSection(1, "CI", tuple(run["names"]))], width, density)
            paint(layout)
            assert sorted(cell.index for cell in layout.cells[1:]) == list(range(len(run["names"])))
