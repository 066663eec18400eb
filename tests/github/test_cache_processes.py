"""The cache's file among other processes, and on a disk that will not take it."""

import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

from ciwatch.github.cache import FILE_NAME, Cache
from ciwatch.model.clock import Clock
from tests.support.scenes import pull_request, red
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, environment, run

# Writes values that tell their own key, and says so after each hundred.
WRITER = """
import itertools, pathlib, sys
from ciwatch.github.cache import Cache
from ciwatch.model.clock import Clock
cache = Cache(pathlib.Path(sys.argv[1]), Clock())
for number in itertools.count(1):
    key = b"%d" % (number % 50)
    cache.write(key, key * 5000, b"", b"")
    if number % 100 == 0:
        print(flush=True)
"""


def test_writers_that_are_killed_together_leave_it_whole(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    try:
        assert all(writer.stdout.readline() for writer in writers)
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()
    with closing(Cache(tmp_path, Clock())) as cache:
        found = {key: value for key in (b"%d" % n for n in range(50)) if (value := cache.read(key))}
    assert found and all(value == key * 5000 for key, value in found.items())
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_disk_too_full_for_it_changes_nothing(tmp_path):
    scene, _, ci = pull_request()
    ci.job("test", **red(test_sum="assert 1 == 2"))
    with serve(Simulator(scene)) as server:
        env = environment(tmp_path, server, PYTHONDONTWRITEBYTECODE="1")
        expected = run(scene.target, "--markdown", "--no-cache", env=env)
        full = subprocess.run(
            [CIWATCH, scene.target, "--markdown", "--debug"],
            env=env,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            # Room for the job's log, and not for SQLite's pages.
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        )
        assert "cache: " in full.stderr
        assert (full.returncode, full.stdout) == (1, expected.stdout)
        assert run(scene.target, "--markdown", env=env).stdout == expected.stdout


def test_one_that_cannot_be_written_is_not_deleted(tmp_path, monkeypatch):
    with closing(Cache(tmp_path, Clock())) as cache:
        cache.write(b"old", b"kept", b"", b"")
    connect = sqlite3.connect
    with monkeypatch.context() as patch, closing(Cache(tmp_path, Clock())) as cache:
        # Permissions would not stop root.
        patch.setattr(
            sqlite3, "connect", lambda path, **more: connect(f"file:{path}?mode=ro", uri=True, **more)
        )
        cache.write(b"new", b"lost", b"", b"")
        assert cache.read(b"new") is None
    with closing(Cache(tmp_path, Clock())) as cache:
        assert cache.read(b"old") == b"kept"
