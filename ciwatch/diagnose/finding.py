"""The account of one failure: its headline, its lines and its tests."""

from collections.abc import Hashable

from ciwatch.diagnose.endings import EndingKind, read_ending
from ciwatch.diagnose.signature import short_name
from ciwatch.model.excerpt import MAX_LINE_LENGTH, MAX_LINES, Excerpt, Location
from ciwatch.model.failed_tests import FailedTest, FailedTests
from ciwatch.model.runs import Annotation
from ciwatch.model.text import shorten
from ciwatch.model.values import Value, field, replace


class Finding(Value):
    kind: EndingKind
    headline: str
    lines: tuple[str, ...] = ()
    # Equal for the same failure. None when all that is known is generic.
    signature: str | None = None
    locations: tuple[Location, ...] = ()
    # Something better may still come.
    loading: bool = False
    # Its log has not been asked for, and nothing else tells it from other failures.
    unread: bool = False
    # Why the log adds nothing.
    remark: str = ""
    tests: FailedTests = field(default_factory=FailedTests)
    tests_are_from_reports: bool = False
    excerpt: Excerpt | None = None

    @property
    def identity(self) -> Hashable:
        """Equal for the same failures, in any order. None when all that is known is generic."""
        if self.tests.failed:
            return self.kind, self.tests.names, self.tests.unnamed
        return (self.kind, self.signature) if self.signature else None

    @property
    def step(self) -> str:
        return self.excerpt.step if self.excerpt else ""

    @property
    def script(self) -> str:
        return self.excerpt.script if self.excerpt else ""

    def led_by(self, test: FailedTest) -> "Finding":
        """For a test that the log's excerpt is not about."""
        place = (Location(test.path, test.line),) if test.path and test.line else ()
        said = (
            f"{test.message} · {short_name(test.name)}" if test.message else f"{short_name(test.name)} failed"
        )
        return replace(
            self,
            headline=shorten(said, MAX_LINE_LENGTH),
            lines=clipped_lines(f"{test.name}\n{test.message}"),
            locations=place,
        )


def finding_in(excerpt: Excerpt) -> Finding:
    finding = Finding(EndingKind.ERROR, excerpt.headline, excerpt.lines, excerpt.signature, excerpt.locations)
    # A runner that is shut down may say so in the log alone.
    ending = read_ending((Annotation("failure", excerpt.headline),))
    if ending and ending.kind in (EndingKind.TIMEOUT, EndingKind.RUNNER):
        finding = replace(finding, kind=ending.kind, headline=ending.headline, signature=ending.headline)
    return replace(finding, tests=excerpt.tests, excerpt=excerpt)


def clipped_lines(text: str) -> tuple[str, ...]:
    return tuple(shorten(line, MAX_LINE_LENGTH) for line in text.split("\n") if line.strip())[:MAX_LINES]
