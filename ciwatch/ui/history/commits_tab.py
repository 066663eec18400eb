"""The Commits tab: each job's result at each commit, and where the present failures began."""

from collections.abc import Hashable, Iterator
from typing import Never

from textual.binding import Binding

from ciwatch.diagnose.finding import finding_in
from ciwatch.history.breakages import Breakage
from ciwatch.history.overview import History
from ciwatch.history.rows import HistoryRow, RowResult
from ciwatch.model.errors import UsageError
from ciwatch.model.runs import Job, Origin
from ciwatch.model.state import State
from ciwatch.report.history import markdown_breakages
from ciwatch.ui import keys
from ciwatch.ui.history.tab import Destination, HistoryTab
from ciwatch.ui.history.table import CommitTable
from ciwatch.ui.widgets.rows import GAP, Row, paragraph
from ciwatch.wording import failures
from ciwatch.wording.breakages import (
    describe_commit,
    group_by_origin,
    headline_of,
    leading_breakage,
    origin_sentences,
)
from ciwatch.wording.history import moment_of, result_mark, row_name
from ciwatch.wording.marks import STATE_NAMES

_FAILURES_NAMED = 5
_RUNS_LISTED = 10

_Rows = Iterator[Row[Never]]


class CommitsTab(HistoryTab):
    """The table of jobs by commit, above the details of the cell under the cursor."""

    BINDINGS = [keys.EARLIER_FAILURE, keys.LATER_FAILURE]

    view: CommitTable
    # The table has a use for any width.
    side_by_side_from = 10_000

    def __init__(self, history: History, job: tuple[int, str] | None) -> None:
        """The cursor starts on `job`, which is a workflow's id and a name, or else on a failure."""
        super().__init__("Commits", history)
        self.view = CommitTable(history, self.text_filter)
        self.is_touched = False
        self._job = job
        self._place_cursor()

    def show(self, history: History) -> None:
        super().show(history)
        self.view.show(history)
        if not self.is_touched:
            self._place_cursor()

    def _place_cursor(self) -> None:
        rows = self.view.all_rows
        if self._job:
            workflow_id, name = self._job
            of_workflow = [row for row in rows if row.workflow.workflow_id == workflow_id]
            named = [row for row in of_workflow if row.key and row.key.name == name]
            rows = named or [row for row in of_workflow if row.key is None] or rows
        elif self.history.broken:
            breakage = leading_breakage(self.history.broken)
            rows = [row for row in rows if row.workflow is breakage.workflow and row.key == breakage.key]
        if rows:
            self.view.cursor = rows[0].identity
            found = [each for each in self._breakages_of(rows[0]) if not self.history.is_checking(each)]
            self.view.sha = found[0].first_seen.run.sha if found and found[0].first_bad else ""

    @property
    def cursor(self) -> Hashable:
        return self.view.cursor, self.view.commit.sha

    @property
    def _results(self) -> list[RowResult]:
        return self.view.item.results_at(self.view.commit.sha) if self.view.item else []

    def _breakages_of(self, row: HistoryRow | None) -> list[Breakage]:
        return [
            each
            for each in self.history.broken
            if row and each.workflow is row.workflow and each.key == row.key
        ]

    def destination(self) -> Destination:
        result, sha = next(iter(self._results), None), self.view.commit.sha
        if result is None:
            return Destination(sha, f"{self.history.records.query.repository.url}/commit/{sha}")
        run, job = result.results.run, result.job
        # A commit's screen lets a scheduled run decide nothing, so that run is opened on its own.
        return Destination(sha, job.url if job else run.url, job, run.id if run.event == "schedule" else None)

    def failed_job(self) -> Job | None:
        result = next(iter(self._results), None)
        job = result and (result.failed_before or result.job)
        return job if job and job.state is State.FAILED and job.origin is Origin.JOB else None

    def hints(self) -> list[Binding]:
        return [keys.OPEN, keys.LEFT, keys.EARLIER_FAILURE, keys.COPY, keys.BROWSE, keys.FILTER]

    def text_to_copy(self) -> str:
        groups = group_by_origin(self._breakages_of(self.view.item))
        return (
            "\n".join(markdown_breakages(group, self.history) for group in groups) or self.destination().url
        )

    def action_earlier_failure(self, direction: int) -> None:
        """Move along the row to an earlier or a later commit at which a failure began, wrapping round."""
        starts = self._starts_of_failures(self.view.item) if self.view.item else set()
        if not starts:
            raise UsageError("This row has no failure.")
        if starts == {self.view.position}:
            raise UsageError("No other failure began in this row.")
        ordered = sorted(starts, reverse=direction < 0)
        self.view.go_to(
            next((each for each in ordered if (each - self.view.position) * direction > 0), ordered[0])
        )
        self.changed()

    def _starts_of_failures(self, row: HistoryRow) -> set[int]:
        """Return the positions of the commits at which the row turned red, or got another failure."""
        first_shas = {each.first_seen.run.sha for each in self._breakages_of(row)}
        starts, was_failing = set(), False
        for position, commit in reversed(list(enumerate(self.history.commits))):
            for result in row.results_at(commit.sha)[:1]:
                has_turned_red = result.state is State.FAILED and not was_failing
                if has_turned_red or result.failed_before or commit.sha in first_shas:
                    starts.add(position)
                if result.state in (State.PASSED, State.FAILED):
                    was_failing = result.state is State.FAILED
        return starts

    def describe(self, width: int) -> _Rows:
        row, commit = self.view.item, self.view.commit
        if row is None:
            return
        yield from paragraph(f"{row_name(row, self.view.all_rows)} at {commit.sha[:7]}", "strong", width)
        groups = group_by_origin(self._breakages_of(row))
        begun_here = [group for group in groups if group[0].first_seen.run.sha == commit.sha]
        if not begun_here:
            yield from paragraph(
                f"{describe_commit(commit, 200)} · {moment_of(commit.committed_at)}", "", width
            )
            yield from self._result_rows(row, width)
        for number, group in enumerate(sorted(groups, key=lambda each: each not in begun_here)):
            yield from [GAP] if number or not begun_here else []
            yield from self._breakage_rows(group, "" if group in begun_here else "Failing now: ", width)

    def _result_rows(self, row: HistoryRow, width: int) -> _Rows:
        results = self._results
        if not results:
            has_run = self.view.commit.sha in row.workflow.positions
            text = (
                "Its run had no such job."
                if has_run
                else f"No run of {row.workflow.name} was found for this commit."
            )
            yield from paragraph(text, "muted", width)
        for result in results[:_RUNS_LISTED]:
            run, (glyph, role) = result.results.run, result_mark(result)
            state = (
                f"passed in attempt {result.job.attempt}"
                if result.job and result.failed_before
                else STATE_NAMES[result.state]
            )
            if not run.jobs_loaded:
                state = f"{STATE_NAMES[run.state]} as a whole; open it to see its jobs"
            yield from paragraph(f"{glyph} {run.workflow} #{run.number}: {state}", role, width, hang=2)
            if result is results[0] and (job := self.failed_job()):
                yield from paragraph(f"  {self._headline_of(job)}", "", width)

    def _headline_of(self, job: Job) -> str:
        past = self.history.records.failures.get(job.id)
        if past is None:
            return str(self.history.records.log_errors.get(job.id, "Reading the log…"))
        if past.excerpt:
            return failures.brief(finding_in(past.excerpt))
        return "Timed out" if past.timed_out else "Its log is gone, or too large."

    def _breakage_rows(self, group: list[Breakage], label: str, width: int) -> _Rows:
        for breakage in group[:_FAILURES_NAMED]:
            yield from paragraph(label + headline_of(breakage), "failed", width, hang=2)
        if len(group) > _FAILURES_NAMED:
            yield Row([(f"and {len(group) - _FAILURES_NAMED:,} more", "muted")])
        for sentence in origin_sentences(group, self.history):
            yield from paragraph(sentence, "", width, hang=2)
