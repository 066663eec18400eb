import json
from email.utils import parsedate_to_datetime

import pytest

from ciwatch.simulator.api import actions_bodies
from ciwatch.simulator.scene import NEVER, Scene, SimulatedToken
from tests.simulator.asking import API, GitHub, next_link
from tests.support.clock import START
from tests.support.scenes import add_recorded
from tests.support.shared import shared

SHA_ONLY = "application/vnd.github.sha"


@pytest.fixture
def scene():
    scene = Scene()
    scene.pull(358, branch="fix/#1")
    return scene


def test_pages_are_clamped_and_linked_by_repository_id(scene):
    run = scene.run()
    for number in range(250):
        run.job(f"test ({number})")
    github = GitHub(scene)
    first = github.get(f"/actions/runs/{run.id}/jobs?per_page=500")
    assert (first.json()["total_count"], len(first.json()["jobs"])) == (250, 100)
    assert next_link(first).startswith(f"{API}/repositories/{scene.id}/actions/runs/")
    assert len(github.jobs(run)) == 250
    ids = [check["id"] for check in github.every(f"/commits/{run.sha}/check-runs", "check_runs")]
    assert ids == [job.id for job in reversed(run.jobs)]


def test_a_304_is_free_only_with_a_token(scene):
    github = GitHub(scene)
    for token, used in (("demo", "1"), (None, "2")):
        etag = github.get("/pulls/358", token).headers["etag"]
        again = github.get("/pulls/358", token, if_none_match=etag)
        assert (etag[:2], again.status, again.headers["x-ratelimit-used"]) == ("W/", 304, used)
    assert github.get("/pulls/358", if_none_match=etag).status == 200
    assert [each.charged for each in github.simulator.requests] == [True, False, True, True, True]


def test_the_quota_runs_out_and_is_renewed(scene):
    github = GitHub(scene, limit=2, skew=500)
    assert [github.get("").status for _ in range(3)] == [200, 200, 403]
    headers = github.get("").headers
    assert (headers["x-ratelimit-remaining"], int(headers["x-ratelimit-reset"])) == ("0", START + 500 + 3600)
    assert parsedate_to_datetime(headers["date"]).timestamp() == START + 500
    assert github.get(f"{API}/rate_limit").status == 200
    assert github.at(3600).get("").status == 200


def test_an_unchanged_page_is_not_rendered_again(scene, monkeypatch):
    run = scene.run()
    run.job("done")
    run.job("later", start=100)
    github = GitHub(scene)
    before = github.jobs(run)
    monkeypatch.setattr(actions_bodies, "job", None)
    assert github.at(99).jobs(run) == before


def test_edits_show_while_a_scene_is_served(scene):
    run = scene.run()
    job = run.job("test")
    github = GitHub(scene)
    assert github.states(run) == {"test": "success"}
    job.conclusion = "failure"
    assert github.run(run) == (1, "completed", "failure")
    job.raw["conclusion"] = "odd"
    assert github.states(run) == {"test": "odd"}
    run.jobs.clear()
    assert github.run(run) == (1, "queued", None)
    run.deleted = 5
    assert github.at(5).get(f"/actions/runs/{run.id}").status == 404


def test_jobs_and_steps_follow_the_clock(scene):
    run = scene.run()
    run.job("build", start=10, end=40, conclusion="failure", steps=["Compile", "Link"], main_step="Compile")
    run.job("test", needs=["build"])
    github = GitHub(scene)
    queued = github.jobs(run)["build"]
    assert (queued["started_at"], queued["steps"], queued["runner_id"]) == (queued["created_at"], [], None)
    steps = github.at(20).jobs(run)["build"]["steps"]
    assert [step["status"] for step in steps] == ["completed", "in_progress", "queued", "queued"]
    assert github.states(run) == {"build": "in_progress"}
    steps = github.at(40).jobs(run)["build"]["steps"]
    assert [step["conclusion"] for step in steps] == ["success", "failure", "skipped", "success"]
    assert github.states(run) == {"build": "failure", "test": "skipped"}


def test_runs_without_ordinary_endings(scene):
    broken, stuck, odd = scene.run(conclusion="startup_failure"), scene.run(), scene.run(status="paused")
    lenient, endless = scene.run(), scene.run()
    lenient.job("nightly", conclusion="failure", allowed_to_fail=True)
    endless.job("test", end=NEVER)
    github = GitHub(scene).at(9999)
    assert [github.run(run)[1:] for run in (broken, stuck, odd, lenient, endless)] == [
        ("completed", "startup_failure"),
        ("queued", None),
        ("paused", None),
        ("completed", "success"),
        ("in_progress", None),
    ]
    assert github.states(endless) == {"test": "in_progress"}


