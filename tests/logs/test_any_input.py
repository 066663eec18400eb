"""Seeded property tests: hostile bytes do no harm, and a long line costs no more than a short one."""

import io
import random
import unicodedata

import pytest

from ciwatch.diagnose.rules import RULES
from ciwatch.diagnose.scorer import Scorer
from ciwatch.diagnose.window import EARLY_LINES, SCORED_CHARACTERS, TAIL_LINES
from ciwatch.logs.outline import outline_of
from ciwatch.logs.saved import append_as_utf8
from ciwatch.logs.search import search
from ciwatch.model.errors import UsageError
from ciwatch.model.excerpt import MAX_LINE_LENGTH, MAX_LINES
from tests.support.logs import FIXTURES, excerpt_of, job_log, open_log

PIECES = [
    *b"\x1b \x1b[ \x1b[31m \x1b[38;5; \x1b]52;c; \x1bP \x1bc ^[ ^[[1m".split(),
    *b"\x07 \x08 \x00 \xff \xc2\x9b m ; :".split(),
    *(
        b"\n",
        b"\n",
        b"\r",
        b"\t",
        b" ",
        b"\x0c",
        b"\x1b[" + b"9" * 5000 + b"m",
        "\u202e\u2028\ufeff".encode(),
    ),
    *(
        b"\n##[group]Run x",
        b"\n##[endgroup]",
        b"\n##[error]",
        b"\n##[start-action ",
        b"\nPost job cleanup.\n",
    ),
    b"\n2026-99-04T18:37:31.2728537Z ",
]
TOOL_LINES = [line for path in sorted(FIXTURES.glob("*.txt")) for line in path.read_bytes().splitlines(True)]


def hostile(seed):
    dice = random.Random(seed)
    makers = [lambda: dice.choice(PIECES)] * 3 + [lambda: dice.choice(TOOL_LINES), lambda: dice.randbytes(4)]
    return b"".join(dice.choice(makers)() for _ in range(dice.randrange(200)))


def is_safe(text):
    return not any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") or c == "\u202e" for c in text)


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_any_bytes_give_safe_text_within_bounds(tmp_path, first_seed):
    for seed in range(first_seed, first_seed + 50):
        data = hostile(seed)
        with open_log(tmp_path, data) as log:
            lines = list(log.lines())
            assert len(lines) == len(log) == len(data.splitlines())
            assert all(is_safe(line.text) for line in lines)
            assert all(0 <= span.start < span.end <= len(line.text) for line in lines for span in line.spans)
            assert all(number < len(log) for number in (*search(log, "e"), *outline_of(log).errors))
        if excerpt := excerpt_of(tmp_path, data):
            assert 0 < len(excerpt.lines) == len(excerpt.line_numbers) <= MAX_LINES
            assert list(excerpt.line_numbers) == sorted(set(excerpt.line_numbers))
            for text in (excerpt.headline, *excerpt.lines):
                assert is_safe(text)
                assert 0 < len(text) <= MAX_LINE_LENGTH


def test_any_bytes_are_imported_or_refused(tmp_path):
    outcomes = set()
    for seed in range(100):
        try:
            data = hostile(seed) if seed % 2 else random.Random(seed).randbytes(seed)
            (tmp_path / "log").unlink(missing_ok=True)
            append_as_utf8(io.BytesIO(data), tmp_path / "log", "log")
            outcomes.add("imported")
        except UsageError:
            outcomes.add("refused")
    assert outcomes == {"imported", "refused"}


class CountingScorer(Scorer):
    def __init__(self):
        super().__init__(rule for rules in RULES.values() for rule in rules)
        self.lengths = []

    def classify(self, line):
        self.lengths.append(len(line))
        return super().classify(line)


@pytest.mark.parametrize("unit", ["a", " ", "a.", "/a", "1:", "_ ", "Error", "a > "])
def test_no_rule_sees_more_than_the_start_of_a_long_line(tmp_path, unit):
    scorer = CountingScorer()
    excerpt_of(tmp_path, job_log("error: " + unit * 200_000 + "!"), scorer=scorer)
    assert max(scorer.lengths) <= SCORED_CHARACTERS


def test_a_long_step_is_scored_within_a_budget(tmp_path):
    scorer = CountingScorer()
    excerpt_of(tmp_path, job_log("".join(f"FAIL {n}\n" for n in range(3 * TAIL_LINES))), scorer=scorer)
    assert TAIL_LINES <= len(scorer.lengths) <= TAIL_LINES + EARLY_LINES + 10
