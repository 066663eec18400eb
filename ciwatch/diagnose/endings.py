"""Reads why a job ended from its annotations, whose wording is the only place that GitHub gives it."""

import re
from enum import StrEnum

from ciwatch.model.fetched import once_per_result
from ciwatch.model.runs import Annotation
from ciwatch.model.values import Value


class EndingKind(StrEnum):
    """The ways in which a job can end without passing, the most informative first."""

    ERROR = "error"
    TIMEOUT = "timeout"
    RUNNER = "runner"
    SUPERSEDED = "superseded"
    FAIL_FAST = "fail_fast"
    CANCELLED = "cancelled"


class Ending(Value):
    """Why a job ended, with a headline for it and the annotation's own message."""

    kind: EndingKind
    headline: str
    message: str = ""


_KNOWN_MESSAGES = [
    (EndingKind.TIMEOUT, r"exceeded the maximum execution time of (\w+(?: minutes)?)", "Timed out after {0}"),
    (EndingKind.TIMEOUT, r"exceeded the maximum execution time", "Timed out"),
    (
        EndingKind.TIMEOUT,
        r"^the action '(.{0,200}?)' has timed out after (\d+ minutes?)",
        'Step "{0}" timed out after {1}',
    ),
    (EndingKind.TIMEOUT, r"^the action has timed out", "A step timed out"),
    (EndingKind.RUNNER, r"lost communication with the server", "The runner lost contact with GitHub"),
    (EndingKind.RUNNER, r"has received a shutdown signal", "The runner was shut down"),
    (EndingKind.RUNNER, r"was not acquired by runner of type", "No runner took the job"),
    (EndingKind.RUNNER, r"^the job was not started because (.{0,150})", "Not started: {0}"),
    (EndingKind.SUPERSEDED, r"higher priority waiting request for", "Superseded by a newer run"),
    (
        EndingKind.FAIL_FAST,
        r"(?:job|strategy configuration) was cancell?ed because .{0,300} failed",
        "Cancelled because another job of the matrix failed",
    ),
    (EndingKind.CANCELLED, r"run was cancell?ed by @?([\w\[\]-]+)", "Cancelled by {0}"),
]
_PATTERNS = [
    (kind, re.compile(pattern, re.IGNORECASE), headline) for kind, pattern, headline in _KNOWN_MESSAGES
]
_GENERIC_MESSAGE = re.compile(
    r"the operation was cancell?ed\.?|process completed with exit code -?\d+\.?", re.IGNORECASE
)


def read_ending(annotations: tuple[Annotation, ...]) -> Ending | None:
    """Return the timeout, runner fault or cancellation that the annotations report, if any."""
    # One that points into a file came from the user's code, whatever it says.
    messages = [each.message for each in annotations if each.path is None]
    for kind, pattern, headline in _PATTERNS:
        for message in messages:
            if match := pattern.search(message):
                return Ending(kind, headline.format(*match.groups()), message)
    return None


ending_in = once_per_result(read_ending)


def is_generic_annotation(annotation: Annotation) -> bool:
    """Return whether an annotation gives only an exit code or "The operation was canceled"."""
    return bool(_GENERIC_MESSAGE.fullmatch(annotation.message))
