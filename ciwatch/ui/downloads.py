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

_AT_ONCE = 2
_GROUP = "downloads"


class Transfer(Struct):
    done: int = 0
    outcome: str = ""
    failed: bool = False


class Downloads:
    def __init__(self, app: BaseApp) -> None:
        self.transfers: dict[int, Transfer] = {}
        self.progressed: Signal[None] = Signal(app, "downloads")
        self._app = app
        self._slots = asyncio.Semaphore(_AT_ONCE)

    @property
    def under_way(self) -> set[int]:
        return {artifact_id for artifact_id, transfer in self.transfers.items() if not transfer.outcome}

    def start(self, watch: Watch, artifacts: list[Artifact]) -> None:
        chosen = [each for each in artifacts if each.id not in self.under_way]
        if not chosen:
            self._app.say("That is already on its way.", "warning")
            return
        folder = self._app.settings.folder.resolve()
        for artifact in chosen:
            self._app.in_background(self._app, partial(self._save, watch, artifact, folder), _GROUP)
        self._app.say(f"Downloading {plural(len(chosen), 'artifact')} to {folder}; x cancels.")

    def stop(self) -> None:
        if not self.under_way:
            raise UsageError("No download is under way.")
        self._app.workers.cancel_group(self._app, _GROUP)
        self._app.say("Cancelled; no partial file is kept.")

    async def _save(self, watch: Watch, artifact: Artifact, folder: Path) -> None:
        transfer = self.transfers[artifact.id] = Transfer()

        def progressed(done: int) -> None:
            before, transfer.done = transfer.done, done
            if 100 * before // max(artifact.size, 1) != 100 * done // max(artifact.size, 1):
                self.progressed.publish(None)

        try:
            async with self._slots:
                transfer.outcome = describe_saved(
                    await watch.download(artifact, folder, progressed), artifact
                )
        except CiwatchError as error:
            transfer.outcome, transfer.failed = str(error), True
        except asyncio.CancelledError:
            del self.transfers[artifact.id]
            raise
        finally:
            self.progressed.publish(None)
        self._app.say(transfer.outcome, "error" if transfer.failed else "information")
