"""Remembers how each pull request stood when the user last had it open."""

from ciwatch.github.session import Session
from ciwatch.model.values import Value
from ciwatch.triage.board import Board
from ciwatch.triage.next_step import Situation, next_step


class _Standing(Value):
    """A pull request's head commit, verdict and next action."""

    sha: str
    verdict: str
    action: str


class SeenPulls:
    """What the user has seen of each pull request. The cache carries it over to the next start."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._standings: dict[tuple[str, int], _Standing | None] = {}

    def note(self, board: Board) -> None:
        """Note that the user has this board on screen."""
        key, standing = _key_of(board), _standing_of(board)
        if standing and standing != self._standings.get(key):
            self._standings[key] = standing
            self._session.token_cache.put(("seen", key), standing, key[0], expires_with_code=False)

    def has_changed(self, board: Board) -> bool:
        """Return whether the pull request has been open, and stands differently by now."""
        key, standing = _key_of(board), _standing_of(board)
        if key not in self._standings:
            self._standings[key] = self._session.token_cache.get(
                ("seen", key), _Standing, expires_with_code=False
            )
        return standing is not None and self._standings[key] not in (None, standing)


def _key_of(board: Board) -> tuple[str, int]:
    subject = board.snapshot.subject
    return subject.repository.full_name.lower(), subject.pull.number if subject.pull else 0


def _standing_of(board: Board) -> _Standing | None:
    step = next_step(board)
    if step.situation in (Situation.CHECKING, Situation.NO_PULL_REQUEST):
        return None
    return _Standing(board.snapshot.subject.sha, board.verdict.value, step.action.value)
