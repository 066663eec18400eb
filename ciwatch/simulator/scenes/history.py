"""Two weeks of a busy repository, whose main branch has been red for ten commits."""

import random
from dataclasses import replace

from ciwatch.simulator.jobs import CHECKOUT
from ciwatch.simulator.scene import DAY, HOUR, Scene, SimulatedRun, SimulatedStep

RED_COMMITS = 10
FIRST_BAD = "b951cde"
RED_JOB = "test (linux, 3.10)"

_SPAN = 14 * DAY - 2 * HOUR
_JOBS = (
    *(f"test ({system}, 3.{minor})" for system in ("linux", "macos", "windows") for minor in (10, 11, 12)),
    *("lint", "types", "docs"),
)
_AUTHORS = ("mona", "hubot", "octocat", "monalisa")
_VERBS = ("Speed up", "Simplify", "Document", "Fix a leak in", "Add types to", "Test")
_PARTS = ("the parser", "the scheduler", "constant folding", "the profiler", "shape inference", "the loader")
_INSTALL = SimulatedStep(
    "Install", "pip install -e .[test]", "Successfully installed engine-4.2.0 numpy-2.2.4", 0.3
)
_STEPS = (CHECKOUT, _INSTALL, SimulatedStep("Run tests", "pytest", "==== 318 passed in 94.12s ===="))
_STEPS_WITH_NEW_NUMPY = (
    CHECKOUT,
    replace(_INSTALL, output=_INSTALL.output.replace("2.2.4", "2.3.0")),
    _STEPS[2],
)
_RANK = ("tests/test_graph.py::test_rank", "KeyError: 'rank'")
_FUSE = ("tests/test_fuse.py::test_fuse", "assert 2 == 3")
_TIMER = ("tests/test_clock.py::test_timer", "assert 0.31 < 0.25")
_DOWNLOAD = "curl: (28) Operation timed out after 30001 milliseconds with 0 bytes received"


def build(scale: int = 1) -> Scene:
    """A branch's history: main has been red for ten commits, and a test and a job flake."""
    scene, rng = Scene("acme/engine"), random.Random(0)
    scene.target = f"https://github.com/{scene.repository}/actions"
    commits, pull_runs = 120 * scale, 5
    for number in range(commits):
        age, at = commits - 1 - number, -HOUR - _SPAN * (commits - 1 - number) / commits
        title = f"{rng.choice(_VERBS)} {rng.choice(_PARTS)}"
        title = "Cache the lowered graph" if age == RED_COMMITS - 1 else title
        pull = scene.pull(4077 + number, title, author=rng.choice(_AUTHORS), at=at - HOUR)
        for push in range(pull_runs):
            pushed_at = at - HOUR + push * 600
            sha = scene.push(pull, pushed_at) if push else pull.sha
            run = _add_run(scene, sha, pushed_at, rng)
            # Nine of the twelve re-runs in each 120 commits are of pull requests.
            if push == 2 and number % 120 % 13 == 5:
                _flake(run, of_docs=number % 3 == 0)
            elif push == 0 and number % 4 == 0:
                _fail(run, "test (linux, 3.12)", _FUSE)
        sha = scene.merge(pull, at, sha=FIRST_BAD if age == RED_COMMITS - 1 else None)
        # The commit before the first bad one was pushed together with it.
        if age != RED_COMMITS:
            run = _add_run(scene, sha, at, rng, has_new_numpy=age < RED_COMMITS)
            if age < RED_COMMITS:
                _fail(run, RED_JOB, _RANK, *([_FUSE] if age < 3 else []))
            elif age % 120 in (19, 31, 43):
                _flake(run, of_docs=False)
    return scene


def _add_run(
    scene: Scene, sha: str, at: float, rng: random.Random, *, has_new_numpy: bool = False
) -> SimulatedRun:
    run = scene.run("CI", sha=sha, at=at, number=1000 + len(scene.runs))
    for name in _JOBS:
        run.job(name, seconds=rng.randint(150, 420), steps=_STEPS_WITH_NEW_NUMPY if has_new_numpy else _STEPS)
    return run


def _fail(run: SimulatedRun, name: str, *tests: tuple[str, str]) -> None:
    lines = ["=========================== short test summary info ============================"]
    lines += [f"FAILED {test} - {message}" for test, message in tests]
    lines.append(
        f"=================== {len(tests)} failed, {318 - len(tests)} passed in 91.40s ===================="
    )
    run[name].conclusion, run[name].log = "failure", "\n".join(lines)


def _flake(run: SimulatedRun, *, of_docs: bool) -> None:
    name = "docs" if of_docs else "test (macos, 3.12)"
    _fail(run, name, _TIMER)
    if of_docs:
        run[name].log = _DOWNLOAD
    run[name].passes_on_retry = True
    run.rerun_failed(run.attempts[0].ends + 60)
