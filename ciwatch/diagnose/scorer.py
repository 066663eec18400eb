"""Classifies one line on its own: by the table of rules, else by its words."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ciwatch.diagnose.rules import ANYWHERE, MISSING_OUTPUT, NPM_FIELD, RULES, LineKind, Rule

# What wrappers put before a tool's own line: BuildKit, Compose, task runners, Maven, Ant, npm, clocks.
_LINE_PREFIX = re.compile(
    r"\s*(?:#\d+ (?:\d+\.\d+ )?|\d+\.\d{2,3} (?=\D)|[\w.-]+[-_]\d+ +\| |\d+>|\d+: (?=\S*[\[/])"
    r"|(?![A-Z][a-z]+ )[@\w/.-]+[:# ](?:build|test|lint)[\w:-]*:(?: |$))?"
    r"(?:\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.,]*Z?\]? )?\s*"
    r"(?:(?P<error>\[(?:ERROR|error|FATAL)\]|npm (?:ERR!|error)|Error: (?= ))"
    r"|(?P<info>\[(?:INFO|info|DEBUG)\])|(?P<warning>\[WARN(?:ING)?\])"
    r"|\[(?:javac|junit|java|exec|ant:\w+)\])?\s*"
)
_WORD = re.compile(r"[A-Z]?[a-z']+|[A-Z]+|[✗✘✖❌]")
# Paths, flags and addresses hold words such as "error" without meaning them.
_NAME = re.compile(r"(?<!\S)(?:-\S+|\S*(?:[/\\_@]|[a-z][.-][a-z])\S*)")
# How strongly each word suggests a failure, for lines that no rule matches.
_VOCABULARY = {
    word: weight
    for weight, words in {
        3.5: "error fatal failed fail exception panic panicked ✗ ✘ ✖ ❌ err emerg crit",
        3.0: "cannot can't couldn't unable denied refused invalid mismatch unexpected undefined unresolved "
        "assertion failure forbidden unauthorized crashed violation violations unsupported unrecognized "
        "regression breaking malformed corrupt corrupted",
        2.0: "errors failures failing fails missing expected timeout timed exceeded exceeds conflict broken "
        "aborted illegal incompatible outdated differ differs incorrect wrong unknown rejected bad "
        "vulnerability vulnerabilities dirty uncommitted critical stale unformatted misspelled "
        "vulnerable insecure duplicate duplicated absent lacks lost leak leaked unreachable circular "
        "disallowed banned unused undeclared inconsistent drift issue problem conflicts expired",
        1.0: "not no must should doesn't isn't didn't please required requires found but instead",
    }.items()
    for word in words.split()
}
# Each of these phrases counts as the word "wrong".
_COMPLAINT = re.compile(
    r"(?i)\b(?:out.of.(?:date|sync|bounds|range)|no such|ha(?:s|ve) no"
    r"|too (?:large|big|long|many|few|low|high|slow|old)"
    r"|(?:not|n't) (?:be )?(?:up.to.date|found|allowed|permitted|exist|match|meet|defined|valid)"
    r"|not (?:formatted|sorted|one of)|would (?:be )?reformat"
    r"|(?:below|above|over|under) the (?:\S{1,12} ){0,2}(?:minimum|maximum|threshold|limit|budget))"
)
_COMPLAINT_HINT = re.compile(r"out.of|no |too |not |n't |would | the ")
_HARMLESS = re.compile(
    r"^\W{0,4}[\w= ]{1,40}: +0\b"
    r"|\b(?:0|no|without) (?:errors?|fail\w+|problems|issues)|(?:errors?|fail\w+)\W{1,3}0\b|\bretrying\b"
    r"|\bignor(?:ed|ing)\b|deprecat|falling back"
    r"|\bsuccessfully\b|\bpassed$|^\W*(?:\S+ ){0,2}\[?(?:debug|info|trace)\b"
)
_WARNING = re.compile(r"(?:^|[\s\[(:])(?:warn|warning|note)[:\]\s]|[a-z]warning: ")
_PLACE = re.compile(r"\w\.[A-Za-z]{1,5}(?:[:(]|,? line )\d")
_QUOTED = re.compile(r"""(?<!\w)['"`‘][^\W\d]""")
_MAX_GENERAL_WEIGHT = 6.0


class ClassifiedLine(NamedTuple):
    """A line without its wrapper's prefix, with its rule and the name of any failed test in it."""

    text: str
    rule: Rule
    name: str = ""
    is_warning: bool = False


class Scorer:
    """Matches lines against a table of rules, which it compiles into a few expressions."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = list(rules)
        self._at_start = self._joined(anywhere=False)
        self._anywhere = self._joined(anywhere=True)
        # Without the groups that identify the rules, most lines are ruled out several times faster.
        phrases = [rule.pattern[1:] for rule in self._rules if rule.pattern.startswith(ANYWHERE)]
        self._any_phrase = re.compile("|".join(phrases) or "(?!)")

    def classify(self, line: str) -> ClassifiedLine:
        """Return the rule that a line matches, or else one that is weighed by the line's words."""
        prefix = _LINE_PREFIX.match(line)
        assert prefix, "every part of the prefix is optional"
        text = line[prefix.end() :]
        rule = self._rule_for(text)
        if rule and (rule.kind is LineKind.NOISE or rule is MISSING_OUTPUT):
            return ClassifiedLine(text, rule)
        lower = text.lower()
        is_warning = bool(prefix["warning"]) or _reads_as_warning(lower, rule)
        if not rule or (rule.kind is LineKind.DETAIL and text.startswith("- ")):
            weight = _general_weight(text, lower) + (2 if prefix["error"] else 0)
            weight = min(weight, _MAX_GENERAL_WEIGHT) * (0.5 if prefix["info"] else 1)
            # A dash starts an item of a list of errors as often as a line of a diff.
            if not rule or weight >= 3:
                return ClassifiedLine(text, _fallback_rule(weight), "", is_warning)
        if rule.kind is LineKind.MESSAGE and rule.weight <= _MAX_GENERAL_WEIGHT and _HARMLESS.search(lower):
            rule = rule._replace(weight=1)
        named = re.match(rule.pattern, text) if rule.kind is LineKind.TEST else None
        return ClassifiedLine(text, rule, (named and named.groupdict().get("name")) or "", is_warning)

    def _rule_for(self, text: str) -> Rule | None:
        first = self._rule_of(self._at_start.match(text))
        if first and (
            first.kind in (LineKind.NOISE, LineKind.TEST) or first is MISSING_OUTPUT or first is NPM_FIELD
        ):
            return first
        second = self._rule_of(self._any_phrase.search(text) and self._anywhere.search(text))
        return second if second and (not first or second.weight > first.weight) else first

    def _rule_of(self, found: re.Match[str] | None) -> Rule | None:
        return self._rules[int(found.lastgroup[1:])] if found and found.lastgroup else None

    def _joined(self, *, anywhere: bool) -> re.Pattern[str]:
        """Return one expression for many rules, in which an empty group shows which of them matched."""
        patterns = [
            f"(?:{rule.pattern.removeprefix(ANYWHERE).replace('?P<name>', '?:')})(?P<r{index}>)"
            for index, rule in enumerate(self._rules)
            if rule.pattern.startswith(ANYWHERE) == anywhere
        ]
        return re.compile("|".join(patterns) or "(?!)")


@cache
def default_scorer() -> Scorer:
    """Return the shared scorer for all the rules in `RULES`."""
    return Scorer(rule for rules in RULES.values() for rule in rules)


def has_place(text: str) -> bool:
    """Return whether a line names a file with a line number."""
    return bool(_PLACE.search(text))


def is_alarming(word: str) -> bool:
    return any(_VOCABULARY.get(each.lower(), 0) >= 2 for each in _WORD.findall(word))


@cache
def _fallback_rule(weight: float) -> Rule:
    return Rule(LineKind.MESSAGE, weight, "", after=1)


def _reads_as_warning(lower: str, rule: Rule | None) -> bool:
    # The plain searches rule most lines out sooner than the expression would.
    if "warn" not in lower and "note" not in lower:
        return False
    is_error = "error" in _NAME.sub("", lower) or (rule is not None and rule.weight >= 8)
    return not is_error and bool(_WARNING.search(lower))


def _general_weight(text: str, lower: str) -> float:
    if _COMPLAINT_HINT.search(lower):
        text = _COMPLAINT.sub(" wrong ", text)
    if _VOCABULARY.keys().isdisjoint(map(str.lower, _WORD.findall(text))):
        return 0
    words = [word for word in _WORD.findall(_NAME.sub("", text)) if word.lower() in _VOCABULARY]
    if not words:
        return 0
    strongest, *others = sorted((_VOCABULARY[word] for word in {w.lower() for w in words}), reverse=True)
    weight = strongest + min(sum(others), 4) / 3
    if strongest >= 2:
        weight += any(word.isupper() for word in words) + bool(has_place(text) or _QUOTED.search(text))
    return weight * (0.3 if _HARMLESS.search(lower) else 1)
