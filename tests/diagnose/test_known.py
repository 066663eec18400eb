import pytest

from ciwatch.diagnose.changes import changes_between
from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.diagnose.known import line_set_of
from tests.diagnose.tools import TOOLS
from tests.support.logs import fixture, job_log, open_log, stamped


def known(folder, content):
    with open_log(folder, content) as log:
        return line_set_of(log)


def headline(folder, green, red):
    with open_log(folder, job_log(red)) as log:
        return find_excerpt(log, known=known(folder, job_log(green, ending="done"))).headline


@pytest.mark.parametrize(
    ("green", "red"),
    [
        ("took 950ms", "took 1m 3.2s"),
        ("[18:37:31] got 12 kB at 900 kB/s", "[09:01:02] got 1.4 MB at 12 MB/s"),
        ("HEAD is now at de0fac2", "HEAD is now at 57e3a1b"),
        ("id 8b725a07-b4c9-4c3a-a439-3ff7e64246a0", "id d83d9329-abcd-4810-88aa-1d86f10097a7"),
        ("writing /tmp/tmpx_k2qz/cart.py", "writing /tmp/tmpmw9rrt/cart.py"),
        ("built Mon Nov  2 18:37:31 UTC 2026", "built Tue Dec 15 09:01:02 UTC 2026"),
        ("ok  \tshop\t0.1s", "ok      shop    12.0s"),
        ("##[group]\x1b[36;1mmake check\x1b[0m", "make check"),
        ("anything", ""),
    ],
)
def test_times_numbers_and_ids_do_not_make_a_line_new(tmp_path, green, red):
    assert not known(tmp_path, stamped(green)).is_new(red)


@pytest.mark.parametrize(
    ("green", "red"),
    [("test_a ... ok", "test_b ... ok"), ("✓ totals", "✗ totals"), ("3 passed", "3 passed, 1 failed")],
)
def test_other_words_do(tmp_path, green, red):
    assert known(tmp_path, stamped(green)).is_new(red)


def test_no_line_is_new_against_its_own_log(tmp_path):
    odd = [
        "\ufeff2026-11-04T18:37:31.272Z another stamp",
        "2026-11-04T18:37:31.2728537Z 2026-11-04T18:37:31.2728537Z two stamps",
        "##[start-action display=Build;id=a]",
        "##[error]^[[31mspelled^[[0m",
        "a class ^[[a-z]",
        "\x1b[2K\x1b[1Gmoved\x00 ab\bc",
        "long " + "word\t" * 3000,
        "longer " + "x" * 100_000,
    ]
    content = "\n".join(odd).encode() + b"\n\xff broken\r\n" + job_log("".join(map(fixture, TOOLS))).encode()
    with open_log(tmp_path, content) as log:
        lines = line_set_of(log)
        assert [line.text[:40] for line in log.lines() if lines.is_new(line.text)] == []


def test_closing_a_log_ends_its_scans(tmp_path):
    with open_log(tmp_path, stamped("git version 2.1")) as log:
        pass
    assert line_set_of(log).is_new("git version 2.1")
    assert changes_between(log, log) == ()


@pytest.mark.parametrize("order", ["{0}\n{1}", "{1}\n{0}"])
@pytest.mark.parametrize("cause", ["cannot open the till", "prices.csv has 3 columns"])
def test_an_error_that_the_green_log_has_too_gives_way(tmp_path, order, cause):
    noise = "ConnectionError: telemetry server {} is away"
    assert headline(tmp_path, noise.format(1), order.format(noise.format(2), cause)) == cause


def test_a_known_line_leads_when_nothing_is_new(tmp_path):
    message = "error: coverage is {}%"
    assert headline(tmp_path, message.format(91), message.format(75)) == message.format(75)
