"""Endpoints for check runs, their annotations, and commit statuses."""

from urllib.parse import quote

from ciwatch.simulator.api.actions_bodies import job_progress
from ciwatch.simulator.api.call import Call, Json, found
from ciwatch.simulator.api.repository_bodies import minimal_pulls, minimal_repository, user
from ciwatch.simulator.jobs import as_annotations
from ciwatch.simulator.messages import HttpResponse, json_response
from ciwatch.simulator.scene import DAY, NEVER, Check, SimulatedAnnotation, SimulatedJob, Status, stable_id

_PERMISSIONS = "actions attestations checks contents deployments discussions issues packages pages statuses"
_EVENTS = "check_run check_suite create delete deployment issues merge_group pull_request push release status"
_SUITES_COVERED = 1000


def _require_checks(call: Call) -> None:
    call.require(call.token is None or call.token.checks, "checks=read")


def _app_of(item: SimulatedJob | Check) -> str:
    return item.app if isinstance(item, Check) else "github-actions"


def _suite_of(item: SimulatedJob | Check) -> int:
    if isinstance(item, SimulatedJob):
        return item.attempt.run.suite_id
    return item.suite.suite_id if item.suite else stable_id(item.app + item.sha)


def _app(call: Call, slug: str) -> Json:
    return {
        "id": stable_id(slug),
        "slug": slug,
        "node_id": f"APP_{stable_id(slug)}",
        "owner": user(call, "github" if slug == "github-actions" else slug),
        "name": "GitHub Actions" if slug == "github-actions" else slug.replace("-", " ").title(),
        "description": "Runs checks on every commit",
        "external_url": f"https://{quote(slug)}.example.com",
        "html_url": f"{call.web}/apps/{quote(slug)}",
        **dict.fromkeys(("created_at", "updated_at"), call.timeline.stamp(-900 * DAY)),
        "permissions": dict.fromkeys(_PERMISSIONS.split(), "write"),
        "events": _EVENTS.split(),
    }


def progress(call: Call, item: SimulatedJob | Check) -> Json:
    """Return the fields that identify a check run and give its state and times."""
    if isinstance(item, SimulatedJob):
        return job_progress(call, item)
    timeline = call.timeline
    started, ended = timeline.reached(item.start), timeline.reached(item.end)
    status = item.status or ("completed" if ended else "in_progress" if started else "queued")
    return {
        "id": item.id,
        "name": item.name,
        "node_id": f"CR_{item.id}",
        "head_sha": item.sha,
        "html_url": f"{call.repo_web}/runs/{item.id}",
        "status": status,
        "conclusion": item.conclusion if status == "completed" else None,
        "started_at": timeline.stamp(item.start) if started else None,
        "completed_at": timeline.stamp(item.end) if ended and status == "completed" else None,
    }


def _annotations(call: Call, item: SimulatedJob | Check) -> list[SimulatedAnnotation]:
    if progress(call, item)["status"] != "completed":
        return []
    return item.final_annotations() if isinstance(item, SimulatedJob) else as_annotations(item.annotations)


def _check_run(call: Call, item: SimulatedJob | Check) -> Json:
    body = progress(call, item)
    url = f"{call.repo_api}/check-runs/{item.id}"
    output: Json = dict.fromkeys(("title", "summary", "text"))
    if isinstance(item, SimulatedJob):
        run = item.attempt.run
        specific = {
            "details_url": body["html_url"],
            "pull_requests": minimal_pulls(call, run.branch, run.fork),
        }
    else:
        if body["status"] == "completed":
            output = {"title": item.title, "summary": item.summary, "text": item.text}
        specific = {
            "details_url": item.url or f"https://{quote(item.app)}.example.com",
            "pull_requests": [],
            **item.raw,
        }
    output |= {"annotations_count": len(_annotations(call, item)), "annotations_url": f"{url}/annotations"}
    return {
        **body,
        "external_id": f"{item.id:032x}",
        "url": url,
        "output": output,
        "check_suite": {"id": _suite_of(item)},
        "app": call.timeline.cached(("app", _app_of(item), call.api), lambda: _app(call, _app_of(item))),
        **specific,
    }


def _is_listed(call: Call, check: Check) -> bool:
    if check.listed is not None:
        return call.timeline.reached(check.listed)
    return check.start == NEVER or call.timeline.reached(check.start)


