import json
import re

import pytest
from openapi_schema_validator import OAS30Validator, oas30_format_checker

from ciwatch.simulator.api.routes import ROUTES
from ciwatch.simulator.scene import stable_id
from ciwatch.simulator.scenes import SCENES
from tests.simulator.asking import API, GitHub
from tests.support.shared import shared

SPEC = json.loads(shared("github/openapi-subset.json").read_text())
REPOSITORY = "/repos/{owner}/{repo}"

# The path in the description, and a request for it in the `review` scene.
READS = [
    ("/rate_limit", f"{API}/rate_limit"),
    ("/user", f"{API}/user"),
    ("", ""),
    ("/actions/artifacts/{artifact_id}", "/actions/artifacts/{ci.artifacts[0].id}"),
    ("/actions/jobs/{job_id}", "/actions/jobs/{failed.id}"),
    ("/actions/runs", "/actions/runs?per_page=16"),
    ("/actions/runs/{run_id}", "/actions/runs/{ci.id}"),
    ("/actions/runs/{run_id}/artifacts", "/actions/runs/{ci.id}/artifacts"),
    ("/actions/runs/{run_id}/attempts/{attempt_number}", "/actions/runs/{retried.id}/attempts/2"),
    ("/actions/runs/{run_id}/attempts/{attempt_number}/jobs", "/actions/runs/{retried.id}/attempts/2/jobs"),
    ("/actions/runs/{run_id}/jobs", "/actions/runs/{ci.id}/jobs"),
    ("/actions/runs/{run_id}/jobs", "/actions/runs/{gated.id}/jobs?filter=all"),
    ("/actions/runs/{run_id}/pending_deployments", "/actions/runs/{gated.id}/pending_deployments"),
    ("/actions/workflows", "/actions/workflows"),
    ("/actions/workflows/{workflow_id}", "/actions/workflows/ci.yml"),
    ("/actions/workflows/{workflow_id}/runs", "/actions/workflows/{ci.workflow_id}/runs?status=success"),
    ("/branches/{branch}", "/branches/main"),
    ("/check-runs/{check_run_id}", "/check-runs/{failed.id}"),
    ("/check-runs/{check_run_id}/annotations", "/check-runs/{failed.id}/annotations"),
    ("/check-suites/{check_suite_id}/check-runs", "/check-suites/{retried.suite_id}/check-runs"),
    ("/commits", "/commits?sha=main"),
    ("/commits/{commit_sha}/pulls", "/commits/{ci.sha}/pulls"),
    ("/commits/{ref}", "/commits/v0.2.9"),
    ("/commits/{ref}/check-runs", "/commits/{ci.sha}/check-runs"),
    ("/commits/{ref}/status", "/commits/{ci.sha}/status"),
    ("/compare/{basehead}", "/compare/main...{ci.sha}"),
    ("/contents/{path}", "/contents/test/ops.jl?ref={ci.sha}"),
    ("/git/ref/{ref}", "/git/ref/heads/hlo-call"),
    ("/pulls", "/pulls"),
    ("/pulls/{pull_number}", "/pulls/358"),
    ("/pulls/{pull_number}", "/pulls/359"),
    ("/pulls/{pull_number}/files", "/pulls/358/files"),
    ("/pulls/{pull_number}/reviews", "/pulls/358/reviews"),
    ("/rules/branches/{branch}", "/rules/branches/main"),
]


def problems(template, method, response):
    operation = (SPEC["paths"].get(template) or SPEC["paths"][REPOSITORY + template])[method]
    described = operation["responses"][str(response.status)]
    if "$ref" in described:
        described = SPEC["components"]["responses"][described["$ref"].rpartition("/")[2]]
    schema = described["content"]["application/json"]["schema"]
    if "discriminator" in schema:
        choice = response.json()[schema["discriminator"]["propertyName"]]
        schema = {"$ref": schema["discriminator"]["mapping"][choice]}
    validator = OAS30Validator(
        {**schema, "components": SPEC["components"]}, format_checker=oas30_format_checker
    )
    return [
        f"{error.json_path}: {error.message[:200]}"
        for error in validator.iter_errors(response.json())
        # The description marks `conclusion` as nullable, but leaves null out of its enum.
        if not (error.validator == "enum" and error.instance is None and error.schema.get("nullable"))
    ]


def review():
    scene = SCENES["review"]()
    runs = {run.name: run for run in scene.runs if run.sha == scene.pulls[0].sha}
    failed = next(job for job in runs["CI"].jobs if job.conclusion == "failure")
    named = {"ci": runs["CI"], "retried": runs["Downstream"], "gated": scene.runs[-1], "failed": failed}
    return GitHub(scene).at(10), {**named, "fork": next(run for run in scene.runs if run.fork)}


