"""The files inside an artifact."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ciwatch.failures.reports import Report, read_report
from ciwatch.insight.board import Board
from ciwatch.insight.saved import SavedJob
from ciwatch.logs.file import LogFile
from ciwatch.logs.scanning import scan
from ciwatch.lookups.archive import Member, extract_text, opened
from ciwatch.lookups.artifacts import Archive, ContentsOf
from ciwatch.lookups.interest import Interest
from ciwatch.model.runs import Artifact
from ciwatch.present.marks import size
from ciwatch.ui import keys
from ciwatch.ui.following import follow
from ciwatch.ui.lines import cut_middle, meter, spread
from ciwatch.ui.screens.dialog import ListDialog
from ciwatch.ui.screens.log import FileScreen
from ciwatch.ui.screens.tests import TestsScreen
from ciwatch.ui.state import has_words
from ciwatch.ui.widgets.rows import Row, paragraph
from ciwatch.watch.watch import Watch

_TICK = 0.25


class MembersScreen(ListDialog[Member]):
    BINDINGS = [keys.DOWNLOAD]

    def __init__(self, watch: Watch, artifact: Artifact, download: Callable[[], None]) -> None:
        super().__init__(artifact.name, [keys.DOWNLOAD])
        self._watch = watch
        self._artifact = artifact
        self._contents = ContentsOf(artifact)
        self._download = download
        self._archive: Archive | None = None

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_TICK, self.rows.rebuild)
        self._watch.want(self, Interest((self._contents,)))
        follow(self, self._watch, self._show)

    def _show(self, board: Board) -> None:
        if self._archive:
            return
        self._archive = self._contents.answer_in(board.details).value
        self.rows.rebuild()
        if self._archive:
            self._ticker.stop()
            if len(self._archive.members) == 1:
                self.action_open()

    def build(self, width: int) -> Iterator[Row[Member]]:
        if self._archive:
            members = [member for member in self._archive.members if has_words(member.name, self.words)]
            yield from (Row(partial(_row, member, width), member, member) for member in members)
            if not members:
                yield Row([("No file matches." if self._archive.members else "It holds no files.", "muted")])
        elif reason := self._contents.answer_in(self._watch.board.details).reason:
            yield from paragraph(reason, "failed", width)
        else:
            share = self._watch.preview_progress(self._artifact.id) / max(self._artifact.size, 1)
            yield Row([("Fetching  ", "muted"), *meter(share, min(30, width - 10), "accent")])

    def action_download(self) -> None:
        self.action_back()
        self._download()

    def action_open(self) -> None:
        if self.rows.item and self._archive:
            self.app.in_background(self, partial(self._open, self._archive.path, self.rows.item))

    async def _open(self, path: Path, member: Member) -> None:
        name = f"{self._artifact.name} / {member.name}"
        if report := await scan(_report_in, path, member):
            self.app.push_screen(TestsScreen(name, report.failed))
            return
        # Artifact names never begin with a dot, so this cannot be the archive itself.
        text = path.with_name(".preview")
        await scan(extract_text, path, member, text)
        self.app.push_screen(FileScreen(name, SavedJob("", await scan(LogFile, text), None), is_preview=True))


def _report_in(path: Path, member: Member) -> Report | None:
    with opened(path, member) as file:
        return read_report(file, member.name)


def _row(member: Member, width: int) -> list[tuple[str, str]]:
    return spread([(cut_middle(member.name, width - 12), "")], [(size(member.size), "muted")], width)
