"""The real gh reads the simulator, which shows that it is not merely what ciwatch expects."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from ciwatch.simulator.scenes import SCENES, large
from tests.bench.graphql import add_graphql
from tests.simulator.asking import GitHub
from tests.support.server import serve

GH = shutil.which("gh")
pytestmark = pytest.mark.skipif(GH is None, reason="gh is not installed")


def gh(github, *arguments):
    # Not tmp_path: a unix socket's path must be short.
    with tempfile.TemporaryDirectory() as home:
        socket = Path(home, "gh.sock")
        Path(home, "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {socket}\n')
        environment = {
            "HOME": home,
            "GH_CONFIG_DIR": home,
            "GH_TOKEN": "demo",
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "false",
        }
        with serve(github.simulator, unix_socket=socket):
            command = [GH, *map(str, arguments), "-R", github.scene.repository]
            return subprocess.run(
                command, env=environment, cwd=home, capture_output=True, text=True, timeout=30
            )


def finished_review():
    scene = SCENES["review"]()
    return GitHub(scene).at(60), next(run for run in scene.runs if run.number == 1412)


def test_run_view_shows_jobs_annotations_and_artifacts():
    github, run = finished_review()
    result = gh(github, "run", "view", run.id)
    assert result.returncode == 0, result.stderr
    assert "X Julia 1.10 - core - ubuntu - x86" in result.stdout
    assert "X Run tests" in result.stdout
    assert "test/ops.jl#16" in result.stdout
    assert "precompile-cache (expired)" in result.stdout


def test_run_view_reads_failed_logs():
    github, run = finished_review()
    result = gh(github, "run", "view", run.id, "--log-failed")
    assert result.stdout.count("Evaluated: Int32 == Int64") == 3, result.stderr


def test_pr_checks_pages_through_graphql():
    github = GitHub(large.build())
    add_graphql(github.simulator)
    result = gh(github, "pr", "checks", 358, "--json", "name,bucket")
    buckets = [check["bucket"] for check in json.loads(result.stdout or "[]")]
    assert [buckets.count(bucket) for bucket in ("pass", "fail", "pending")] == [99, 1, 200], result.stderr
    assert github.simulator.charged == len(github.simulator.requests) >= 4


def test_pr_checks_watch_ends_with_the_failure():
    github = GitHub(large.build()).at(1801)
    add_graphql(github.simulator)
    result = gh(github, "pr", "checks", 358, "--watch")
    assert result.returncode == 1
    assert f"{large.FAILING_JOB}\tfail" in result.stdout, result.stderr
