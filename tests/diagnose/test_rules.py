"""Every alternative of every rule is needed by a line that a tool prints."""

import re
from pathlib import Path

import pytest

from ciwatch.diagnose.rules import ANYWHERE, RULES
from ciwatch.diagnose.scorer import default_scorer
from ciwatch.logs.line import parse_line

FOLDER = Path(__file__).parent
_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|.")


def examples():
    """The lines of `rule_examples.txt`, each with the kind that its section's heading gives."""
    for block in (FOLDER / "rule_examples.txt").read_text(encoding="utf-8").strip().split("\n\n")[1:]:
        heading, *lines = block.split("\n")
        yield from ((heading.removeprefix("# "), line) for line in lines)


def alternatives(pattern):
    parts, depth = [""], 0
    for token in _TOKEN.findall(pattern):
        depth += (token == "(") - (token == ")")
        parts = [*parts, ""] if token == "|" and not depth else [*parts[:-1], parts[-1] + token]
    return parts


@pytest.mark.parametrize(("kind", "line"), list(examples()))
def test_a_line_is_of_its_kind(kind, line):
    rule = default_scorer().classify(line).rule
    assert (rule.kind.name, bool(rule.pattern)) == (kind, True)


def test_every_alternative_decides_a_line():
    files = (
        path
        for folder in ("fixtures", "runners/recordings", "unfamiliar")
        for path in FOLDER.glob(f"{folder}/*.txt")
    )
    lines = {line for path in files for line in path.read_text(encoding="utf-8").splitlines()}
    lines |= {line for _, line in examples()}
    texts_by_rule = {}
    for line in lines:
        text, rule, *_ = default_scorer().classify(parse_line(line).text.rstrip())
        texts_by_rule.setdefault(rule.pattern, []).append(text)
    unused = [
        alternative
        for rule in (rule for rules in RULES.values() for rule in rules)
        for alternative in alternatives(rule.pattern.removeprefix(ANYWHERE))
        if not any(
            (re.search if rule.pattern.startswith(ANYWHERE) else re.match)(alternative, text)
            for text in texts_by_rule.get(rule.pattern, ())
        )
    ]
    assert unused == []
