"""The Problems tab: causes, then failed tests, then annotations with equal ones merged."""

from collections.abc import Hashable, Iterable, Iterator
from functools import partial

from ciwatch.checks.groups import JobView
from ciwatch.fetch import plans
from ciwatch.fetch.interest import Subscription
from ciwatch.model.errors import UsageError
from ciwatch.model.snapshot import CHECKS
from ciwatch.model.text import plural
from ciwatch.model.topics import ANNOTATIONS
from ciwatch.model.values import replace
from ciwatch.triage.annotations import Merged, in_changed_file, merge_annotations
from ciwatch.triage.board import Board
from ciwatch.triage.broken_tests import BrokenTest
from ciwatch.triage.causes import Cause
from ciwatch.ui.lines import cut, cut_middle, spread
from ciwatch.ui.selection import Selection, location_of, select_job, with_test
from ciwatch.ui.state import ViewState, has_words
from ciwatch.ui.tabs.about_jobs import AboutJobs
from ciwatch.ui.widgets.causes import cause_spans
from ciwatch.ui.widgets.describe import broken_test_rows, cause_rows, merged_rows
from ciwatch.ui.widgets.failure_rows import spans_of_test
from ciwatch.ui.widgets.rows import GAP, Row, RowsView, paragraph
from ciwatch.watch.watch import Watch
from ciwatch.wording import failures
from ciwatch.wording.marks import LEVEL_MARKS, NOTICE_MARK, Span

Problem = Cause | BrokenTest | Merged

_DEPRECATIONS = "deprecations"


