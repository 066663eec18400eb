"""Times a start, from launching the command to what is on its screen."""

from statistics import median
from typing import NamedTuple

from tests.bench.recording import first_time
from tests.bench.stage import CAUSE


class Start(NamedTuple):
    first_jobs: float
    all_jobs: float
    cause: float
    charged: float


def time_start(stage, program, recording, jobs):
    stage.wait_until_loaded(program, recording, jobs)
    frames = program.frames(recording)
    return Start(
        first_time(frames, lambda text: program.counts(text).total() > 0),
        first_time(frames, lambda text: program.counts(text).total() == jobs),
        first_time(frames, lambda text: CAUSE in text),
        stage.simulator.charged,
    )


def one_start(stage, program, jobs):
    with stage.start(program) as recording:
        return time_start(stage, program, recording, jobs)


def median_starts(stages, jobs, repeats):
    """By program. They take turns, so that a busy spell of the machine falls on all alike."""
    # An extra round fills the caches of the simulator, of Python's bytecode and of gh.
    _, *rounds = (
        {program: one_start(stage, program, jobs) for program, stage in stages.items()}
        for _ in range(1 + repeats)
    )
    return {
        program: Start(*map(median, zip(*(each[program] for each in rounds), strict=True)))
        for program in stages
    }
