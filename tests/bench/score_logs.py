"""Scores excerpts against labelled real logs: python -m tests.bench.score_logs [--misses | --all]."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.diagnose.scorer import Scorer, default_scorer
from ciwatch.logs.file import LogFile
from tests.support.logs import EXIT, FIXTURES, as_the_runner_logs, stamped, step
from tests.support.shared import SHARED

UNFAMILIAR = FIXTURES.with_name("unfamiliar")
EXCERPT_TARGET = 0.95
HEADLINE_TARGET = 0.82


def holds(text, case):
    return any(label in text for label in case["any_of"])


def recorded_jobs(folder):
    """Write a job's log for each recording of an unfamiliar tool, and return their cases."""
    cases = json.loads((UNFAMILIAR / "index.json").read_text(encoding="utf-8"))
    for case in cases:
        output = as_the_runner_logs((UNFAMILIAR / f"{case['id']}.txt").read_text(encoding="utf-8"))
        log = stamped("Current runner version: '2.330.0'") + step(case["command"], *output.splitlines(), EXIT)
        (folder / f"{case['id']}.log").write_text(log, encoding="utf-8")
    return cases


def score(folder, cases, scorer, show_misses=False, show_all=False):
    """Return how many excerpts and headlines hold a label, and how many lines the excerpts have in all."""
    excerpts = headlines = lines = 0
    for case in cases:
        with LogFile(folder / f"{case['id']}.log") as log:
            excerpt = find_excerpt(log, scorer=scorer)
        shown, headline = (excerpt.lines, excerpt.headline) if excerpt else ((), "")
        in_excerpt, in_headline = holds("\n".join(shown), case), holds(headline, case)
        excerpts += in_excerpt
        headlines += in_headline
        lines += len(shown)
        if show_all or (show_misses and not (in_excerpt and in_headline)):
            print(f"\n{case['id']}: excerpt {in_excerpt}, headline {in_headline}, wanted {case['any_of']}")
            print(f"  > {headline}", *(f"  | {line}" for line in shown), sep="\n")
    return excerpts, headlines, lines


def report(title, folder, cases, options):
    """Print a set's scores, and return whether they meet the targets."""
    total = len(cases)
    results = {
        "with the rules": score(folder, cases, default_scorer(), options.misses, options.all),
        "general scorer alone": score(folder, cases, Scorer([])),
    }
    print(title)
    for name, (excerpts, headlines, lines) in results.items():
        print(
            f"  {name:21} excerpt {excerpts}/{total} ({excerpts / total:.0%})   "
            f"headline {headlines}/{total} ({headlines / total:.0%})   {lines / total:.1f} lines on average"
        )
    excerpts, headlines, _ = results["with the rules"]
    return excerpts >= EXCERPT_TARGET * total and headlines >= HEADLINE_TARGET * total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SHARED / "logs")
    parser.add_argument("--misses", action="store_true", help="print the excerpts that miss")
    parser.add_argument("--all", action="store_true", help="print every excerpt")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        is_good = report("Recordings of unfamiliar tools", Path(folder), recorded_jobs(Path(folder)), options)
    index = options.folder / "index.json"
    if index.exists():
        cases = json.loads(index.read_text(encoding="utf-8"))
        is_good &= report("Public logs", options.folder, cases, options)
    else:
        print(f"No public logs to score: {index} is absent. They are other people's, so they are kept apart.")
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
