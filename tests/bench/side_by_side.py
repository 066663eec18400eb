"""ciwatch and `gh pr checks --watch` on the same live pull request, each with a simulator of its own."""

import math
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

from ciwatch.simulator.scene import HOUR
from ciwatch.simulator.scenes import large
from tests.bench.figures import Figure, at_most, under
from tests.bench.recording import first_time
from tests.bench.stage import GH, Ciwatch, Gh, WarmCiwatch, staged, usage_over
from tests.bench.starts import median_starts

JOBS = 300
STARTS = 7
# Jobs end every 9 s, so twenty of them fall about evenly over each program's pause between polls.
WINDOW = 192
# A job that ends later than this before the window closes might not have had its poll yet.
_LAST_POLL = 12


class Steady(NamedTuple):
    delay: float
    charged_an_hour: float
    requests_a_minute: float
    cpu_percent: float
    peak_mb: float


def _delays(stage, program, recording, released):
    """From each job's passing to the first count on screen that includes it."""
    sha = stage.scene.pulls[0].sha
    jobs = (job for run in stage.scene.runs if run.sha == sha for job in run.jobs)
    ends = sorted(job.end for job in jobs if job.conclusion == "success")
    frames = program.frames(recording)
    for passed, end in enumerate(ends, 1):
        if 0 < end <= WINDOW - _LAST_POLL:
            shown = first_time(frames, lambda text, passed=passed: program.counts(text)["passed"] >= passed)
            yield recording.began + shown - (released + end)


def _watch(stages):
    with ExitStack() as stack:
        recordings = {}
        for program, stage in stages.items():
            recordings[program] = stack.enter_context(stage.start(program))
            stage.wait_until_loaded(program, recordings[program], JOBS)
        for stage in stages.values():
            stage.simulator.requests.clear()
        released = {program: stage.release() for program, stage in stages.items()}
        usages = dict(zip(stages, usage_over(WINDOW, *recordings.values()), strict=True))
    return {
        program: Steady(
            median(_delays(stage, program, recordings[program], released[program])),
            stage.simulator.charged * HOUR / WINDOW,
            len(stage.simulator.requests) * 60 / WINDOW,
            usages[program].cpu_percent,
            usages[program].peak_mb,
        )
        for program, stage in stages.items()
    }


def figures():
    with ExitStack() as stack:
        programs = (Ciwatch, Gh) if GH else (Ciwatch,)
        stages = {program: stack.enter_context(staged(large.build(JOBS))) for program in programs}
        warm_stage = stack.enter_context(staged(large.build(JOBS)))
        starts = median_starts(stages | {WarmCiwatch: warm_stage}, JOBS, STARTS)
        steadies = _watch(stages)
    ours = starts[Ciwatch]._asdict() | steadies[Ciwatch]._asdict()
    ours |= {f"warm_{name}": value for name, value in starts[WarmCiwatch]._asdict().items()}
    gh = starts[Gh]._asdict() | steadies[Gh]._asdict() if GH else {}
    gh_start = gh.get("all_jobs", math.inf)
    rows = (
        (f"First jobs on screen, median of {STARTS}", "first_jobs", "s", None),
        (f"All {JOBS} jobs on screen", "all_jobs", "s", at_most(1.8 * gh_start, "1.8 x gh")),
        ("The failure's cause on screen", "cause", "s", at_most(2 * gh_start, "2 x gh's jobs")),
        ("Charged requests to start", "charged", "", None),
        ("Warm: all jobs on screen", "warm_all_jobs", "s", at_most(gh_start, "gh")),
        ("Warm: the cause on screen", "warm_cause", "s", at_most(0.7 * gh_start, "0.7 x gh's jobs")),
        ("Warm: charged requests to start", "warm_charged", "", at_most(5)),
        (f"A job's end to the screen, median over {WINDOW} s", "delay", "s", under(gh.get("delay", 5))),
        (
            "Charged requests an hour, the start apart",
            "charged_an_hour",
            "",
            at_most(0.6 * gh.get("charged_an_hour", math.inf), "0.6 x gh"),
        ),
        ("Requests a minute, with 304s", "requests_a_minute", "", under(100)),
        ("CPU while jobs run", "cpu_percent", "%", at_most(1.9)),
        ("Resident memory, peak", "peak_mb", "MB", at_most(65)),
    )
    return [Figure(measure, ours[name], unit, target, gh.get(name)) for measure, name, unit, target in rows]
