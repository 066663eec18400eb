"""What the cursor stands for, whichever tab it is in."""

from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.diagnose.finding import Finding
from ciwatch.model.excerpt import Location
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.identity import JobKey
from ciwatch.model.requests import SnippetAt
from ciwatch.model.runs import Annotation, Run
from ciwatch.model.state import State
from ciwatch.model.values import Value, replace
from ciwatch.triage.annotations import annotations_of
from ciwatch.triage.board import Board
from ciwatch.triage.causes import Cause
from ciwatch.triage.findings import explain, explain_failure
from ciwatch.ui.commit.state import ViewState


class Selection(Value):
    """The things that the cursor is on, from the group of jobs down to a line of source."""

    group: JobGroup | None = None
    job_view: JobView | None = None
    cause: Cause | None = None
    annotation: Annotation | None = None
    location: Location | None = None
    test: FailedTest | None = None
    # The page of another job that the evidence cites.
    url: str = ""

    @property
    def run(self) -> Run | None:
        return self.job_view.run if self.job_view else self.group.run if self.group else None


def select_job(state: ViewState, key: JobKey | None) -> Selection:
    """Select the job with this key, or only its group for the key of a heading."""
    group, job_view = state.group(key.group) if key else None, state.job_view(key)
    if group is None or job_view is None:
        return Selection(group)
    cause = None if group.key in state.viewing else state.board.cause_of.get(job_view.key)
    return Selection(group, job_view, cause, location=first_location(job_view, state.board))


def finding_of(job_view: JobView, board: Board) -> Finding | None:
    if job_view.state in (State.FAILED, State.CANCELLED):
        return explain(job_view, board.fetched)
    if job_view.passed_on_retry and job_view.failed_before:
        return explain_failure(job_view.failed_before, board.fetched)
    return None


def with_test(chosen: Selection, test: FailedTest) -> Selection:
    place = Location(test.path, test.line) if test.path and test.line else chosen.location
    return replace(chosen, test=test, location=place)


def location_of(annotation: Annotation) -> Location | None:
    return Location(annotation.path, annotation.line or 1) if annotation.path else None


def first_location(job_view: JobView, board: Board) -> Location | None:
    finding, cause = finding_of(job_view, board), board.cause_of.get(job_view.key)
    candidates = [
        *(cause.finding.locations if cause and cause.job_views[0] is job_view else ()),
        *(finding.locations if finding else ()),
        *map(location_of, annotations_of(job_view, board.snapshot)),
    ]
    known = [each for each in candidates if each]
    # A place that turns out to be in a library gives way to the next.
    results = {each: board.fetched.get(SnippetAt(each)) for each in known[:4]}
    usable = [each for each, result in results.items() if not (result and result.error)]
    return next(iter(usable or known), None)
