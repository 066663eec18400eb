"""Groups failed and cancelled jobs by what went wrong, the most important first."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import takewhile

from ciwatch.blame.evidence import PastResult
from ciwatch.blame.judgement import JobBlame, Judgement, judge, not_judged
from ciwatch.blame.reasons import WAITING, Blame, BlameResult, ReasonKind, unknown_because
from ciwatch.blame.requests import (
    BaseHistoryOf,
    BlameOf,
    Comparison,
    GreenComparisonOf,
    blame_request,
    is_actions_job,
)
from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.signature import is_gate_text
from ciwatch.model.errors import SkippedError
from ciwatch.model.fetched import FetchResult, FetchResults
from ciwatch.model.identity import JobKey
from ciwatch.model.requests import ExcerptOf
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.values import Value, field, replace
from ciwatch.triage.findings import explain
from ciwatch.workflow.matrix import describe_pattern, natural_key

_KINDS = list(EndingKind)
_UNREAD = "Failed, with logs that have not been read"
_BEING_READ = "Reading the logs…"
_GATE = "Failed because a job that it needs did not pass"


class Cause(Value):
    """One thing that went wrong, with the jobs that it stopped."""

    finding: Finding
    job_views: tuple[JobView, ...]
    # Its jobs only check that others have passed, and fail because those have not.
    is_gate: bool = False
    # Where its jobs lie in their matrix, such as "every windows job".
    pattern: str | None = None
    judgement: Judgement = field(default_factory=Judgement)
    # The requests to fetch for its jobs' blame.
    blame_requests: tuple[BlameOf, ...] = ()
    # These two are of the first job. Its results on the base branch come newest first.
    history: tuple[PastResult, ...] = ()
    comparison: Comparison | None = None
    # It has no blame yet, and evidence is on its way. Meanwhile `last_blame` is the one that its jobs had.
    is_being_judged: bool = False
    last_blame: Blame | None = None

    @property
    def red_since(self) -> PastResult | None:
        """The first of the failures that the base branch's results end with."""
        streak = list(takewhile(lambda result: not result.passed, self.history))
        return streak[-1] if streak else None

    @property
    def blame(self) -> Blame:
        return self.judgement.blame

    @property
    def shown_blame(self) -> Blame | None:
        """The blame to show and to sort by, which is None until one has been known."""
        return self.last_blame if self.is_being_judged else self.blame

    @property
    def consequence(self) -> bool:
        """Whether it only follows from another cause."""
        return self.is_gate or self.finding.kind is EndingKind.FAIL_FAST

    @property
    def is_failure(self) -> bool:
        return not self.consequence and self.job_views[0].state is State.FAILED


_Members = list[tuple[JobView, Finding]]
# By a cause's first job: what it was judged on, and the result.
JudgementCache = dict[JobKey, tuple[object, Judgement]]


def find_causes(groups: Sequence[JobGroup], snapshot: Snapshot, cache: JudgementCache) -> tuple[Cause, ...]:
    """Return the causes of the groups' failed and cancelled jobs. The cache only saves work."""
    buckets: dict[Hashable, _Members] = defaultdict(list)
    for group in groups:
        for key, job_view, finding in _bucketed(group, snapshot.fetched):
            buckets[key].append((job_view, finding))
    by_key = {group.key: group for group in groups}
    # Failures that cannot be compared each have a bucket of their own, and may still line up along an axis.
    shared_patterns = {
        group.key: pattern_of([each for each in group.failed_or_cancelled if each.key in buckets], group)
        for group in groups
    }
    causes = []
    for key, members in buckets.items():
        job_views = tuple(each for each, _ in members)
        cause = Cause(members[0][1], job_views, is_gate=isinstance(key, _GateOf))
        if cause.is_failure:
            group = by_key[job_views[0].key.group]
            pattern = shared_patterns[group.key] if isinstance(key, JobKey) else pattern_of(job_views, group)
            cause = _with_blame(replace(cause, pattern=pattern), members, buckets, snapshot, cache)
        if cause.is_failure and _awaits_evidence(cause, members, snapshot):
            causes += _with_last_blames(cause, snapshot)
        else:
            causes.append(cause)
    return tuple(sorted(causes, key=lambda cause: _rank(cause, causes)))


class _UnreadLogs(Value):
    """The bucket of the failed jobs whose logs have not been read."""


class _GateOf(Value):
    """The bucket of a group's gate jobs."""

    group: str


