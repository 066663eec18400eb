from collections import Counter
from datetime import datetime

import pytest
import yaml

from ciwatch.simulator.scenes import DESCRIPTIONS, SCENES, large
from tests.simulator.asking import GitHub


def states(github, sha):
    checks = github.every(f"/commits/{sha}/check-runs?per_page=100", "check_runs")
    return Counter(check["conclusion"] or check["status"] for check in checks)


def seconds(jobs):
    times = [[datetime.fromisoformat(job[key]) for key in ("started_at", "completed_at")] for job in jobs]
    return sum((end - start).total_seconds() for start, end in times)


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_is_described_and_has_a_target(name):
    scene = SCENES[name]()
    assert DESCRIPTIONS[name].endswith(".")
    assert scene.repository in scene.target
    assert all(yaml.safe_load(text)["jobs"] for path, text in scene.files.items() if path.endswith(".yml"))


def test_review_fails_early_and_ends_within_a_minute():
    github = GitHub(SCENES["review"]())
    assert set(states(github.at(5), "hlo-call")) == {"queued", "in_progress", "success"}
    assert states(github.at(6), "hlo-call")["failure"] == 1
    assert states(github.at(55), "hlo-call") == {"success": 30, "failure": 6, "skipped": 1}


def test_review_annotates_a_line_that_it_serves():
    github = GitHub(SCENES["review"]()).at(6)
    failed = github.json("/commits/hlo-call/check-runs?check_name=Julia 1.10 - core - ubuntu - x86")[
        "check_runs"
    ]
    note = github.json(failed[0]["output"]["annotations_url"])[1]
    source = github.get(
        f"/contents/{note['path']}?ref=hlo-call", accept="application/vnd.github.raw+json"
    ).body
    assert b"eltype(y) == Int64" in source.splitlines()[note["start_line"] - 1]
    assert note["path"] in [file["filename"] for file in github.json("/pulls/358/files")]


@pytest.mark.parametrize("errors", [26, 27])
def test_superseded_pages(errors):
    github = GitHub(SCENES[f"superseded-{errors}"]())
    old, new = github.scene.runs
    assert states(github, old.sha) == {"cancelled": 26}
    assert sum(len(github.json(f"/check-runs/{job.id}/annotations")) for job in old.jobs) == errors
    assert github.json("/pulls")[0]["head"]["sha"] == new.sha != old.sha


def test_artifacts_page():
    github = GitHub(SCENES["artifacts"]())
    listed = github.json(f"/actions/runs/{github.scene.runs[0].id}/artifacts")["artifacts"]
    sizes = {artifact["name"]: artifact["size_in_bytes"] for artifact in listed}
    assert (len(sizes), sizes["pass_rate-3.9-lts"], sizes["triton-3.9-rolling"] >> 20) == (18, 917, 314)


def test_usage_rerun_page():
    github = GitHub(SCENES["usage-rerun"]())
    jobs = github.every(f"/actions/runs/{github.scene.runs[0].id}/jobs?filter=all", "jobs")
    distinct = {(job["name"], job["started_at"]): job for job in jobs}
    assert (len(jobs), len(distinct)) == (42, 23)
    assert seconds(jobs) == 4 * 3600 + 44 * 60 + 52
    assert seconds(distinct.values()) == 2 * 3600 + 23 * 60 + 23


def test_usage_matrix_page():
    github = GitHub(SCENES["usage-matrix"]())
    jobs = github.jobs(github.scene.runs[0])
    assert (len(jobs), seconds(jobs.values())) == (24, 6 * 3600 + 50 * 60 + 41)


def test_large_finishes_evenly_and_takes_a_push():
    github = GitHub(large.build())
    assert github.json(f"/actions/runs?head_sha={github.scene.pulls[0].sha}")["total_count"] == 10
    assert [states(github.at(at), "half")["success"] for at in (0, 900, 1800)] == [99, 199, 299]
    large.push(github.scene, at=2000, minutes=5, fails=False)
    assert states(github.at(2003), "half") == {"queued": 300}
    assert states(github.at(2315), "half") == {"success": 300}


def test_large_grows_by_workflows():
    github = GitHub(large.build(700))
    assert github.json("/commits/half/check-runs")["total_count"] == 700
    assert max(len(run.jobs) for run in github.scene.runs) <= 256
