"""The Problems tab: causes, then failed tests, then annotations with equal ones merged."""

from collections.abc import Hashable, Iterable, Iterator
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding

from ciwatch.blame.reasons import Blame
from ciwatch.checks.groups import JobView
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.signature import short_name
from ciwatch.fetch.subscriptions import Subscription, all_annotations
from ciwatch.model.errors import UsageError
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.requests import AnnotationsOf
from ciwatch.model.snapshot import CHECKS
from ciwatch.model.text import plural
from ciwatch.model.values import replace
from ciwatch.triage.annotations import Merged, in_changed_file, merge_annotations
from ciwatch.triage.board import Board
from ciwatch.triage.broken_tests import BrokenTest
from ciwatch.triage.causes import Cause
from ciwatch.ui import keys
from ciwatch.ui.commit.causes import cause_spans, label_width_of, where
from ciwatch.ui.commit.detail_rows import broken_test_rows, cause_rows, merged_rows
from ciwatch.ui.commit.job_actions import JobActions
from ciwatch.ui.commit.selection import Selection, location_of, select_job, with_test
from ciwatch.ui.commit.state import ViewState
from ciwatch.ui.filtering import has_words
from ciwatch.ui.lines import cut_middle, spread
from ciwatch.ui.screens.tab import TabBody
from ciwatch.ui.widgets.failed_test import spans_of_test
from ciwatch.ui.widgets.rows import GAP, Row, RowsView, paragraph
from ciwatch.watch.watch import Watch
from ciwatch.wording.blame import blame_label
from ciwatch.wording.marks import LEVEL_MARKS, NOTICE_MARK, Span

Problem = Cause | BrokenTest | Merged

_DEPRECATIONS = "deprecations"
# A headline may have only the end of a long name.
_NAME_COMPARED = 20
# In a lower terminal, the first heading's line is needed for a cause.
_HEADING_FROM = 24


