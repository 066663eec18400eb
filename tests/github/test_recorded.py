"""Real bodies, served to the real client."""

import json
from collections import Counter
from datetime import datetime

import httpx
import pytest

from ciwatch.github.api import Api
from ciwatch.github.auth import Credentials
from ciwatch.github.cache import Cache
from ciwatch.github.client import Client
from ciwatch.github.session import Session
from ciwatch.model.errors import NotFoundError
from tests.support.clock import FakeClock
from tests.support.shared import shared

RECORDED = shared("github/recorded")
SHA = "a" * 40
STATES = {
    "success": "passed",
    "failure": "failed",
    "startup_failure": "failed",
    "cancelled": "cancelled",
    "skipped": "skipped",
    "neutral": "skipped",
    "action_required": "blocked",
    "in_progress": "running",
    "queued": "queued",
}
QUESTIONS = {
    "annotations": lambda api: api.annotations(1),
    "artifacts": lambda api: api.artifacts(1),
    "checkruns": lambda api: api.checks(SHA),
    "error": lambda api: api.run(1),
    "job": lambda api: api.job(1),
    "jobs": lambda api: api.jobs(1, 1),
    "pull": lambda api: api.pull(1),
    "pulls": lambda api: api.pulls({}, 100),
    "run": lambda api: api.run(1),
    "runs": lambda api: api.runs(SHA),
    "status": lambda api: api.statuses(SHA),
}


def named(*kinds):
    names = sorted(path.stem for kind in kinds for path in RECORDED.glob(f"{kind}-*.json"))
    assert names
    return pytest.mark.parametrize("name", names)


async def read(name, wrapper=None):
    """What the client makes of a recording, and its raw entries."""
    content, kind = (RECORDED / f"{name}.json").read_bytes(), name.partition("-")[0]
    raw = json.loads(content)

    def answer(request):
        if "page" in request.url.params:
            return httpx.Response(200, json={**raw, "jobs": []})
        return httpx.Response(404 if kind == "error" else 200, content=content)

    credentials = Credentials("github.com", {"GH_TOKEN": "demo"})
    client = Client(
        Session(
            "https://api.github.com",
            credentials,
            FakeClock(),
            Cache(None, FakeClock()),
            httpx.MockTransport(answer),
        )
    )
    try:
        parsed = await QUESTIONS[kind](Api(client, "acme/reactor"))
    finally:
        await client.session.close()
    if hasattr(parsed, "error"):
        # Some recordings are one page of a longer list.
        assert (parsed.error is None) == (raw.get("total_count", len(raw[wrapper])) == len(raw[wrapper]))
        return parsed.items, raw[wrapper]
    return (parsed, raw[wrapper] if wrapper else raw) if isinstance(parsed, tuple) else ((parsed,), [raw])


def state_of(raw):
    return STATES[raw["conclusion"] or raw["status"]]


def seconds(stamp):
    return stamp and datetime.fromisoformat(stamp).timestamp()


def test_every_kind_of_recording_is_read_below():
    assert {path.stem.partition("-")[0] for path in RECORDED.glob("*-*.json")} == set(QUESTIONS)


@named("job", "jobs")
async def test_jobs(name):
    for job, raw in zip(*await read(name, "jobs"), strict=True):
        assert (job.id, job.run_id, job.name, job.url) == (
            raw["id"],
            raw["run_id"],
            raw["name"],
            raw["html_url"],
        )
        assert raw["check_run_url"].endswith(f"/{job.id}")
        assert (job.state, job.attempt) == (state_of(raw), raw.get("run_attempt", 1))
        assert (job.created_at, job.started_at, job.completed_at) == tuple(
            seconds(raw.get(each)) for each in ("created_at", "started_at", "completed_at")
        )
        assert [(step.number, step.state, step.started_at) for step in job.steps] == [
            (step["number"], state_of(step), seconds(step.get("started_at"))) for step in raw["steps"]
        ]


@named("jobs")
async def test_only_test_reports_are_taken_for_scripts_checks(name):
    jobs, _ = await read(name, "jobs")
    assert sum(job.origin != "job" for job in jobs) == (8 if "ttmlir" in name else 0)


@named("run", "runs")
async def test_runs(name):
    for run, raw in zip(*await read(name, "workflow_runs"), strict=True):
        assert (run.id, run.workflow_id, run.number) == (raw["id"], raw["workflow_id"], raw["run_number"])
        assert (run.workflow, run.event, run.sha) == (raw["name"], raw["event"], raw["head_sha"])
        assert (run.state, run.completed) == (state_of(raw), raw["status"] == "completed")
        assert (run.attempt, run.suite_id) == (raw.get("run_attempt", 1), raw.get("check_suite_id"))
        assert run.started_at == seconds(raw.get("run_started_at", raw["created_at"]))


@pytest.mark.parametrize(("name", "count"), [("run-biome-push-stray-prs", 0), ("run-ttmlir-21-cancelled", 1)])
async def test_pull_requests_of_other_repositories_are_left_out(name, count):
    (run,), _ = await read(name)
    assert len(run.pull_numbers) == count


@named("checkruns")
async def test_check_runs(name):
    for check, raw in zip(*await read(name, "check_runs"), strict=True):
        assert (check.id, check.name, check.state) == (raw["id"], raw["name"], state_of(raw))
        assert (check.suite_id, check.app_id) == (raw["check_suite"]["id"], raw["app"]["id"])
        assert check.annotation_count == raw["output"]["annotations_count"]
        assert (f"/runs/{check.run_id}/job/" in check.url) == ("/job/" in raw["html_url"])


async def test_two_apps_are_told_apart():
    checks, _ = await read("checkruns-printingpress-25-two-apps", "check_runs")
    assert {(each.app, each.origin) for each in checks} == {("GitHub Actions", "job"), ("Mergify", "check")}


@named("annotations")
async def test_annotations(name):
    notes, raws = await read(name)
    assert Counter(note.level for note in notes)["failure"] == 1
    for note, raw in zip(notes, raws, strict=True):
        assert (note.level, note.message.split()) == (raw["annotation_level"], raw["message"].split())
        in_file = raw["path"] != ".github"
        assert (note.path, note.line) == ((raw["path"], raw["start_line"]) if in_file else (None, None))


@named("pull", "pulls")
async def test_pull_requests(name):
    (pull,), (raw,) = await read(name)
    assert (pull.number, pull.title, pull.is_open) == (raw["number"], raw["title"], True)
    assert (pull.sha, pull.branch, pull.base_branch) == (
        raw["head"]["sha"],
        raw["head"]["ref"],
        raw["base"]["ref"],
    )
    assert pull.head_repository == raw["head"]["repo"]["full_name"]
    assert pull.base_repository == raw["base"]["repo"]["full_name"]


@named("artifacts")
async def test_artifacts(name):
    artifacts, raws = await read(name, "artifacts")
    assert [(each.id, each.name, each.size, each.digest, each.expired) for each in artifacts] == [
        (raw["id"], raw["name"], raw["size_in_bytes"], raw.get("digest"), raw["expired"]) for raw in raws
    ]


@named("status")
async def test_combined_status(name):
    statuses, raws = await read(name, "statuses")
    assert [(each.name, each.state) for each in statuses] == [
        (raw["context"], STATES[raw["state"]]) for raw in raws
    ]


@named("error")
async def test_errors(name):
    with pytest.raises(NotFoundError):
        await read(name)
