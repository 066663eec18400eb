"""Finds the evidence that a failed test or step passes without the pull request, or names what is missing."""

import re
from typing import NamedTuple

from ciwatch.blame.changes import changed_ci_file, is_surely_in_changed_file
from ciwatch.blame.evidence import BaseResults, JobEvidence, PastLog, PastResult, with_shards
from ciwatch.blame.failure import Failure
from ciwatch.blame.reasons import Reason, ReasonKind
from ciwatch.blame.sameness import is_alike, is_same_step
from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.runs import Job
from ciwatch.model.state import State

# A pull request may add tests, so a run that got this far is taken to have run the rest.
_SHARE_OF_TESTS_RUN = 0.9
# These run one module after another, so as many tests may have been another module's.
STOP_AT_FIRST_RED_SUITE = ("cargo", "surefire", "gradle", "ant", "dotnet")


class KnownPass(NamedTuple):
    """A run without the pull request in which a failed test or step ran and passed."""

    kind: ReasonKind
    result: PastResult


def known_pass(failure: Failure, tests: FailedTests, evidence: JobEvidence) -> KnownPass | None:
    """Return where the test or step ran and passed. `tests` are all that failed in the pull request's job."""
    base = evidence.base
    if base is None or _fails_at_merge(failure, base, evidence):
        return None
    candidates = [(ReasonKind.PASSES_ON_BASE, each) for each in base.at_merge]
    candidates += [
        (ReasonKind.PASSES_ON_LATER_COMMIT, each) for each in (base.after, base.later_pass) if each
    ]
    if evidence.others and evidence.others.passing:
        candidates.append((ReasonKind.PASSES_ON_OTHER_PULL, evidence.others.passing))
    if base.before and is_surely_in_changed_file(failure, evidence.diff):
        candidates.append((ReasonKind.PASSED_BEFORE_IN_CHANGED_FILE, base.before))
    for kind, result in candidates:
        # A test may have run in any shard.
        members = result.with_shards if failure.test else (result,)
        if all(_ran_and_passed(failure, tests, each.job, evidence) for each in members):
            return KnownPass(kind, result)
    return None


def why_no_known_pass(failure: Failure, base: BaseResults, evidence: JobEvidence) -> Reason:
    """Return what the base commit shows in place of a pass."""
    if failing := _fails_at_merge(failure, base, evidence):
        return Reason(ReasonKind.FAILS_ON_BASE_DIFFERENTLY, base.sha, links=(failing.link,))
    if base.at_merge:
        return Reason(ReasonKind.BASE_DID_NOT_REACH_IT, base.sha, links=(base.at_merge[0].link,))
    if base.before and base.before.passed:
        return Reason(base.gap, base.sha, text=base.before.run.sha[:7], links=(base.before.link,))
    return Reason(base.gap, base.sha)


def _fails_at_merge(failure: Failure, base: BaseResults, evidence: JobEvidence) -> PastResult | None:
    """Return the base commit's result in which this test or step failed, in whatever way."""
    for result in (each for each in with_shards(base.at_merge) if not each.passed):
        past = evidence.log_of(result.job)
        if failure.test and past.excerpt:
            has_failed = failure.test.name in past.excerpt.tests.failed
        else:
            has_failed = past.timed_out or not set(failure.step_names).isdisjoint(
                result.job.failed_step_names
            )
        if has_failed:
            return result
    return None


def _ran_and_passed(failure: Failure, tests: FailedTests, job: Job, evidence: JobEvidence) -> bool:
    if job.state is State.PASSED and _shows_no_pass(failure, evidence.log_of(job)):
        return False
    states = {step.state for step in job.steps if step.name in failure.step_names}
    if states == {State.PASSED}:
        return True
    if job.state is State.PASSED:
        # A step's name may hold a value that differs from run to run. If the workflow differs, it may be new.
        has_same_steps = evidence.diff and evidence.diff.is_complete and not changed_ci_file(evidence.diff)
        return not states and (not job.steps or bool(has_same_steps))
    return failure.test is not None and _passed_beside_other_failures(failure, tests, job, evidence)


def _shows_no_pass(failure: Failure, green: PastLog) -> bool:
    """Return whether a green job's log shows that it skipped the test, or survived the same failure."""
    if is_alike(failure, green):
        return True
    if failure.test is None:
        return False
    own_name = re.findall(r"\w+", failure.test.name.partition("[")[0])[-1:]
    return green.ran_no_tests or not green.skipped.isdisjoint(own_name)


def _passed_beside_other_failures(
    failure: Failure, tests: FailedTests, job: Job, evidence: JobEvidence
) -> bool:
    """Return whether a job that failed other tests got as far as this one, and does not list it."""
    theirs, test, ours = evidence.log_of(job).excerpt, failure.test, failure.step
    # A report file may spell a name otherwise than a log does.
    if theirs is None or test is None or ours is None or test.log_line is None:
        return False
    if test.name in theirs.tests.failed or theirs.tests.not_loaded or not theirs.tests.are_all_named:
        return False
    step = next((each for each in theirs.failed_steps if is_same_step(ours, each)), None)
    if step is None or step.stopped_early:
        return False
    # A script may end at its first red suite. Failures that did not stop our run did not stop theirs.
    if step.tallies and ours.tallies and test.runner not in STOP_AT_FIRST_RED_SUITE:
        has_run_as_many = sum(step.tallies) >= _SHARE_OF_TESTS_RUN * sum(ours.tallies)
        return has_run_as_many and len(step.tallies) >= len(ours.tallies)
    return theirs.tests.names <= tests.names
