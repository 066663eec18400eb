import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ciwatch.logs import file
from ciwatch.logs.line import CLIP_MARK, MAX_LINE_CHARACTERS, AnsiStyle, Marker, Span, parse_line
from ciwatch.logs.scanning import scan
from ciwatch.logs.search import search
from ciwatch.model.errors import TooLargeError, UsageError
from tests.support.logs import open_log, stamped

STAMP = "2026-11-04T18:37:31.2728537Z"


@pytest.mark.parametrize("colours", [True, False])
@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (f"\ufeff{STAMP} after a BOM", "after a BOM"),
        (f"{STAMP} {STAMP} twice", "twice"),
        (STAMP, ""),
        ("^[[31mspelled^[[0m out", "spelled out"),
        ("grep '^[a-z]'", "grep '^[a-z]'"),
        ("a\x00b\x1b[2Kc\x1b]52;c;ZXZpbA==\x07d\u202ee", "abcde"),
        ("10%\b\b\b99%", "99%"),
        ("a\x1b[1mb\tc", "ab  c"),
        ("##[start-action display=Set up%3B go;id=x]", "Set up; go"),
    ],
)
def test_text_is_plain(raw, text, colours):
    assert parse_line(raw, colours=colours).text == text


def test_a_line_has_a_stamp_a_marker_and_colours():
    line = parse_line(f"{STAMP} ##[error]\x1b[1;31mno\x1b[22;38;2;1;2;999m way\x1b[m!")
    assert (line.stamp, line.marker, line.text) == (STAMP, Marker.ERROR, "no way!")
    assert line.spans == (Span(0, 2, AnsiStyle(1, bold=True)), Span(2, 6, AnsiStyle((1, 2, 255))))


@pytest.mark.parametrize("block_bytes", [8, 9, 10, 11, 1000])
def test_every_line_ending_counts_wherever_a_block_ends(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(file, "BLOCK_BYTES", block_bytes)
    with open_log(tmp_path, b"one\r\ntwo\rseventh\r\n\nbad \xff\nlast") as log:
        expected = ["one", "two", "seventh", "", "bad \ufffd", "last"]
        assert [line.text for line in log.lines()] == expected
        assert [log.line(number).text for number in range(len(log))] == expected
        assert [line.text for line in log.lines(1, 3)] == expected[1:3]


def test_a_huge_line_is_clipped_and_marked(tmp_path):
    with open_log(tmp_path, "first\n" + "\x1b[31mx\x1b[0m" * 100_000 + "\nlast\n") as log:
        assert log.line(1).text == "x" * MAX_LINE_CHARACTERS + CLIP_MARK
        assert (len(log), log.line(2).text) == (3, "last")


def test_a_log_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_BYTES", 10)
    with pytest.raises(TooLargeError, match="browser"):
        open_log(tmp_path, "x" * 11)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"gone\.log"):
        file.LogFile(tmp_path / "gone.log")


def test_two_threads_read_the_right_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "BLOCK_BYTES", 16)
    numbers = [number * 37 % 500 for number in range(500)]
    with open_log(tmp_path, "".join(f"{n}\n" for n in range(500))) as log, ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda number: int(log.line(number).text), numbers)) == numbers


def test_a_reader_that_outlives_the_file_sees_nothing(tmp_path):
    with open_log(tmp_path, "one\n") as log:
        pass
    assert log.line(0).text == ""


@pytest.mark.parametrize(
    ("needle", "lines"),
    [("2 FAILED", [0, 1]), ("größe", [2]), ("2026", [3]), ("group", []), ("a.*b", [4]), ("", [])],
)
def test_search_sees_what_the_reader_sees(tmp_path, needle, lines):
    content = stamped("2 \x1b[31mfailed\x1b[0m", "2 ^[[1mFailed", "GRÖßE", "##[group]in 2026", "a.*b", "axb")
    with open_log(tmp_path, content) as log:
        assert list(search(log, needle)) == lines


async def test_a_scan_that_nobody_waits_for_stops(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "BLOCK_BYTES", 4)
    begun, abandoned, ended, found = threading.Event(), threading.Event(), threading.Event(), []

    def work(log):
        begun.set()
        abandoned.wait()
        try:
            found.extend(search(log, "hit"))
        finally:
            ended.set()

    with open_log(tmp_path, "hit\n" * 100) as log:
        task = asyncio.create_task(scan(work, log))
        await asyncio.to_thread(begun.wait)
        task.cancel()
        await asyncio.wait([task])
        abandoned.set()
        await asyncio.to_thread(ended.wait)
        assert (found, len(await scan(search, log, "hit"))) == ([], 100)