class ProblemsTab(AboutJobs):
    view: RowsView[Problem]
    # Both its panes are prose, which reads badly in half a line.
    side_by_side_from = 180

    def __init__(self, watch: Watch, state: ViewState) -> None:
        super().__init__(watch, state)
        self.view = RowsView(self._build, classes="view")
        self._shows_deprecations = False

    @property
    def cursor(self) -> Hashable:
        return self.view.cursor

    def cells_to_mark(self) -> tuple[JobView, ...]:
        return self.view.item.job_views if self.view.item else ()

    def chosen(self) -> Selection:
        problem = self.view.item
        chosen = select_job(self.state, problem.job_views[0].key if problem else None)
        if isinstance(problem, Merged):
            return replace(
                chosen, cause=None, annotation=problem.annotation, location=location_of(problem.annotation)
            )
        return with_test(chosen, problem.test) if isinstance(problem, BrokenTest) else chosen

    def describe(self, width: int) -> Iterable[Row[Selection]]:
        match self.view.item:
            case Cause() as cause:
                return cause_rows(cause, self.state.board, width)
            case BrokenTest() as broken:
                return broken_test_rows(broken, self.state.board, width)
            case Merged() as merged:
                return merged_rows(merged, self.state.board, width)
        return ()

    def subscription(self) -> Subscription:
        return super().subscription() | Subscription(unasked=(plans.all_annotations,))

    def action_open(self) -> None:
        if self.cursor == _DEPRECATIONS:
            self.action_fold()
        else:
            super().action_open()

    def action_fold(self) -> None:
        item = self.view.item
        if self.cursor != _DEPRECATIONS and not (isinstance(item, Merged) and item.is_deprecation):
            raise UsageError("Only the deprecation notices fold here.")
        self._shows_deprecations, self.view.cursor = not self._shows_deprecations, _DEPRECATIONS
        self.changed()

    def _build(self, width: int) -> Iterator[Row[Problem]]:
        state = self.state
        board = state.board
        causes = [cause for cause in board.causes if has_words(cause.finding.headline, state.words)]
        merged = [
            each
            for each in merge_annotations(board)
            if not each.is_told_by_a_cause
            and has_words(f"{each.annotation.path or ''} {each.annotation.message}", state.words)
        ]
        tests = [
            each
            for each in board.tests
            if not state.words or has_words(f"{each.test.name} {each.test.message}", state.words)
        ]
        deprecations = [each for each in merged if each.is_deprecation]
        if causes:
            yield Row([("Causes", "strong")])
            for cause in _consequences_under_their_roots(causes):
                yield Row(partial(_indented_cause, cause, board, width), self._key_for(cause), cause)
            yield GAP
        if tests:
            unnamed = sum(cause.finding.tests.unnamed for cause in board.causes)
            yield Row(
                [
                    (
                        f"Tests ({len(tests):,}" + (f", and {unnamed:,} more not named)" if unnamed else ")"),
                        "strong",
                    )
                ]
            )
            yield from self._tests(tests, width)
            yield GAP
        if merged:
            yield Row([("Annotations", "strong")])
            yield from (self._annotation(each, state, width) for each in merged if not each.is_deprecation)
        if deprecations:
            label = ("▾ " if self._shows_deprecations else "▸ ") + plural(
                len(deprecations), "deprecation notice"
            )
            yield Row([(f" {label}", "muted")], _DEPRECATIONS)
            if self._shows_deprecations:
                yield from (self._annotation(each, state, width) for each in deprecations)
        yield from paragraph(_remark(state, bool(causes or tests or merged)), "muted", width)

    def _tests(self, tests: list[BrokenTest], width: int) -> Iterator[Row[Problem]]:
        board = self.state.board
        labels = {
            blame: failures.blame_label(blame, board.snapshot) for blame in {each.blame for each in tests}
        }
        label_width = max(len(text) for text, _ in labels.values()) + 2
        name_width = min(max(len(each.test.name) for each in tests), (width - label_width) * 55 // 100)

        def spans(broken: BrokenTest) -> list[Span]:
            left = spans_of_test(
                broken.test, labels[broken.blame], label_width, name_width, with_message=True
            )
            return spread(
                [(" ", ""), *left],
                [(cut(failures.reach(broken.job_views, board, width // 3), width // 3), "muted")],
                width,
            )

        return (Row(partial(spans, each), (each.test.name, each.test.outcome), each) for each in tests)

    def _key_for(self, cause: Cause) -> Hashable:
        """Causes merge and grow as logs come in, and the cursor stays with the one that has its job."""
        return next(
            (job_view.key for job_view in cause.job_views if job_view.key == self.cursor),
            cause.job_views[0].key,
        )

    def _annotation(self, merged: Merged, state: ViewState, width: int) -> Row[Problem]:
        each = merged.annotation
        key = (each.level, each.message, each.path, each.line)
        return Row(partial(_annotation_spans, merged, state, width), key, merged)


def _indented_cause(cause: Cause, board: Board, width: int) -> list[Span]:
    return [(" ", ""), *cause_spans(cause, board, width - 1)]


def _annotation_spans(merged: Merged, state: ViewState, width: int) -> list[Span]:
    annotation = merged.annotation
    glyph, role = LEVEL_MARKS.get(annotation.level, NOTICE_MARK)
    left = [(f" {glyph} ", role)]
    if annotation.path:
        left.append((cut_middle(f"{annotation.path}:{annotation.line or 1}", width // 2) + " ", "accent"))
    left.append((" ".join(annotation.message[:400].split()), ""))
    tags = ["in this PR"] if in_changed_file(annotation.path, state.board.snapshot) else []
    tags += [f"×{merged.count}"] if merged.count > 1 else []
    return spread(left, [(" ".join(tags), "muted")], width)


def _consequences_under_their_roots(causes: list[Cause]) -> list[Cause]:
    first_in_run: dict[str, int] = {}
    for position, cause in enumerate(causes):
        for job_view in cause.job_views:
            first_in_run.setdefault(job_view.key.group, position)
    places = [
        first_in_run[cause.job_views[0].key.group] if cause.consequence else at
        for at, cause in enumerate(causes)
    ]
    return [causes[at] for at in sorted(range(len(causes)), key=places.__getitem__)]


def _remark(state: ViewState, has_rows: bool) -> str:
    board = state.board
    lookups = board.fetched.table(ANNOTATIONS)
    if CHECKS in board.snapshot.unreadable:
        return " This token may not read annotations."
    if not board.snapshot.polls or any(lookup.loading for lookup in lookups.values()):
        return " Loading…"
    unread = sum(
        bool(job_view.job.annotation_count)
        and not (job_view.job.id in lookups and lookups[job_view.job.id].value is not None)
        for job_view in board.job_views()
    )
    if unread:
        return (
            f" The annotations of {plural(unread, 'job')} are not loaded; they load when the job is selected."
        )
    if has_rows:
        return ""
    return (
        " No problem matches."
        if state.words
        else " No failures and no annotations" + (" so far." if board.active else ".")
    )
