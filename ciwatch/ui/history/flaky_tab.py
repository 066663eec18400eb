"""The Flaky tab: the tests and jobs that failed and then passed, most frequent first."""

from collections.abc import Iterator, Mapping
from functools import partial

from textual.binding import Binding

from ciwatch.diagnose.finding import finding_in
from ciwatch.grid.shortening import distinct_names
from ciwatch.history.flakes import Flake, FlakyFailure
from ciwatch.history.overview import History
from ciwatch.model.errors import UsageError
from ciwatch.ui import keys
from ciwatch.ui.filtering import has_words
from ciwatch.ui.history.tab import Destination, HistoryTab
from ciwatch.ui.lines import cut_middle, padded, spread
from ciwatch.ui.widgets.rows import GAP, Row, RowsView, paragraph
from ciwatch.wording import failures
from ciwatch.wording.history import flake_figures, flakes_reach, moment_of
from ciwatch.wording.marks import Span, rough_duration

_JOB_PREFIX = "job "
_FIGURES = "{:>6}{:>9}{:>9}"
_FIGURES_WIDTH = len(_FIGURES.format("", "", ""))


class FlakyTab(HistoryTab):
    """A table of the flakes. The detail pane lists one's failures, each of which can be opened."""

    view: RowsView[Flake]

    def __init__(self, history: History) -> None:
        super().__init__("Flaky", history)
        self.view = RowsView(self._build, classes="view")

    def count(self) -> int:
        return len(self.history.flaky)

    def hints(self) -> list[Binding]:
        return [keys.OPEN, keys.SWITCH_PANE, keys.COPY, keys.BROWSE, keys.FILTER] if self.view.item else []

    @property
    def _flake(self) -> Flake:
        if self.view.item is None:
            raise UsageError("There is no flake here.")
        return self.view.item

    def destination(self) -> Destination:
        chosen = self.detail.item if self.detail.shows_cursor else None
        failure: FlakyFailure = chosen or self._flake.failures[0]
        run, job = failure.result.run, failure.result.job
        return Destination(run.sha, job.url, job, run.id)

    def text_to_copy(self) -> str:
        return self._flake.name

    def _build(self, width: int) -> Iterator[Row[Flake]]:
        words, name_width = self.text_filter.words, width - _FIGURES_WIDTH
        shown = [each for each in self.history.flaky if has_words(" ".join((each.name, *each.jobs)), words)]
        if shown:
            yield Row(
                [
                    (
                        padded("Failed, then passed", name_width) + _FIGURES.format("Flakes", "Runs", "Lost"),
                        "muted",
                    )
                ]
            )
        elif self.history.flaky or not self.history.records.is_loading or self.history.knows_all_flakes:
            yield Row([("No flake matches." if self.history.flaky else "No flake was found.", "")])
        jobs = tuple(each.name for each in self.history.flaky if not each.is_test)
        short_jobs = distinct_names(jobs, name_width - len(_JOB_PREFIX) - 1)
        for flake in shown:
            yield Row(partial(_spans, flake, short_jobs, name_width), (flake.name, flake.is_test), flake)
        yield from paragraph(flakes_reach(self.history), "muted", width)

    def describe(self, width: int) -> Iterator[Row[FlakyFailure]]:
        flake = self.view.item
        if flake is None:
            return
        yield from paragraph(flake.name, "strong", width)
        yield from paragraph(f"It failed and then passed {flake_figures(flake)}.", "", width)
        yield from paragraph(self._last_message(flake), "failed", width, hang=2)
        where = flake.jobs[0] if len(flake.jobs) == 1 else f"{len(flake.jobs):,} jobs"
        yield from paragraph(f"In {where}." if flake.is_test else "", "muted", width)
        yield GAP
        names = distinct_names(tuple(each.result.job.name for each in flake.failures), width // 2)
        for number, failure in enumerate(flake.failures):
            run = failure.result.run
            left = [
                (f"{moment_of(failure.time):13}", "muted"),
                (f"{run.sha[:7]} ", "accent"),
                (run.branch, ""),
            ]
            job = [(names[failure.result.job.name], "muted")] if len(flake.jobs) > 1 else []
            yield Row(spread(left, job, width), number, failure)

    def _last_message(self, flake: Flake) -> str:
        last = flake.failures[0]
        if last.test:
            return last.test.message
        past = self.history.records.failures.get(last.result.job.id)
        return failures.brief(finding_in(past.excerpt)) if past and past.excerpt else ""


def _spans(flake: Flake, short_jobs: Mapping[str, str], name_width: int) -> list[Span]:
    test = flake.failures[0].test
    name = failures.name_of(test, name_width - 1) if test else _JOB_PREFIX + short_jobs[flake.name]
    lost = rough_duration(flake.lost_seconds) if flake.lost_seconds else "–"
    figures = _FIGURES.format(f"{flake.times:,}", f"{flake.runs:,}", lost)
    return [(padded(cut_middle(name, name_width - 1), name_width), ""), (figures, "muted")]
