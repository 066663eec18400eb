"""What is known of one job's failure: its headline, its lines and its tests."""

import re
from collections.abc import Hashable
from functools import lru_cache

from ciwatch.diagnose.endings import EndingKind, read_ending
from ciwatch.diagnose.matchers import values_first
from ciwatch.diagnose.signature import short_name, stable_form
from ciwatch.model.excerpt import MAX_LINE_LENGTH, MAX_LINES, Excerpt, FailedStep, Location
from ciwatch.model.failed_tests import FailedTest, FailedTests
from ciwatch.model.runs import Annotation
from ciwatch.model.text import shorten
from ciwatch.model.values import Value, field, replace

_COMPARED_CHARACTERS = 40


class Finding(Value):
    """The description of one job's failure, from its log, its test reports or its annotations."""

    kind: EndingKind
    headline: str
    lines: tuple[str, ...] = ()
    # Equal for the same failure. None when all that is known is generic.
    signature: str | None = None
    locations: tuple[Location, ...] = ()
    # More is being fetched, which may change this finding.
    loading: bool = False
    # Its log has not been asked for, and nothing else distinguishes it from other failures.
    unread: bool = False
    # A note for the user on why the log could not be used.
    remark: str = ""
    tests: FailedTests = field(default_factory=FailedTests)
    tests_are_from_reports: bool = False
    excerpt: Excerpt | None = None

    @property
    def identity(self) -> Hashable:
        """Return a key that is equal for the same failures in any order, or None if they are generic."""
        has_several = len(self.failed_steps) > 1
        others = tuple(step.signature for step in self.failed_steps if has_several and step.name != self.step)
        if self.tests.failed:
            return self.kind, self.tests.names, self.tests.unnamed, _messages_key(self.tests), others
        return (self.kind, self.signature, others) if self.signature else None

    @property
    def failed_steps(self) -> tuple[FailedStep, ...]:
        return self.excerpt.failed_steps if self.excerpt else ()

    @property
    def step(self) -> str:
        return self.excerpt.step if self.excerpt else ""

    @property
    def script(self) -> str:
        return self.excerpt.script if self.excerpt else ""

    def with_leading_test(self, test: FailedTest) -> "Finding":
        """Return a copy whose headline, lines and place are this test's instead of the excerpt's."""
        place = (Location(test.path, test.line),) if test.path and test.line else ()
        name = short_name(test.name)
        headline = f"{name}: {values_first(test.message)}" if test.message else f"{name} failed"
        return replace(
            self,
            headline=shorten(headline, MAX_LINE_LENGTH),
            lines=clipped_lines(f"{test.name}\n{test.message}"),
            locations=place,
        )

    def with_leading_step(self, step: FailedStep) -> "Finding":
        """Return a copy whose headline, lines and place are those of another step that failed."""
        own = step.excerpt
        if own is None or self.excerpt is None or step.name == self.step:
            return self
        excerpt = replace(
            self.excerpt,
            headline=own.headline,
            lines=own.lines,
            line_numbers=own.line_numbers,
            headline_number=own.headline_number,
            step=step.name,
            script=step.script,
        )
        return replace(self, headline=own.headline, lines=own.lines, locations=own.locations, excerpt=excerpt)


def _messages_key(tests: FailedTests) -> Hashable:
    """Return a key that differs where the same tests fail in another way, but not for other numbers."""
    return tests.error_types, _without_numbers(tests.first_by_name.message)


@lru_cache(maxsize=1024)
def _without_numbers(message: str) -> str:
    # Runners cut a long message at the terminal's width, so only its start is compared.
    return re.sub(r"[\d.#-]+", "", stable_form(message))[:_COMPARED_CHARACTERS]


def finding_in(excerpt: Excerpt) -> Finding:
    """Return the finding that a log's excerpt gives."""
    finding = Finding(EndingKind.ERROR, excerpt.headline, excerpt.lines, excerpt.signature, excerpt.locations)
    # A runner that is shut down may say so in the log alone.
    ending = read_ending((Annotation("failure", excerpt.headline),))
    if ending and ending.kind in (EndingKind.TIMEOUT, EndingKind.RUNNER):
        finding = replace(finding, kind=ending.kind, headline=ending.headline, signature=ending.headline)
    return replace(finding, tests=excerpt.tests, excerpt=excerpt)


def clipped_lines(text: str) -> tuple[str, ...]:
    """Return the text's non-blank lines, cut to the size of an excerpt."""
    return tuple(shorten(line, MAX_LINE_LENGTH) for line in text.split("\n") if line.strip())[:MAX_LINES]
