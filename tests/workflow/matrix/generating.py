"""Seeded job names for property tests."""

from itertools import product

AXES = (
    ("macos-14", "ubuntu-22.04", "ubuntu-24.04", "windows-latest"),
    ("3.9", "3.10", "3.11", "3.12", "nightly"),
    ("aarch64", "x64", "x86"),
    ("core", "gpu", "network", "plugins"),
)
FORMS = (
    lambda values: f"test ({', '.join(values)})",
    lambda values: f"test ({', '.join(values)}) / run",
    lambda values: f"ci / test ({', '.join(values)})",
    lambda values: f"test - {' - '.join(values)} - push",
    lambda values: f"test :: {' :: '.join(values)}",
    lambda values: f"🐍 test • {' • '.join(values)}",
    lambda values: f"test {' '.join(values)}",
    lambda values: f"test {' on '.join(values)}",
    lambda values: f"test-{'-'.join(values)}",
    lambda values: f"test_{'_'.join(values)}",
)
SCRAPS = (
    *("test", "build", "docs", "linux", "3.9", "3.10", "x86_64", "1/2", "a", "B2", "k=v", "k=", "on", "#1"),
    *(" ", " ", " ", " (", ")", "[", "]", ", ", " / ", " - ", "::", ": ", "-", "_", "...", "…"),
    *("${{ matrix.os }}", "${{", "🐳\ufe0f", "日本語", "e\u0301", "İ", "²", "long" * 12),
)


def full_matrix(rng):
    """Return the names of every combination, and the axes that they came from."""
    axes = [rng.sample(axis, rng.randint(2, len(axis))) for axis in rng.sample(AXES, rng.randint(2, 3))]
    return [*map(rng.choice(FORMS), product(*axes))], axes


def any_names(rng):
    """Return ragged matrices, scraps of syntax, near copies and equal names, shuffled."""
    names = []
    for _ in range(rng.randint(0, 2)):
        kept = rng.random()
        names += [name for name in full_matrix(rng)[0] if rng.random() < kept]
    for _ in range(rng.randint(1, 6)):
        scraps = rng.choices(SCRAPS, k=rng.randint(0, 8))
        for _ in range(rng.randint(1, 5)):
            names.append("".join(scraps))
            at = rng.randint(0, len(scraps))
            scraps[at : at + rng.randint(0, 1)] = [rng.choice(SCRAPS)]
    names += rng.choices(names, k=rng.randint(0, 3))
    rng.shuffle(names)
    return tuple(names)
