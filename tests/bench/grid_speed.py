"""Times inference plus layout, cold and repeated: python -m tests.bench.grid_speed"""

import random
import sys
import time
from itertools import islice, product
from statistics import median

from ciwatch.grid import GridSection, fit
from ciwatch.workflow.matrix import find_families
from ciwatch.workflow.parser import parse_workflow
from tests.bench.figures import Figure, under
from tests.grid.painting import SYSTEMS, VERSIONS, three_hundred_jobs

SIZES = (300, 1000, 3000, 8000)
BUDGET_MS = 30
WIDTH, HEIGHT = 74, 28


def word(rng):
    return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(4, 9)))


def matrix(template, count, rng):
    suites = [word(rng) for _ in range(count // 20 + 1)]
    return tuple(template.format(*values) for values in islice(product(suites, SYSTEMS, VERSIONS), count))


def bracketed(count, rng):
    return matrix("test ({1}, {2}, {0})", count, rng)


def spaced(count, rng):
    return matrix("Test {0} with Python {2} on {1}", count, rng)


def unrelated(count, rng):
    return tuple(" ".join(word(rng) for _ in range(rng.randint(1, 4))) for _ in range(count))


def runs_of(names, size):
    def build(count, rng):
        each = size or count
        return [GridSection(at, f"Workflow #{at}", names(each, rng)) for at in range(count // each)]

    return build


SHAPES = {
    "one run, bracketed matrix": runs_of(bracketed, None),
    "one run, spaced matrix": runs_of(spaced, None),
    "one run, unrelated names": runs_of(unrelated, None),
    "runs of 50, matrices": runs_of(bracketed, 50),
    "runs of 10, unrelated names": runs_of(unrelated, 10),
}


def forget():
    """Empties every cache in the package, so that each timing is of a first sight."""
    for name, module in list(sys.modules.items()):
        if name.startswith("ciwatch."):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def milliseconds(work):
    start = time.process_time()
    result = work()
    return (time.process_time() - start) * 1000, result


def measure(sections, repeats):
    """Median processor time: cold, and again with equal sections and the previous layout."""
    cold, warm = [], []
    for _ in range(repeats):
        forget()
        spent, layout = milliseconds(lambda: fit(sections, WIDTH, HEIGHT))
        cold.append(spent)
        equal = [GridSection(one.key, one.title, tuple(name for name in one.names)) for one in sections]
        warm.append(milliseconds(lambda: fit(equal, WIDTH, HEIGHT, layout))[0])  # noqa: B023
    return median(cold), median(warm)


def measure_exact(repeats):
    """Median processor time to match 240 jobs to their workflow file and fit them, cold."""
    axes = f"{{suite: {list('abcdefghijkl')}, os: {list(SYSTEMS)}, python: {list(VERSIONS)}}}"
    definitions = parse_workflow(f"jobs: {{test: {{strategy: {{matrix: {axes}}}}}}}".encode())
    names = tuple(variant.name[0] for variant in definitions[0].variants)

    def work():
        forget()
        return fit([GridSection(1, "CI", names, families=find_families(definitions, names))], WIDTH, HEIGHT)

    return median(milliseconds(work)[0] for _ in range(repeats))


def figures():
    yield Figure("300 jobs in 10 workflows", measure(three_hundred_jobs(), 9)[0], "ms", under(BUDGET_MS))
    for size, repeats, target in ((300, 9, under(BUDGET_MS)), (3000, 1, None), (8000, 1, None)):
        slowest = max(measure(build(size, random.Random(size)), repeats)[0] for build in SHAPES.values())
        yield Figure(f"{size:,} jobs, slowest of {len(SHAPES)} shapes", slowest, "ms", target)


def main():
    print(f"Processor time in ms to infer and fit into {WIDTH}x{HEIGHT}: cold (repeated)")
    cold, warm = measure(three_hundred_jobs(), 9)
    print(f"{'300 jobs in 10 workflows':30}{cold:8.1f} ({warm:.2f})")
    print(f"{'240 jobs from their file':30}{measure_exact(9):8.1f}")
    worst = cold
    print(f"{'jobs':30}" + "".join(f"{size:8}       " for size in SIZES))
    for label, build in SHAPES.items():
        results = [measure(build(size, random.Random(size)), 9 if size == 300 else 3) for size in SIZES]
        print(f"{label:30}" + "".join(f"{cold:8.1f} ({warm:.2f})" for cold, warm in results))
        worst = max(worst, results[0][0])
    print(f"Slowest at 300 jobs: {worst:.1f} ms (budget {BUDGET_MS})")
    return 0 if worst < BUDGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
