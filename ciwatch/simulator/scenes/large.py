"""A pull request with hundreds or thousands of jobs, for the dense grid and the benchmarks."""

import itertools
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass

from ciwatch.simulator.jobs import CHECKOUT, EXIT_CODE_1
from ciwatch.simulator.scene import DAY, HOUR, Scene, SimulatedAnnotation, SimulatedStep

FAILING_JOB = "test (macos-14, 3.12, gpu)"
MINUTES_TO_FINISH = 30

_PLATFORMS = {
    "os": ("macos-14", "ubuntu-22.04", "ubuntu-24.04", "windows-2022"),
    "python": ("3.10", "3.11", "3.12", "3.13", "3.14"),
}
_SUITES = ("core", "gpu", "io", "linalg", "net", "plot", "sparse", "stats", "text")
_SHARDED = ("Lint", "Types", "Docs", "Examples", "Fuzz", "Benchmarks", "Browser", "Security")
# With "Set up job" and "Complete job" these make ten.
_STEPS = (
    CHECKOUT,
    SimulatedStep("Set up Python", "actions/setup-python@v5", weight=0.1),
    SimulatedStep("Restore the cache", "actions/cache@v4", weight=0.1),
    SimulatedStep(
        "Install dependencies", "pip install -r requirements.txt", "Successfully installed 41 packages", 0.3
    ),
    SimulatedStep("Build", "pip install -e .", "Successfully installed monolith-4.2.0", 0.5),
    SimulatedStep(
        "Run tests", "pytest", "======================= 318 passed in 94.12s ======================="
    ),
    SimulatedStep("Post Restore the cache", weight=0.05),
    SimulatedStep("Post Run actions/checkout@v4", weight=0.01),
)
_SOURCE = """\
from monolith.gpu import reduce_sum


def test_sum_of_halves():
    assert reduce_sum([0.5] * 4096, dtype="float16") == 2048
"""
_FAILURE = """\
\x1b[1m============================= test session starts ==============================\x1b[0m
collected 318 items

tests/gpu/test_kernels.py \x1b[32m........................................\x1b[0m [ 99%]
tests/gpu/test_reduce.py \x1b[31mF\x1b[0m [100%]

=================================== FAILURES ===================================
\x1b[31m\x1b[1m______________________________ test_sum_of_halves ______________________________\x1b[0m

    def test_sum_of_halves():
>       assert reduce_sum([0.5] * 4096, dtype="float16") == 2048
\x1b[1m\x1b[31mE       assert 1024.0 == 2048\x1b[0m

tests/gpu/test_reduce.py:5: AssertionError
=========================== short test summary info ============================
\x1b[31mFAILED\x1b[0m tests/gpu/test_reduce.py::test_sum_of_halves - assert 1024.0 == 2048
\x1b[31m======================== 1 failed, 317 passed in 91.40s ========================\x1b[0m
"""


@dataclass(frozen=True)
class _Workflow:
    name: str
    job: str
    matrix: dict[str, tuple[str, ...]]

    def job_names(self) -> list[str]:
        return [f"{self.job} ({', '.join(values)})" for values in itertools.product(*self.matrix.values())]

    def source(self) -> str:
        axes = "".join(f"        {key}: {json.dumps(values)}\n" for key, values in self.matrix.items())
        runner = "${{ matrix.os }}" if "os" in self.matrix else "ubuntu-latest"
        return (
            f"name: {self.name}\non: [push, pull_request]\njobs:\n  {self.job}:\n    runs-on: {runner}\n"
            f"    strategy:\n      fail-fast: false\n      matrix:\n{axes}    steps:\n      - run: pytest\n"
        )


def _workflows() -> Iterator[_Workflow]:
    yield _Workflow("CI", "test", {**_PLATFORMS, "suite": _SUITES})
    yield _Workflow("Wheels", "wheel", {**_PLATFORMS, "variant": ("debug", "minimal", "release", "static")})
    for name in _SHARDED:
        yield _Workflow(name, name.lower(), {"shard": tuple("12345")})
    for number in itertools.count(1):
        yield _Workflow(f"Plugin {number}", f"plugin-{number}", {**_PLATFORMS, "suite": _SUITES})