class ProblemsTab(TabBody):
    """A list of everything that is wrong with the commit."""

    BINDINGS = [keys.OPEN, keys.FOLD]
    view: RowsView[Problem]
    # Both its panes are prose, which reads badly in half a line.
    side_by_side_from = 180

    def __init__(self, watch: Watch, state: ViewState) -> None:
        super().__init__("Problems", state)
        self.state = state
        self.job_actions = JobActions(self, watch, state, self.chosen, self._jobs_to_mark)
        self.view = RowsView(self._build, classes="view")
        self._shows_deprecations = False

    def compose(self) -> ComposeResult:
        with self.job_actions:
            yield from super().compose()

    @property
    def selection(self) -> Selection:
        return self.job_actions.selection

    def count(self) -> int:
        return 0 if self.state.earlier_push else sum(not each.consequence for each in self.state.board.causes)

    def hints(self) -> list[Binding]:
        return self.job_actions.hints()

    def _jobs_to_mark(self) -> tuple[JobView, ...]:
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
        return replace(self.job_actions.subscription(), prefetch=all_annotations)

    def action_open(self) -> None:
        if self.cursor == _DEPRECATIONS:
            self.action_fold()
        else:
            self.job_actions.open(self.action_fold)

    def action_fold(self) -> None:
        item = self.view.item
        if self.cursor != _DEPRECATIONS and not (isinstance(item, Merged) and item.is_deprecation):
            raise UsageError("Only the deprecation notices fold here.")
        self._shows_deprecations, self.view.cursor = not self._shows_deprecations, _DEPRECATIONS
        self.changed()

    def _build(self, width: int) -> Iterator[Row[Problem]]:
        board, words = self.state.board, self.state.words
        causes = [cause for cause in board.causes if has_words(_cause_text(cause), words)]
        tests = [each for each in board.tests if not _is_its_own_cause(each, board)]
        tests = [each for each in tests if not words or has_words(_test_text(each), words)]
        annotations = [
            each
            for each in merge_annotations(board)
            if not each.is_told_by_a_cause and has_words(_annotation_text(each), words)
        ]
        if causes:
            yield from self._cause_section(causes, width)
        if tests:
            yield from self._test_section(tests, width)
        if annotations:
            yield from self._annotation_section(annotations, width)
        yield from paragraph(_footnote(self.state, bool(causes or tests or annotations)), "muted", width)

    def _cause_section(self, causes: list[Cause], width: int) -> Iterator[Row[Problem]]:
        if self.app.size.height >= _HEADING_FROM:
            yield Row([("Causes", "strong")])
        board = self.state.board
        label_width = label_width_of(board)
        for cause in _consequences_under_their_roots(causes):
            yield Row(partial(_indented_cause, cause, board, width, label_width), self._key_for(cause), cause)
        yield GAP

    def _annotation_section(self, annotations: list[Merged], width: int) -> Iterator[Row[Problem]]:
        yield Row([("Annotations", "strong")])
        yield from (self._annotation(each, width) for each in annotations if not each.is_deprecation)
        if deprecations := [each for each in annotations if each.is_deprecation]:
            sign = "▾" if self._shows_deprecations else "▸"
            yield Row(
                [(f" {sign} {plural(len(deprecations), 'deprecation notice')}", "muted")], _DEPRECATIONS
            )
            if self._shows_deprecations:
                yield from (self._annotation(each, width) for each in deprecations)

    def _test_section(self, tests: list[BrokenTest], width: int) -> Iterator[Row[Problem]]:
        board = self.state.board
        labels = {
            blame: blame_label(blame, board.snapshot) for blame in {_blame(each, board) for each in tests}
        }
        label_width = max(len(text) for text, _ in labels.values()) + 2
        name_width = min(max(len(each.test.name) for each in tests), (width - label_width) * 45 // 100)

        def spans(broken: BrokenTest) -> list[Span]:
            left = spans_of_test(
                broken.test, labels[_blame(broken, board)], label_width, name_width, with_message=True
            )
            reach = where(broken.job_views, board, width * 3 // 4)
            return spread([(" ", ""), *left], [(reach, "muted")], width)

        unnamed = sum(cause.finding.tests.unnamed for cause in board.causes)
        more = f", and {unnamed:,} more not named" if unnamed else ""
        yield Row([(f"Tests ({len(tests):,}{more})", "strong")])
        yield from (Row(partial(spans, each), (each.test.name, each.test.outcome), each) for each in tests)
        yield GAP

    def _key_for(self, cause: Cause) -> Hashable:
        """Return the key of a cause's row.

        Causes merge as logs come in, and the cursor stays with its job.
        """
        return next(
            (each.key for each in cause.job_views if each.key == self.cursor),
            cause.job_views[0].key,
        )

    def _annotation(self, merged: Merged, width: int) -> Row[Problem]:
        each = merged.annotation
        key = (each.level, each.message, each.path, each.line)
        return Row(partial(_annotation_spans, merged, self.state, width), key, merged)


def _is_its_own_cause(broken: BrokenTest, board: Board) -> bool:
    """Return whether each cause that has the test is nothing but that test, and so says it all."""
    findings = (board.cause_of[each.key].finding for each in broken.job_views)
    return broken.test.outcome is not Outcome.FLAKY and all(
        len(each.tests.failed) == 1 and not each.tests.unnamed and _leads(broken.test, each)
        for each in findings
    )


def _leads(test: FailedTest, finding: Finding) -> bool:
    return short_name(test.name)[-_NAME_COMPARED:] in finding.headline


def _blame(broken: BrokenTest, board: Board) -> Blame | None:
    is_being_judged = any(board.cause_of[each.key].is_being_judged for each in broken.job_views)
    return None if is_being_judged and broken.blame is Blame.UNKNOWN else broken.blame


def _cause_text(cause: Cause) -> str:
    tests = cause.finding.tests.failed
    return " ".join((cause.finding.headline, *(tests if len(tests) == 1 else ())))


def _test_text(broken: BrokenTest) -> str:
    return f"{broken.test.name} {broken.test.message}"


def _annotation_text(merged: Merged) -> str:
    return f"{merged.annotation.path or ''} {merged.annotation.message}"


def _indented_cause(cause: Cause, board: Board, width: int, label_width: int) -> list[Span]:
    return [(" ", ""), *cause_spans(cause, board, width - 1, label_width)]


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


def _footnote(state: ViewState, has_rows: bool) -> str:
    board = state.board
    if CHECKS in board.snapshot.unreadable:
        return " This token may not read annotations."
    if not board.snapshot.polls or any(result.loading for result in board.fetched.of_type(AnnotationsOf)):
        return " Loading…"
    annotated = (each.job for each in board.job_views() if each.job.annotation_count)
    unread = sum(board.fetched.value(AnnotationsOf(job.id)) is None for job in annotated)
    if unread:
        return (
            f" The annotations of {plural(unread, 'job')} are not loaded; they load when the job is selected."
        )
    if has_rows:
        return ""
    if state.words:
        return " No problem matches."
    return " No failures and no annotations" + (" so far." if board.active else ".")
