from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.grid import Density, lay_out
from ciwatch.model.fetched import FetchResults
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job, Origin
from ciwatch.model.state import State
from ciwatch.wording.grid import paint, section_of
from ciwatch.wording.marks import text_of

NOW = 100_000


def job_view(name, state, *, created_at=NOW, **fields):
    return JobView(
        JobKey("ci", name, 0), Job(1, name, state, Origin.JOB, created_at=created_at), state, **fields
    )


def painted(*job_views):
    group = JobGroup("ci", "CI", job_views)
    layout = lay_out([section_of(group)], 100, Density.BRIEF)
    return [paint(line, [group], FetchResults(), NOW) for line in layout.lines]


def red(lines):
    return {text for line in lines[1:] for text, role in line if "failed" in role and text.strip(" ✗")}


def test_a_heading_counts_the_glyphs_that_are_drawn():
    heading, *_ = painted(
        job_view("audit", State.QUEUED),
        job_view("bench", State.QUEUED, created_at=1),
        job_view("docs", State.QUEUED, created_at=1),
        job_view("fuzz", State.FAILED, counts=False),
        job_view("lint", State.PASSED, failed_before=job_view("lint", State.FAILED).job),
    )
    assert text_of(heading).endswith("! 1  ○ 1  ◎ 2  ↺ 1")


def test_a_failed_jobs_name_is_red_unless_it_was_allowed_to_fail():
    job_views = job_view("Check the docs", State.FAILED), job_view("fuzz", State.FAILED, counts=False)
    assert red(painted(*job_views, job_view("lint", State.PASSED))) == {"Check the docs"}


def test_in_a_grid_its_row_and_column_are_red():
    names = [f"test ({system}, {version})" for system in ("linux", "macos") for version in ("3.9", "3.12")]
    job_views = [
        job_view(name, State.FAILED if name == "test (macos, 3.9)" else State.PASSED) for name in names
    ]
    assert red(painted(*job_views)) == {"macos", "3.9"}
