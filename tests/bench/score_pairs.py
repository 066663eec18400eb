"""Scores failed logs against passing logs of the same job: python -m tests.bench.score_pairs [--all]."""

import argparse
import json
import sys
from pathlib import Path
from statistics import median

from ciwatch.diagnose.changes import changes_between
from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.diagnose.known import line_set_of
from ciwatch.logs.file import LogFile
from ciwatch.model.changes import RUNNER_IMAGE
from tests.bench.score_logs import holds
from tests.support.shared import SHARED

HEADLINE_TARGET = 0.80
IMAGE_TARGET = 0.95
# Model-labelled. `any_of` names the cause, and `image` has both versions where the image changed.
LABELS = Path(__file__).with_name("pair_labels.json")


def score(folder, case, show):
    with (
        LogFile(folder / f"{case['id']}.green.log") as green,
        LogFile(folder / f"{case['id']}.red.log") as red,
    ):
        known, changes = line_set_of(green), changes_between(green, red)
        alone, against = find_excerpt(red), find_excerpt(red, known=known)
        new = [line.text for line in red.lines(colours=False) if known.is_new(line.text)]
        share = len(new) / len(red)
    headline = against.headline if against else ""
    image = next(([change.was, change.now] for change in changes if change.what == RUNNER_IMAGE), None)
    if show:
        print(f"{case['id']}: {share:.0%} new\n  > {headline}", *changes, sep="\n  ")
    hits = {
        "headline": holds(headline, case),
        "headline without the green log": bool(alone) and holds(alone.headline, case),
        "excerpt": bool(against) and holds("\n".join(against.lines), case),
        "cause is a new line": holds("\n".join(new), case),
        "image": image == case["image"],
    }
    return hits, share


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SHARED / "log-pairs")
    parser.add_argument("--labels", type=Path, default=LABELS)
    parser.add_argument("--all", action="store_true", help="print every headline and change")
    options = parser.parse_args()
    if not options.folder.exists():
        print(f"Nothing to score: {options.folder} is absent. The logs are other people's, and kept apart.")
        return 0
    cases = json.loads(options.labels.read_text(encoding="utf-8"))
    results, shares = zip(*(score(options.folder, case, options.all) for case in cases), strict=True)
    totals = {title: sum(hits[title] for hits in results) for title in results[0]}
    figures = (f"{title} {count}/{len(cases)}" for title, count in totals.items())
    print("log pairs:", *figures, f"median of new lines {median(shares):.0%}", sep="   ")
    headlines_pass = totals["headline"] >= HEADLINE_TARGET * len(cases)
    images_pass = totals["image"] >= IMAGE_TARGET * len(cases)
    return 0 if headlines_pass and images_pass else 1


if __name__ == "__main__":
    sys.exit(main())
