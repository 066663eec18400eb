"""A target's last screen, kept as text and painted in grey while Textual loads.

Loading Textual takes longer than gh needs to list the checks, so this module must not import it.
"""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ciwatch.model.text import clean, to_ascii
from ciwatch.target.parse import Target
from ciwatch.triage.board import Board
from ciwatch.triage.next_step import CHECKING
from ciwatch.ui.terminal import ENTER_FULL_SCREEN, LEAVE_FULL_SCREEN
from ciwatch.watch.snapshot_cache import lasting_part
from ciwatch.watch.watcher import Watcher
from ciwatch.wording import summary
from ciwatch.wording.marks import text_of
from ciwatch.wording.next_step import CHECKING_TEXT, step_lead

_SAVE_INTERVAL = 60.0
_DIM, _PLAIN = "\x1b[2m", "\x1b[0m"
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"


class _SavedScreen(NamedTuple):
    title: str
    counts: str
    body: tuple[str, ...]
    at: float
    # The next step's line, which only a pull request has.
    step: tuple[str, ...] = ()


class CachedFrame:
    """The saved screen of a target, which is shown at a warm start until the app has drawn its own."""

    def __init__(self, watcher: Watcher, target: Target | None, *, only_ascii: bool) -> None:
        self._token_cache = watcher.session.token_cache
        self._clock = watcher.session.clock
        self._key = target and ("frame", lasting_part(target), watcher.options.scope)
        self._only_ascii = only_ascii
        self._saved_at = 0.0
        self.is_shown = False

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Show the saved screen while the context lasts, if there is one for a terminal of this size."""
        size = shutil.get_terminal_size()
        # A Windows console may not read escape sequences until Textual has set it up.
        can_show = self._key and sys.platform != "win32"
        saved = self._token_cache.get((self._key, *size), _SavedScreen) if can_show else None
        if saved is None:
            yield
            return
        self.is_shown = True
        try:
            _write(ENTER_FULL_SCREEN + self._painted(saved, size.lines))
            yield
        finally:
            # Textual may never have started. If it did, leaving again changes nothing.
            _write(LEAVE_FULL_SCREEN)

    def _painted(self, saved: _SavedScreen, height: int) -> str:
        head = [f" {line}" for line in (saved.title, saved.counts, *saved.step)]
        # The age stands where the app will show it, above the key bar.
        body = [*saved.body, *[""] * height][: max(height - len(head) - 2, 0)]
        age = f" {summary.remembered(self._clock.now() - saved.at)}"
        lines = [to_ascii(line) if self._only_ascii else line for line in map(clean, (*head, *body, age))]
        dimmed = range(len(head), len(head) + len(body))
        rows = (
            f"\x1b[{row + 1}H{_DIM if row in dimmed else ''}{line}{_PLAIN}"
            for row, line in enumerate(lines[:height])
        )
        return f"{_WRAP_OFF}{''.join(rows)}{_WRAP_ON}\x1b[H"

    def is_due(self) -> bool:
        return self._clock.now() - self._saved_at >= _SAVE_INTERVAL

    def save(self, board: Board, size: tuple[int, int], body: Sequence[str]) -> None:
        """Save the screen for the next start. `body` leaves out the header, which gives a verdict."""
        snapshot = board.snapshot
        # On screen a secret may be cut or wrapped, and the cache would not recognise it.
        if self._token_cache.has_refused_a_secret:
            return
        if self._key and body and snapshot.checked_at and snapshot.is_worth_remembering:
            title = f"{summary.subject_name(snapshot.subject)}  {summary.subject_title(snapshot)}"
            counts = text_of(summary.unconfirmed_line(board))
            step = (step_lead(CHECKING) + CHECKING_TEXT,) if board.merging else ()
            saved = _SavedScreen(title, counts, tuple(body), snapshot.checked_at, step)
            self._token_cache.put((self._key, *size), saved, snapshot.subject.repository.full_name)
            self._saved_at = self._clock.now()


def _write(sequence: str) -> None:
    # The terminal may have gone, which whatever writes next will report.
    with suppress(OSError):
        print(sequence, end="", flush=True)