def _bucketed(group: JobGroup, fetched: FetchResults) -> Iterator[tuple[Hashable, JobView, Finding]]:
    """Yield each failed or cancelled job with its finding, under a key that is equal for the same cause."""
    findings = [(each, explain(each, fetched)) for each in group.failed_or_cancelled if each.counts]
    findings.sort(key=lambda each: natural_key(each[0].job.name))
    gates = {each.key for each, finding in findings if _is_gate(each, finding, group)}
    # With nothing else wrong in the run, the gate is all there is to look at.
    gates = gates if len(gates) < len(findings) else set()
    for job_view, finding in _with_unread_cancellations(findings):
        if job_view.key in gates:
            yield _GateOf(group.key), job_view, replace(finding, headline=_GATE)
        elif finding.unread or (finding.loading and not finding.signature and job_view.state is State.FAILED):
            yield (
                _UnreadLogs(),
                job_view,
                Finding(EndingKind.ERROR, _UNREAD, unread=True, loading=finding.loading),
            )
        elif job_view.state is State.CANCELLED:
            place = group.key if finding.kind is EndingKind.FAIL_FAST else ""
            yield (finding.headline, place), job_view, finding
        else:
            yield finding.identity or job_view.key, job_view, finding


def _with_blame(
    cause: Cause,
    members: _Members,
    buckets: Mapping[Hashable, _Members],
    snapshot: Snapshot,
    cache: JudgementCache,
) -> Cause:
    if cause.finding.unread:
        return replace(cause, judgement=Judgement(unknown_because(ReasonKind.LOGS_NOT_READ)))

    def is_in_several_jobs(name_or_signature: str | None) -> bool:
        others = [each[0][1] for each in buckets.values() if each is not members]
        is_in_other_tests = any(name_or_signature in finding.tests.failed for finding in others)
        signatures = (step.signature for finding in others for step in finding.failed_steps)
        return len(members) > 1 or is_in_other_tests or name_or_signature in signatures

    fetched, key = snapshot.fetched, members[0][0].key
    wanted = [blame_request(job_view, finding, snapshot) for job_view, finding in members]
    states = [
        (fetched.get(request) if request else None) or _why_not_asked(job_view, finding)
        for request, (job_view, finding) in zip(wanted, members, strict=True)
    ]
    inputs = (states, list(buckets))
    if key not in cache or cache[key][0] != inputs:
        cache[key] = inputs, judge([_blame_of_job(state) for state in states], is_in_several_jobs)
    judgement, requests = cache[key][1], tuple(filter(None, wanted))
    cause = replace(cause, judgement=judgement, blame_requests=requests)
    if requests:
        # The first job often shows that it is the pull request's fault, which spares the others' requests.
        first = fetched.get(requests[0])
        is_first_enough = first is None or first.loading or judgement.is_final
        cause = replace(
            cause,
            blame_requests=requests[:1] if is_first_enough else requests,
            history=fetched.value(BaseHistoryOf(requests[0].job)) or (),
            comparison=fetched.value(GreenComparisonOf(requests[0].job)),
        )
    return replace(cause, finding=_leading_finding(cause))


def _awaits_evidence(cause: Cause, members: _Members, snapshot: Snapshot) -> bool:
    if cause.blame is not Blame.UNKNOWN:
        return False
    if cause.finding.unread:
        logs = snapshot.fetched.of_type(ExcerptOf)
        return not snapshot.polls or any(f.loading for _, f in members) or any(each.loading for each in logs)
    is_unasked = any(snapshot.fetched.get(each) is None for each in cause.blame_requests)
    is_early = not snapshot.polls and is_actions_job(cause.job_views[0])
    return cause.judgement.worst.loading or ((is_unasked or is_early) and not snapshot.rate_limit.anonymous)


def _with_last_blames(cause: Cause, snapshot: Snapshot) -> list[Cause]:
    """Return a cause that is being judged, with the blame that its jobs had.

    One job's excuse does not cover another that has failed since, so that one is apart until it is judged.
    """
    cause = replace(cause, is_being_judged=True)
    if cause.finding.unread:
        # Its jobs may have any number of causes, each with another blame.
        return [replace(cause, finding=replace(cause.finding, headline=_BEING_READ))]
    last = snapshot.last_blames
    judged = tuple(each for each in cause.job_views if each.job.id in last)
    new = tuple(each for each in cause.job_views if each.job.id not in last)
    worst = min((Blame(last[each.job.id]) for each in judged), key=lambda blame: blame.rank, default=None)
    if not (worst and worst.is_excuse and new):
        return [replace(cause, last_blame=worst)]
    return [
        replace(cause, job_views=judged, pattern=None, last_blame=worst),
        replace(cause, job_views=new, pattern=None),
    ]


def known_blames(causes: Sequence[Cause]) -> dict[int, str]:
    """Return the blames for the next snapshot's `last_blames`."""
    known = (
        cause for cause in causes if cause.is_failure and not (cause.is_being_judged or cause.finding.unread)
    )
    return {each.job.id: cause.blame.value for cause in known for each in cause.job_views}


def _why_not_asked(job_view: JobView, finding: Finding) -> BlameResult:
    if finding.loading:
        return WAITING
    if finding.excerpt and finding.excerpt.is_partial:
        return unknown_because(ReasonKind.PARTIAL_LOG)
    return unknown_because(
        ReasonKind.NOT_FETCHED if is_actions_job(job_view) else ReasonKind.NOT_AN_ACTIONS_JOB
    )


