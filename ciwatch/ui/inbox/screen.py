"""Many pull requests, each saying why it is red or what it waits for."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len
from textual.binding import Binding
from textual.message import Message

from ciwatch.github.pulls import PullKey
from ciwatch.model.errors import UsageError
from ciwatch.report.markdown import markdown_inbox
from ciwatch.ui import keys
from ciwatch.ui.filtering import has_words
from ciwatch.ui.lines import cut, cut_middle, padded, spread, wrap
from ciwatch.ui.screens.page import ListPage
from ciwatch.ui.widgets.canvas import Painted
from ciwatch.ui.widgets.prompt import Prompt
from ciwatch.ui.widgets.rows import GAP, Row
from ciwatch.ui.writes.questions import WriteRequested, WriteTarget, key_for_step
from ciwatch.watch.inbox import Inbox
from ciwatch.wording.failures import tightened
from ciwatch.wording.inbox import CHANGED_MARK, InboxLine, lines_of, nothing_listed, notices_of, title_of
from ciwatch.wording.marks import Span, ago

# Thirty rows change hundreds of times while they load.
_REDRAW_PAUSE = 0.1
_TICK = 5
_ONE_LINE_FROM = 100
# The two marks, and the spaces after them, the name and the title.
_GAPS = 7
_NARROWEST_TITLE = 20


class _Widths(NamedTuple):
    """The widths of a row's columns. `why` is 0 where that has a line of its own."""

    name: int
    title: int
    origin: int
    why: int


