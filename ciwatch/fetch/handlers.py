"""The table that says how each class of request is fetched."""

import math
from collections.abc import Awaitable, Callable
from typing import Any

from ciwatch.blame.requests import BaseHistoryOf, BlameOf, FailureOf, GreenComparisonOf, KnownFlakesOf
from ciwatch.fetch import (
    base_branch,
    breakages,
    evidence,
    files,
    jobs,
    other_branches,
    past_logs,
    runs,
    workflows,
)
from ciwatch.fetch.context import FetchContext, Handler
from ciwatch.history.of_causes import BreakagesOf
from ciwatch.model import requests
from ciwatch.model.fetched import AnyRequest
from ciwatch.workflow.definitions import BaseWorkflowOf, CalledWorkflowOf, WorkflowOf, WorkflowsOf


def _about_failed_job(fetch: Callable[[FetchContext, Any], Awaitable[Any]]) -> Handler:
    return Handler(fetch, budget=None, version=base_branch.base_runs_version, is_composite=True)


HANDLERS: dict[type[AnyRequest], Handler] = {
    requests.AnnotationsOf: Handler(jobs.annotations, budget=400, version=jobs.unread_annotation_count),
    # The next push is compared with this one's failures.
    requests.ExcerptOf: Handler(jobs.excerpt, budget=60, needs_token=True, pushes_kept=1),
    requests.ReportsIn: Handler(jobs.reports, budget=12),
    requests.ArtifactsOf: Handler(runs.artifacts, budget=100, version=runs.progress_of_run),
    requests.JobsOfAttempt: Handler(runs.jobs_of_attempt, budget=100),
    requests.RunWithJobs: Handler(runs.run_with_jobs, budget=60),
    requests.ReplacementOf: Handler(runs.replacement),
    requests.EarlierPushesOf: Handler(runs.earlier_pushes),
    requests.TypicalDurationsOf: Handler(runs.typical_durations, pushes_kept=math.inf),
    # GraphQL has a quota of its own, and an old answer must not stay for want of REST's.
    requests.MergeFactsOf: Handler(runs.merge_facts, budget=None, version=runs.merge_facts_version),
    requests.ConversationsOf: Handler(runs.conversations, budget=None, version=runs.resting_period),
    requests.DetailsOf: Handler(runs.details, version=runs.resting_period),
    requests.PatchesOf: Handler(files.patches),
    requests.PullsBelow: Handler(runs.pulls_below, version=runs.resting_period),
    requests.QueueRunsOf: Handler(runs.queue_runs, version=runs.queue_version),
    requests.DiffOf: Handler(files.diff),
    requests.SnippetAt: Handler(files.snippet, version=files.snippet_version),
    BreakagesOf: Handler(breakages.breakages, budget=5, version=breakages.failures_of_run),
    WorkflowOf: Handler(files.workflow, version=files.tested_merge),
    BaseWorkflowOf: Handler(files.base_workflow),
    CalledWorkflowOf: Handler(files.called_workflow),
    WorkflowsOf: Handler(workflows.workflows, is_composite=True),
    KnownFlakesOf: Handler(other_branches.known_flakes, budget=5, is_composite=True),
    # Blame. All of a commit's failures share the budgets of the requests that the composites await.
    BlameOf: _about_failed_job(evidence.blame),
    BaseHistoryOf: _about_failed_job(base_branch.base_history),
    GreenComparisonOf: _about_failed_job(evidence.compare),
    FailureOf: Handler(past_logs.past_failure, budget=80),
    files.ChangesBetween: Handler(files.changes_between, budget=5),
    other_branches.WorkflowRuns: Handler(other_branches.workflow_runs, budget=10),
    other_branches.RunWithAttempts: Handler(other_branches.run_with_attempts, budget=40),
    other_branches.MergeTestedBy: Handler(other_branches.merge_tested_by, budget=10),
    evidence.LogComparison: Handler(evidence.log_comparison, budget=6),
    base_branch.BaseCommits: Handler(base_branch.commits, budget=10),
    base_branch.BranchRuns: Handler(
        base_branch.branch_runs, budget=20, version=base_branch.period_if_changing
    ),
    base_branch.ExecutionsOf: Handler(base_branch.executions, budget=20),
}
