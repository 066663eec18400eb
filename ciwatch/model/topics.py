"""The answers that `insight` reads. The queries that fetch them are in `lookups`."""

from collections.abc import Mapping

from ciwatch.model.excerpt import Excerpt, Location
from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.fetched import Topic
from ciwatch.model.runs import Annotation, Artifact, Job, Run
from ciwatch.model.subject import MergeFacts
from ciwatch.model.values import Value, field


class TypicalDuration(Value):
    """A job in recent successful runs: how long it took, and how far into the run it started."""

    seconds: float
    offset: float
    # By a step's name.
    steps: Mapping[str, float] = field(default_factory=dict)


class Snippet(Value):
    """Lines around a location, as of the commit being watched."""

    path: str
    line: int
    first_line: int
    lines: tuple[str, ...]


ANNOTATIONS = Topic[int, tuple[Annotation, ...]]("annotations, by job id")
EXCERPTS = Topic[int, Excerpt]("what the log says, by job id")
ATTEMPTS = Topic[tuple[int, int], tuple[Job, ...]]("jobs, by run id and attempt")
ARTIFACTS = Topic[int, tuple[Artifact, ...]]("artifacts, by run id")
REPLACEMENTS = Topic[int, Run]("the run that superseded one, by its id")
REPORTS = Topic[int, FailedTests]("the failed tests in its reports, by artifact id")
TYPICAL_DURATIONS = Topic[int, Mapping[str, TypicalDuration]]("usual times of jobs, by workflow id")
EARLIER_PUSHES = Topic[str, tuple[Run, ...]]("the runs of earlier pushes, newest first, by head commit")
MERGE_FACTS = Topic[int, MergeFacts]("whether it can merge, by the pull request's number")
QUEUE_RUNS = Topic[int, tuple[Run, ...]]("its latest runs in the merge queue, by the pull request's number")
CHANGED_FILES = Topic[str, frozenset[str]]("the pull request's files, by head commit")
SNIPPETS = Topic[Location, Snippet]("source lines, by location")
