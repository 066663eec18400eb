"""pytest, with xdist and rerunfailures. The summary names a test, and the report above says where."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import merge

from ciwatch.failures.locations import is_library
from ciwatch.failures.runners.output import Output, Row
from ciwatch.failures.runners.runner import Batch, Place, Runner, failure, relative, total
from ciwatch.failures.runners.selecting import paths
from ciwatch.model.failed_tests import FailedTest, Outcome

_START = re.compile(r"={3,} test session starts ={3,}$")
_BANNER = re.compile(
    r"={3,} (FAILURES|ERRORS|PASSES|XFAILURES|RERUNS|[a-z ]+ summary(?: info)?).{0,20} ={3,}$"
)
_END = re.compile(
    r"(?:=+ )?((?:\d+ [a-z]+(?: [a-z]+)?(?:, )?)+|no tests ran) in [\d.]+(?:s| seconds)(?: \([\d:]+\))?(?: =+)?$"
)
_ID = r"(?P<id>[^\s:\[]{1,300}(?::[\\/][^\s:]{1,300})?::\S.*?)"
_WORD = r"(?P<word>FAILED|ERROR|RERUN)"
_SUMMARY = re.compile(r"(FAILED|ERROR|RERUN|SUBFAIL(?:ED)?)(?: ?[\[(].*?[\])](?: \(.*?\))?)? (\S.*)")
_PROGRESS = (
    re.compile(rf"\[gw\d+\](?: \[[ \d%/]+\])? {_WORD} {_ID}$"),
    re.compile(rf"{_ID}(?: <- \S+)? {_WORD}(?: +\[[ \d%/]+\]| +[\d.]+[mu]?s)?$"),
)
_NODE = re.compile(r"[^\s:\[][^:\[]{0,300}(?::[\\/][^:]{1,300})?::\S|\S+\.(?:py|rst|txt|md)$")
_HEADING = re.compile(r"_+ (?:ERROR (at \w+ of|collecting) )?(?![_ ]+$)(\S.*?) _+$")
_REPORT_END = re.compile(r"_+ (?![_ ]+$)\S.* _+$|={3,} .* ={3,}$|-{3,} Captured ")
_FRAME = re.compile(r'(\S+\.\w{1,4}):(\d{1,7}):(?: in \S+| \w+)?$| *File "([^"]+)", line (\d{1,7})')
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception|Warning|Failed)\b")
_REPORT_LINES = 2000


@dataclass
class _Session:
    start: Row
    rows: list[Row] = field(default_factory=list)
    end: Row | None = None


def _read(output: Output) -> Iterator[Batch]:
    if not any(_is_own(row.text) for row in output.marked):
        return
    others = merge(output.search(rb"test session starts"), output.search(rb" in \d+\.\d+(?:s| seconds)"))
    rows = list(dict.fromkeys(merge(output.marked, others)))
    for session in _outermost(rows):
        yield _batch(output, session)


def _is_own(text: str) -> bool:
    if "::" in text or ".py" in text:
        return _mention(text) is not None
    return bool(_BANNER.match(text) or (" in " in text and _END.match(text)))


def _outermost(rows: list[Row]) -> list[_Session]:
    """A session that starts and ends within another is one that a test ran."""
    done: list[_Session] = []
    stack: list[_Session] = []
    for row in rows:
        if _START.match(row.text) or (not stack and _is_own(row.text)):
            stack.append(_Session(row))
        if not stack:
            continue
        if " in " in row.text and _END.match(row.text):
            session = stack.pop()
            session.end = row
            while done and done[-1].start.number > session.start.number:
                done.pop()
            done.append(session)
        else:
            stack[-1].rows.append(row)
    return sorted([*done, *stack], key=lambda session: session.start.number)


def _mention(text: str) -> tuple[str, str, str] | None:
    """The word, the node's id and the message of a line that names a failure."""
    if summary := _SUMMARY.match(text):
        name, message = _split(summary[2])
        return (summary[1], name, message) if _NODE.match(name) else None
    if "::" in text:
        for pattern in _PROGRESS:
            if found := pattern.match(text):
                return found["word"], found["id"], ""
    return None


def _split(text: str) -> tuple[str, str]:
    """Parameters may hold the dash that sets off the message."""
    text = re.sub(r" -(?: ?\.{0,3})$", "", text)
    name, _, message = text.partition(" - ")
    if "[" in name and not name.endswith("]"):
        name, dash, message = text.partition("] - ")
        name += dash[:1]
    return name, message


