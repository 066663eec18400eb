"""Answers the GraphQL queries that ciwatch sends. Tests hold both to GitHub's schema."""

import json

from ciwatch.simulator.api import checks, graphql_pulls
from ciwatch.simulator.api.call import Call
from ciwatch.simulator.jobs import Job
from ciwatch.simulator.messages import Response, error_response, json_response


def answer(call: Call) -> Response:
    if call.token is None:
        return error_response(401, "This endpoint requires you to be authenticated.")
    asked = json.loads(call.request.body)
    for name in call.scene.graphql_lacks:
        if name in asked["query"]:
            return json_response(
                {"errors": [{"message": f"Field '{name}' doesn't exist on type 'PullRequest'"}]}
            )
    if "fragment Pull " in asked["query"] or "statusCheckRollup" in asked["query"]:
        return json_response(graphql_pulls.answer(call, asked["query"], asked["variables"]))
    if "checkRuns" not in asked["query"]:
        return json_response({"errors": [{"message": "The simulator does not answer this query."}]})
    if not call.token.checks:
        refusal = {"type": "FORBIDDEN", "message": "Resource not accessible by personal access token"}
        return json_response(
            {"data": {"nodes": [None] * len(asked["variables"]["suites"])}, "errors": [refusal]}
        )
    wanted = set(asked["variables"]["suites"])
    call = next(
        (
            each
            for each in call.everywhere()
            if any(f"CS_{run.suite_id}" in wanted for run in each.scene.runs)
        ),
        call,
    )
    runs = {f"CS_{run.suite_id}": run for run in call.runs()}
    nodes = []
    for suite in asked["variables"]["suites"]:
        attempts = runs[suite].attempts_at(call.moment) if suite in runs else []
        jobs = [
            job
            for each in attempts
            for job in each.jobs_at(call.moment)
            if job.name == asked["variables"]["name"]
        ]
        nodes.append(
            {"id": suite, "checkRuns": {"nodes": [_check_run(call, job) for job in jobs]}}
            if attempts
            else None
        )
    return json_response({"data": {"nodes": nodes}})


def _check_run(call: Call, job: Job) -> dict[str, object]:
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
