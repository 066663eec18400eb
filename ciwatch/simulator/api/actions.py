"""Endpoints that read runs, jobs, workflows, artifacts and pending deployments."""

import re

from ciwatch.simulator.api import actions_bodies as bodies
from ciwatch.simulator.api.call import Call, found
from ciwatch.simulator.api.repository_bodies import user
from ciwatch.simulator.messages import HttpResponse, RefusalError, json_response
from ciwatch.simulator.scene import SimulatedArtifact, SimulatedGate, SimulatedJob, SimulatedRun, stable_id

_FILTERS = ("head_sha", "branch", "event", "status", "created")
# A filtered list stops without an error, and its count goes on for a while.
_MOST_LISTED = 1000
_MOST_COUNTED = 2500


def _matches(call: Call, run: SimulatedRun, name: str, wanted: str) -> bool:
    if name == "status":
        attempt = run.attempts_at(call.timeline)[-1]
        return wanted in (attempt.status_at(call.timeline), attempt.conclusion_at(call.timeline))
    if name == "created":
        return _is_in_range(call.timeline.stamp(run.created), wanted)
    return wanted == {"head_sha": run.sha, "branch": run.branch, "event": run.event}[name]


def _is_in_range(timestamp: str, wanted: str) -> bool:
    """Return whether a time is in `>=START` or `START..END`. A range includes both ends."""
    start, _, end = wanted.removeprefix(">=").partition("..")
    return start <= timestamp and timestamp[: len(end)] <= end


def runs(call: Call, workflow: str | None = None) -> HttpResponse:
    workflow_id = _workflow(call, workflow).workflow_id if workflow else None
    # An empty value filters nothing, and a short SHA matches nothing.
    filters = [(name, call.query[name]) for name in _FILTERS if call.query.get(name)]
    listed = [
        run
        for run in call.runs()
        if workflow_id in (None, run.workflow_id)
        and all(_matches(call, run, name, wanted) for name, wanted in filters)
        and call.timeline.reached(run.listed)
    ]
    render = bodies.run_without_pulls if call.query.get("exclude_pull_requests") == "true" else bodies.run
    if not filters:
        return call.page(listed, render, "workflow_runs")
    return call.page(
        listed[:_MOST_LISTED], render, "workflow_runs", total_count=min(len(listed), _MOST_COUNTED)
    )


def run(call: Call, run_id: str, number: str | None) -> HttpResponse:
    body = bodies.attempt(call, call.attempt(run_id, number))
    if number:
        body["jobs_url"] = f"{call.repo_api}/actions/runs/{run_id}/attempts/{number}/jobs"
    return json_response(body)


def jobs(call: Call, run_id: str, number: str | None) -> HttpResponse:
    attempts = [call.attempt(run_id, number)]
    if number is None and call.query.get("filter") == "all":
        attempts = call.run(run_id).attempts_at(call.timeline)
    listed = [job for attempt in attempts for job in attempt.jobs_at(call.timeline)]
    return call.page(listed, bodies.job, "jobs")


def job(call: Call, job_id: str) -> HttpResponse:
    return json_response(bodies.job(call, call.job(job_id)))


def _workflow(call: Call, key: str) -> SimulatedRun:
    """Return a run of the workflow with this id or file name. A scene has no workflows apart from runs."""
    named = (run for run in call.scene.runs if key in (str(run.workflow_id), re.sub(".*/", "", run.path)))
    return found(next(named, None))


def workflows(call: Call) -> HttpResponse:
    by_workflow = {
        run.workflow_id: run
        for run in call.scene.runs
        if call.scene.workflow_states.get(run.name) != "deleted"
    }
    return call.page(list(by_workflow.values()), bodies.workflow, "workflows")


def workflow(call: Call, key: str) -> HttpResponse:
    return json_response(bodies.workflow(call, _workflow(call, key)))


def _uploaded(call: Call, runs: list[SimulatedRun]) -> list[tuple[SimulatedRun, SimulatedArtifact]]:
    return [
        (run, artifact) for run in runs for artifact in run.artifacts if call.timeline.reached(artifact.at)
    ]


def find_artifact(call: Call, artifact_id: str) -> tuple[SimulatedRun, SimulatedArtifact]:
    for run, artifact in _uploaded(call, call.runs()):
        if artifact.id == int(artifact_id):
            return run, artifact
    raise RefusalError


def artifacts(call: Call, run_id: str) -> HttpResponse:
    newest_first = _uploaded(call, [call.run(run_id)])[::-1]
    return call.page(newest_first, bodies.artifact, "artifacts")


def artifact(call: Call, artifact_id: str) -> HttpResponse:
    return json_response(bodies.artifact(call, find_artifact(call, artifact_id)))


def waiting_gates(call: Call, run_id: str) -> dict[int, tuple[SimulatedGate, SimulatedJob]]:
    """Return each gate that holds a job of the run, with that job, by environment id."""
    return {
        stable_id(job.gate.environment): (job.gate, job)
        for job in call.attempt(run_id).jobs_at(call.timeline)
        if job.gate and job.status_at(call.timeline) == "waiting"
    }


def pending_deployments(call: Call, run_id: str) -> HttpResponse:
    return json_response(
        [
            {
                "environment": {
                    "id": environment_id,
                    "node_id": f"EN_{environment_id}",
                    "name": gate.environment,
                    "url": f"{call.repo_api}/environments/{gate.environment}",
                    "html_url": f"{call.repo_web}/deployments/activity_log",
                },
                "wait_timer": gate.minutes,
                "wait_timer_started_at": call.timeline.stamp(job.created) if gate.minutes else None,
                "current_user_can_approve": call.token is not None and call.token.login in gate.reviewers,
                "reviewers": [{"type": "User", "reviewer": user(call, login)} for login in gate.reviewers],
            }
            for environment_id, (gate, job) in waiting_gates(call, run_id).items()
        ]
    )
