"""pytest, with xdist, rerunfailures and sugar. The summary names a test, and its report says where."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import filterfalse, pairwise

from msgspec import Struct

from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Place, Runner, failure, relative, total
from ciwatch.diagnose.runners.selecting import all_loaded, paths
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import MAX_MESSAGE_CHARACTERS, FailedTest, Outcome
from ciwatch.model.values import field, replace

_START = re.compile(r"={3,} test session starts ={3,}$|Test session starts \(")
_BANNER = re.compile(r"={3,} (FAILURES|ERRORS|PASSES|XFAILURES|RERUNS|[a-z ]{1,20} summary).{0,30} ={3,}$")
_END = re.compile(
    r"(?:=+ )?(?:(?:\d+ [a-z]+(?: [a-z]+)?, )*\d+ [a-z]+(?: [a-z]+)?|no tests ran) in [\d.]+(?:s| seconds)"
    r"(?: \([\d:]+\))?(?: =+)?$|Results \([\d.]+s"
)
_FILE = r"[^\s:\[](?:[^:\[]|:[\\/]){0,300}?\.\w{1,8}"
_NODE = re.compile(rf"(?:{_FILE})?::\S|(?:\S+\.(?:py|rst|txt|md|ipynb)|[\w.-]+/[\w./-]+)$")
_WORD = r"(?P<word>FAILED|ERROR|RERUN)"
_SUMMARY = re.compile(
    rf"(?:{_WORD}|(?:[\[(].{{0,200}}[\])] )?SUBFAIL(?:ED)?(?: ?[\[(].{{0,200}}?[\])]){{0,2}}) (\S.*)"
)
_PROGRESS = (
    re.compile(rf"\[gw\d+\](?: \[[ \d%/]+\])? {_WORD} (?P<id>{_FILE}::\S.*)"),
    re.compile(rf"(?P<id>{_FILE}::\S.*?)(?: <- \S+)? {_WORD}(?: +\[[ \d%/]+\]| +[\d.]+[mu]?s)?$"),
)
_HEADING = re.compile(r"[_―]+ (?:ERROR (at \w+ of|collecting) )?(?![_ ]+$)(\S.*?) [_―]+$")
_REPORT_END = re.compile(r"[_―]+ (?![_ ]+$)\S.* [_―]+$|={3,} .* ={3,}$|-{3,} Captured ")
_FRAME = re.compile(r'(\S+\.\w{1,4}):(\d{1,7}):(?: in \S+| \w+)?$|E? *File "([^"]+)", line (\d{1,7})')
_EXCEPTION = re.compile(r"[\w.]{0,200}(?:Error|Exception|Warning|Failed)\b")
_CRASH = re.compile(r"(?:Fatal Python error|Windows fatal exception): .+|\+{3} Timeout \+{3}")
_TEST_FRAME = re.compile(r' *File "([^"]+)", line (\d{1,7}),? in (test\w*)')
_CALL = re.compile(r"pytest_(?:pyfunc|runtest)_call")
_RUNNING = re.compile(rf"{_FILE}::[^\s\[]+(?:\[.*\])?")
_SESSION_KEYS = (rb"est session starts", rb" in \d+\.\d+ ?s", rb"Results \(", rb"short test summary")
_DASH_AFTER_PARAMETERS = re.compile(r"\](?:@[^\]]{1,100}?)? - ")
_SUBTEST = re.compile(r"^([\w.]+) [\[(].*")
# The last three are from doctest.
_PLAIN_STARTS = ("[XPASS", "worker '", "Expected:", "Expected nothing", "UNEXPECTED EXCEPTION")
_SHORT_SUMMARY = "short test summary"
_REPORT_LINES = 2000
# The selector of a test whose whole id is not known.
_BY_KEYWORD = ("-k",)


class _Session(Struct):
    """One run of pytest. `inner` holds the lines of the runs that its tests started."""

    start: OutputLine
    rows: list[OutputLine] = field(default_factory=list)
    end: OutputLine | None = None
    inner: list[range] = field(default_factory=list)
    has_reports: bool = False


def _read(output: Output) -> Iterator[Batch]:
    batches = []
    if any(_is_own(row.text) for row in output.candidates):
        rows = dict.fromkeys(merge(output.candidates, *map(output.search, _SESSION_KEYS)))
        batches = [_batch(output, session) for session in _outermost(list(rows))]
    yield from batches
    finished = [span for batch in batches for span in batch.quoted]
    for row in output.candidates:
        # A session that outlives a crash, as with xdist, names the test itself.
        if (crash := _CRASH.search(row.text)) and not any(row.number in span for span in finished):
            yield Batch(list(_crashed(output, row, crash[0].strip("+ "))))


def _is_own(text: str) -> bool:
    return bool(_mention(text) or _BANNER.match(text) or _END.match(text))


def _outermost(rows: list[OutputLine]) -> list[_Session]:
    """Return the sessions, without those that start and end within another, which a test ran."""
    done: list[_Session] = []
    stack: list[_Session] = []
    for row in rows:
        # A quiet session has no first line, and shows itself by a second banner.
        opens_reports = "= FAILURES =" in row.text
        starts_quietly = (stack[-1].has_reports and opens_reports) if stack else _is_own(row.text)
        if _START.match(row.text) or starts_quietly:
            stack.append(_Session(row))
        if stack and _END.match(row.text):
            session = stack.pop()
            session.end = row
            while done and done[-1].start.number > session.start.number:
                done.pop()
            done.append(session)
            if stack:
                stack[-1].inner.append(range(session.start.number, row.number))
        elif stack:
            stack[-1].rows.append(row)
            stack[-1].has_reports |= opens_reports
    return sorted([*done, *stack], key=lambda session: session.start.number)


def _mention(text: str) -> tuple[str, str, str] | None:
    """Return the outcome word, node id and message of a line that names a failure. A subtest has no word."""
    if summary := _SUMMARY.match(text):
        name, message = _split(summary[2])
        return (summary["word"] or "", _portable(name), message) if _NODE.match(name) else None
    if "::" in text:
        for pattern in _PROGRESS:
            if found := pattern.match(text):
                return found["word"], _portable(found["id"]), ""
    return None


def _portable(name: str) -> str:
    file, colons, rest = name.partition("::")
    return relative(file) + colons + _without_group(rest)


def _without_group(name: str) -> str:
    """Remove the `@group` that xdist adds under `--dist loadgroup`. An `@` in the parameters stays."""
    end = name.rfind("]") + 1
    return name[:end] + name[end:].partition("@")[0]


def _split(text: str) -> tuple[str, str]:
    """Split a summary line into node id and message. Parameters may hold the dash that separates them."""
    text = re.sub(r" -(?: ?\.{0,3})$", "", text)
    name, _, message = text.partition(" - ")
    if "[" in name and not _without_group(name).endswith("]"):
        dash = _DASH_AFTER_PARAMETERS.search(text)
        return (text[: dash.start() + 1], text[dash.end() :]) if dash else (text, "")
    return name, message


def _mentions(session: _Session) -> dict[tuple[str, str, int], tuple[OutputLine, str]]:
    """Return the line and message of each counted failure, by outcome word, node id and repeat.

    A file that did not load is counted once for each worker.
    """
    mentions = {}
    turns: Counter[tuple[str, str]] = Counter()
    part = ""
    for row in session.rows:
        if banner := _BANNER.match(row.text):
            part = banner[1]
        elif part in ("", _SHORT_SUMMARY) and (mention := _mention(row.text)) and mention[0] != "RERUN":
            word, name, message = mention
            if session.end or "::" in name:
                mentions[word or "FAILED", name, turns[word, name] if word else row.number] = row, message
                turns[word, name] += bool(part)
    return mentions


def _with_error_count(word: str, test: FailedTest) -> FailedTest:
    return replace(test, errors=1) if word == "ERROR" else test


def _batch(output: Output, session: _Session) -> Batch:
    stop = session.end.number if session.end else output.stop
    mentions = _mentions(session)
    headings = _headings(output, session, stop)
    batch = Batch(line=stop, quoted=[range(session.start.number, stop)] if session.end else [])
    for (word, name, _), (row, message) in mentions.items():
        # pytest-sugar calls every failure FAILED.
        reports = headings.get((word, _title(name))) or headings.get(("ERROR", _title(name)))
        batch.tests.append(
            _with_error_count(word, _test(output, name, row, message, reports.pop(0) if reports else None))
        )
    if not session.end:
        return batch
    counts = session.end.text
    if counts.startswith("Results"):
        counts = " ".join(
            row.text for row in output.after(session.end, 1000) if re.match(r" +\d+ \w+$", row.text)
        )
    batch.counted = total(counts, "failed|errors?")
    # With `-r` and other letters, or before version 5.4, a failure may have only its report.
    for word, words in (("FAILED", "failed"), ("ERROR", "errors?")):
        missing = min(
            total(counts, words) - sum(key[0] == word for key in mentions), batch.counted - len(batch.tests)
        )
        spare = [
            (title, row)
            for (heading_word, title), rows in headings.items()
            if heading_word == word
            for row in rows
        ]
        batch.tests += [
            _with_error_count(word, _test(output, title, row, "", row))
            for title, row in spare[: max(missing, 0)]
        ]
    if not batch.counted:
        batch.tests.clear()
    if total(counts, "reruns?"):
        batch.tests += _flaky(output, range(session.start.number, stop), {test.name for test in batch.tests})
    return batch


def _title(name: str) -> str:
    """Return a node id as the heading of its report spells it."""
    name, bracket, parameters = name.partition("[")
    return (".".join(name.split("::")[1:]) or name) + bracket + parameters


def _headings(output: Output, session: _Session, stop: int) -> dict[tuple[str, str], list[OutputLine]]:
    if session.start.text.startswith("Test session"):
        rows = output.search("― ".encode(), session.start.number, stop)
    elif first := next((row.number for row in session.rows if _BANNER.match(row.text)), None):
        rows = merge(output.search(rb"_ [^_\n]", first, stop), output.search(rb"=== ", first, stop))
    else:
        return {}
    headings: dict[tuple[str, str], list[OutputLine]] = {}
    is_failure, inner = True, session.inner[::-1]
    for row in dict.fromkeys(rows):
        while inner and inner[-1].stop < row.number:
            inner.pop()
        if inner and row.number in inner[-1]:
            continue
        if banner := _BANNER.match(row.text):
            is_failure = banner[1] in ("FAILURES", "ERRORS")
        elif is_failure and (found := _HEADING.match(row.text)):
            title = relative(found[2]) if found[1] == "collecting" else found[2].removeprefix("[doctest] ")
            title = _SUBTEST.sub(r"\1", title)
            headings.setdefault(("ERROR" if found[1] else "FAILED", title), []).append(row)
    return headings


def _test(output: Output, name: str, row: OutputLine, message: str, heading: OutputLine | None) -> FailedTest:
    file = name.partition("::")[0]
    is_file = "::" not in name and (heading is not row or "collecting" in row.text)
    report_message, place = _report(output, heading, file) if heading else ("", None)
    # The summary cuts its message to the width of the terminal.
    if not message or (report_message and (is_file or message.endswith(("...", ":")))):
        message = report_message
    if "::" not in name and not is_file:
        if not place:
            return failure(name, row, message, selector=_BY_KEYWORD)
        title, bracket, parameters = name.partition("[")
        name = f"{place[0]}::{title.replace('.', '::')}{bracket}{parameters}"
    outcome = Outcome.NOT_LOADED if is_file else Outcome.FAILED
    return failure(name, heading or row, message, place or (file, None), outcome=outcome)


def _report(output: Output, heading: OutputLine, file: str) -> tuple[str, Place | None]:
    """Return the message and the place in the report under a heading."""
    texts = [row.text for row in output.after(heading, _REPORT_LINES, _REPORT_END)]
    frames = filter(None, map(_FRAME.match, texts))
    places = [(relative(frame[1] or frame[3]), int(frame[2] or frame[4])) for frame in frames]
    own = [place for place in places if place[0].endswith(file)]
    own = own or [place for place in places if not is_library(place[0])]
    return _prefixed_message(texts) or _plain_message(texts), own[0] if own else None


def _has_prefix(text: str) -> bool:
    return text[:2] in ("E ", "E")


def _prefixed_message(texts: list[str]) -> str:
    """Return the message of the last block of `E` lines: in a chain, that exception failed the test."""
    message = ""
    for previous, text in pairwise(["", *texts]):
        if not _has_prefix(text):
            continue
        error = text[1:].strip()
        if not _has_prefix(previous) or (message.startswith("File ") and _EXCEPTION.match(error)):
            message = error
        elif message.endswith(":"):
            message = f"{message} {error}".strip()
    return message


def _plain_message(texts: list[str]) -> str:
    """Return the last message without an `E` before it, as doctest and `--tb=native` print them."""
    message = ""
    for text in filterfalse(_has_prefix, texts):
        wants_values = message.startswith("Expected") and len(message) < MAX_MESSAGE_CHARACTERS
        if _EXCEPTION.match(text) or text.startswith(_PLAIN_STARTS):
            message = text
        elif wants_values and not _FRAME.match(text):
            message += f" {text}"
    return message


def _flaky(output: Output, lines: range, failed: set[str]) -> Iterator[FailedTest]:
    for row in output.search(rb"RERUN", lines.start, lines.stop):
        if (mention := _mention(row.text)) and (name := mention[1]) not in failed:
            yield failure(name, row, mention[2], (name.partition("::")[0], None), outcome=Outcome.FLAKY)


def _crashed(output: Output, row: OutputLine, message: str) -> Iterator[FailedTest]:
    """Yield the test in which the interpreter died, which the stack shows next to pytest's call of it."""
    stack = list(output.after(row, 400))
    call = next((index for index, below in enumerate(stack) if _CALL.search(below.text)), None)
    if call is None:
        return
    # A crash lists the innermost frame first, and pytest-timeout last.
    inner = stack[call:] if message == "Timeout" else stack[:call][::-1]
    if not (frame := next(filter(None, (_TEST_FRAME.match(below.text) for below in inner)), None)):
        return
    place = frame[1], int(frame[2])
    for above in (row, *output.before(row, 3)):
        if (running := _RUNNING.match(above.text)) and frame[3] in running[0]:
            yield failure(_portable(running[0]), row, message, place)
            return
    file = relative(frame[1]).rpartition("site-packages/")[2]
    yield failure(f"{file}::{frame[3]}", row, message, place, _BY_KEYWORD)


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    if nodes := paths(test.name_in_package for test in tests if test.selector != _BY_KEYWORD):
        goes_on = len(nodes) > 1 and not all_loaded(tests)
        yield ["pytest", *(["--continue-on-collection-errors"] if goes_on else []), *nodes]
    titles = [
        re.findall(r"\w+", _title(t.name_in_package.partition("[")[0]))
        for t in tests
        if t.selector == _BY_KEYWORD
    ]
    if choices := dict.fromkeys(f"({' and '.join(title)})" for title in titles if title):
        yield ["pytest", "-k", " or ".join(choices)]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    is_placed = all(test.selector != _BY_KEYWORD for test in tests)
    yield ["pytest", *paths(test.name_in_package.partition("::")[0] for test in tests if is_placed)]


_TRIGGERS = (
    "FAIL",
    r"ERROR(?:S =|\x1b| +\[ *\d| [\w.\\/-]+(?:::|\.py|\n| - )|\n)",
    "Fatal Python e",
    "Windows fatal e",
    r"\+ Timeout \+",
)
RUNNER = Runner("pytest", (*_TRIGGERS, *SOME_FAILED, r"\d rerun"), _read, _command, _broad_command)
