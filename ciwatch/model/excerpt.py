"""The lines of a log that explain a failure."""

from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.values import Value, field

MAX_LINES = 12
MAX_LINE_LENGTH = 200


class Location(Value):
    """A place in a source file, as the tool printed it: the path may be absolute or partial."""

    path: str
    line: int


class Merge(Value):
    """The commit that a pull request's run checked out, and the two that it was made of."""

    commit: str
    head: str
    base: str


class Excerpt(Value):
    """The headline and the few lines of a log that explain its failure, with what else the log shows."""

    headline: str
    lines: tuple[str, ...]
    # Zero-based positions in the log: one for each of `lines`, and the headline's.
    line_numbers: tuple[int, ...]
    headline_number: int
    # Equal for the same failure in another job. None when the text is too generic to compare.
    signature: str | None
    locations: tuple[Location, ...] = ()
    tests: FailedTests = field(default_factory=FailedTests)
    # The step that the lines are from, and its whole `run:` script. Empty for an action, or when not known.
    step: str = ""
    script: str = ""
    # The log stops with no error line and before the job's end, so its last lines may be harmless.
    cut_short: bool = False
    # The headline's line as the log has it, and the last few messages after it in its step.
    whole_line: str = ""
    later_messages: tuple[str, ...] = ()
    # The step that failed printed next to nothing, so the lines are from one that the job survived.
    is_from_earlier_step: bool = False
    # Every error in the failed steps with its values, so that one more than the base has is noticed.
    errors: tuple[str, ...] = ()
    # Keys of the lines that describe the failure. A log that failed in the same way has them all.
    failure_line_keys: frozenset[int] = frozenset()
    # It is from the log's end alone, so its line numbers mean nothing and more may have failed.
    is_partial: bool = False
    merge: Merge | None = None
    # The names of the artifacts that the job says it uploaded.
    uploads: frozenset[str] = frozenset()
