import hashlib
import io
import re
import zipfile

import pytest

from ciwatch.simulator.artifacts import KNOWN_DIGESTS, filler_digest
from ciwatch.simulator.scene import Scene
from tests.simulator.asking import GitHub


@pytest.fixture
def github():
    scene = Scene()
    scene.run()
    return GitHub(scene)


@pytest.fixture
def run(github):
    return github.scene.runs[0]


def test_a_log_link_lasts_a_minute_and_takes_no_token(github, run):
    path = f"/actions/jobs/{run.job('test').id}/logs"
    assert github.get(path, None).status == 403
    link = github.get(path).headers["location"]
    assert [github.get(link, token).status for token in ("demo", None)] == [401, 200]
    assert github.at(61).get(link, None).status == 403
    assert github.download(path).status == 200


def test_logs_may_be_late_expired_or_never_written(github, run):
    late, expired, never = (
        f"/actions/jobs/{run.job('test', **fields).id}/logs"
        for fields in ({"end": 5, "log_delay": 3}, {"log_state": "expired"}, {"log_state": "never"})
    )
    assert b"BlobNotFound" in github.at(7).download(late).body
    assert [github.at(8).download(late).status, github.get(expired).status] == [200, 410]
    assert github.download(never).status == 404


def test_a_log_keeps_step_with_its_job(github, run):
    job = run.job("test", conclusion="failure", log="boom", log_padding=3_000_000)
    log = github.download(f"/actions/jobs/{job.id}/logs").read().decode()
    assert log.startswith("\ufeff")
    assert log.count("\n\ufeff") == 1
    lines = log.replace("\ufeff", "").splitlines()
    assert all(re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ", line) for line in lines)
    assert [line[:28] for line in lines] == sorted(line[:28] for line in lines)
    failed = next(step for step in github.jobs(run)["test"]["steps"] if step["conclusion"] == "failure")
    assert f"{failed['started_at'][:-1]}." in next(line for line in lines if "##[group]Run make test" in line)
    assert "Z boom\n" in log


@pytest.mark.parametrize("fields", [{"files": {"a/b.txt": "hi"}}, {"size": 200_000}, {"content": b"plain"}])
def test_an_artifact_has_its_stated_size_and_digest(github, run, fields):
    path = f"/actions/artifacts/{run.artifact('report', **fields).id}"
    body, content = github.json(path), github.download(f"{path}/zip").read()
    assert body["size_in_bytes"] == len(content)
    assert body["digest"] == f"sha256:{hashlib.sha256(content).hexdigest()}"
    assert github.download(f"{path}/zip", range="bytes=1-3").read() == content[1:4]
    if "content" not in fields:
        assert zipfile.ZipFile(io.BytesIO(content)).testzip() is None


def test_an_artifact_may_be_expired_or_have_a_bad_digest(github, run):
    for digest in ("true", "wrong", None):
        run.artifact("report", digest=digest, expired=True)
    listed = github.json(f"/actions/runs/{run.id}/artifacts")["artifacts"]
    assert len({artifact["digest"] for artifact in listed}) == 3
    assert github.get(listed[0]["archive_download_url"]).status == 410


def test_the_digests_of_huge_artifacts_are_true():
    assert {size: filler_digest(size) for size in KNOWN_DIGESTS} == KNOWN_DIGESTS
