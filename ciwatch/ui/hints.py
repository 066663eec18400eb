"""Which keys the main screen's footer offers: those that can act on what is under the cursor."""

from ciwatch.insight.board import versions
from ciwatch.insight.endings import Kind
from ciwatch.model.state import GREEN
from ciwatch.ui.keys import Place
from ciwatch.ui.selection import Selection
from ciwatch.ui.state import ViewState


def hints_for(state: ViewState, chosen: Selection, place: Place) -> list[str]:
    board, cell = state.board, chosen.cell
    group = board.group(chosen.group.key) if chosen.group else None
    on_jobs = place in (Place.JOBS, Place.TIME)
    # Most useful first.
    wanted = {
        "back": place is Place.DETAIL or state.is_filtered or state.viewing or (on_jobs and state.marked),
        "approve": any(run.awaits_approval for run in board.runs),
        "newer_run": any(cause.finding.kind is Kind.SUPERSEDED for cause in board.causes),
        "refresh": board.snapshot.failing or board.snapshot.allowance.resumes_at,
        "next_failure": on_jobs and board.causes,
        "go_in": cell or chosen.artifact,
        "fold": chosen.group and not cell,
        "download": chosen.artifact,
        "mark": chosen.artifact,
        "sort": True,
        "failed_log": cell and cell.passed_on_retry,
        "source": chosen.location,
        "rerun": cell and cell.run and cell.job.ended and cell.state not in GREEN,
        "copy": chosen.cause or chosen.annotation,
        "filter": board.groups,
        "edit": chosen.location,
        "browse": True,
        "attempt": group and len(versions(group)) > 1,
        "narrow": board.groups,
        "switch_pane": cell and place is not Place.DETAIL,
        "cancel": group and group.run and not group.run.completed,
        "pick_pull": True,
    }
    return [*(action for action, applies in wanted.items() if applies), "help", "quit"]
