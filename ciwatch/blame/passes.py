"""Finds the evidence that a failed test or step passes without the pull request, or names what is missing."""

from ciwatch.blame.changes import changed_ci_file, is_in_changed_file
from ciwatch.blame.evidence import BaseResults, JobEvidence, PastResult
from ciwatch.blame.failure import Failure
from ciwatch.blame.reasons import Reason, ReasonKind
from ciwatch.blame.sameness import is_same_step
from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.runs import Job
from ciwatch.model.state import State

# A pull request may add tests, so a run that got this far is taken to have run the rest.
_SHARE_OF_TESTS_RUN = 0.9


def known_pass(
    failure: Failure, tests: FailedTests, evidence: JobEvidence
) -> tuple[ReasonKind, PastResult] | None:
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
    if base.before and is_in_changed_file(failure, evidence.diff):
        candidates.append((ReasonKind.PASSED_BEFORE_IN_CHANGED_FILE, base.before))
    for kind, result in candidates:
        # A test may have run in any shard.
        members = result.with_shards if failure.test else (result,)
        if all(_ran_and_passed(failure, tests, each.job, evidence) for each in members):
            return kind, result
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
    for result in (each for of_run in base.at_merge for each in of_run.with_shards if not each.passed):
        past = evidence.failure_of(result.job)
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
    states = {step.state for step in job.steps if step.name in failure.step_names}
    if states == {State.PASSED}:
        return True
    if job.state is State.PASSED:
        # A step's name may hold a value that differs from run to run. If the workflow differs, it may be new.
        has_same_steps = evidence.diff and evidence.diff.is_complete and not changed_ci_file(evidence.diff)
        return not states and (not job.steps or bool(has_same_steps))
    return failure.test is not None and _passed_beside_other_failures(failure, tests, job, evidence)


def _passed_beside_other_failures(
    failure: Failure, tests: FailedTests, job: Job, evidence: JobEvidence
) -> bool:
    """Return whether a job that failed other tests got as far as this one, and does not list it."""
    theirs, test, ours = evidence.failure_of(job).excerpt, failure.test, failure.step
    # A report file may spell a name otherwise than a log does.
    if theirs is None or test is None or ours is None or test.log_line is None:
        return False
    if test.name in theirs.tests.failed or theirs.tests.not_loaded or not theirs.tests.are_all_named:
        return False
    step = next((each for each in theirs.failed_steps if is_same_step(ours, each)), None)
    if step is None or step.stopped_early:
        return False
    # A script may end at its first red suite. Failures that did not stop our run did not stop theirs.
    has_run_as_many = step.tests_run > 0 and step.tests_run >= _SHARE_OF_TESTS_RUN * ours.tests_run
    return has_run_as_many or (theirs.tests.names <= tests.names and not (step.tests_run and ours.tests_run))
