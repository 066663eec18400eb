"""One failed case of a JUnit report, with what can be read from it in any dialect."""

import re
from collections.abc import Iterable
from itertools import dropwhile

from ciwatch.diagnose.locations import is_library, locations_in
from ciwatch.diagnose.runners.runner import Place, relative
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import Value

_NO_MESSAGE = re.compile(r"(?i)(?:(?:test|collection) )?(?:fail(?:ed|ure)?|error|null|none)?\.?")
_HAS_WORD = re.compile(r"\w")
_EXCEPTION = re.compile(r"[\w.$:\\]{0,200}(?:Error|Exception|Failure)\b")
_INTRODUCED_LINES = 3
_PLACE_LINES = 60


class Case(Value):
    """A failed `testcase` element and its surroundings.

    `suites` runs from the outermost to the case's own. `dialect_markers` come from the attributes and
    properties around it, and show which tool wrote the report.
    """

    name: str
    classname: str
    suites: tuple[str, ...]
    attributes: dict[str, str]
    dialect_markers: frozenset[str]
    host: str
    file: str
    # Of its `failure` or `error` element.
    message: str
    type: str
    text: str
    output: str
    outcome: Outcome

    @property
    def suite(self) -> str:
        return self.suites[-1] if self.suites else ""

    def best_message(self) -> str:
        """Return the case's message, taken from its text or type if the attribute is empty or generic."""
        message = "" if _NO_MESSAGE.fullmatch(self.message.strip()) else statement(self.message)
        if message and _EXCEPTION.fullmatch(self.type) and not _EXCEPTION.match(message):
            # The text has the exception as the runner prints it, which the type may only resemble.
            own = next((line for line in self.text.split("\n") if _EXCEPTION.match(line.strip())), "")
            return f"{own.partition(': ')[0].strip()}: {message}" if message[:20] in own else message
        lines = self.text.split("\n")
        if self.text.lstrip().startswith("Traceback "):
            lines = list(dropwhile(lambda line: not line or line.startswith(("Traceback ", " ")), lines))
        return message or statement("\n".join(lines)) or self.type or self.message

    def place(self, file: str = "") -> Place | None:
        """Return where the case failed in its own file, or else where it is declared."""
        file = relative(file or self.file)
        line = self.attributes.get("line", "")
        declared = (file, int(line[:9]) if line.isdecimal() else None) if file else None
        found = place_in(self.text or self.message, file)
        return found if found and (not file or found[0].endswith(file)) else declared

    def test(
        self,
        name: str,
        runner: str = "",
        selector: Iterable[str] = (),
        message: str = "",
        place: Place | None = None,
        is_loaded: bool = True,
    ) -> FailedTest:
        """Return the case as a `FailedTest`, with its own message and place unless others are given."""
        path, line = place or self.place() or (None, None)
        outcome = self.outcome if is_loaded else Outcome.NOT_LOADED
        return FailedTest(
            name, outcome, message or self.best_message(), runner, path, line, None, tuple(selector)
        )


def statement(text: str) -> str:
    """Return the first line, with the next ones if it only introduces them or gives one of two values."""
    lines = [line.strip() for line in text.split("\n", 40)[:40] if _HAS_WORD.search(line)]
    if not lines:
        return ""
    if not lines[0].endswith(":") and not lines[0].lower().startswith("expected: "):
        return lines[0]
    rest = [line for line in lines[1:_INTRODUCED_LINES] if not line.startswith(("at ", "(", "+ expected"))]
    return " ".join([lines[0], *rest])


def place_in(text: str, file: str = "") -> Place | None:
    """Return the first place that the text names in `file`, else the first in the project."""
    lines = text.split("\n")
    own = [line for line in lines if file and file.rpartition("/")[2] in line][:_PLACE_LINES]
    for line in (*own, *lines[:_PLACE_LINES]):
        if not is_library(line) and (found := locations_in(line)):
            path = relative(found[0].path.removeprefix("///"))
            return (file if line in own and file.endswith(path) else path), found[0].line
    return None
