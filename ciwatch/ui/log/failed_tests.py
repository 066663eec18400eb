"""The failed tests of a report, as a list."""

from collections.abc import Iterator
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Static

from ciwatch.model.errors import UsageError
from ciwatch.model.failed_tests import FailedTest, FailedTests, Outcome
from ciwatch.model.state import State
from ciwatch.ui import keys
from ciwatch.ui.filtering import has_words
from ciwatch.ui.lines import wrap
from ciwatch.ui.screens.dialog import Dialog, ScrollableText
from ciwatch.ui.screens.page import ListPage
from ciwatch.ui.widgets.canvas import Banner
from ciwatch.ui.widgets.failed_test import spans_of_test
from ciwatch.ui.widgets.prompt import Prompt
from ciwatch.ui.widgets.rows import Row
from ciwatch.wording import failures
from ciwatch.wording.marks import RETRIED_MARK, STATE_MARKS

_DETAIL_LINES = 4


def _full_text(test: FailedTest) -> str:
    place = f"  {test.path}:{test.line or 1}" if test.path else ""
    return f"{test.name}{place}\n{failures.message_of(test)}"


class TestsScreen(ListPage[FailedTest]):
    """A list of failed tests, with the start of the selected one's message below."""

    BINDINGS = [keys.OPEN, keys.FILTER, keys.COPY, keys.REPRODUCE]

    def __init__(self, name: str, tests: FailedTests) -> None:
        super().__init__()
        self._title, self._tests, self._words = name, tests, ""
        self._detail = Banner()

    def compose(self) -> ComposeResult:
        yield from (self.banner, Container(self.rows, id="body"), self._detail, self.key_bar)

    def hints(self) -> list[Binding]:
        return [keys.OPEN, keys.REPRODUCE, keys.COPY, keys.FILTER, keys.HELP, self.exit_key]

    def draw_bars(self) -> None:
        super().draw_bars()
        count = self._tests.named + self._tests.unnamed
        self.banner.set_lines([([(f" {self._title}", "strong"), (f"  {count:,} failed", "muted")], "bar")])
        test = self.rows.item or next(iter(self._tests.tests), None)
        lines = wrap(_full_text(test), self.app.size.width - 2) if test else []
        self._detail.set_lines(
            [([(f" {line}", "")], "bar") for line in [*lines, *[""] * _DETAIL_LINES][:_DETAIL_LINES]]
        )

    def build(self, width: int) -> Iterator[Row[FailedTest]]:
        tests = [each for each in self._tests.tests if has_words(f"{each.name} {each.message}", self._words)]
        name_width = min(max((len(each.name) for each in tests), default=0), width * 6 // 10)
        for test in tests:
            mark = RETRIED_MARK if test.outcome is Outcome.FLAKY else STATE_MARKS[State.FAILED]
            yield Row(partial(spans_of_test, test, mark, 2, name_width, with_message=True), test.name, test)
        if not tests:
            yield Row([("No test matches." if self._tests.tests else "No test failed.", "muted")])

    @property
    def _test(self) -> FailedTest:
        if self.rows.item is None:
            raise UsageError("There is no test here.")
        return self.rows.item

    async def action_filter(self) -> None:
        def filter_by(words: str) -> None:
            self._words = words
            self.rows.rebuild()
            self.draw_bars()

        await Prompt(self.rows, self._words, filter_by).open_in(self)

    def action_open(self) -> None:
        """Show the test's whole message, since a report has no log to open."""
        whole = ScrollableText(Static(_full_text(self._test), markup=False))
        self.app.push_screen(Dialog("Test", [keys.DOWN, keys.BACK], whole, wide=True))

    def action_copy(self) -> None:
        self.app.copy(self._test.name)

    def action_reproduce(self) -> None:
        if not (command := failures.command_of([self._test])):
            raise UsageError("The report does not tell which runner wrote it; y copies the test's name.")
        self.app.copy(command)