def _blame_of_job(state: FetchResult[JobBlame] | BlameResult) -> JobBlame:
    """Return what has been decided of a job, with the reason why the rest has not."""
    if isinstance(state, BlameResult):
        return not_judged(state)
    blame = state.value or not_judged(WAITING)
    if state.error is None:
        return blame
    is_skipped = isinstance(state.error, SkippedError)
    why = (
        unknown_because(ReasonKind.NOT_FETCHED)
        if is_skipped
        else unknown_because(ReasonKind.FETCH_FAILED, state.reason)
    )
    return blame.changed(lambda _, result: why if result.loading else result)


def _leading_finding(cause: Cause) -> Finding:
    """Return the cause's finding, headed by its worst failure, or by what is new since the job was green."""
    finding, judgement = cause.finding, cause.judgement
    worst = finding.tests.failed.get(judgement.worst_test or "")
    if finding.kind is not EndingKind.ERROR:
        # "This PR" must not stand beside a timeout or a lost runner when only a test has earned it.
        blames_of_steps = {result.blame for result, _ in judgement.of_steps}
        only_a_test_is_blamed = Blame.PR in judgement.blames_of_tests - blames_of_steps
        return finding.with_leading_test(worst) if worst and only_a_test_is_blamed else finding
    has_several = len(judgement.of_steps) + bool(judgement.of_tests) > 1
    if (
        has_several
        and judgement.of_steps[0][0].blame is judgement.blame
        and judgement.blame not in judgement.blames_of_tests
    ):
        return finding.with_leading_step(judgement.of_steps[0][1])
    if judgement.of_tests:
        return finding.with_leading_test(worst) if worst and judgement.is_mixed else finding
    better = cause.comparison.excerpt if cause.comparison else None
    if better is None or not better.signature or judgement.blame.is_excuse:
        return finding
    if finding.excerpt is None or better.lines == finding.excerpt.lines:
        return finding
    return replace(
        finding, headline=better.headline, lines=better.lines, locations=better.locations, excerpt=better
    )


def _rank(cause: Cause, causes: Sequence[Cause]) -> tuple[bool, bool, int, float, int]:
    rank: float = _KINDS.index(cause.finding.kind)
    if cause.is_gate:
        group = cause.job_views[0].key.group
        roots = [
            each
            for each in causes
            if not each.consequence and any(c.key.group == group for c in each.job_views)
        ]
        first = min((_KINDS.index(root.finding.kind) for root in roots), default=0)
        rank = max(first, _KINDS.index(EndingKind.RUNNER)) + 0.5
    # Jobs before other apps' checks, which mostly follow from them.
    is_vague = cause.job_views[0].run is None or cause.finding.unread
    return (
        not cause.is_failure,
        is_vague,
        (cause.shown_blame or Blame.UNKNOWN).rank if cause.is_failure else 0,
        rank,
        -len(cause.job_views),
    )


def _is_gate(job_view: JobView, finding: Finding, group: JobGroup) -> bool:
    if job_view.state is not State.FAILED or finding.kind is not EndingKind.ERROR or not job_view.run:
        return False
    says_so = is_gate_text("\n".join(finding.lines) or finding.headline)
    graph = group.graph
    if not graph or job_view.job.name not in graph.keys:
        return says_so
    key, failed_or_cancelled = (
        graph.keys[job_view.job.name],
        {graph.keys.get(other.job.name) for other in group.failed_or_cancelled},
    )
    if says_so:
        upstream = graph.upstream_of(key)
        return bool(upstream) and (
            None in failed_or_cancelled or not failed_or_cancelled.isdisjoint(upstream)
        )
    return not finding.signature and not failed_or_cancelled.isdisjoint(graph.needs(key))


def _with_unread_cancellations(findings: list[tuple[JobView, Finding]]) -> list[tuple[JobView, Finding]]:
    """Mark unexplained cancellations as superseded if one is, since that stops the whole run."""
    superseded = next((finding for _, finding in findings if finding.kind is EndingKind.SUPERSEDED), None)
    if superseded is None:
        return findings
    return [
        (each, superseded if each.state is State.CANCELLED and not each.ending else finding)
        for each, finding in findings
    ]


def pattern_of(job_views: Sequence[JobView], group: JobGroup) -> str | None:
    """Return where these jobs lie in one of the group's matrices, if they form a pattern."""
    if len(job_views) < 2 or any(each.key.group != group.key for each in job_views):
        return None
    failed = {group.positions[each.key] for each in job_views}
    for family in group.families:
        members = {member.index for member in family.members}
        if failed <= members:
            states = {index: group.job_views[index].state for index in members - failed}
            passed = {index for index, state in states.items() if state in (State.PASSED, State.FAILED)}
            cancelled = {
                index for index, state in states.items() if state in (State.CANCELLED, State.SKIPPED)
            }
            return describe_pattern(family, failed, passed, cancelled)
    return None
