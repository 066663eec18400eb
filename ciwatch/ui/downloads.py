"""The downloads that the user has started, which go on while the screen stays live."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ciwatch.model.errors import CiwatchError
from ciwatch.model.runs import Artifact
from ciwatch.report.fetching import describe_saved
from ciwatch.watch import Watch

_AT_ONCE = 2


@dataclass
class Transfer:
    done: int = 0
    outcome: str = ""
    failed: bool = False


class Downloads:
    def __init__(self, tell: Callable[[str, str], None]) -> None:
        self.transfers: dict[int, Transfer] = {}
        self._tell = tell
        self._slots = asyncio.Semaphore(_AT_ONCE)

    @property
    def under_way(self) -> set[int]:
        return {artifact_id for artifact_id, transfer in self.transfers.items() if not transfer.outcome}

    async def save(self, watch: Watch, artifact: Artifact, folder: Path) -> None:
        transfer = self.transfers[artifact.id] = Transfer()
        try:
            async with self._slots:
                saved = await watch.download(artifact, folder, lambda done: setattr(transfer, "done", done))
            transfer.outcome = describe_saved(saved, artifact)
        except CiwatchError as error:
            transfer.outcome, transfer.failed = str(error), True
        except asyncio.CancelledError:
            del self.transfers[artifact.id]
            raise
        self._tell(transfer.outcome, "failed" if transfer.failed else "")