class InboxScreen(ListPage[InboxLine]):
    """The list of pull requests that follows an inbox."""

    shows_states = True
    BINDINGS = [keys.OPEN, keys.FILTER, keys.BROWSE, keys.COPY, keys.COPY_SUMMARY, keys.REFRESH, *keys.ACTING]

    class PullChosen(Message):
        """The user wants to open a pull request of the list."""

        def __init__(self, inbox: Inbox, key: PullKey) -> None:
            super().__init__()
            self.inbox = inbox
            self.key = key

    def __init__(self, inbox: Inbox, announce: Callable[[], None]) -> None:
        super().__init__()
        self.inbox = inbox
        self._announce = announce
        self.release = inbox.close
        self.lines: list[InboxLine] = []
        self._words = ""
        self._has_been_touched = False

    def on_mount(self) -> None:
        self.run_worker(self._follow)  # type: ignore[arg-type]
        self.set_interval(_TICK, self._show)

    def on_screen_resume(self) -> None:
        self._show()
        self._announce()

    async def _follow(self) -> None:
        async for _ in self.inbox.changes():
            self._show()
            self._announce()
            await asyncio.sleep(_REDRAW_PAUSE)

    def _show(self) -> None:
        self.lines = lines_of(self.inbox)
        if self.is_active:
            # Until the first key, the cursor stays on top while the rows sort themselves.
            if self.lines and not self._has_been_touched:
                self.rows.cursor = self.lines[0].entry.listed.key
            self.rows.rebuild()
            self.draw_bars()

    def on_key(self) -> None:
        self._has_been_touched = True

    on_mouse_down = on_key

    def keys_that_refuse(self) -> tuple[Binding, ...]:
        return keys.ACTING if self.inbox.is_read_only else ()

    def hints(self) -> list[Binding]:
        for_step = self._key_for(self.rows.item) if self.rows.item else None
        usual = [keys.FILTER, keys.BROWSE, keys.REFRESH, keys.HELP, self.exit_key]
        return [keys.OPEN, *([for_step] if for_step else []), *usual]

    def _key_for(self, line: InboxLine) -> Binding | None:
        entry = line.entry
        return key_for_step(entry.board) if entry.board and not self.inbox.is_read_only else None

    def draw_bars(self) -> None:
        super().draw_bars()
        inbox, width = self.inbox, self.app.size.width
        inbox.in_view = {line.entry.listed.key for line in self.rows.items_in_view()}
        right = [(f"/{self._words}  ", "warning strong")] if self._words else []
        right += [("simulated · ", "warning")] if self.app.settings.simulated else []
        right.append((f"{ago(inbox.session.now() - (inbox.checked_at or 0))} ", "muted"))
        lines: list[Painted] = [
            (spread([(f" {title_of(inbox, self.lines)}", "strong")], right, width), "bar")
        ]
        notices = [
            ([(f" {line}", role)], "") for text, role in notices_of(inbox) for line in wrap(text, width - 2)
        ]
        self.banner.set_lines([*lines, *notices[:4]])

    def _matches(self, line: InboxLine) -> bool:
        listed = line.entry.listed
        shown = (line.name, line.title, line.why_text, line.section, line.entry.verdict)
        return has_words(" ".join((*shown, line.origin, listed.facts.pull.branch)), self._words)

    def build(self, width: int) -> Iterator[Row[InboxLine]]:
        shown = [line for line in self.lines if self._matches(line)]
        name_width = min(max((len(line.name) for line in self.lines), default=0), max(width * 3 // 10, 16))
        longest = max((cell_len(line.title) for line in self.lines), default=0)
        is_wide = width >= _ONE_LINE_FROM
        origin_width = min(max((cell_len(line.origin) for line in self.lines), default=0), width // 6)
        left = width - name_width - origin_width - _GAPS
        title_width = min(longest, max(left // 4, _NARROWEST_TITLE)) if is_wide else left
        widths = _Widths(name_width, title_width, origin_width, left - title_width - 2 if is_wide else 0)
        names = _names_within(self.lines, name_width)
        for position, (section, alike) in enumerate(groupby(shown, key=lambda line: line.section)):
            yield from [GAP] if position else []
            yield Row([(section, "strong")])
            for line in alike:
                key = self._key_for(line)
                yield Row(partial(_spans, line, names[line.name], widths, key), line.entry.listed.key, line)
                if not is_wide:
                    yield Row([("   ", ""), *_why(line, width - 3, key)])
        if not shown:
            yield Row([("None matches." if self.lines else nothing_listed(self.inbox), "muted")])

    @property
    def _line(self) -> InboxLine:
        if self.rows.item is None:
            raise UsageError("There is no pull request here.")
        return self.rows.item

    def action_open(self) -> None:
        self.post_message(self.PullChosen(self.inbox, self._line.entry.listed.key))

    def action_ask(self, question: str) -> None:
        entry = self._line.entry
        sha = entry.board.snapshot.subject.sha if entry.board else entry.listed.facts.pull.sha
        watch = self.inbox.open(entry.listed.key)
        target = WriteTarget(watch, sha, release=partial(self.inbox.hand_back, watch))
        self.post_message(WriteRequested(question, target))

    def action_back(self) -> None:
        if self._words:
            self._filter_by("")
        else:
            super().action_back()

    async def action_filter(self) -> None:
        await Prompt(self.rows, self._words, self._filter_by).open_in(self)

    def _filter_by(self, words: str) -> None:
        self._words = words
        self._show()

    def action_browse(self) -> None:
        self.app.browse(self._line.entry.listed.facts.pull.url)

    def action_copy(self) -> None:
        self.app.copy(self._line.entry.listed.facts.pull.url)

    def action_copy_summary(self) -> None:
        self.app.copy(markdown_inbox(self.inbox))

    def action_refresh(self) -> None:
        self.app.in_background(self, self.inbox.refresh)
        self.app.show_message("Refreshing…")


def _why(line: InboxLine, width: int, key: Binding | None) -> list[Span]:
    """Return the row's step or cause, with the key that makes the step at the right edge."""
    *first, (text, role) = line.why
    right = [(keys.shown(key)[0], "accent strong")] if key else []
    room = width - sum(len(each) for each, _ in first) - len(line.extent) - 2 * len(right)
    why = [*first, (cut(tightened(text, room), max(room, 1)), role), (line.extent, "muted")]
    return spread(why, right, width)


def _names_within(lines: Sequence[InboxLine], width: int) -> dict[str, str]:
    """Return each row's name within the width.

    A name that is too long loses its owner, unless another owner has a repository of that name.
    """
    repositories = {line.name.partition(" ")[0] for line in lines}
    owner_counts = Counter(each.rpartition("/")[2] for each in repositories)
    names = {}
    for line in lines:
        without_owner = line.name.rpartition("/")[2]
        keeps_owner = len(line.name) <= width or owner_counts[without_owner.partition(" ")[0]] > 1
        names[line.name] = cut_middle(line.name if keeps_owner else without_owner, width)
    return names


def _spans(line: InboxLine, name: str, widths: _Widths, key: Binding | None) -> list[Span]:
    return [
        line.mark,
        (f"{CHANGED_MARK if line.has_changed else ' '} ", "accent"),
        (padded(name, widths.name + 2), "muted"),
        (padded(cut(line.title, widths.title), widths.title + 2), "strong" if line.needs_you else ""),
        (padded(cut_middle(line.origin, widths.origin), widths.origin + (2 if widths.why else 0)), "muted"),
        *(_why(line, widths.why, key) if widths.why else ()),
    ]
