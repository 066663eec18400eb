"""Keeps the last whole snapshot of a target on disk, for the next start to show while it asks."""

from collections.abc import Mapping
from typing import NamedTuple

from ciwatch.github.session import Session
from ciwatch.model.rules import Rules
from ciwatch.model.runs import Job, Run
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.subject import Subject
from ciwatch.model.values import replace
from ciwatch.target.parse import Target

_WRITE_PAUSE = 60.0


class _StoredSnapshot(NamedTuple):
    subject: Subject
    runs: tuple[Run, ...]
    checks: tuple[Job, ...]
    rules: Rules | None
    at: float
    blames: Mapping[int, str]


def lasting_part(target: Target) -> Target:
    """Return the target without what changes from one start to the next, such as the local commit."""
    return replace(target, local_sha=None, trusted=False)


class SnapshotCache:
    """One target's entry in the cache."""

    def __init__(self, session: Session, target: Target) -> None:
        self._key = lasting_part(target)
        self._unwritten: _StoredSnapshot | None = None
        # It is closed when the token changes, after which a snapshot may hold what either token read.
        self._token_cache = session.token_cache
        self._written_at = 0.0

    def read(self) -> Snapshot | None:
        stored = self._token_cache.get(self._key, _StoredSnapshot)
        return stored and Snapshot(
            stored.subject,
            stored.runs,
            stored.checks,
            stored.rules,
            remembered_at=stored.at,
            last_blames=stored.blames,
        )

    def forget(self) -> None:
        """Delete what is remembered, and all else of its repository, since GitHub refuses the target."""
        if remembered := self.read():
            self._token_cache.forget(remembered.subject.repository.full_name)

    def note(self, snapshot: Snapshot, blames: Mapping[int, str]) -> None:
        """Keep a complete snapshot for `write`, and write it now if the last write was long ago."""
        if snapshot.checked_at and snapshot.is_worth_remembering:
            subject = replace(snapshot.subject, remark="")
            self._unwritten = _StoredSnapshot(
                subject, snapshot.runs, snapshot.checks, snapshot.rules, snapshot.checked_at, blames
            )
            if snapshot.checked_at - self._written_at >= _WRITE_PAUSE:
                self.write()

    def write(self) -> None:
        if self._unwritten:
            self._token_cache.put(self._key, self._unwritten, self._unwritten.subject.repository.full_name)
            self._written_at, self._unwritten = self._unwritten.at, None
