"""Tests of what is watched, given a real git checkout and the arguments."""

import os
import subprocess

import pytest

from ciwatch.github.client import Client
from ciwatch.model.errors import AuthError, NotFoundError, UsageError
from ciwatch.model.subject import Repository
from ciwatch.simulator.messages import json_response
from ciwatch.simulator.scene import Scene
from ciwatch.target.git import Checkout
from ciwatch.target.locate import locate
from ciwatch.target.resolve import resolve
from tests.support.faults import HttpStatus
from tests.support.world import World

UPSTREAM = "https://github.com/acme/reactor.git"
FORK = "git@github.com:mona/reactor.git"
FAKE_SSH = """#!/bin/sh
case "$2" in
  work) echo "user git"; echo "hostname ssh.github.com" ;;
  *) echo "hostname $2" ;;
esac
"""


class Clone:
    """A real git checkout of a simulated repository."""

    def __init__(self, home):
        self.folder = home / "clone"
        self.folder.mkdir()
        (home / "ssh").write_text(FAKE_SSH)
        (home / "ssh").chmod(0o755)
        (home / ".gitconfig").write_text("[user]\nname = Mona\nemail = mona@example.com\n")
        self.env = {
            "PATH": f"{home}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(home),
        }
        self.scene = Scene()
        self.world = World(self.scene)
        self.git("init --template= -b main")
        self.git(f"remote add origin {UPSTREAM}")
        self.scene.commit(sha=self.commit())

    def git(self, command):
        done = subprocess.run(
            ["git", *command.split()],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout.strip()

    def commit(self):
        self.git("commit --allow-empty -m work")
        return self.git("rev-parse HEAD")

    def branch(self, name, remote=None, merge=None):
        self.git(f"switch -c {name}")
        if remote:
            self.track(name, remote, merge or f"refs/heads/{name}")
        return self.commit()

    def track(self, name, remote, merge):
        self.git(f"config branch.{name}.remote {remote}")
        self.git(f"config branch.{name}.merge {merge}")

    def locate(self, text=None, **options):
        return locate(Checkout(self.folder, self.env), self.env, text, **options)

    async def subject(self, text=None, **options):
        target = self.locate(text, **options)
        async with self.world.watcher(target) as watcher:
            return await self.world.clock.run(
                resolve(Client(watcher.session), target, Checkout(self.folder, self.env))
            )

    async def pull_number(self):
        return (await self.subject()).pull.number


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


@pytest.mark.parametrize("remote", ["origin", None])
async def test_the_current_branchs_pull_request(clone, remote):
    clone.scene.pull(7, branch="fix/crash", sha=clone.branch("fix/crash", remote))
    clone.scene.pull(8, branch="fix/crash", fork="stranger")
    subject = await clone.subject()
    assert (subject.pull.number, subject.remark) == (7, "")


async def test_a_local_branch_with_another_name(clone):
    clone.scene.pull(7, branch="theirs", sha=clone.branch("mine", "origin", "refs/heads/theirs"))
    assert await clone.pull_number() == 7


@pytest.mark.parametrize(
    ("local", "remote", "merge", "branch"),
    [
        ("patch-1", "origin", "refs/pull/7/head", "patch-1"),
        ("patch-1", FORK, "refs/heads/patch-1", "patch-1"),
        ("mona/main", FORK, "refs/heads/main", "main"),
        ("review", FORK, "refs/heads/main", "main"),
    ],
)
async def test_after_gh_pr_checkout_of_a_fork(clone, local, remote, merge, branch):
    clone.scene.pull(7, branch=branch, fork="mona", sha=clone.branch(local, remote, merge))
    clone.scene.pull(8, branch="patch-1")
    assert await clone.pull_number() == 7


@pytest.mark.parametrize("push_setting", [None, "remote.pushDefault", "branch.topic.pushRemote"])
@pytest.mark.parametrize("tracks", ["mine topic", "upstream main"])
async def test_forks_and_triangles(clone, push_setting, tracks):
    clone.git("remote rename origin upstream")
    clone.git(f"remote add mine {FORK}")
    remote, merge = tracks.split()
    clone.scene.pull(7, branch="topic", fork="mona", sha=clone.branch("topic", remote, f"refs/heads/{merge}"))
    clone.scene.pull(8, branch="main", base="release")
    if push_setting:
        clone.git(f"config {push_setting} mine")
    subject = await clone.subject()
    assert (subject.repository.full_name, subject.pull.number) == ("acme/reactor", 7)


async def test_a_clone_of_a_fork_finds_the_pull_request_in_its_parent(clone):
    clone.git(f"remote set-url origin {FORK}")
    clone.scene.pull(7, branch="topic", fork="mona", sha=clone.branch("topic", "origin"))
    fork = {"full_name": "mona/reactor", "default_branch": "main", "parent": {"full_name": "acme/reactor"}}
    clone.world.github.extensions["/repos/mona/reactor"] = lambda call: json_response(fork)
    clone.world.github.extensions["/repos/mona/reactor/pulls"] = lambda call: json_response([])
    subject = await clone.subject()
    assert (subject.repository.full_name, subject.pull.number) == ("acme/reactor", 7)


def guarded_by_saml(path):
    return HttpStatus(403, "Resource protected by organization SAML enforcement", path=path)


async def test_a_fork_whose_parent_is_guarded_by_saml_is_watched_as_a_branch(clone):
    clone.scene.commit(branch="topic", sha=clone.branch("topic", "origin"))
    fork = {"full_name": "acme/reactor", "default_branch": "main", "parent": {"full_name": "corp/reactor"}}
    clone.world.github.extensions["/repos/acme/reactor"] = lambda call: json_response(fork)
    clone.world.github.faults.append(guarded_by_saml("/corp/"))
    subject = await clone.subject()
    assert (subject.branch, "corp/reactor requires SAML" in subject.remark) == ("topic", True)


async def test_a_pull_request_from_a_fork_that_is_guarded_by_saml_is_judged_and_followed(clone):
    pull = clone.scene.pull(7, fork="corp")
    clone.scene.run().job("test")
    clone.world.github.faults.append(guarded_by_saml("/corp/"))
    assert (await clone.world.report())["verdict"] == "passed"
    async with clone.world.watching() as watch:
        pushed = clone.scene.push(pull, at=clone.world.github.now + 20)
        assert await clone.world.clock.until(lambda: watch.board.snapshot.subject.sha == pushed) < 60


async def test_main_is_not_a_contributors_pull_request_from_their_main(clone):
    clone.track("main", "origin", "refs/heads/main")
    clone.git(f"remote add mona {FORK}")
    clone.scene.pull(7, branch="main", fork="mona")
    subject = await clone.subject()
    assert (subject.pull, subject.branch, subject.sha) == (None, "main", clone.scene.tip())


async def test_a_subfolder_of_a_worktree(clone, tmp_path):
    clone.git("worktree add -b topic ../tree")
    clone.folder = tmp_path / "tree" / "src"
    clone.folder.mkdir()
    clone.scene.pull(7, branch="topic", sha=clone.commit())
    assert await clone.pull_number() == 7


@pytest.mark.parametrize("url", ["git@work:acme/httpd.git", "work:acme/httpd", "ssh://git@work/acme/httpd"])
def test_an_ssh_alias(clone, url):
    clone.git(f"remote set-url origin {url}")
    assert clone.locate().repository == Repository("github.com", "acme", "httpd")


@pytest.mark.parametrize(
    ("url", "replacement", "prefix"),
    [
        ("gh:acme/reactor", "https://github.com/", "gh:"),
        (UPSTREAM, "https://mirror.example/", "https://github.com/"),
    ],
)
def test_instead_of(clone, url, replacement, prefix):
    clone.git(f"remote set-url origin {url}")
    clone.git(f"config url.{replacement}.insteadOf {prefix}")
    assert clone.locate().repository == Repository("github.com", "acme", "reactor")


def test_remotes_rank_as_in_gh(clone):
    clone.git("remote add aaa https://github.com/aaa/reactor")
    owners = [clone.locate().repository.owner]
    for name in ("github", "upstream"):
        clone.git(f"remote add {name} https://github.com/{name}/reactor")
        owners.append(clone.locate().repository.owner)
    for choice in ("base", "chosen/reactor"):
        clone.git(f"config remote.aaa.gh-resolved {choice}")
        owners.append(clone.locate().repository.owner)
    assert owners == ["acme", "github", "upstream", "aaa", "chosen"]


@pytest.mark.parametrize(("moved_on", "expected"), [(False, 7), (True, None)])
async def test_a_merged_pull_request_counts_until_its_branch_moves_on(clone, moved_on, expected):
    clone.scene.pull(7, branch="topic", state="merged", sha=clone.branch("topic", "origin"))
    if moved_on:
        clone.commit()
    subject = await clone.subject()
    assert (subject.pull and subject.pull.number) == expected


async def test_without_a_pull_request_the_branch(clone):
    sha = clone.scene.commit(branch="topic", sha=clone.branch("topic", "origin"))
    subject = await clone.subject()
    assert (subject.pull, subject.branch, subject.sha) == (None, "topic", sha)


async def test_on_a_detached_head_the_commit(clone):
    sha = clone.scene.tip()
    clone.scene.commit()
    clone.git("switch --detach")
    subject = await clone.subject()
    assert (subject.sha, subject.branch, subject.tag, subject.remark) == (sha, None, None, "")
    assert await clone.subject(text="HEAD") == subject
    local = clone.commit()
    with pytest.raises(NotFoundError, match=f"local commit {local[:7]} is not pushed"):
        await clone.subject()


async def test_a_branch_that_is_not_pushed_is_not_the_one_it_tracks(clone):
    clone.branch("topic", "origin", "refs/heads/main")
    with pytest.raises(NotFoundError, match="branch topic is not pushed"):
        await clone.subject()


async def test_a_local_commit_that_differs_is_remarked_on(clone):
    first = clone.branch("topic", "origin")
    pull = clone.scene.pull(7, branch="topic", sha=first)
    second = clone.commit()
    assert (
        await clone.subject()
    ).remark == f"Your local commit {second[:7]} is not pushed; this is {first[:7]}."
    clone.scene.push(pull, at=-9, sha=second)
    clone.git(f"update-ref refs/remotes/origin/topic {second}")
    clone.git(f"update-ref refs/heads/topic {first}")
    assert f"{first[:7]} is behind" in (await clone.subject()).remark
    clone.scene.push(pull, at=-5)
    assert f"{first[:7]} is not the latest" in (await clone.subject()).remark


async def test_another_repository_is_watched_on_its_default_branch(clone):
    clone.git("remote set-url origin https://github.com/else/where")
    clone.branch("topic")
    subject = await clone.subject(repo="acme/reactor")
    assert (subject.branch, subject.remark) == ("main", "")


async def test_named_targets(clone):
    scene = clone.scene
    numbered, sliced = (
        scene.commit(branch="7", sha="abc1234"),
        scene.commit(branch="fix/crash", sha="7654321"),
    )
    scene.tags["v1.0"] = numbered
    pull = scene.pull(7)
    run, check = scene.run(), scene.check(numbered, "coverage")
    home = "https://github.com/ACME/Reactor"
    for text, options, expected in [
        ("7", {}, (pull.sha, None, None, None)),
        (None, {"branch": "7"}, (numbered, "7", None, None)),
        (None, {"run": run.id}, (pull.sha, None, None, run.id)),
        ("fix/crash", {}, (sliced, "fix/crash", None, None)),
        ("v1.0", {}, (numbered, None, "v1.0", None)),
        ("ABC1234", {}, (numbered, None, None, None)),
        ("7654321", {}, (sliced, None, None, None)),
        (f"{home}/commit/{sliced}", {}, (sliced, None, None, None)),
        (f"{home}/tree/fix/crash/src/main.c", {}, (sliced, "fix/crash", None, None)),
        (f"{home}/runs/{check.id}", {}, (numbered, None, None, None)),
    ]:
        subject = await clone.subject(text, **options)
        assert (subject.sha, subject.branch, subject.tag, subject.run_id) == expected, text or options


@pytest.mark.parametrize(
    ("text", "options", "kind", "words"),
    [
        ("99", {}, NotFoundError, "has no pull request #99"),
        ("41000000099", {}, NotFoundError, "use --run 41000000099"),
        ("nothing", {}, NotFoundError, "no branch, tag or commit nothing"),
        (None, {"run": 5}, NotFoundError, "has no run 5"),
        (None, {"branch": "nothing"}, NotFoundError, "has no branch nothing"),
        ("acme/typo#1", {}, NotFoundError, "acme/typo does not exist, or this token cannot see it"),
        (None, {"branch": "../../.."}, UsageError, "not the name of a branch"),
        (None, {"branch": ""}, UsageError, "not the name of a branch"),
        (None, {"repo": "reactor"}, UsageError, "not a repository"),
        ("7", {"run": 5}, UsageError, "give only one"),
    ],
)
async def test_bad_targets(clone, text, options, kind, words):
    with pytest.raises(kind, match=words):
        await clone.subject(text, **options)


async def test_a_private_repository_without_a_token(clone):
    clone.scene.private = True
    del clone.world.env["GH_TOKEN"]
    with pytest.raises(AuthError, match=r"is private or does not exist.*gh auth login"):
        await clone.subject("1")


def test_no_repository_no_remote_or_an_unknown_host(clone, tmp_path):
    clone.git("remote set-url origin git@git.corp.example:acme/reactor")
    with pytest.raises(UsageError, match=r"set GH_HOST=git\.corp\.example"):
        clone.locate()
    clone.env["GH_HOST"] = "git.corp.example"
    assert (clone.locate().repository.host, clone.locate().trusted) == ("git.corp.example", True)
    clone.git("remote remove origin")
    with pytest.raises(UsageError, match="no GitHub remote"):
        clone.locate()
    clone.folder = tmp_path / "empty"
    clone.folder.mkdir()
    with pytest.raises(UsageError, match="not in a git repository"):
        clone.locate()


@pytest.mark.parametrize(("fork", "text"), [(None, "topic"), ("mona", "topic"), ("mona", "mona:topic")])
async def test_a_branch_that_is_named_finds_its_pull_request(clone, fork, text):
    clone.scene.pull(7, branch="topic", fork=fork)
    assert (await clone.subject(text)).pull.number == 7


async def test_a_branch_that_several_forks_have_is_an_error(clone):
    clone.scene.pull(7, branch="patch-1", fork="mona")
    clone.scene.pull(8, branch="patch-1", fork="hubot")
    with pytest.raises(UsageError, match="mona:patch-1"):
        await clone.subject("patch-1")


async def test_the_default_branch_the_flag_and_a_sha_keep_their_meaning(clone):
    clone.scene.pull(8, branch="main", base="release")
    pull = clone.scene.pull(7, branch="topic")
    for arguments in ({"text": "main"}, {"branch": "topic"}, {"text": pull.sha}):
        assert (await clone.subject(**arguments)).pull is None


@pytest.mark.parametrize("fork", [None, "mona"])
async def test_a_detached_head_finds_the_one_pull_request_that_it_is_the_head_of(clone, fork):
    clone.git("switch --detach")
    sha = clone.commit()
    first = clone.scene.pull(7, fork=fork, sha=sha)
    assert await clone.pull_number() == 7
    clone.scene.pull(8, fork=fork).commits = first.commits
    assert (await clone.subject()).pull is None


async def test_a_remote_with_the_former_owner_finds_the_pull_request(clone):
    clone.scene.pull(7, branch="topic", sha=clone.branch("topic", "origin"))
    clone.scene.rename("newco/reactor")
    clone.commit()
    subject = await clone.subject()
    assert (subject.repository.full_name, subject.pull.number) == ("newco/reactor", 7)
