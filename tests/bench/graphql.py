"""Answers the GraphQL queries of `gh pr checks` from a simulator's scene, so that gh can be measured too."""

import json
import re

from ciwatch.simulator.api import checks, graphql
from ciwatch.simulator.messages import json_response
from ciwatch.simulator.scene import SimulatedJob

_PAGE = 100


def add_graphql(simulator):
    """Each query is then recorded in `simulator.requests` as one charged request."""
    simulator.extensions["/graphql"] = simulator.extensions["/api/graphql"] = _answer
    return simulator


def _answer(call):
    asked = json.loads(call.request.body)
    query, variables = asked["query"], asked.get("variables") or {}
    if "__type(" in query:
        return json_response({"data": _introspection(query)})
    if "statusCheckRollup" in query and "id" in variables:
        return json_response({"data": {"node": _rollup(call, variables)}})
    if "pr_number" in variables:
        pull = next(pull for pull in call.scene.pulls if pull.number == variables["pr_number"])
        found = {"id": f"PR_{pull.number}", "number": pull.number, "headRefName": pull.branch}
        return json_response({"data": {"repository": {"pullRequest": found}}})
    return graphql.answer(call)


def _introspection(query):
    """gh asks which fields exist, to tell github.com from an old Enterprise Server."""
    fields = {
        "PullRequest": ["isInMergeQueue"],
        "StatusCheckRollupContextConnection": ["checkRunCount", "checkRunCountsByState"],
        "WorkflowRun": ["event"],
    }
    return {
        alias: {"fields": [{"name": name} for name in fields.get(kind, [])]}
        for alias, kind in re.findall(r'(\w+):\s*__type\(name:\s*"(\w+)"\)', query)
    }


def _rollup(call, variables):
    pull = next(pull for pull in call.scene.pulls if f"PR_{pull.number}" == variables["id"])
    sha = pull.head_at(call.timeline).sha
    items = [(_check_run, item) for item in reversed(checks.on_commit(call, sha))]
    items += [(_status, status) for status in checks.latest_statuses(call, sha)]
    first = int(variables.get("endCursor") or 0)
    required = {context for branch, context, *_ in call.scene.required if branch == pull.base}
    contexts = {
        "nodes": [render(call, item, required) for render, item in items[first : first + _PAGE]],
        "pageInfo": {"hasNextPage": first + _PAGE < len(items), "endCursor": str(first + _PAGE)},
    }
    return {"statusCheckRollup": {"nodes": [{"commit": {"statusCheckRollup": {"contexts": contexts}}}]}}


def _check_run(call, item, required):
    body = checks.progress(call, item)
    run = item.attempt.run if isinstance(item, SimulatedJob) else None
    return {
        "__typename": "CheckRun",
        "name": item.name,
        "checkSuite": {"workflowRun": run and {"event": run.event, "workflow": {"name": run.name}}},
        "status": body["status"].upper(),
        "conclusion": body["conclusion"] and body["conclusion"].upper(),
        "startedAt": body["started_at"],
        "completedAt": body["completed_at"],
        "detailsUrl": body["html_url"],
        "isRequired": item.name in required,
    }


def _status(call, status, required):
    return {
        "__typename": "StatusContext",
        "context": status.context,
        "state": status.state.upper(),
        "targetUrl": status.url,
        "createdAt": call.timeline.stamp(status.at),
        "description": status.description,
        "isRequired": status.context in required,
    }
