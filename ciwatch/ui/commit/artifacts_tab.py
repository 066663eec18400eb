"""The Artifacts tab."""

from collections.abc import Iterable, Iterator
from functools import partial

from textual.binding import Binding

from ciwatch.fetch.subscriptions import Subscription, all_artifacts
from ciwatch.grid.shortening import Shortener, shortener_of
from ciwatch.model.errors import TooLargeError, UsageError
from ciwatch.model.requests import ArtifactsOf
from ciwatch.model.runs import Artifact
from ciwatch.model.text import plural
from ciwatch.triage.board import Board
from ciwatch.ui import keys
from ciwatch.ui.commit.downloads import DownloadQueue, Transfer
from ciwatch.ui.commit.selection import Selection
from ciwatch.ui.commit.state import ViewState
from ciwatch.ui.filtering import has_words
from ciwatch.ui.lines import meter, padded, spread
from ciwatch.ui.screens.tab import TabBody
from ciwatch.ui.widgets.rows import Row, RowsView, paragraph
from ciwatch.watch.watch import Watch
from ciwatch.wording.marks import Span, size, span_of_time
from ciwatch.workflow.matrix import natural_key

_STATUS_WIDTH = 12


class ArtifactsTab(TabBody):
    """A table of the commit's artifacts, to open or download."""

    BINDINGS = [keys.OPEN, keys.MARK, keys.DOWNLOAD, keys.STOP_DOWNLOADS, keys.COPY, keys.BROWSE]
    view: RowsView[Artifact]

    def __init__(self, watch: Watch, state: ViewState, downloads: DownloadQueue) -> None:
        super().__init__("Artifacts", state)
        self.watched = watch
        self.state = state
        self.view = RowsView(self._build, classes="view")
        self._downloads = downloads
        self._marked: set[Artifact] = set()

    def on_mount(self) -> None:
        self._downloads.progressed.subscribe(self, lambda _: self.tick())

    def on_unmount(self) -> None:
        # A signal's callback holds its subscriber, and with this tab the whole screen.
        self._downloads.progressed.unsubscribe(self)

    def count(self) -> int:
        board = self.state.board
        return sum(len(board.fetched.value(ArtifactsOf(run.id)) or ()) for run in board.runs)

    @property
    def selection(self) -> Selection:
        run_id = self.view.item.run_id if self.view.item else None
        return Selection(
            next((each for each in self.state.groups for run in each.runs if run.id == run_id), None)
        )

    @property
    def _artifact(self) -> Artifact:
        if self.view.item is None:
            raise UsageError("There is no artifact here.")
        return self.view.item

    def describe(self, width: int) -> Iterable[Row[Selection]]:
        artifact, state = self.view.item, self.state
        if artifact is None:
            return ()
        return _detail(artifact, self._downloads.transfers.get(artifact.id), state.board, state.now, width)

    def subscription(self) -> Subscription:
        return Subscription(foreground=all_artifacts)

    def hints(self) -> list[Binding]:
        stop = [keys.STOP_DOWNLOADS] if self._downloads.in_progress else []
        return (
            [*stop, keys.OPEN, keys.DOWNLOAD, keys.MARK, keys.FILTER, keys.BROWSE] if self.view.item else stop
        )

    def action_open(self) -> None:
        # These are imported late, so that the first screen does not wait for the log viewer or for zipfile.
        from ciwatch.fetch.archive import MAX_ARTIFACT_BYTES
        from ciwatch.ui.commit.artifact_files import ArtifactFilesDialog

        artifact = self._artifact
        if artifact.size > MAX_ARTIFACT_BYTES and not artifact.expired:
            raise TooLargeError(
                f"Previews stop at {size(MAX_ARTIFACT_BYTES)}, and this is {size(artifact.size)}; "
                "d downloads it."
            )
        self.app.push_screen(
            ArtifactFilesDialog(
                self.watched, artifact, partial(self._downloads.start, self.watched, [artifact])
            )
        )

    def action_mark(self) -> None:
        self._marked ^= {self._artifact}
        self.view.action_move(0, 1)
        self.view.repaint()

    def action_download(self) -> None:
        marked = [row.item for row in self.view.rows if row.item and row.item in self._marked]
        self._downloads.start(self.watched, marked or [self._artifact])
        self._marked.clear()
        self.changed()

    def action_stop_downloads(self) -> None:
        self._downloads.stop()

    def action_copy(self) -> None:
        self.app.copy(self._artifact.digest or self._artifact.name)

    def action_browse(self) -> None:
        self.app.browse(
            f"{self.watched.board.snapshot.subject.repository.url}/actions/runs/{self._artifact.run_id}#artifacts"
        )

    def _build(self, width: int) -> Iterator[Row[Artifact]]:
        state = self.state
        board = state.board
        everything = [each for run in board.runs for each in board.fetched.value(ArtifactsOf(run.id)) or ()]
        shown = [each for each in everything if has_words(each.name, state.words)]
        shown.sort(key=lambda each: (natural_key(each.name), each.id))
        name_width = width - 2 - 10 - _STATUS_WIDTH - 2
        if shown:
            yield Row([(f"  {padded('Name', name_width)}{'Size':>10}  Expires", "muted")])
            names = shortener_of(tuple(each.name for each in everything))
            for each in shown:
                yield Row(partial(self._row, each, names, name_width, state.now), each.id, each)
            total = padded(plural(len(shown), "artifact"), name_width)
            yield Row([(f"  {total}{size(sum(each.size for each in shown)):>10}", "strong")])
        yield from paragraph(_footnote(board, bool(everything), bool(shown)), "muted", width)

    def _row(self, artifact: Artifact, names: Shortener, name_width: int, now: float) -> list[Span]:
        role = "muted" if artifact.expired else ""
        transfer = self._downloads.transfers.get(artifact.id)
        return [
            ("• " if artifact in self._marked else "  ", "accent"),
            (padded(names.cut(artifact.name, name_width - 1), name_width), role),
            (f"{size(artifact.size):>10}  ", role),
            *(_progress(transfer, artifact) if transfer else [(expiry(artifact, now), "muted")]),
        ]


