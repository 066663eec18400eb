"""Scores the tests read from labelled real reports: python -m tests.bench.score_reports [--misses]."""

import argparse
import json
import sys
from pathlib import Path

from ciwatch.diagnose.reports import read_report
from ciwatch.model.errors import CiwatchError
from ciwatch.model.failed_tests import Outcome
from tests.bench.score_tests import unmatched
from tests.support.shared import SHARED

EXACT_TARGET = 0.90


def faults_of(path, label):
    """Return how the report as read differs from its label, and whether it has as many cases."""
    try:
        with path.open("rb") as stream:
            report = read_report(stream, path.name)
    except CiwatchError as error:
        return [str(error)], False
    if report is None:
        return ["not taken for a report"], False
    faults = []
    for key, is_flaky in (("failed_names", False), ("flaky_names", True)):
        names = [test.name for test in report.failed.tests if (test.outcome is Outcome.FLAKY) is is_flaky]
        missing, extra = unmatched(label.get(key, ()), names)
        faults += [f"{key} lacks {name}" for name in missing] + [f"{key} also has {name}" for name in extra]
    return faults, report.cases == label["tests"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SHARED / "test-reports")
    parser.add_argument("--misses", action="store_true", help="print what is missing or extra")
    options = parser.parse_args()
    index = options.folder / "index.json"
    if not index.exists():
        print(f"Nothing to score: {index} is absent. The reports are other people's, so they are kept apart.")
        return 0
    labels = json.loads(index.read_text(encoding="utf-8"))
    exact = counted = 0
    for label in labels:
        faults, has_all_cases = faults_of(options.folder / label["file"], label)
        exact += not faults
        counted += has_all_cases
        if options.misses and (faults or not has_all_cases):
            print(label["file"], *faults, *([] if has_all_cases else ["another number of cases"]), sep="\n  ")
    total = len(labels)
    print(f"test reports: exact {exact}/{total} ({exact / total:.0%})   number of cases {counted}/{total}")
    return 0 if exact >= EXACT_TARGET * total else 1


if __name__ == "__main__":
    sys.exit(main())
