"""Scores the grouping of job names against model-labelled runs: python -m tests.bench.score_grids"""

import json
import sys
from itertools import combinations
from statistics import mean

from ciwatch.workflow.matrix import infer
from tests.support.shared import SHARED

TARGET = 0.88


def pairs(families):
    return {pair for family in families for pair in combinations(sorted(family), 2)}


def pairwise_f1(true_families, predicted_families):
    true, predicted = pairs(true_families), pairs(predicted_families)
    if not true and not predicted:
        return 1.0
    return 2 * len(true & predicted) / (len(true) + len(predicted))


def score(run):
    families = infer(tuple(run["names"])).families
    return pairwise_f1(run["families"], [[member.index for member in family.members] for family in families])


def main():
    path = SHARED / "job-names.json"
    if not path.exists():
        print("Nothing to score: ../shared/job-names.json is absent. It holds other people's job lists.")
        return 0
    runs = json.loads(path.read_text(encoding="utf-8"))
    scores = [score(run) for run in runs]
    for run, own in zip(runs, scores, strict=True):
        print(f"{own:.3f}  {len(run['names']):4} jobs  {run['id']}")
    print(f"{mean(scores):.3f}  pairwise F1, averaged over {len(runs)} runs (target {TARGET})")
    return 0 if mean(scores) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
