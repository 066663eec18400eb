"""A failed job's latest results on the base branch."""

from collections.abc import Iterator

from ciwatch.blame.evidence import PastResult
from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.triage.causes import Cause
from ciwatch.ui import keys
from ciwatch.ui.commit.job_log import JobLogScreen
from ciwatch.ui.filtering import has_words
from ciwatch.ui.lines import spread
from ciwatch.ui.screens.dialog import ListDialog
from ciwatch.ui.widgets.rows import Row
from ciwatch.watch.watch import Watch
from ciwatch.wording.blame import result_mark
from ciwatch.wording.marks import ago


class BaseResultsDialog(ListDialog[PastResult]):
    """A list of a job's results on the base branch, each of which opens its log."""

    BINDINGS = [keys.BROWSE]

    def __init__(self, watch: Watch, cause: Cause) -> None:
        self._history, self._key = cause.history, cause.job_views[0].key
        super().__init__(f"{cause.job_views[0].job.name} on {self._history[0].run.branch}", [keys.BROWSE])
        self._watch = watch

    def build(self, width: int) -> Iterator[Row[PastResult]]:
        for result in self._history:
            run, (glyph, role) = result.run, result_mark(result)
            if has_words(f"{run.sha} {run.title}", self.words):
                left = [(f"{glyph} ", role), (f"{run.sha[:7]}  ", "muted"), (run.title, "")]
                age = ago(self._watch.session.now() - (run.created_at or 0))
                yield Row(spread(left, [(age, "muted")], width), run.id, result)

    def action_open(self) -> None:
        if result := self.rows.item:
            job = result.failed_job or result.job
            job_view = JobView(self._key, job, job.state, result.run, original=job)
            self.app.push_screen(
                JobLogScreen(
                    self._watch, job_view, JobGroup(self._key.group, "", (job_view,), deciding=False)
                )
            )

    def action_browse(self) -> None:
        if result := self.rows.item:
            self.app.browse(result.job.url or result.run.url)