def _workflows_with_jobs(jobs: int) -> Iterator[tuple[_Workflow, list[str]]]:
    """Yield workflows with their job names, until there are this many jobs."""
    for workflow in _workflows():
        if jobs <= 0:
            return
        names = workflow.job_names()[:jobs]
        jobs -= len(names)
        yield workflow, names


def _usual_seconds(name: str) -> int:
    return random.Random(name).randrange(180, 480)


def build(jobs: int = 300) -> Scene:
    """300 jobs in 10 workflows: a third have finished, one has failed, and the rest take 30 minutes."""
    scene = Scene("acme/monolith")
    scene.longest_retry = 30
    base = scene.commit("Vectorise the parser", at=-DAY)
    for workflow, names in _workflows_with_jobs(jobs):
        scene.workflow(workflow.name, workflow.source())
        usual = {name: _usual_seconds(name) for name in names}
        scene.history(workflow.name, usual, count=2)
        run = scene.run(workflow.name, sha=base, at=-DAY)
        for name, seconds in usual.items():
            run.job(name, seconds=seconds, steps=_STEPS)
    scene.require("test (ubuntu-22.04, 3.12, core)", "lint (1)", app="github-actions")
    scene.file("tests/gpu/test_reduce.py", _SOURCE)
    changed = ["monolith/gpu.py", "tests/gpu/test_reduce.py"]
    pull = scene.pull(358, "Accumulate in half precision", branch="half", at=-HOUR // 2, files=changed)
    _start_runs(scene, pull.sha, jobs, at=-HOUR // 2, finished=jobs // 3, since=0, minutes=MINUTES_TO_FINISH)
    return scene


def push(scene: Scene, at: float, *, minutes: float = MINUTES_TO_FINISH, fails: bool = True) -> str:
    """Push again: unfinished runs are superseded, and as many fresh jobs finish evenly over `minutes`."""
    pull = scene.pulls[0]
    previous = [run for run in scene.runs if run.sha == pull.sha]
    for run in previous:
        run.cancel(
            at + 3, f"Canceling since a higher priority waiting request for {run.name}-{pull.number} exists"
        )
    sha = scene.push(pull, at)
    jobs = sum(len(run.jobs) for run in previous)
    _start_runs(scene, sha, jobs, at=at + 3, finished=0, since=at + 15, minutes=minutes, fails=fails)
    return sha


def _start_runs(
    scene: Scene,
    sha: str,
    jobs: int,
    *,
    at: float,
    finished: int,
    since: float,
    minutes: float,
    fails: bool = True,
) -> None:
    """Add runs in which `finished` jobs end before `since`, and the rest evenly over `minutes` after it."""
    workflows = list(_workflows_with_jobs(jobs))
    order = [name for _, names in workflows for name in names]
    random.Random(0).shuffle(order)
    order.sort(key=lambda name: name != FAILING_JOB)
    ends = {name: since - 900 * (1 - rank / finished) for rank, name in enumerate(order[:finished])}
    rest = order[finished:]
    ends |= {name: since + 60 * minutes * rank / len(rest) for rank, name in enumerate(rest, 1)}
    for workflow, names in workflows:
        run = scene.run(workflow.name, sha=sha, at=at)
        for name in names:
            end = round(ends[name])
            label = next((system for system in _PLATFORMS["os"] if system in name), "ubuntu-latest")
            job = run.job(
                name, start=max(end - _usual_seconds(name), at + 2), end=end, steps=_STEPS, labels=[label]
            )
            if fails and name == FAILING_JOB:
                job.conclusion, job.follows_needs, job.log = "failure", False, _FAILURE
                job.annotations = [
                    SimulatedAnnotation("assert 1024.0 == 2048", path="tests/gpu/test_reduce.py", line=5),
                    EXIT_CODE_1,
                ]