def _batch(output: Output, session: _Session) -> Batch:
    stop = session.end.number if session.end else output.stop
    mentions: dict[tuple[str, str], tuple[Row, str]] = {}
    for row in session.rows:
        if mention := _mention(row.text):
            word, name, message = mention
            file, colons, rest = name.partition("::")
            mentions["FAILED" if word.startswith("SUB") else word, relative(file) + colons + rest] = (
                row,
                message,
            )
    banner = next((row for row in session.rows if _BANNER.match(row.text)), None)
    headings = _headings(output, banner.number, stop) if banner else {}
    batch = Batch(line=stop, quoted=[range(session.start.number, stop)] if session.end else [])
    for (word, name), (row, message) in mentions.items():
        reports = headings.get((word, _title(name)), [])
        batch.tests.append(_test(output, name, row, message, reports.pop(0) if reports else None))
    if session.end:
        batch.counted = total(session.end.text, "failed|errors?")
        # With `-r` and other letters, or before version 5.4, a failure may have only its report.
        for word, words in (("FAILED", "failed"), ("ERROR", "errors?")):
            missing = total(session.end.text, words) - sum(said == word for said, _ in mentions)
            spare = [(t, row) for (said, t), rows in headings.items() if said == word for row in rows]
            batch.tests += [_test(output, title, row, "", row) for title, row in spare[: max(missing, 0)]]
        if not batch.counted:
            batch.tests.clear()
        if total(session.end.text, "reruns?"):
            batch.tests += _flaky(output, session, {test.name for test in batch.tests})
    return batch


def _title(name: str) -> str:
    """How the heading of a report words a node's id."""
    name, bracket, parameters = name.partition("[")
    return (".".join(name.split("::")[1:]) or name) + bracket + parameters


def _headings(output: Output, start: int, stop: int) -> dict[tuple[str, str], list[Row]]:
    headings: dict[tuple[str, str], list[Row]] = {}
    depth, is_failure = 0, True
    for row in merge(output.search(rb"_ [^_\n]", start, stop), output.search(rb"== ", start, stop)):
        if _START.match(row.text):
            depth += 1
        elif depth:
            depth -= bool(_END.match(row.text))
        elif banner := _BANNER.match(row.text):
            is_failure = banner[1] in ("FAILURES", "ERRORS")
        elif is_failure and (found := _HEADING.match(row.text)):
            title = relative(found[2]) if found[1] == "collecting" else found[2].removeprefix("[doctest] ")
            rows = headings.setdefault(("ERROR" if found[1] else "FAILED", title), [])
            rows += [] if row in rows[-1:] else [row]
    return headings


def _test(output: Output, name: str, row: Row, message: str, heading: Row | None) -> FailedTest:
    file = name.partition("::")[0]
    is_file = "::" not in name and (heading is not row or "collecting" in row.text)
    said, place = _report(output, heading, file) if heading else ("", None)
    # The summary cuts its message to the width of the terminal.
    if not message or (message.endswith("...") and said):
        message = said
    if "::" not in name and not is_file:
        if not place:
            return failure(name, row, message, selector=["-k"])
        title, bracket, parameters = name.partition("[")
        name = f"{place[0]}::{title.replace('.', '::')}{bracket}{parameters}"
    outcome = Outcome.NOT_LOADED if is_file else Outcome.FAILED
    return failure(name, heading or row, message, place or (file, None), outcome=outcome)


def _report(output: Output, heading: Row, file: str) -> tuple[str, Place | None]:
    """The last exception of a chain is the one that failed the test."""
    message, plain, was_marked = "", "", False
    places: list[tuple[str, int]] = []
    for row in output.after(heading, _REPORT_LINES, _REPORT_END):
        text, is_marked = row.text, row.text.startswith("E ")
        if is_marked and (
            not was_marked or (message.startswith("File ") and _EXCEPTION.match(text[1:].strip()))
        ):
            message = text[1:].strip()
        elif is_marked and message.endswith(":"):
            message += " " + text[1:].strip()
        elif frame := _FRAME.match(text):
            places.append((relative(frame[1] or frame[3]), int(frame[2] or frame[4])))
        elif _EXCEPTION.match(text) or text.startswith(("[XPASS", "worker '")):
            plain = text
        was_marked = is_marked or (was_marked and text == "E")
    own = [place for place in places if place[0].endswith(file)]
    own = own or [place for place in places if not is_library(place[0])]
    return message or plain, own[0] if own else None


def _flaky(output: Output, session: _Session, failed: set[str]) -> Iterator[FailedTest]:
    assert session.end
    for row in output.search(rb"RERUN", session.start.number, session.end.number):
        if mention := _mention(row.text):
            file, colons, rest = mention[1].partition("::")
            if (name := relative(file) + colons + rest) not in failed:
                yield failure(name, row, mention[2], (file, None), outcome=Outcome.FLAKY)


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    if nodes := paths(test.name for test in tests if not test.selector):
        yield ["pytest", *nodes]
    if titles := [re.findall(r"\w+", test.name.partition("[")[0]) for test in tests if test.selector]:
        yield ["pytest", "-k", " or ".join(dict.fromkeys(f"({' and '.join(title)})" for title in titles))]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    files = [test.name.partition("::")[0] for test in tests]
    yield ["pytest", *([] if any(test.selector for test in tests) else paths(files))]


RUNNER = Runner(
    "pytest",
    (r"FAIL", r"ERROR(?:S =|\x1b| +\[ *\d| \S+(?:::|\.py)|\n)", r"\d failed"),
    _read,
    _command,
    _broad_command,
)
