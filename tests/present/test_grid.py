from ciwatch.insight.groups import Cell, Group
from ciwatch.model.details import Details
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job, Origin
from ciwatch.model.state import State
from ciwatch.present.grid import paint, section_of
from ciwatch.present.layout import Density, lay_out
from ciwatch.present.marks import text_of

NOW = 100_000


def cell(name, state, *, created_at=NOW, **fields):
    return Cell(
        JobKey("ci", name, 0), Job(1, name, state, Origin.JOB, created_at=created_at), state, **fields
    )


def painted(*cells):
    group = Group("ci", "CI", cells)
    sheet = lay_out([section_of(group)], 100, Density.BRIEF)
    return [paint(line, [group], Details(), NOW) for line in sheet.lines]


def red(lines):
    return {text for line in lines[1:] for text, role in line if "failed" in role and text.strip(" ✗")}


def test_a_heading_counts_the_glyphs_that_are_drawn():
    heading, *_ = painted(
        cell("audit", State.QUEUED),
        cell("bench", State.QUEUED, created_at=1),
        cell("docs", State.QUEUED, created_at=1),
        cell("fuzz", State.FAILED, counts=False),
        cell("lint", State.PASSED, failed_before=cell("lint", State.FAILED).job),
    )
    assert text_of(heading).endswith("! 1  ○ 1  ◎ 2  ↺ 1")


def test_a_failed_jobs_name_is_red_unless_it_was_allowed_to_fail():
    cells = cell("Check the docs", State.FAILED), cell("fuzz", State.FAILED, counts=False)
    assert red(painted(*cells, cell("lint", State.PASSED))) == {"Check the docs"}


def test_in_a_grid_its_row_and_column_are_red():
    names = [f"test ({system}, {version})" for system in ("linux", "macos") for version in ("3.9", "3.12")]
    cells = [cell(name, State.FAILED if name == "test (macos, 3.9)" else State.PASSED) for name in names]
    assert red(painted(*cells)) == {"macos", "3.9"}
