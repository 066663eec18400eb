import asyncio
import errno
import hashlib
import zipfile
from pathlib import Path

import pytest

from ciwatch.fetch import archive as preview
from ciwatch.logs import zips
from ciwatch.model.errors import CiwatchError
from ciwatch.model.requests import ArtifactsOf
from tests.support.faults import CutBody
from tests.support.scenes import pull_request
from tests.support.world import World


def with_artifact(name="wheel", **fields):
    scene, _, run = pull_request()
    run.job("build")
    run.artifact(name, **fields)
    return World(scene)


async def download(world, folder, progress=lambda done: None):
    async with world.watching() as watch:
        artifacts = await watch.fetch(ArtifactsOf(watch.board.runs[0].id))
        return [
            await world.clock.run(watch.downloads.save_artifact(each, folder, progress)) for each in artifacts
        ], artifacts


async def test_a_zip_is_saved_as_served_and_the_token_stays_away_from_storage(tmp_path):
    world = with_artifact()
    (saved,), (artifact,) = await download(world, tmp_path / "new")
    assert (saved.path.name, saved.verified) == ("wheel.zip", True)
    assert "sha256:" + hashlib.sha256(saved.path.read_bytes()).hexdigest() == artifact.digest
    assert list(saved.path.parent.iterdir()) == [saved.path]
    assert ["authorization" in each.headers for each in world.requests("/blobs/")] == [False]


@pytest.mark.parametrize(("name", "content"), [("times.csv", b"a,b\n"), ("app-1.0.whl", b"PK\x03\x04rest")])
async def test_a_file_stored_as_it_is_keeps_its_name(tmp_path, name, content):
    (saved,), _ = await download(with_artifact(name, content=content), tmp_path)
    assert (saved.path.name, saved.path.read_bytes()) == (name, content)


async def test_nothing_is_overwritten_even_by_equal_names(tmp_path):
    world = with_artifact(digest=None)
    world.scene.runs[0].artifact("wheel")
    (tmp_path / "wheel.zip").write_text("mine")
    saved, _ = await download(world, tmp_path)
    assert sorted(each.path.name for each in saved) == ["wheel-2.zip", "wheel-3.zip"]
    assert sorted(each.verified for each in saved) == [False, True]
    assert (tmp_path / "wheel.zip").read_text() == "mine"


def full_disk(done):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("fields", "fault", "progress", "cause"),
    [
        ({"digest": "wrong"}, None, None, "does not match its SHA-256"),
        ({"expired": True}, None, None, "has expired"),
        ({"size": 500_000, "digest": None}, CutBody(path="/blobs/"), None, "was cut"),
        ({}, None, full_disk, "No space left"),
    ],
)
async def test_a_failed_download_leaves_no_file_and_names_the_cause(tmp_path, fields, fault, progress, cause):
    world = with_artifact(**fields)
    world.github.faults += [fault] if fault else []
    with pytest.raises(CiwatchError, match=cause):
        await download(world, tmp_path, progress or (lambda done: None))
    assert not list(tmp_path.iterdir())


async def test_a_cancelled_download_leaves_no_file(tmp_path):
    world = with_artifact(size=5_000_000)
    with pytest.raises(asyncio.CancelledError):
        await download(world, tmp_path, lambda done: asyncio.current_task().cancel())
    assert not list(tmp_path.iterdir())


def archive(folder, files):
    path = Path(folder, "a.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as made:
        for name, content in files.items():
            made.writestr(name, content)
    return path


def test_a_preview_never_writes_by_a_name_from_the_archive(tmp_path):
    inner = tmp_path / "inner"
    inner.mkdir()
    path = archive(inner, {"../escape\x1b[2J.txt": "hello\n"})
    (member,) = preview.list_members(path, "a")
    preview.extract_text(path, member, inner / "out")
    assert (member.name, (inner / "out").read_text()) == ("../escape.txt", "hello\n")
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["a.zip", "inner", "out"]


def test_a_preview_refuses_past_its_limits(tmp_path, monkeypatch):
    path = archive(tmp_path, {"a": "x" * 2000, "b": b"\x89PNG\r\n\x1a\n" + bytes(200), "c": ""})
    large, binary, empty = preview.list_members(path, "a")
    monkeypatch.setattr(preview, "MAX_MEMBER_BYTES", 1000)
    for member, cause in ((large, "is over"), (binary, "not text"), (empty, "empty")):
        with pytest.raises(CiwatchError, match=cause):
            preview.extract_text(path, member, tmp_path / "out")
    monkeypatch.setattr(zips, "MAX_MEMBERS", 2)
    with pytest.raises(CiwatchError, match="more than 2 files"):
        preview.list_members(path, "a")


def test_unpacking_stays_inside_a_new_folder(tmp_path):
    names = ["../../up", "/abs/file", "a\\..\\b", ".git/hooks/x", "same", "./same", "fine/deep/er.txt"]
    path = archive(tmp_path, dict.fromkeys(names, "x"))
    (tmp_path / "out/a").mkdir(parents=True)
    root, files = preview.unpack(path, preview.list_members(path, "a"), tmp_path / "out", "a")
    assert root == tmp_path / "out/a-2"
    assert len(set(files.values())) == len(names)
    assert {each for each in tmp_path.rglob("*") if each.is_file()} == {path, *files.values()}
    assert all(each.resolve().is_relative_to(root) for each in files.values())
    assert (root / "fine/deep/er.txt").read_text() == "x"
    assert not list(root.rglob(".*"))


def test_a_name_that_nests_too_deeply_is_refused_before_anything_is_unpacked(tmp_path):
    path = archive(tmp_path, {"first": "x", "d/" * 1200 + "file": "x"})
    with pytest.raises(CiwatchError, match="over 100 deep; download it"):
        preview.unpack(path, preview.list_members(path, "a"), tmp_path / "out", "a")
    assert not (tmp_path / "out").exists()
