"""The files inside an artifact."""

import asyncio
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ciwatch.actions.preview import Member, extract_text, list_members
from ciwatch.insight.matrix import natural_key
from ciwatch.logs.file import LogFile
from ciwatch.logs.scanning import scan
from ciwatch.model.errors import CiwatchError
from ciwatch.model.runs import Artifact
from ciwatch.report.marks import size
from ciwatch.ui.keys import Place
from ciwatch.ui.lines import cut_middle, meter, spread
from ciwatch.ui.screens.dialog import ListDialog
from ciwatch.ui.screens.log import FileScreen
from ciwatch.ui.state import has_words
from ciwatch.ui.widgets.rows import Row, paragraph
from ciwatch.watch import Watch


class MembersScreen(ListDialog):
    def __init__(self, watch: Watch, artifact: Artifact, download: Callable[[], None]) -> None:
        super().__init__(artifact.name)
        self._watch = watch
        self._artifact = artifact
        self._download = download
        self._path: Path | None = None
        self._members: list[Member] | None = None
        self._trouble = ""
        self._share = 0.0

    @property
    def place(self) -> Place:
        return Place.FILES

    def on_mount(self) -> None:
        self.in_background(self._load)

    def on_unmount(self) -> None:
        if self._path:
            shutil.rmtree(self._path.parent, ignore_errors=True)

    async def _load(self) -> None:
        try:
            self._path = (await self._watch.download(self._artifact, None, self._progressed)).path
            members = await asyncio.to_thread(list_members, self._path, self._artifact.name)
            self._members = sorted(members, key=lambda member: natural_key(member.name))
        except CiwatchError as error:
            self._trouble = str(error)
        self.rows.rebuild()
        if self._members and len(self._members) == 1:
            self.do_go_in()

    def _progressed(self, done: int) -> None:
        share = round(done / max(self._artifact.size, 1), 2)
        if share != self._share:
            self._share = share
            self.rows.rebuild()

    def build(self, width: int) -> Iterator[Row]:
        if self._trouble:
            yield from paragraph(self._trouble, "failed", width)
        elif self._members is None:
            yield Row([("Fetching  ", "muted"), *meter(self._share, min(30, width - 10), "accent")])
        else:
            members = [member for member in self._members if has_words(member.name, self.words)]
            for member in members:
                spans = partial(
                    spread, [(cut_middle(member.name, width - 12), "")], [(size(member.size), "muted")], width
                )
                yield Row(spans, member, member)
            if not members:
                yield Row([("No file matches." if self._members else "It holds no files.", "muted")])

    def do_download(self) -> None:
        self.do_back()
        self._download()

    def do_go_in(self) -> None:
        if self.rows.item and self._path:
            self.in_background(partial(self._open, self._path, self.rows.item))

    async def _open(self, path: Path, member: Member) -> None:
        # Artifact names never begin with a dot, so this cannot be the archive itself.
        text = path.with_name(".preview")
        await asyncio.to_thread(extract_text, path, member, text)
        log = await scan(LogFile, text)
        self.app.push_screen(FileScreen(log, f"{self._artifact.name} / {member.name}", None, is_preview=True))
