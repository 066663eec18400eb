"""Scores excerpts against labelled real logs: python -m tests.bench.score_logs [--misses | --all]."""

import argparse
import json
import sys
from pathlib import Path

from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.diagnose.scorer import Scorer, default_scorer
from ciwatch.logs.file import LogFile
from tests.support.shared import SHARED

EXCERPT_TARGET = 0.93
HEADLINE_TARGET = 0.75


def holds(text, case):
    return any(label in text for label in case["any_of"])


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SHARED / "logs")
    parser.add_argument("--misses", action="store_true", help="print the excerpts that miss")
    parser.add_argument("--all", action="store_true", help="print every excerpt")
    options = parser.parse_args()
    index = options.folder / "index.json"
    if not index.exists():
        print(f"Nothing to score: {index} is absent. The logs are other people's, so they are kept apart.")
        return 0
    cases = json.loads(index.read_text(encoding="utf-8"))
    total = len(cases)
    results = {
        "with the rules": score(options.folder, cases, default_scorer(), options.misses, options.all),
        "general scorer alone": score(options.folder, cases, Scorer([])),
    }
    for title, (excerpts, headlines, lines) in results.items():
        print(
            f"{title:21} excerpt {excerpts}/{total} ({excerpts / total:.0%})   "
            f"headline {headlines}/{total} ({headlines / total:.0%})   {lines / total:.1f} lines on average"
        )
    excerpts, headlines, _ = results["with the rules"]
    return 0 if excerpts >= EXCERPT_TARGET * total and headlines >= HEADLINE_TARGET * total else 1


if __name__ == "__main__":
    sys.exit(main())
