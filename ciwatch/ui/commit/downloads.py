"""The downloads that the user has started, which go on while the screen stays live."""

import asyncio
from functools import partial
from pathlib import Path

from msgspec import Struct
from textual.signal import Signal

from ciwatch.model.errors import CiwatchError, UsageError
from ciwatch.model.runs import Artifact
from ciwatch.model.text import plural
from ciwatch.ui.base_app import BaseApp
from ciwatch.watch.watch import Watch
from ciwatch.wording.summary import describe_saved

_MAX_CONCURRENT = 2
_GROUP = "downloads"


class Transfer(Struct):
    """The progress of one download in bytes, and its outcome once it has ended."""

    done: int = 0
    outcome: str = ""
    failed: bool = False


class DownloadQueue:
    """The app's downloads by artifact id. They outlive the screen that started them."""

    def __init__(self, app: BaseApp) -> None:
        self.transfers: dict[int, Transfer] = {}
        self.progressed: Signal[None] = Signal(app, "downloads")
        self._app = app
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT)

    @property
    def in_progress(self) -> set[int]:
        return {artifact_id for artifact_id, transfer in self.transfers.items() if not transfer.outcome}

    def start(self, watch: Watch, artifacts: list[Artifact]) -> None:
        chosen = [each for each in artifacts if each.id not in self.in_progress]
        if not chosen:
            self._app.show_message("That is already on its way.", "warning")
            return
        folder = self._app.settings.folder.resolve()
        for artifact in chosen:
            self._app.in_background(self._app, partial(self._save, watch, artifact, folder), _GROUP)
        self._app.show_message(f"Downloading {plural(len(chosen), 'artifact')} to {folder}; x cancels.")

    def stop(self) -> None:
        if not self.in_progress:
            raise UsageError("No download is under way.")
        self._app.workers.cancel_group(self._app, _GROUP)
        self._app.show_message("Cancelled; no partial file is kept.")

    async def _save(self, watch: Watch, artifact: Artifact, folder: Path) -> None:
        transfer = self.transfers[artifact.id] = Transfer()

        def progressed(done: int) -> None:
            before, transfer.done = transfer.done, done
            if 100 * before // max(artifact.size, 1) != 100 * done // max(artifact.size, 1):
                self.progressed.publish(None)

        try:
            async with self._slots:
                saved = await watch.downloads.save_artifact(artifact, folder, progressed)
                transfer.outcome = describe_saved(saved, artifact)
        except CiwatchError as error:
            transfer.outcome, transfer.failed = str(error), True
        except asyncio.CancelledError:
            del self.transfers[artifact.id]
            raise
        finally:
            self.progressed.publish(None)
        self._app.show_message(transfer.outcome, "error" if transfer.failed else "information")
