"""What the command line asks for: one value for each mode, and the parts that modes share."""

from pathlib import Path
from typing import Literal

from ciwatch.model.scope import Scope
from ciwatch.model.values import Value

ReportFormat = Literal["plain", "json", "markdown"]


class Source(Value):
    """What to watch on GitHub or in the demo, and how."""

    target: str | None
    repo: str | None
    run: int | None
    branch: str | None
    inbox: bool
    search: str
    # The branch whose history is wanted, which is empty for the default one. None means no history.
    history: str | None
    days: int
    # The name of a scene, which is empty for the default one. None means GitHub itself.
    demo: str | None
    scope: Scope
    interval: float | None
    read_only: bool
    use_cache: bool


class Wait(Value):
    """The options of `--wait`."""

    fail_fast: bool
    timeout: float | None


class Display(Value):
    """The options of a screen."""

    theme: str | None
    notify: bool
    # Where downloads and logs are saved.
    folder: Path


class Mode(Value, kw_only=True):
    """The base of the modes' options."""

    only_ascii: bool = False


class ScreenMode(Mode):
    """The live screen of one target, an inbox or a history."""

    source: Source
    display: Display


class ReportMode(Mode):
    """A report on one target, perhaps after a wait or a re-run."""

    source: Source
    format: ReportFormat
    wait: Wait | None = None
    rerun: Literal["failed", "flaky"] | None = None
    # Where `--save-logs` writes the failed jobs' logs.
    logs_folder: Path | None = None
    # It reports only the next step, and exits by that.
    only_next: bool = False


class InboxReportMode(Mode):
    """A report on an inbox."""

    source: Source
    format: ReportFormat


class HistoryReportMode(Mode):
    """A report on a branch's history."""

    source: Source
    format: ReportFormat


class DownloadMode(Mode):
    """`--download` and `--save-logs`, with no report."""

    source: Source
    wait: Wait | None
    glob: str | None
    save_logs: bool
    folder: Path


class GrepMode(Mode):
    """`--grep`."""

    source: Source
    wait: Wait | None
    text: str


class SavedLogMode(Mode):
    """`--log`: a file that needs no GitHub. With no display, only the report is printed."""

    file: str
    against: str | None
    format: ReportFormat
    display: Display | None


class ListScenesMode(Mode):
    """`--demo list`."""


class ClearCacheMode(Mode):
    """`--clear-cache` with no other argument."""


class Command(Value):
    """A whole command line: its mode, and what is done before any mode."""

    mode: Mode
    clear_cache: bool
    debug: bool

    @property
    def opens_screen(self) -> bool:
        mode = self.mode
        return isinstance(mode, ScreenMode) or (isinstance(mode, SavedLogMode) and mode.display is not None)
