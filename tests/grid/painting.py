"""Paints a layout as text, and builds the pull request of 300 jobs that has to fit on one screen."""

from itertools import product

from rich.cells import cell_len

from ciwatch.grid import GridSection

SYSTEMS = ("macos-14", "ubuntu-22.04", "ubuntu-24.04", "windows-2022")
VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
SUITES = ("api", "cli", "core", "docs", "gpu", "integration", "io", "network", "plugins")
DURATIONS = {0: "", 3: "15m", 7: "15m 39s"}


def paint(layout):
    """Return the lines with every job as passed. Fail if anything overlaps or passes the edge."""
    painted = []
    for line in layout.lines:
        pieces = [(label.x, label.text) for label in line.labels]
        for cell in line.cells:
            pieces.append((cell.x, " "))
            if cell.index is not None:
                pieces += [(cell.glyph_x, "✓"), (cell.duration_x, DURATIONS[cell.duration_width])]
        if line.counts_width:
            pieces.append((line.counts_x, "✓ n"[: line.counts_width]))
        text, end = "", 0
        for x, piece in sorted(piece for piece in pieces if piece[1]):
            assert x >= end, f"{piece!r} at {x} overlaps {text!r}"
            text += " " * (x - end) + piece
            end = x + cell_len(piece)
        assert end <= layout.width, f"{text!r} is wider than {layout.width}"
        painted.append(text.rstrip())
    return painted


def matrix_names(base, *axes):
    return tuple(f"{base} ({', '.join(values)})" for values in product(*axes))


def three_hundred_jobs():
    small = ("Lint", "Docs", "Fuzz", "Browser", "Benchmarks", "Security", "Examples", "Packaging")
    return [
        GridSection("ci", "CI #1412 · pull_request", matrix_names("test", SYSTEMS, VERSIONS, SUITES)),
        GridSection(
            "wheels",
            "Wheels #77 · pull_request",
            matrix_names("build", SYSTEMS, VERSIONS, ("abi3", "debug", "minimal", "standard")),
        ),
        *(
            GridSection(name, f"{name} #903 · pull_request", tuple(f"shard ({n}/5)" for n in range(1, 6)))
            for name in small
        ),
    ]
