"""Why a required check never starts, through HTTP."""

import pytest

from ciwatch.cli import waiting
from ciwatch.fetch.subscriptions import WAIT
from ciwatch.simulator.scene import DAY, HOUR, NEVER, Scene
from tests.support.world import World

ENDED = {"start": -500, "end": -400}
PATH = ".github/workflows/ci.yml"
TEST = "jobs: {test: {}}"
MATRIX = "on: pull_request\njobs: {test: {if: 'false', strategy: {matrix: {python: ['3.12']}}}}"


def scene_with(source, required="test", app=None, **fields):
    """A pull request whose workflow Docs has passed, and whose workflow CI has no run."""
    scene = Scene()
    scene.pull(**{"files": ["docs/a.md"], **fields})
    scene.workflow("Docs", "on: pull_request\njobs: {docs: {}}")
    scene.run("Docs", at=-600).job("docs", **ENDED)
    scene.workflow("CI", source)
    scene.require(required, app=app)
    return scene


async def why_and_action(scene):
    report = await World(scene).report()
    (check,) = report["checks"]
    return check["why"], report["next"]["action"]


@pytest.mark.parametrize(
    ("on", "why"),
    [
        (
            "{pull_request: {paths: ['src/**']}}",
            f"the paths filter of {PATH} (src/**) leaves out every changed file",
        ),
        ("{pull_request: {branches: [develop]}}", f"the branches filter of {PATH} (develop) leaves out main"),
        ("[schedule, workflow_dispatch]", f"{PATH} has no pull_request trigger"),
        (
            "{push: {branches: [main]}, pull_request: {paths-ignore: ['**.md']}}",
            f"the paths-ignore filter of {PATH} (**.md) leaves out every changed file",
        ),
        ("{pull_request: {paths: ['docs/**']}}", None),
        ("{push: null, pull_request: {paths: ['src/**']}}", None),
    ],
)
async def test_a_filter_is_named_only_if_it_keeps_every_event_out(on, why):
    assert await why_and_action(scene_with(f"on: {on}\n{TEST}")) == (why, "configure" if why else "wait")


async def test_a_twin_workflow_may_still_report_it():
    scene = scene_with(f"on: {{pull_request: {{paths: ['src/**']}}}}\n{TEST}")
    scene.workflow("Twin", f"on: {{pull_request: {{paths-ignore: ['src/**']}}}}\n{TEST}")
    assert await why_and_action(scene) == (None, "wait")


async def test_the_pull_requests_own_version_of_a_file_counts():
    scene = scene_with(f"on: {{pull_request: {{paths: ['src/**']}}}}\n{TEST}", files=[PATH])
    scene.file(PATH, f"on: pull_request\n{TEST}", sha=scene.pulls[0].sha)
    assert await why_and_action(scene) == (None, "wait")


async def test_a_skip_marker():
    scene = scene_with(f"on: pull_request\n{TEST}", title="Typo [skip ci]")
    assert await why_and_action(scene) == (
        f"the last commit's message says [skip ci], which skips {PATH}",
        "configure",
    )


async def test_a_disabled_workflow():
    scene = scene_with(f"on: pull_request\n{TEST}")
    scene.run("CI", sha=scene.tip(), at=-DAY).job("test")
    scene.workflow_states["CI"] = "disabled_manually"
    assert await why_and_action(scene) == (f"the workflow {PATH} is disabled", "configure")


async def test_a_skipped_matrix():
    scene = scene_with(MATRIX, "test (3.12)")
    scene.run("CI", at=-600).job("test", conclusion="skipped")
    assert await why_and_action(scene) == (
        f"the job test of {PATH} was skipped, so its matrix was not expanded",
        "configure",
    )


async def test_a_renamed_job():
    scene = scene_with(f"on: pull_request\n{TEST}", files=[PATH])
    scene.file(PATH, "on: pull_request\njobs: {unit: {}}", sha=scene.pulls[0].sha)
    scene.run("CI", at=-600).job("unit", **ENDED)
    assert await why_and_action(scene) == (
        f"this pull request renames or removes that job in {PATH}",
        "configure",
    )


@pytest.mark.parametrize(
    ("source", "app", "action"),
    [
        ("on: push\njobs: {}", None, "configure"),
        ("on: push\njobs: {}", "github-actions", "configure"),
        ("on: push\njobs: {}", "buildkite", "wait"),
        ("on: [unclosed", None, "wait"),
        ("on: pull_request\njobs: {a: {name: '${{ inputs.name }}'}}", None, "wait"),
    ],
)
async def test_defined_nowhere_needs_every_file_and_no_other_app(source, app, action):
    why, found = await why_and_action(scene_with(source, "e2e", app))
    assert (found, "no workflow defines" in (why or "")) == (action, action == "configure")


def queued_on(label, minutes):
    scene = Scene()
    scene.pull(at=-2 * HOUR)
    scene.run("CI", at=-minutes * 60).job("test", labels=[label], listed=-minutes * 60, start=NEVER)
    return scene


@pytest.mark.parametrize(
    ("label", "minutes", "text"),
    [
        ("ubuntu-20.04", 5, "which GitHub has retired"),
        ("gpu", 45, "no runner with the labels gpu"),
        ("gpu", 5, "wait for the checks"),
        ("macos-15", 45, "wait for the checks"),
    ],
)
async def test_a_label_that_no_runner_has(label, minutes, text):
    assert text in (await World(queued_on(label, minutes)).report())["next"]["text"]


@pytest.mark.parametrize(
    ("scene", "is_at_once"),
    [
        (lambda: scene_with(f"on: {{pull_request: {{paths: ['src/**']}}}}\n{TEST}"), True),
        (lambda: queued_on("ubuntu-20.04", 5), True),
        (lambda: scene_with("on: push\njobs: {}", "e2e"), False),
    ],
)
async def test_a_wait_ends_at_once_only_if_the_check_will_surely_not_come(scene, is_at_once):
    world = World(scene())
    async with world.watching(subscription=WAIT) as watch:
        reading = await world.clock.run(waiting.read_at_end(watch, WAIT, fail_fast=False, timeout=None))
    assert (world.github.now < 20, "will not start" in reading.unfinished) == (is_at_once, is_at_once)
    assert reading.board.verdict == "pending"


async def test_a_filter_is_not_blamed_for_a_check_that_it_does_not_control():
    filtered = "on: {EVENT: {paths: ['src/**']}}\n" + TEST
    of_another_app = scene_with(filtered.replace("EVENT", "pull_request"), app="circleci")
    read_from_main = scene_with(f"on: pull_request_target\n{TEST}", files=[PATH])
    read_from_main.file(
        PATH, filtered.replace("EVENT", "pull_request_target"), sha=read_from_main.pulls[0].sha
    )
    assert await why_and_action(of_another_app) == await why_and_action(read_from_main) == (None, "wait")
