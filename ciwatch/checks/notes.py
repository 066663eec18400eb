"""What there is to say of a job beyond its state, as values. `wording/checks.py` has the sentences."""

from enum import Enum, auto

from ciwatch.model.values import Value


class NoteKind(Enum):
    """Why a job, or the placeholder for a run or a check, is in its state."""

    NOT_REPORTED = auto()
    ALLOWED_TO_FAIL = auto()
    ALLOWED_TO_FAIL_BUT_REQUIRED = auto()
    NEVER_STARTED = auto()
    RUN_ENDED_FIRST = auto()
    WAITS_FOR_TIMER = auto()
    # These name a conclusion or some jobs.
    UNKNOWN_CONCLUSION = auto()
    WAITS_FOR_JOBS = auto()
    NEED_FAILED = auto()
    NEED_CANCELLED = auto()
    # These name runs of the series.
    FROM_OLDER_RUN = auto()
    NOT_REACHED_AGAIN = auto()
    # These are for a run's placeholder.
    RUN_FAILED_OUTSIDE_JOBS = auto()
    RUN_NEEDS_MAINTAINER = auto()
    RUN_WAITS_FOR_APPROVAL = auto()
    RUN_QUEUED = auto()
    RUN_STARTED = auto()
    RUN_ENDED_WITHOUT_JOBS = auto()
    RUN_OVERTAKEN = auto()


class Note(Value):
    """One remark on a job, with the names or numbers that its kind needs."""

    kind: NoteKind
    names: tuple[str, ...] = ()
