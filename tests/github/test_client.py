import logging
import traceback
from contextlib import asynccontextmanager

import pytest

from ciwatch.github.api import Api
from ciwatch.github.client import Client
from ciwatch.github.writes import RunWrites
from ciwatch.model import errors
from ciwatch.simulator.messages import STORAGE_ORIGIN
from ciwatch.simulator.scene import SimulatedToken
from tests.poll.watching import head, one_job_world
from tests.support import faults

SECRET = "ghp_s3cretS3cret"


@pytest.fixture
def world():
    world = one_job_world({"token": SECRET}, log="the output")
    world.scene.tokens[SECRET] = SimulatedToken()
    return world


@asynccontextmanager
async def connected(world):
    async with world.watcher(world.target()) as watcher:
        yield Api(Client(watcher.session), "acme/reactor")


async def ask(world, question):
    async with connected(world) as api:
        return await world.clock.run(question(api))


async def read_log(world):
    async def read(api):
        async with api.log(world.scene.runs[0]["test"].id) as stream:
            return b"".join([chunk async for chunk in stream.chunks])

    return await ask(world, read)


async def test_requests_carry_the_headers_that_github_asks_for(world):
    await ask(world, lambda api: api.runs(head(world)))
    (request,) = world.github.requests
    assert request.headers["authorization"] == f"Bearer {SECRET}"
    assert request.headers["accept"] == "application/vnd.github+json"
    assert request.headers["x-github-api-version"] == "2022-11-28"
    assert request.headers["user-agent"].startswith("ciwatch/")
    assert request.query == {"head_sha": head(world), "per_page": "100"}


@pytest.mark.parametrize("branch", ["fix/#12", "100%", "größe+1"])
async def test_branch_names_are_encoded(world, branch):
    sha = world.scene.commit(branch=branch)
    world.scene.require("lint", branch=branch)
    assert await ask(world, lambda api: api.branch_sha(branch)) == sha
    assert await ask(world, lambda api: api.poll_branch(branch)) == sha
    assert [each.name for each in (await ask(world, lambda api: api.rulesets(branch))).checks] == ["lint"]


async def test_the_plain_job_list_stands_in_when_an_attempts_is_missing(world):
    run = world.scene.runs[0]
    run.rerun(at=-50)
    world.github.faults.append(faults.HttpStatus(404, "Not Found", path="/attempts/"))
    listing = await ask(world, lambda api: api.jobs(run.id, 2))
    assert [job.id for job in listing.items] == [run["test"].id]


async def test_the_storage_host_gets_no_token_and_the_debug_log_no_secret(world, caplog):
    caplog.set_level(logging.DEBUG)
    assert b"the output" in await read_log(world)
    asked, fetched = world.github.requests
    assert fetched.origin == STORAGE_ORIGIN
    assert not {"authorization", "if-none-match"} & set(fetched.headers)
    assert f"{asked.path} 302" in caplog.text
    assert not [each for each in (SECRET, fetched.path, fetched.query["sig"]) if each in caplog.text]


@pytest.mark.parametrize(
    "fault", [faults.HttpStatus, faults.Reset, faults.Hang, faults.CutBody, faults.Offline]
)
async def test_a_failed_download_shows_neither_token_nor_link(world, fault, caplog):
    caplog.set_level(logging.DEBUG)
    world.github.faults.append(fault(path="/blobs/"))
    with pytest.raises(errors.TransientError, match="storage") as raised:
        await read_log(world)
    shown = "".join(traceback.format_exception(raised.value)) + caplog.text
    fetched = world.github.requests[-1]
    assert not [each for each in (SECRET, fetched.path, fetched.query["sig"]) if each in shown]


async def test_a_networks_login_page_is_not_a_log_or_a_file(world):
    world.github.faults.append(faults.HtmlBody())
    with pytest.raises(errors.TransientError, match="wants a login"):
        await read_log(world)
    with pytest.raises(errors.TransientError, match="wants a login"):
        await ask(world, lambda api: api.file("setup.py", head(world)))


@pytest.mark.parametrize("status", [301, 302, 307])
@pytest.mark.parametrize(
    "origin", ["https://elsewhere.invalid", "https://api.github.com.invalid", "http://api.github.com"]
)
async def test_a_redirect_to_another_origin_is_not_followed(world, status, origin):
    world.github.faults.append(faults.HttpStatus(status, headers={"location": f"{origin}/repositories/1"}))
    with pytest.raises(errors.TransientError):
        await ask(world, lambda api: api.pull(1))
    assert {each.origin for each in world.github.requests} == {"https://api.github.com"}


async def test_a_redirect_loop_ends(world):
    world.github.faults.append(faults.HttpStatus(301, headers={"location": "https://api.github.com/again"}))
    with pytest.raises(errors.TransientError):
        await ask(world, lambda api: api.pull(1))
    assert len(world.github.requests) == 10


async def test_a_download_is_not_moved_to_plain_http(world):
    world.github.faults.append(faults.HttpStatus(302, headers={"location": "http://storage.invalid/log"}))
    with pytest.raises(errors.TransientError):
        await read_log(world)
    assert len(world.github.requests) == 1


async def test_a_write_whose_answer_was_lost_is_not_repeated(world):
    run = world.scene.runs[0]
    world.github.faults.append(faults.Reset(handled=True))
    with pytest.raises(errors.TransientError):
        await ask(world, lambda api: RunWrites(api).post_to_run(run.id, "rerun"))
    assert (len(world.github.requests), len(run.attempts)) == (1, 2)


async def test_a_write_reaches_a_renamed_repository(world):
    run = world.scene.runs[0]
    world.scene.rename("acme/fusion")
    await ask(world, lambda api: RunWrites(api).post_to_run(run.id, "rerun"))
    assert [(each.method, each.status) for each in world.github.requests] == [("POST", 307), ("POST", 201)]


async def test_a_missing_permission_is_named(world):
    world.scene.tokens[SECRET] = SimulatedToken(checks=False)
    with pytest.raises(errors.ForbiddenError, match="the token needs checks=read"):
        await ask(world, lambda api: api.annotations(world.scene.runs[0]["test"].id))


@pytest.mark.parametrize(
    ("status", "message", "kind", "exit_code"),
    [
        (401, "Bad credentials", errors.AuthError, 4),
        (403, "Must have admin rights", errors.ForbiddenError, 4),
        (403, "You have exceeded a secondary rate limit", errors.RateLimitError, 2),
        (429, "", errors.RateLimitError, 2),
        (404, "Not Found", errors.NotFoundError, 2),
        (410, "Gone", errors.GoneError, 2),
        (422, "Invalid \x1b]0;title\x07request", errors.RefusedError, 2),
    ],
)
async def test_refusals_are_told_apart_and_not_retried(world, status, message, kind, exit_code):
    world.github.faults.append(faults.HttpStatus(status, message))
    with pytest.raises(errors.CiwatchError) as raised:
        await ask(world, lambda api: api.pull(1))
    assert (type(raised.value), raised.value.exit_code, len(world.github.requests)) == (kind, exit_code, 1)
    assert str(raised.value).isprintable()
    assert SECRET not in str(raised.value)
