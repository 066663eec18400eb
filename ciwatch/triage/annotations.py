"""Merges equal annotations across jobs and orders them for reading."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from ciwatch.blame.changes import changed_path
from ciwatch.checks.groups import JobView
from ciwatch.diagnose.endings import is_generic_annotation, read_ending
from ciwatch.diagnose.signature import short_name
from ciwatch.model.requests import AnnotationsOf
from ciwatch.model.runs import Annotation
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.values import Value, replace
from ciwatch.triage.board import Board

_KEPT_OF_A_STEP = 10
_PATHS_MATCHED = 200
_LEVELS = {"failure": 0, "warning": 1}
_DEPRECATION = re.compile(r"deprecat|will be (?:removed|retired)|end.of.life", re.IGNORECASE)


class Merged(Value):
    """An annotation, with all the jobs that have it."""

    annotation: Annotation
    job_views: tuple[JobView, ...]
    count: int

    @property
    def is_deprecation(self) -> bool:
        return self.annotation.level != "failure" and bool(_DEPRECATION.search(self.annotation.message))

    @property
    def is_told_by_a_cause(self) -> bool:
        return is_generic_annotation(self.annotation) or read_ending((self.annotation,)) is not None


def may_be_cut(annotations: tuple[Annotation, ...]) -> bool:
    levels = Counter(each.level for each in annotations)
    return max(levels.values(), default=0) >= _KEPT_OF_A_STEP


def in_changed_file(path: str | None, snapshot: Snapshot) -> bool:
    return path in snapshot.changed_files


def reading_order(annotation: Annotation, snapshot: Snapshot) -> tuple[int, bool, bool, bool]:
    touched = in_changed_file(annotation.path, snapshot)
    return (
        _LEVELS.get(annotation.level, 2),
        is_generic_annotation(annotation),
        not touched,
        annotation.path is None,
    )


def annotations_of(job_view: JobView, snapshot: Snapshot) -> list[Annotation]:
    annotations = snapshot.fetched.value(AnnotationsOf(job_view.executed_job.id)) or ()
    return sorted(dict.fromkeys(annotations), key=lambda each: reading_order(each, snapshot))


def merge_annotations(board: Board) -> list[Merged]:
    occurrences: dict[tuple[str, str, str | None, int | None], list[tuple[Annotation, JobView]]] = (
        defaultdict(list)
    )
    for job_view in board.job_views():
        for each in board.fetched.value(AnnotationsOf(job_view.executed_job.id)) or ():
            occurrences[each.level, each.message, each.path, each.line].append((each, job_view))
    merged = [
        Merged(seen[0][0], tuple({each.key: each for _, each in seen}.values()), len(seen))
        for seen in occurrences.values()
    ]
    return sorted(merged, key=lambda each: (reading_order(each.annotation, board.snapshot), -each.count))


def notes_by_file(board: Board, changed: Collection[str]) -> dict[str, list[Annotation]]:
    """Return the failures and annotations in each of these files, the most serious first."""
    annotations = [each.annotation for each in merge_annotations(board) if each.annotation.path in changed]
    annotated = {(each.path, each.line) for each in annotations if each.level == "failure"}
    failures = list(dict.fromkeys(_failures_with_places(board)))
    # Each path is compared with every changed file, and there may be thousands of both.
    printed = list(dict.fromkeys(each.path for each in failures))[:_PATHS_MATCHED]
    paths = {each: changed_path(each or "", changed) for each in printed}
    placed = (replace(each, path=paths.get(each.path, each.path)) for each in failures)
    notes = defaultdict(list)
    for note in (*(each for each in placed if (each.path, each.line) not in annotated), *annotations):
        if note.path and note.path in changed:
            notes[note.path].append(note)
    return dict(notes)


def _failures_with_places(board: Board) -> Iterator[Annotation]:
    for cause in (each for each in board.causes if each.is_failure):
        finding = cause.finding
        tests = [test for test in finding.tests.failed.values() if test.path]
        for test in tests:
            yield Annotation("failure", test.message or "failed", short_name(test.name), test.path, test.line)
        places = {(test.path, test.line) for test in tests}
        for place in (each for each in finding.locations if (each.path, each.line) not in places):
            yield Annotation("failure", finding.headline, "", place.path, place.line)
