"""The Artifacts tab."""

from collections.abc import Iterator
from functools import partial

from ciwatch.insight.board import Board
from ciwatch.insight.matrix import natural_key
from ciwatch.model.details import found
from ciwatch.model.runs import Artifact
from ciwatch.model.text import plural
from ciwatch.report.marks import Span, size, span_of_time
from ciwatch.ui.downloads import Downloads, Transfer
from ciwatch.ui.lines import cut_middle, meter, padded, spread
from ciwatch.ui.state import ViewState, has_words
from ciwatch.ui.widgets.rows import Row, RowsView, paragraph

_STATUS_WIDTH = 12
_DIGEST_WIDTH = 10


class ArtifactsView(RowsView):
    def __init__(self) -> None:
        super().__init__(classes="tab")
        self.state: ViewState | None = None
        self.downloads: Downloads | None = None
        self.marks: set[Artifact] = set()

    def begin(self, state: ViewState) -> None:
        self.state, self.cursor, self.marks = state, None, set()

    def chosen(self) -> list[Artifact]:
        marked = [row.item for row in self.rows if row.item in self.marks]
        return marked or ([self.item] if self.item else [])

    def build(self, width: int) -> Iterator[Row]:
        state = self.state
        if state is None:
            return
        board = state.board
        everything = [each for run in board.runs for each in found(board.details.artifacts, run.id) or ()]
        shown = [each for each in everything if has_words(each.name, state.words)]
        shown.sort(key=lambda each: (natural_key(each.name), each.id))
        digests = width >= 66
        name_width = width - 2 - 10 - _STATUS_WIDTH - 2 - (_DIGEST_WIDTH + 2) * digests
        if shown:
            titles = (
                f"  {padded('Name', name_width)}{'Size':>10}  " + f"{'SHA-256':{_DIGEST_WIDTH + 2}}" * digests
            )
            yield Row([(f"{titles}Expires", "muted")])
            yield from (
                Row(partial(self._row, each, name_width, digests, state.now), each.id, each) for each in shown
            )
            total = padded(plural(len(shown), "artifact"), name_width)
            yield Row([(f"  {total}{size(sum(each.size for each in shown)):>10}", "strong")])
        yield from paragraph(_remark(board, bool(everything), bool(shown)), "muted", width)

    def _row(self, artifact: Artifact, name_width: int, digests: bool, now: float) -> list[Span]:
        role = "muted" if artifact.expired else ""
        digest = (artifact.digest or "–").rpartition(":")[2][:_DIGEST_WIDTH]
        transfer = self.downloads.transfers.get(artifact.id) if self.downloads else None
        return [
            ("• " if artifact in self.marks else "  ", "accent"),
            (padded(cut_middle(artifact.name, name_width - 1), name_width), role),
            (f"{size(artifact.size):>10}  ", role),
            (f"{digest:{_DIGEST_WIDTH + 2}}" * digests, "muted"),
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


def _remark(board: Board, exist: bool, shown: bool) -> str:
    lookups = [board.details.artifacts.get(run.id) for run in board.runs]
    if reason := next((lookup.reason for lookup in lookups if lookup and lookup.reason), ""):
        return f"  {reason}"
    if not board.snapshot.polls or any(lookup is None or lookup.loading for lookup in lookups):
        return "  Loading…"
    if shown:
        return ""
    return "  No artifact matches." if exist else f"  No artifacts{' so far' * board.active}."


def artifact_detail(
    artifact: Artifact, transfer: Transfer | None, board: Board, now: float, width: int
) -> Iterator[Row]:
    run = next((run for run in board.runs if run.id == artifact.run_id), None)
    yield from paragraph(artifact.name, "strong", width)
    facts = {
        "Size": size(artifact.size) + f" ({artifact.size:,} bytes)" * (artifact.size >= 1024),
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