def expiry(artifact: Artifact, now: float) -> str:
    if artifact.expired:
        return "expired"
    return f"in {span_of_time(max(0, artifact.expires_at - now))}" if artifact.expires_at else "–"


def _progress(transfer: Transfer, artifact: Artifact) -> list[Span]:
    if transfer.outcome:
        return [("✗ not saved", "failed") if transfer.failed else ("✓ saved", "passed")]
    share = transfer.done / max(artifact.size, 1)
    return [*meter(share, _STATUS_WIDTH - 5, "accent"), (f" {min(share, 1):4.0%}", "")]


def _footnote(board: Board, exist: bool, shown: bool) -> str:
    requests = [ArtifactsOf(run.id) for run in board.runs]
    results = map(board.fetched.get, requests)
    if reason := next((result.reason for result in results if result and result.reason), ""):
        return f"  {reason}"
    if not board.snapshot.polls or not board.fetched.are_answered(requests):
        return "  Loading…"
    if shown:
        return ""
    if exist:
        return "  No artifact matches."
    return "  No artifacts so far." if board.active else "  No artifacts."


def _detail(
    artifact: Artifact, transfer: Transfer | None, board: Board, now: float, width: int
) -> Iterator[Row[Selection]]:
    run = next((run for run in board.runs if run.id == artifact.run_id), None)
    yield from paragraph(artifact.name, "strong", width)
    facts = {
        "Size": size(artifact.size) + (f" ({artifact.size:,} bytes)" if artifact.size >= 1024 else ""),
        "From": f"{run.workflow} #{run.number}" if run else "",
        "Expires": expiry(artifact, now),
    }
    yield from (Row(spread([(f"{name:9}", "muted"), (text, "")], [], width)) for name, text in facts.items())
    yield Row()
    yield from paragraph(artifact.digest or "No digest, so a download cannot be verified.", "muted", width)
    if transfer:
        yield Row()
        busy = f"Fetched {size(transfer.done)}; x cancels."
        yield from paragraph(transfer.outcome or busy, "failed" if transfer.failed else "accent", width)
