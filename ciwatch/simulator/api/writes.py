"""Endpoints that change runs: re-run, cancel and approve, with GitHub's refusals."""

from ciwatch.simulator.api.actions import waiting_gates
from ciwatch.simulator.api.call import Call, Json
from ciwatch.simulator.api.repository_bodies import user
from ciwatch.simulator.messages import HttpResponse, RefusalError, json_response
from ciwatch.simulator.scene import DAY, SimulatedJob, SimulatedRun

_MAX_ATTEMPTS = 50


def _require_writer(call: Call) -> str:
    """Return the user's login, or refuse the request if the token may not write."""
    token = call.require_user()
    call.require(token.write, "actions=write")
    return token.login


def _is_over(call: Call, run: SimulatedRun) -> bool:
    last = run.attempts[-1]
    return call.timeline.reached(last.start) and last.status_at(call.timeline) == "completed"


def _rerun(call: Call, run: SimulatedRun, only: list[SimulatedJob] | None) -> HttpResponse:
    debug = bool(call.options().get("enable_debug_logging"))
    if not _is_over(call, run):
        raise RefusalError(403, "This workflow is already running")
    if call.timeline.now - run.created > 30 * DAY:
        raise RefusalError(403, "Unable to retry this workflow run because it was created over a month ago")
    if run.conclusion == "action_required" and run.fork is None and only is None:
        return _start_approved(call, run)
    unstarted = not run.jobs or run.conclusion in ("startup_failure", "action_required")
    if unstarted or only == [] or len(run.attempts) > _MAX_ATTEMPTS:
        raise RefusalError(403, "This workflow run cannot be retried")
    run.rerun(call.reaction_time, only, longest=call.scene.longest_retry).debug = debug
    return json_response({}, 201)


def rerun(call: Call, run_id: str) -> HttpResponse:
    _require_writer(call)
    return _rerun(call, call.run(run_id), None)


def rerun_failed_jobs(call: Call, run_id: str) -> HttpResponse:
    _require_writer(call)
    run = call.run(run_id)
    return _rerun(call, run, run.failed_jobs())


def rerun_job(call: Call, job_id: str) -> HttpResponse:
    _require_writer(call)
    job = call.job(job_id)
    run = job.attempt.run
    if not _is_over(call, run):
        raise RefusalError(403, "The workflow run containing this job is already running")
    if job.attempt is not run.attempts[-1]:
        raise RefusalError(403, "Only jobs from the current attempt can be re-run")
    return _rerun(call, run, [] if job.posted else [job])


def cancel(call: Call, run_id: str, force: str | None) -> HttpResponse:
    login = _require_writer(call)
    run = call.run(run_id)
    if _is_over(call, run):
        raise RefusalError(409, "Cannot cancel a workflow run that is completed.")
    if run.status == "requested" or not call.timeline.reached(run.attempts[-1].start):
        raise RefusalError(409, "Cannot cancel a workflow run that has not been queued yet.")
    if force or not run.ignores_cancel:
        run.cancel(call.reaction_time, f"The run was canceled by @{login}.")
    return json_response({}, 202)


def approve(call: Call, run_id: str) -> HttpResponse:
    _require_writer(call)
    run = call.run(run_id)
    if run.fork is None:
        raise RefusalError(403, "This run is not from a fork pull request")
    if run.conclusion != "action_required":
        raise RefusalError(403, "This workflow run is not waiting for approval")
    return _start_approved(call, run)


def _start_approved(call: Call, run: SimulatedRun) -> HttpResponse:
    """Start a run that was waiting for approval."""
    run.rerun(call.reaction_time, longest=call.scene.longest_retry)
    if not run.jobs:
        run.job("build")
    return json_response({}, 201)


def _deployment(call: Call, run: SimulatedRun, environment_id: int, environment: str) -> Json:
    url = f"{call.repo_api}/deployments/{environment_id}"
    return {
        "url": url,
        "id": environment_id,
        "node_id": f"DE_{environment_id}",
        "sha": run.sha,
        "ref": run.branch,
        "task": "deploy",
        "payload": {},
        "environment": environment,
        "description": None,
        "creator": user(call, run.actor),
        **dict.fromkeys(("created_at", "updated_at"), call.timeline.stamp(call.timeline.now)),
        "statuses_url": f"{url}/statuses",
        "repository_url": call.repo_api,
    }


def review_deployments(call: Call, run_id: str) -> HttpResponse:
    login, options = _require_writer(call), call.options()
    run, gates = call.run(run_id), waiting_gates(call, run_id)
    requested = options.get("environment_ids")
    has_decision = "comment" in options and options.get("state") in ("approved", "rejected")
    if not isinstance(requested, list) or not has_decision:
        raise RefusalError(422, "Invalid request: environment_ids, state and comment are required.")
    chosen = {key: gate for key, (gate, _) in gates.items() if key in requested and login in gate.reviewers}
    if not chosen:
        raise RefusalError(422, "No pending deployment requests to approve or reject")
    for gate in chosen.values():
        run.review_deployment(call.reaction_time, gate.environment, approved=options["state"] == "approved")
    return json_response([_deployment(call, run, key, gate.environment) for key, gate in chosen.items()])
