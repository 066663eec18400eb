"""The files inside an artifact."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path

from ciwatch.diagnose.formats.collector import Report
from ciwatch.diagnose.reports import read_report
from ciwatch.diagnose.saved import SavedJob
from ciwatch.fetch.archive import (
    Archive,
    ArchiveMember,
    extract_text,
    opened,
    read_archive,
    save_member,
    unpack,
)
from ciwatch.logs.file import LogFile
from ciwatch.logs.scanning import scan
from ciwatch.model.errors import CiwatchError, UsageError
from ciwatch.model.runs import Artifact
from ciwatch.model.text import plural
from ciwatch.ui import desktop, keys
from ciwatch.ui.filtering import has_words
from ciwatch.ui.lines import cut_middle, meter, spread
from ciwatch.ui.log.failed_tests import TestsScreen
from ciwatch.ui.log.screen import FileScreen
from ciwatch.ui.screens.dialog import ListDialog
from ciwatch.ui.widgets.rows import Row, paragraph
from ciwatch.watch.watch import Watch
from ciwatch.wording.marks import size

_TICK = 0.25


class ArtifactFilesDialog(ListDialog[ArchiveMember]):
    """A list of an artifact's files, to preview, save or unpack."""

    BINDINGS = [keys.DOWNLOAD, keys.SAVE_FILE, keys.UNPACK, keys.BROWSE]

    def __init__(self, watch: Watch, artifact: Artifact, download: Callable[[], None]) -> None:
        super().__init__(artifact.name, [keys.SAVE_FILE, keys.UNPACK, keys.BROWSE])
        self._watch = watch
        self._artifact = artifact
        self._received = 0
        self._error = ""
        self._download = download
        self._archive: Archive | None = None
        self._for_viewer: dict[ArchiveMember, Path] = {}

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_TICK, self.rows.rebuild)
        self.app.in_background(self, self._keep_downloaded)

    async def _keep_downloaded(self) -> None:
        """Download the artifact, and keep it on disk until the dialog closes and cancels this."""
        try:
            async with self._watch.downloads.temporary_artifact(self._artifact, self._on_progress) as path:
                self._show(await asyncio.to_thread(read_archive, path, self._artifact.name))
                await asyncio.Event().wait()
        except CiwatchError as error:
            self._error = str(error)
            self.rows.rebuild()

    def _on_progress(self, received: int) -> None:
        self._received = received

    def _show(self, archive: Archive) -> None:
        self._archive = archive
        self._ticker.stop()
        self.rows.rebuild()
        if len(archive.members) == 1 and not desktop.can_be_viewed(archive.members[0].name):
            self.action_open()

    def build(self, width: int) -> Iterator[Row[ArchiveMember]]:
        if self._archive:
            members = [member for member in self._archive.members if has_words(member.name, self.words)]
            yield from (Row(partial(_row, member, width), member, member) for member in members)
            if not members:
                yield Row([("No file matches." if self._archive.members else "It holds no files.", "muted")])
        elif self._error:
            yield from paragraph(self._error, "failed", width)
        else:
            share = self._received / max(self._artifact.size, 1)
            yield Row([("Fetching  ", "muted"), *meter(share, min(30, width - 10), "accent")])

    def action_download(self) -> None:
        self.action_back()
        self._download()

    def _with_file(self, work: Callable[[Path, ArchiveMember], Awaitable[None]]) -> None:
        if self.rows.item and self._archive:
            self.app.in_background(self, partial(work, self._archive.path, self.rows.item))

    def action_open(self) -> None:
        is_text = self.rows.item and not desktop.can_be_viewed(self.rows.item.name)
        self._with_file(self._open if is_text else self._view)

    def action_browse(self) -> None:
        self._with_file(self._view)

    def action_save(self) -> None:
        self._with_file(self._save)

    def action_unpack(self) -> None:
        self._with_file(self._unpack)

    async def _save(self, path: Path, member: ArchiveMember) -> None:
        self.app.show_message(
            f"Saved {(await scan(save_member, path, member, self.app.settings.folder)).resolve()}"
        )

    async def _unpack(self, path: Path, member: ArchiveMember) -> None:
        root, files = await self._unpacked(path, self.app.settings.folder)
        self.app.show_message(f"Unpacked {plural(len(files), 'file')} into {root.resolve()}")

    async def _unpacked(self, path: Path, folder: Path) -> tuple[Path, dict[ArchiveMember, Path]]:
        return await scan(
            unpack, path, self._archive.members if self._archive else (), folder, self._artifact.name
        )

    async def _view(self, path: Path, member: ArchiveMember) -> None:
        if not desktop.can_be_viewed(member.name):
            raise UsageError("Only an image, a page, a PDF or a video is opened outside; s saves the file.")
        # A page needs the files beside it, and the viewer may outlive this screen.
        self._for_viewer = self._for_viewer or (await self._unpacked(path, path.parent.parent))[1]
        if not desktop.open_in_viewer(self._for_viewer[member], self.app.settings.env):
            raise UsageError("No program here opens it; set BROWSER, or press s to save the file.")
        self.app.show_message(f"Opened {member.name}")

    async def _open(self, path: Path, member: ArchiveMember) -> None:
        name = f"{self._artifact.name} / {member.name}"
        if report := await scan(_report_in, path, member):
            self.app.push_screen(TestsScreen(name, report.failed))
            return
        # Artifact names never begin with a dot, so this cannot be the archive itself.
        text = path.with_name(".preview")
        await scan(extract_text, path, member, text)
        self.app.push_screen(FileScreen(name, SavedJob("", await scan(LogFile, text), None), is_preview=True))


def _report_in(path: Path, member: ArchiveMember) -> Report | None:
    with opened(path, member) as file:
        return read_report(file, member.name)


def _row(member: ArchiveMember, width: int) -> list[tuple[str, str]]:
    return spread([(cut_middle(member.name, width - 12), "")], [(size(member.size), "muted")], width)
