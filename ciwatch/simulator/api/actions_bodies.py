"""The JSON of runs, jobs, workflows and artifacts."""

from urllib.parse import quote

from ciwatch.simulator.api.call import Call, Json
from ciwatch.simulator.api.repository_bodies import minimal_pulls, minimal_repository, simple_commit, user
from ciwatch.simulator.jobs import TimedStep
from ciwatch.simulator.scene import DAY, NEVER, Attempt, SimulatedArtifact, SimulatedJob, SimulatedRun

_PROGRESS = (
    "id", "name", "node_id", "head_sha", "html_url", "status", "conclusion", "started_at", "completed_at",
)  # fmt: skip


def attempt(call: Call, attempt: Attempt) -> Json:
    run, timeline = attempt.run, call.timeline
    if run.recorded and attempt is run.attempts[0]:
        return {**run.recorded, "status": attempt.status, "conclusion": attempt.conclusion, **run.raw}
    url = f"{call.repo_api}/actions/runs/{run.id}"
    status = attempt.status_at(timeline)
    # `updated_at` stands still while jobs come and go.
    updated = attempt.ends if status == "completed" and timeline.reached(attempt.ends) else attempt.start
    return {
        "id": run.id,
        "name": run.run_name or run.name,
        "node_id": f"WFR_{run.id}",
        "head_branch": run.branch,
        "head_sha": run.sha,
        "path": run.path,
        "display_title": run.run_name or run.title,
        "run_number": run.number,
        "event": run.event,
        "status": status,
        "conclusion": attempt.conclusion_at(timeline),
        "workflow_id": run.workflow_id,
        "check_suite_id": run.suite_id,
        "check_suite_node_id": f"CS_{run.suite_id}",
        "url": url,
        "html_url": f"{call.repo_web}/actions/runs/{run.id}",
        "pull_requests": minimal_pulls(call, run.branch, run.fork),
        "created_at": timeline.stamp(run.created),
        "updated_at": timeline.stamp(updated),
        "actor": user(call, run.actor),
        "run_attempt": attempt.number,
        "referenced_workflows": [],
        "run_started_at": timeline.stamp(attempt.start),
        "triggering_actor": user(call, run.actor),
        **{f"{name}_url": f"{url}/{name}" for name in ("jobs", "logs", "artifacts", "cancel", "rerun")},
        "check_suite_url": f"{call.repo_api}/check-suites/{run.suite_id}",
        "previous_attempt_url": f"{url}/attempts/{attempt.number - 1}" if attempt.number > 1 else None,
        "workflow_url": f"{call.repo_api}/actions/workflows/{run.workflow_id}",
        "head_commit": simple_commit(call, call.scene.commits[run.sha]),
        "repository": minimal_repository(call),
        "head_repository": minimal_repository(call, run.fork),
        **run.raw,
    }


def run(call: Call, run: SimulatedRun) -> Json:
    return attempt(call, run.attempts_at(call.timeline)[-1])


def run_without_pulls(call: Call, listed: SimulatedRun) -> Json:
    return run(call, listed) | {"pull_requests": []}


def _step(call: Call, timed: TimedStep, over: bool) -> Json:
    timeline = call.timeline
    started, ended = timeline.reached(timed.start), timeline.reached(timed.end)
    return {
        "name": timed.step.name,
        "status": "completed" if ended or over else "in_progress" if started else "queued",
        "conclusion": timed.conclusion if ended or over else None,
        "number": timed.number,
        "started_at": timeline.stamp(timed.start) if started else None,
        "completed_at": timeline.stamp(timed.end) if ended else None,
    }


def job_progress(call: Call, job: SimulatedJob) -> Json:
    """Return the fields that a job shares with its check run."""
    if job.recorded:
        return {name: job.raw.get(name, job.recorded[name]) for name in _PROGRESS}
    timeline, run = call.timeline, job.attempt.run
    status = job.status_at(timeline)
    over = status == "completed"
    # A queued job already has a start time: that of its creation.
    started = job.start if (over or status == "in_progress") and job.start < NEVER else job.created
    page = f"runs/{job.id}" if job.posted else f"actions/runs/{run.id}/job/{job.id}"
    progress = {
        "id": job.id,
        "name": job.name,
        "node_id": f"CR_{job.id}",
        "head_sha": run.sha,
        "html_url": f"{call.repo_web}/{page}",
        "status": status,
        "conclusion": job.conclusion if over else None,
        "started_at": timeline.stamp(started),
        "completed_at": timeline.stamp(job.end if job.end < NEVER else started) if over else None,
    }
    return {name: job.raw.get(name, value) for name, value in progress.items()}


def job(call: Call, job: SimulatedJob) -> Json:
    if job.recorded:
        return {**job.recorded, **job.raw}
    run, status = job.attempt.run, job.status_at(call.timeline)
    on_runner = job.ran and job.start < NEVER and status in ("in_progress", "completed")
    runner = job.id % 1000
    steps = job.timed_steps() if on_runner else []
    return {
        **job_progress(call, job),
        "run_id": run.id,
        "workflow_name": run.run_name or run.name,
        "head_branch": run.branch,
        "run_url": f"{call.repo_api}/actions/runs/{run.id}",
        "run_attempt": job.attempt.number,
        "url": f"{call.repo_api}/actions/jobs/{job.id}",
        "created_at": call.timeline.stamp(job.created),
        "steps": [_step(call, step, status == "completed") for step in steps],
        "check_run_url": f"{call.repo_api}/check-runs/{job.id}",
        "labels": [] if job.posted or job.conclusion == "skipped" else list(job.labels),
        "runner_id": runner if on_runner else None,
        "runner_name": f"GitHub Actions {runner}" if on_runner else None,
        "runner_group_id": 2 if on_runner else None,
        "runner_group_name": "GitHub Actions" if on_runner else None,
        **job.raw,
    }


def workflow(call: Call, run: SimulatedRun) -> Json:
    return {
        "id": run.workflow_id,
        "node_id": f"W_{run.workflow_id}",
        "name": run.name,
        "path": run.path,
        "state": call.scene.workflow_states.get(run.name, "active"),
        **dict.fromkeys(("created_at", "updated_at"), call.timeline.stamp(-60 * DAY)),
        "url": f"{call.repo_api}/actions/workflows/{run.workflow_id}",
        "html_url": f"{call.repo_web}/blob/{call.scene.default_branch}/{run.path}",
        "badge_url": f"{call.repo_web}/workflows/{quote(run.name)}/badge.svg",
    }


def artifact(call: Call, produced: tuple[SimulatedRun, SimulatedArtifact]) -> Json:
    run, artifact = produced
    url = f"{call.repo_api}/actions/artifacts/{artifact.id}"
    return {
        "id": artifact.id,
        "node_id": f"A_{artifact.id}",
        "name": artifact.name,
        "size_in_bytes": artifact.served_size(),
        "url": url,
        "archive_download_url": f"{url}/zip",
        "expired": artifact.expired,
        "digest": artifact.served_digest(),
        **dict.fromkeys(("created_at", "updated_at"), call.timeline.stamp(artifact.at)),
        "expires_at": call.timeline.stamp(artifact.at + (1 if artifact.expired else 90 * DAY)),
        "workflow_run": {
            "id": run.id,
            "repository_id": call.scene.id,
            "head_repository_id": minimal_repository(call, run.fork)["id"],
            "head_branch": run.branch,
            "head_sha": run.sha,
        },
    }
