"""The lines of a log that explain a failure."""

from enum import Enum, auto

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


class OutageKind(Enum):
    """What a failed step shows of trouble that is not the project's."""

    RUNNER = auto()
    # It gave up on a temporary error from an outside service, while fetching or uploading.
    SERVICE = auto()
    # There are signs of that, and no more.
    SUSPECTED = auto()


class Outage(Value):
    """Trouble with the runner or a service, in a clause such as "tools.example answered 503"."""

    kind: OutageKind
    text: str
    hosts: tuple[str, ...] = ()


class StepError(Value):
    """One error of a step. The signature is that of an `Excerpt`."""

    headline: str
    signature: str | None


class FailedStep(Value):
    """What blame needs to know of one step that failed."""

    name: str
    # Its lines in the log.
    start: int
    stop: int
    script: str = ""
    action: str = ""
    # The lines that explain this step alone. It has none if it printed nothing.
    excerpt: "Excerpt | None" = None
    # Its leading error, and then the first in each of a few other files.
    errors: tuple[StepError, ...] = ()
    # Where the errors are, without stack frames.
    places: tuple[Location, ...] = ()
    # Four-byte checksums of lines without their noise: those that another step must have among its own to
    # have failed in the same way, and those of this step.
    required_checksums: bytes = b""
    checksums: bytes = b""
    outage: Outage | None = None
    # It only fetches, installs or uploads, so its result can change with no change to the repository.
    only_fetches: bool = False
    reports_advisory: bool = False
    # A package, an image or a file that it asked for is not published, and may have been withdrawn.
    is_download_missing: bool = False
    # It ended for want of a secret, a permission or a lock, which are the runner's and not the code's.
    lacks_access: bool = False
    # The number of tests in each summary that a runner printed, which tells roughly how far it got.
    tallies: tuple[int, ...] = ()
    stopped_early: bool = False

    @property
    def signature(self) -> str | None:
        """The signature of its leading error."""
        return self.errors[0].signature if self.errors else None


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
    # Each step that failed, in order, and the number of further ones that could not be told apart in the log.
    failed_steps: tuple[FailedStep, ...] = ()
    steps_not_found: int = 0
    # It is from the log's end alone, so its line numbers mean nothing and more may have failed.
    is_partial: bool = False
    merge: Merge | None = None
    # The names of the artifacts that the job says it uploaded.
    uploads: frozenset[str] = frozenset()
