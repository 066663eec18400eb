"""Scores the lists of failed tests on labelled real logs: python -m tests.bench.score_tests [--misses]."""

import argparse
import json
import sys
from pathlib import Path

from ciwatch.diagnose.tests import find_tests
from ciwatch.logs.file import LogFile
from ciwatch.model.failed_tests import Outcome
from tests.support.shared import SHARED

EXACT_TARGET = 0.80
RIGHT_TARGET = 0.97
LABELS = {Outcome.FAILED: "tests", Outcome.FLAKY: "flaky", Outcome.NOT_LOADED: "suite_errors"}


def unmatched(fragments, names):
    """Pair fragments with names that hold them, the longest first, and return what is left of both."""
    missed, names = [], sorted(names, key=len)
    for fragment in sorted(fragments, key=len, reverse=True):
        if name := next((name for name in names if fragment in name), None):
            names.remove(name)
        else:
            missed.append(fragment)
    return missed, names


def compared(case, tests):
    """Return the labels that match no test, and the names that match no label of their outcome."""
    missed, spare = [], []
    for outcome, key in LABELS.items():
        fragments, names = unmatched(
            case.get(key, ()), [test.name for test in tests if test.outcome is outcome]
        )
        missed += fragments if outcome is not Outcome.FLAKY else []
        spare += names
    return missed, unmatched(case.get("also_ok", ()), spare)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SHARED / "logs")
    parser.add_argument(
        "--misses", action="store_true", help="print what is missing from or wrong in each list"
    )
    options = parser.parse_args()
    labels = options.folder / "failed-tests.json"
    if not labels.exists():
        print(f"Nothing to score: {labels} is absent. The logs are other people's, so they are kept apart.")
        return 0
    cases = json.loads(labels.read_text(encoding="utf-8"))
    exact = listed = right = 0
    for case in cases:
        with LogFile(options.folder / f"{case['id']}.log") as log:
            tests = find_tests(log).tests
        missed, wrong = compared(case, tests)
        exact += not missed and not wrong
        listed += len(tests)
        right += len(tests) - len(wrong)
        if options.misses and (missed or wrong):
            print(f"{case['id']} ({case['runner']})")
            print(*(f"  missed {each}" for each in missed), *(f"  wrong  {each}" for each in wrong), sep="\n")
    print(
        f"failed tests          exact list {exact}/{len(cases)} ({exact / len(cases):.0%})   "
        f"names right {right}/{listed} ({right / max(listed, 1):.1%})"
    )
    return 0 if exact >= EXACT_TARGET * len(cases) and right >= RIGHT_TARGET * listed else 1


if __name__ == "__main__":
    sys.exit(main())
