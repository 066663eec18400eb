"""Writes a job's log in the runner's format, in step with the job's steps and times."""

import hashlib
import itertools
import re
from collections.abc import Iterator

from ciwatch.simulator.jobs import (
    CHECKOUT,
    COMPLETE,
    EXIT_CODE_1,
    OPERATION_CANCELED,
    SET_UP,
    SimulatedJob,
    SimulatedStep,
    TimedStep,
)
from ciwatch.simulator.messages import Stream
from ciwatch.simulator.timeline import SceneTimeline

_BOM = "\ufeff".encode()
_BLOCK = 2 * 1024 * 1024
_STAMPED = re.compile(r"\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z ")
_ACTION = re.compile(r"[\w.-]+/[\w./-]+@\S+")


def job_log(job: SimulatedJob, timeline: SceneTimeline) -> bytes | Stream:
    """Return the job's log: as the scene gives it if that is a whole log, or else built from its steps."""
    if isinstance(job.log, bytes):
        return job.log
    if not isinstance(job.log, str):
        return Stream(job.log)
    if _STAMPED.match(job.log):
        return job.log.encode()
    output = job.log
    if job.log_padding:
        return Stream(lambda: _with_boms(_chunks(job, output, timeline)))
    return b"".join(_with_boms(_chunks(job, output, timeline)))


def merge_commit(head: str, base: str) -> str:
    """Return the made-up SHA of the commit that merges `head` into `base`."""
    return hashlib.sha256(f"{head} {base}".encode()).hexdigest()[:40]


def _with_boms(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Start each block with a byte order mark, as the runner does when it uploads a log."""
    written = _BLOCK
    for chunk in chunks:
        if written >= _BLOCK:
            written, chunk = 0, _BOM + chunk
        written += len(chunk)
        yield chunk


def _chunks(job: SimulatedJob, output: str, timeline: SceneTimeline) -> Iterator[bytes]:
    steps = job.timed_steps()
    main = job.main_index([timed.step for timed in steps]) if steps else 0
    newline = "\r\n" if any("windows" in label for label in job.labels) else "\n"

    def stamped(lines: list[str], start: float, end: float) -> bytes:
        times = (start + (end - start) * index / len(lines) for index in range(len(lines)))
        return "".join(
            f"{timeline.stamp(at)[:-1]}.{int(at % 1 * 1e7):07}Z {line}{newline}"
            for at, line in zip(times, lines, strict=True)
        ).encode()

    for index, timed in enumerate(steps):
        if timed.conclusion == "skipped":
            continue
        begun = min(timed.start + 0.01, timed.end)
        yield stamped(_opening(job, timed.step), timed.start, begun)
        if index == main and job.log_padding:
            filler = stamped(
                [f"compiling unit {n:04} of the test suite ... ok" for n in range(800)], begun, begun
            )
            yield from itertools.repeat(filler, -(-job.log_padding // len(filler)))
        text = output if index == main and output else timed.step.output
        if timed.step is CHECKOUT and (base := job.attempt.run.merged_with):
            head = job.attempt.run.sha
            text += f"\nHEAD is now at {merge_commit(head, base)[:7]} Merge {head} into {base}"
        lines = text.removesuffix("\n").split("\n") if text else []
        yield stamped(lines + _closing(timed, text), begun, timed.end)


def _opening(job: SimulatedJob, step: SimulatedStep) -> list[str]:
    if step is SET_UP:
        return [
            "Current runner version: '2.329.0'",
            "##[group]Runner Image",
            f"Image: {job.labels[0] if job.labels else 'self-hosted'}",
            "##[endgroup]",
            "##[group]GITHUB_TOKEN Permissions",
            "Contents: read",
            "Metadata: read",
            "##[endgroup]",
            *(["##[debug]Starting: Set up job"] if job.attempt.debug else []),
            "Prepare workflow directory",
            "Prepare all required actions",
            f"Complete job name: {job.name}",
        ]
    if step is COMPLETE:
        return ["Cleaning up orphan processes"]
    if step.name.startswith("Post "):
        return ["Post job cleanup.", "[command]/usr/bin/git config --local --unset-all core.sshCommand"]
    if _ACTION.fullmatch(step.command):
        return [f"##[group]Run {step.command}", "with:", "  token: ***", "##[endgroup]"]
    script = (step.command or f"./ci/{step.name.lower().replace(' ', '-')}.sh").split("\n")
    echoed = [f"\x1b[36;1m{line}\x1b[0m" for line in script]
    return [f"##[group]Run {script[0]}", *echoed, "shell: /usr/bin/bash -e {0}", "##[endgroup]"]


def _closing(timed: TimedStep, output: str) -> list[str]:
    if timed.conclusion == "failure" and "##[error]Process completed" not in output:
        return [f"##[error]{EXIT_CODE_1}"]
    return [f"##[error]{OPERATION_CANCELED}"] if timed.conclusion == "cancelled" else []