def on_commit(call: Call, sha: str, everything: bool = False) -> list[SimulatedJob | Check]:
    """Return a commit's check runs, newest first.

    Without `everything`, repeats are dropped within a suite only, so an older run's jobs stay.
    """

    def collect() -> list[SimulatedJob | Check]:
        checks = [check for check in call.scene.checks if check.sha == sha and _is_listed(call, check)]
        latest = {(_suite_of(check), check.name): check for check in checks}
        items: list[SimulatedJob | Check] = list(checks if everything else latest.values())
        for run in [run for run in call.runs() if run.sha == sha][:_SUITES_COVERED]:
            attempts = run.attempts_at(call.timeline)
            for attempt in attempts if everything or call.scene.lists_old_attempts else attempts[-1:]:
                items += attempt.jobs_at(call.timeline)
        return sorted(items, key=lambda item: -item.id)

    return call.timeline.cached(("check runs", sha, everything), collect)


def _filtered_page(call: Call, items: list[SimulatedJob | Check]) -> HttpResponse:
    if name := call.query.get("check_name"):
        items = [item for item in items if item.name == name]
    return call.page(items, _check_run, "check_runs")


def check_runs(call: Call, ref: str) -> HttpResponse:
    _require_checks(call)
    return _filtered_page(call, on_commit(call, call.commit(ref).sha, call.query.get("filter") == "all"))


def suite_check_runs(call: Call, suite_id: str) -> HttpResponse:
    _require_checks(call)
    shas = {run.suite_id: run.sha for run in call.runs()}
    shas |= {_suite_of(check): check.sha for check in call.scene.checks}
    items = on_commit(call, found(shas.get(int(suite_id))), call.query.get("filter") == "all")
    return _filtered_page(call, [item for item in items if _suite_of(item) == int(suite_id)])


def _find(call: Call, check_id: str) -> SimulatedJob | Check:
    _require_checks(call)
    checks = (check for check in call.scene.checks if check.id == int(check_id) and _is_listed(call, check))
    return next(checks, None) or call.job(check_id)


def check_run(call: Call, check_id: str) -> HttpResponse:
    return json_response(_check_run(call, _find(call, check_id)))


def _annotation(call: Call, placed: tuple[str, SimulatedAnnotation]) -> Json:
    sha, annotation = placed
    return {
        "path": annotation.path,
        "blob_href": f"{call.repo_web}/blob/{sha}/{quote(annotation.path)}",
        "start_line": annotation.line,
        "start_column": None,
        "end_line": annotation.line,
        "end_column": None,
        "annotation_level": annotation.level,
        "title": annotation.title,
        "message": annotation.message,
        "raw_details": "",
    }


def annotations(call: Call, check_id: str) -> HttpResponse:
    item = _find(call, check_id)
    sha = item.sha if isinstance(item, Check) else item.attempt.run.sha
    return call.page([(sha, annotation) for annotation in _annotations(call, item)], _annotation)


def latest_statuses(call: Call, sha: str) -> list[Status]:
    """Return the commit's latest status for each context."""
    posted = (
        status for status in call.scene.statuses if status.sha == sha and call.timeline.reached(status.at)
    )
    return list({status.context: status for status in sorted(posted, key=lambda status: status.at)}.values())


def _status(call: Call, status: Status) -> Json:
    return {
        "url": f"{call.repo_api}/statuses/{status.sha}",
        "avatar_url": None,
        "id": status.id,
        "node_id": f"SC_{status.id}",
        "state": status.state,
        "description": status.description,
        "target_url": status.url,
        "context": status.context,
        **dict.fromkeys(("created_at", "updated_at"), call.timeline.stamp(status.at)),
    }


def combined_status(call: Call, ref: str) -> HttpResponse:
    call.require(call.token is None or call.token.statuses, "statuses=read")
    sha = found(call.resolve(ref)).sha
    statuses = latest_statuses(call, sha)
    states = {status.state for status in statuses}
    # With no statuses at all, GitHub says "pending".
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    url = f"{call.repo_api}/commits/{sha}"
    about = {"sha": sha, "repository": minimal_repository(call), "commit_url": url, "url": f"{url}/status"}
    return call.page(statuses, _status, "statuses", state=state, **about)
