"""Generates the history of a branch in which the commit that broke each test is known."""

import random
from dataclasses import dataclass, field

from ciwatch.simulator.jobs import CHECKOUT
from ciwatch.simulator.scene import HOUR, Scene, SimulatedStep
from tests.support.scenes import pytest_failures

_STEPS = (CHECKOUT, SimulatedStep("Build", "make"), SimulatedStep("Run tests", "pytest"))
_BUILD = "the build"
_LETTERS = str.maketrans("0123456789", "ghijklmnop")


@dataclass
class Code:
    """What a commit holds: by each job's number, its name and the commit that broke each of its tests."""

    sha: str
    names: dict[int, str]
    broken: dict[int, dict[str, str]] = field(default_factory=dict)

    def after(self, sha):
        return Code(sha, dict(self.names), {job: dict(self.broken.get(job, {})) for job in self.names})

    def culprits(self, name):
        """By each broken test of the job with this name, the commit that broke it."""
        return next((self.broken[job] for job in self.names if self.names[job] == name), {})


def generate(seed):
    """Return a scene, and by SHA the code of each commit."""
    rng, scene = random.Random(seed), Scene()
    line = [Code(scene.tip(), {0: "test (1)", 1: "test (2)"})]
    stops_at_first, expires_before = rng.random() < 0.4, rng.choice([-99, -99, -99, -12, -6, 0]) * HOUR
    codes = {}
    for age in range(20, 0, -1):
        at = -age * HOUR
        if len(line) > 4 and rng.random() < 0.08:
            # A force push leaves the runs of the commits that it drops.
            del line[-rng.randint(1, 3) :]
        code = line[-1].after(scene.commit(f"Change {age}", at=at, parent=line[-1].sha))
        _change(code, age, rng, may_move_tests=not stops_at_first)
        line.append(code)
        codes[code.sha] = code
        _add_other_runs(scene, code, at, rng)
        if rng.random() < 0.75:
            _test(scene, code, at, rng, stops_at_first, is_expired=at < expires_before)
    return scene, codes


def _change(code, age, rng, may_move_tests):
    job = rng.choice(list(code.names))
    broken = code.broken[job]
    if broken and rng.random() < 0.3:
        del broken[rng.choice(list(broken))]
    if rng.random() < 0.3:
        broken[f"test_{rng.choice('abcdefgh')}{age}"] = code.sha
    if rng.random() < 0.03:
        broken.setdefault(_BUILD, code.sha)
    elif rng.random() < 0.5:
        broken.pop(_BUILD, None)
    if rng.random() < 0.05:
        stem = code.sha[:6].translate(_LETTERS)
        code.names = {number: f"{stem} ({number + 1})" for number in code.names}
    tests = [name for name in broken if name != _BUILD]
    if may_move_tests and tests and rng.random() < 0.05:
        # The tests are dealt out to the shards anew.
        code.broken[1 - job][tests[0]] = broken.pop(tests[0])


def _add_other_runs(scene, code, at, rng):
    """Add green runs that are filed under the branch, and did not test it."""
    if rng.random() < 0.2:
        event = rng.choice(["issue_comment", "workflow_run", "pull_request"])
        run = scene.run("CI", sha=code.sha, event=event, at=at + 900)
        for name in code.names.values():
            run.job(name, steps=_STEPS)


def _test(scene, code, at, rng, stops_at_first, is_expired):
    run = scene.run("CI", sha=code.sha, at=at)
    run.job("lint")
    for job, name in code.names.items():
        failing = sorted(code.broken[job])
        fields = {"conclusion": "success"}
        if rng.random() < 0.08:
            fields = {"conclusion": "skipped"}
        elif _BUILD in failing:
            log = (
                f"src/a.c:3:1: error: unknown type name 'x{code.broken[job][_BUILD][:4].translate(_LETTERS)}'"
            )
            fields = {"conclusion": "failure", "main_step": "Build", "log": log}
        elif failing:
            shown = failing[:1] if stops_at_first else failing
            fields = {"conclusion": "failure", "log": pytest_failures(dict.fromkeys(shown, "assert 1 == 2"))}
        is_gone = is_expired or rng.random() < 0.05
        run.job(name, steps=_STEPS, log_state="expired" if is_gone else "kept", **fields)
    if rng.random() < 0.08:
        run.cancel(at + 10)


def wrong_entries(report, codes):
    """Return the entries of `broken` whose suspects leave out the commit at fault, and all that name some."""
    named = [entry for entry in report["broken"] if entry["suspects"]]
    return [entry for entry in named if not _culprits(entry, codes) & set(entry["suspects"])], named


def _culprits(entry, codes):
    """Return the commits that the entry may rightly name, by the code that its job last failed on."""
    name, wanted = entry["job"].removeprefix("CI / "), (entry["test"] or "").rpartition("::")[2]
    culprits = codes[entry["latest"]].culprits(name)
    if wanted or "error:" in entry["headline"] or "Build" in entry["headline"]:
        return {culprits[wanted or _BUILD]}
    return {sha for test, sha in culprits.items() if test != _BUILD}