@pytest.mark.parametrize(("template", "path"), READS)
def test_reads_match_the_description(template, path):
    github, named = review()
    response = github.get(path.format(**named))
    assert response.status == 200
    assert response.json()
    assert "total_count" not in response.json() or response.json()["total_count"] > 0
    assert problems(template, "get", response) == []


@pytest.mark.parametrize(
    ("template", "path"),
    [
        ("/actions/jobs/{job_id}/rerun", "/actions/jobs/{retried.jobs[0].id}/rerun"),
        ("/actions/runs/{run_id}/rerun", "/actions/runs/{retried.id}/rerun"),
        ("/actions/runs/{run_id}/rerun-failed-jobs", "/actions/runs/{ci.id}/rerun-failed-jobs"),
        ("/actions/runs/{run_id}/cancel", "/actions/runs/{gated.id}/cancel"),
        ("/actions/runs/{run_id}/force-cancel", "/actions/runs/{gated.id}/force-cancel"),
        ("/actions/runs/{run_id}/approve", "/actions/runs/{fork.id}/approve"),
        ("/actions/runs/{run_id}/pending_deployments", "/actions/runs/{gated.id}/pending_deployments"),
    ],
)
def test_writes_match_the_description(template, path):
    github, named = review()
    body = {"environment_ids": [stable_id("staging")], "state": "approved", "comment": ""}
    response = github.at(60).post(path.format(**named), body)
    assert response.status < 300
    assert problems(template, "post", response) == []


PULL_WRITES = [
    ("POST", "/issues/{issue_number}/comments", 358, {"body": "Hello"}, 201),
    ("POST", "/issues/{issue_number}/comments", 358, {"body": "x" * 65_537}, 422),
    ("POST", "/pulls/{pull_number}/reviews", 358, {"event": "APPROVE"}, 200),
    ("POST", "/pulls/{pull_number}/reviews", 358, {"event": "REQUEST_CHANGES"}, 422),
    ("PUT", "/pulls/{pull_number}/update-branch", 355, {}, 202),
    ("PUT", "/pulls/{pull_number}/update-branch", 355, {"expected_head_sha": "0" * 40}, 422),
    ("PUT", "/pulls/{pull_number}/merge", 355, {}, 200),
    ("PUT", "/pulls/{pull_number}/merge", 358, {}, 405),
    ("PUT", "/pulls/{pull_number}/merge", 355, {"sha": "0" * 40}, 409),
    ("PUT", "/pulls/{pull_number}/merge-async", 355, {}, 202),
    ("PUT", "/pulls/{pull_number}/merge-async", 360, {}, 400),
]


@pytest.mark.parametrize(("method", "template", "number", "body", "status"), PULL_WRITES, ids=range(11))
def test_writes_to_a_pull_request_and_their_refusals_match_the_description(
    method, template, number, body, status
):
    github, _ = review()
    github.scene.commit(at=0)
    response = github.get(
        re.sub("{.*}", str(number), template), method=method, body=json.dumps(body).encode()
    )
    assert response.status == status
    assert problems(template, method.lower(), response) == []


def test_an_asynchronous_merge_matches_the_description_at_each_stage():
    github, _ = review()
    template = "/pulls/{pull_number}/merge-async"
    stages = [github.get("/pulls/355/merge-async", method="PUT") for _ in range(2)]
    path = f"/pulls/355/merge-async/{stages[0].json()['details']['uuid']}"
    results = [github.get(path), github.at(20).get(path)]
    stages.append(github.get("/pulls/355/merge-async", method="PUT"))
    assert [each.status for each in stages] == [202, 409, 200]
    assert [each.json()["status"] for each in results] == ["pending", "merged"]
    assert [problems(template, "put", each) for each in stages] == [[]] * 3
    assert [problems(template + "/{uuid}", "get", each) for each in results] == [[]] * 2


def test_the_list_of_comments_matches_the_description():
    github, _ = review()
    github.post("/issues/358/comments", {"body": "Hello"})
    response = github.get("/issues/358/comments")
    assert len(response.json()) == 1
    assert problems("/issues/{issue_number}/comments", "get", response) == []


def test_every_json_endpoint_is_validated():
    _, named = review()
    paths = [path.format(**named).partition("?")[0] for _, path in READS]
    reached = {next((key for key in ROUTES["GET"] if re.fullmatch(key, path)), None) for path in paths}
    assert all(re.search("logs|zip|merge-async|comments", key) for key in set(ROUTES["GET"]) - reached)