def test_traps_of_the_run_list_and_the_status(scene):
    run = scene.run(listed=5)
    scene.run(sha=scene.tip())
    github = GitHub(scene)

    def count(sha):
        return github.json(f"/actions/runs?head_sha={sha}")["total_count"]

    assert count(run.sha) == 0
    github.at(5)
    assert [count(run.sha), count(run.sha[:7]), count("")] == [1, 0, 2]
    assert github.json(f"/commits/{run.sha}/status")["state"] == "pending"
    assert github.get("/actions/runs/").status == 404


def test_refs_resolve_and_follow_a_push(scene):
    pull = scene.pulls[0]
    old, new = pull.sha, scene.push(pull, at=60)
    scene.tags["v1"] = old
    github = GitHub(scene)
    for ref in ("fix%2F%231", "v1", old[:7]):
        assert github.get(f"/commits/{ref}", accept=SHA_ONLY).body == old.encode()
    assert github.get(f"/commits/{new}").status == 422
    assert github.at(60).json("/pulls/358")["head"]["sha"] == new


def test_a_fork_is_found_by_its_owner_only(scene):
    merge_base = scene.tip()
    pull = scene.pull(359, branch="main", fork="lisa")
    scene.commit("Later work", at=-10)
    run = scene.run()
    github = GitHub(scene)
    assert [each["number"] for each in github.json("/pulls?head=lisa:main")] == [359]
    assert github.json(f"/commits/{pull.sha}/pulls") == []
    assert github.json(f"/actions/runs/{run.id}")["pull_requests"] == []
    compared = github.json("/compare/main...lisa:main")
    assert (compared["status"], compared["merge_base_commit"]["sha"]) == ("diverged", merge_base)


def test_tokens_are_refused_as_github_refuses_them(scene):
    scene.tokens.update(fine=SimulatedToken(checks=False, rules=False), saml=SimulatedToken(saml=True))
    github = GitHub(scene)
    assert github.get("", "wrong").status == 401
    refused = github.get("/commits/main/check-runs", "fine")
    assert (refused.status, refused.headers["x-accepted-github-permissions"]) == (403, "checks=read")
    assert github.get("/rules/branches/main", "fine").status == 403
    assert github.get("", "saml").headers["x-github-sso"].startswith("required; url=")
    scene.private = True
    assert (github.get("", None).status, github.get("").status) == (404, 200)


def test_a_renamed_repository_redirects(scene):
    scene.rename("acme/core")
    github = GitHub(scene)
    moved = github.get(f"{API}/repos/acme/reactor/pulls?state=all")
    assert moved.status == 301
    assert github.json(moved.headers["location"])[0]["base"]["repo"]["full_name"] == "acme/core"
    assert github.post(f"{API}/repos/acme/reactor/actions/runs/1/rerun").status == 307


def test_urls_follow_an_enterprise_server(scene):
    body = GitHub(scene).json("https://git.example.com/api/v3/repos/ACME/reactor/pulls/358")
    assert body["url"] == "https://git.example.com/api/v3/repos/acme/reactor/pulls/358"
    assert body["html_url"] == "https://git.example.com/acme/reactor/pull/358"


@pytest.mark.parametrize(
    ("name", "with_run"),
    [("ttmetal-106-one-failure", True), ("ttmlir-21-cancelled", True), ("hub4j-2021-shape", False)],
)
def test_recordings_are_served_as_they_are(name, with_run):
    recorded = shared("github/recorded")
    run_json = json.loads((recorded / f"run-{name}.json").read_text()) if with_run else None
    jobs_json = json.loads((recorded / f"jobs-{name}.json").read_text())
    scene = Scene()
    run = add_recorded(scene, run_json, jobs_json)
    github = GitHub(scene)
    listed = github.json(f"/actions/runs?head_sha={run.sha}")["workflow_runs"]
    assert listed == [run_json] if with_run else listed[0]["id"] == jobs_json["jobs"][0]["run_id"]
    assert github.every(f"/actions/runs/{run.id}/jobs", "jobs") == jobs_json["jobs"]
    checks = github.every(f"/commits/{run.sha}/check-runs", "check_runs")
    assert {(check["id"], check["conclusion"], check["check_suite"]["id"]) for check in checks} == {
        (job["id"], job["conclusion"], listed[0]["check_suite_id"]) for job in jobs_json["jobs"]
    }
