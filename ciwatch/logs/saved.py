"""Turns logs as people save them back into the form that GitHub serves: one UTF-8 file for each job."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from ciwatch.logs import file
from ciwatch.logs.decoding import decode
from ciwatch.logs.scanning import yield_or_cancel
from ciwatch.model.errors import UsageError
from ciwatch.model.text import clean

_CHUNK_BYTES = 256 * 1024
_MOST_JOBS = 1000
_STAMP = r"\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
_COLUMNS = re.compile(rf"(?!{_STAMP})([^\t\n]{{1,500}})\t([^\t\n]{{1,500}})\t({_STAMP})?")


class NotTextError(UsageError):
    """A saved log is a binary file."""


class EmptyLogError(UsageError):
    """A saved log has no text."""


def append_as_utf8(source: BinaryIO, destination: Path, name: str) -> None:
    """Append a saved log to `destination` as UTF-8 with LF endings. Errors call the source `name`.

    Copying from a web page or a terminal adds no-break spaces and spaces at the ends of lines, so those go.
    """
    texts = decode(iter(partial(source.read, _CHUNK_BYTES), b""))
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    has_text, held_spaces = False, ""
    with destination.open("ab") as output:
        for text in texts:
            if not has_text and "\0" in text[:100]:
                raise NotTextError(
                    f"{clean(name)} is not text; give a job's log, a run's log zip or a test report."
                )
            has_text = has_text or bool(text.strip())
            text = held_spaces + newlines.decode(text).replace("\xa0", " ")
            # Whether the last spaces end a line shows only in the next chunk.
            body = text.rstrip(" ")
            held_spaces = text[len(body) :][:_CHUNK_BYTES]
            output.write(_without_trailing_spaces(body).encode())
            if output.tell() > file.MAX_BYTES:
                raise file.too_large(clean(name))
            yield_or_cancel()
    if not has_text:
        raise EmptyLogError(f"{clean(name)} is empty; save it again once the job has ended.")


def _without_trailing_spaces(text: str) -> str:
    return "\n".join(line.rstrip(" ") for line in text.split("\n")) if " \n" in text else text


def split_by_job(path: Path) -> dict[str, Path]:
    """Split the output of `gh run view --log` into a plain log for each job. Return none for other files."""
    with path.open(encoding="utf-8", newline="\n") as source:
        lines = iter(partial(source.readline, _CHUNK_BYTES), "")
        head = list(islice(lines, 50))
        return _split(head, lines, path) if _is_from_gh(head) else {}


def _is_from_gh(head: list[str]) -> bool:
    """Return whether lines start with gh's job and step columns. Tabs prove nothing: `go test` has them."""
    found = [_COLUMNS.match(line) for line in head]
    columns = {each.group(1, 2) if each else None for each in found[:5]}
    is_alike = len(found) > 2 and len(columns) == 1 and None not in columns
    return is_alike or any(each and (each[3] or each[2] == "UNKNOWN STEP") for each in found)


def _split(head: list[str], rest: Iterator[str], path: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    job = None
    with ExitStack() as current:
        for lines in (head, rest):
            for line in lines:
                found = _COLUMNS.match(line)
                if found and found[1] != job and len(paths) < _MOST_JOBS:
                    job = found[1]
                    current.close()
                    own = paths.setdefault(clean(job), path.with_name(f"{path.name}.{len(paths)}"))
                    output = current.enter_context(own.open("a", encoding="utf-8", newline=""))
                if job is not None:
                    output.write(line[found.end(2) + 1 :] if found else line)
    return paths
