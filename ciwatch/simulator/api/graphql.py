"""Answers the GraphQL queries that ciwatch sends. Tests hold both to GitHub's schema."""

import json

from ciwatch.simulator.api import checks, graphql_pulls, merge_writes
from ciwatch.simulator.api.call import Call, Json
from ciwatch.simulator.jobs import SimulatedJob
from ciwatch.simulator.messages import HttpResponse, error_response, json_response
from ciwatch.simulator.scene import Commit


def answer(call: Call) -> HttpResponse:
    """Answer a query, which is recognised by the fields that it mentions."""
    if call.token is None:
        return error_response(401, "This endpoint requires you to be authenticated.")
    body = json.loads(call.request.body)
    query = body["query"]
    if query.lstrip().startswith("mutation"):
        return json_response(merge_writes.mutate(call, query, body["variables"]))
    if any(each in query for each in ("fragment Pull ", "statusCheckRollup", "pullRequest(")):
        return json_response(graphql_pulls.answer(call, query, body["variables"]))
    if "history(" in query:
        return json_response(_history(call, body["variables"]))
    if "checkRuns" not in query:
        return json_response({"errors": [{"message": "The simulator does not answer this query."}]})
    suites = body["variables"]["suites"]
    if not call.token.checks:
        refusal = {"type": "FORBIDDEN", "message": "Resource not accessible by personal access token"}
        return json_response({"data": {"nodes": [None] * len(suites)}, "errors": [refusal]})
    return json_response({"data": {"nodes": _suites(call, suites, body["variables"]["name"])}})


def _history(call: Call, variables: Json) -> Json:
    """Return the first 100 commits of a ref's history."""
    name = f"{variables['owner']}/{variables['name']}".lower()
    for each in call.for_each_repository():
        is_visible = each.token and not each.token.saml and (each.token.private or not each.scene.private)
        if is_visible and name in map(str.lower, (each.scene.repository, *each.scene.former_names)):
            start = each.resolve(variables["start"])
            nodes = [_commit(each, commit) for commit in each.log(start)[:100]] if start else []
            return {"data": {"repository": {"object": start and {"history": {"nodes": nodes}}}}}
    error = {"type": "NOT_FOUND", "message": f"Could not resolve to a Repository with the name '{name}'."}
    return {"data": {"repository": None}, "errors": [error]}


def _commit(call: Call, commit: Commit) -> Json:
    pulls = [
        {
            "number": pull.number,
            "title": pull.title,
            "merged": pull.state == "merged",
            "baseRefName": pull.base,
            "author": {"login": pull.author},
        }
        for pull in filter(None, [commit.pull])
    ]
    return {
        "oid": commit.sha,
        "messageHeadline": commit.message.partition("\n")[0],
        "committedDate": call.timeline.stamp(commit.at),
        "author": {"name": commit.author, "user": {"login": commit.author}},
        "parents": {"nodes": [{"oid": sha} for sha in commit.parents]},
        "associatedPullRequests": {"nodes": pulls},
    }


def _suites(call: Call, suite_ids: list[str], job_name: str) -> list[Json | None]:
    """Return each check suite with its check runs of that name, or None for an unknown one."""
    for candidate in call.for_each_repository():
        if any(f"CS_{run.suite_id}" in suite_ids for run in candidate.scene.runs):
            call = candidate
            break
    runs = {f"CS_{run.suite_id}": run for run in call.runs()}
    nodes: list[Json | None] = []
    for suite in suite_ids:
        attempts = runs[suite].attempts_at(call.timeline) if suite in runs else []
        jobs = (job for attempt in attempts for job in attempt.jobs_at(call.timeline))
        check_runs = [_check_run(call, job) for job in jobs if job.name == job_name]
        nodes.append({"id": suite, "checkRuns": {"nodes": check_runs}} if attempts else None)
    return nodes


def _check_run(call: Call, job: SimulatedJob) -> dict[str, object]:
    body = checks.progress(call, job)
    return {
        "databaseId": job.id,
        "name": job.name,
        "status": body["status"].upper(),
        "conclusion": body["conclusion"] and body["conclusion"].upper(),
        "startedAt": body["started_at"],
        "completedAt": body["completed_at"],
        "detailsUrl": body["html_url"],
    }
