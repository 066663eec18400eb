import json

import pytest

from ciwatch.demo.scene import NEVER, Token
from ciwatch.model.scope import OwnJob, Scope
from ciwatch.report.as_json import json_report
from ciwatch.report.markdown import markdown_report
from ciwatch.report.plain import plain_report
from tests.poll.watching import head, pull_world

RED = {"conclusion": "failure"}
CHAIN = """
jobs:
  build: {}
  test: {needs: build}
  docs: {}
"""


def mixed_world():
    world = pull_world()
    ci = world.scene.run("CI")
    ci.job("test (linux)")
    ci.job("test [slow]", end=NEVER)
    ci.job("lint", **RED)
    world.scene.run("Docs").job("build")
    world.scene.status(head(world), "coverage", "failure")
    world.scene.require("test (linux)", "build")
    return world


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        (Scope(), "failed"),
        (Scope(required=True), "passed"),
        (Scope(only=("Docs",)), "passed"),
        (Scope(only=("CI",)), "failed"),
        (Scope(only=("test*",)), "pending"),
        (Scope(only=("test [slow]",)), "pending"),
        (Scope(only=("CI / test (linux)", "build")), "passed"),
        (Scope(only=("coverage",)), "failed"),
        (Scope(only=("nothing",)), "pending"),
        (Scope(only=("build", "misspelt")), "pending"),
        (Scope(ignore=("lint",)), "failed"),
        (Scope(ignore=("lint", "coverage")), "pending"),
        (Scope(ignore=("lint", "coverage", "*slow*")), "passed"),
        (Scope(ignore=("*",)), "pending"),
    ],
)
async def test_only_what_is_in_the_scope_counts(scope, expected):
    assert (await mixed_world().board(scope=scope)).verdict == expected


async def test_every_report_names_the_scope():
    board = await mixed_world().board(scope=Scope(required=True, ignore=("lint",)))
    for report in (plain_report(board, 0), markdown_report(board, 0)):
        assert "required" in report.partition("Scope")[2].splitlines()[0]
    assert json.loads(json_report(board, 0))["scope"].items() >= {("required", True)}


@pytest.mark.parametrize("token", [Token(), Token(rules=False)])
async def test_required_is_pending_where_nothing_is_known_to_be(token):
    world = pull_world()
    world.scene.run().job("test")
    world.scene.tokens["demo"] = token
    assert (await world.board(scope=Scope(required=True))).verdict == "pending"


async def test_a_required_check_that_has_not_reported_stays_in_the_scope():
    world = mixed_world()
    world.scene.require("e2e")
    assert (await world.board(scope=Scope(required=True))).verdict == "pending"


@pytest.mark.parametrize(
    ("build", "expected"), [(RED, "failed"), ({"end": NEVER}, "pending"), ({}, "passed")]
)
@pytest.mark.parametrize("scope", [Scope(only=("test", "docs")), Scope(ignore=("build",))])
async def test_a_job_that_waits_for_one_outside_the_scope_has_not_passed(scope, build, expected):
    world = pull_world()
    world.scene.workflow("CI", CHAIN)
    run = world.scene.run()
    run.job("docs")
    run.job("test", needs=[run.job("build", **build)])
    assert (await world.board(scope=scope)).verdict == expected


@pytest.mark.parametrize(
    ("other", "expected"), [({}, "passed"), (RED, "failed"), ({"end": NEVER}, "pending")]
)
@pytest.mark.parametrize(("key", "runner"), [("gate", ""), ("unlike-its-name", "ours")])
async def test_inside_a_workflow_our_own_job_is_left_out(other, expected, key, runner):
    world = pull_world()
    world.scene.require("gate")
    run = world.scene.run()
    run.job("test", **other)
    run.job("gate", end=NEVER, raw={"runner_name": "ours"})
    assert (await world.board(scope=Scope(own_job=OwnJob(run.id, key, runner)))).verdict == expected


@pytest.mark.parametrize(("build", "expected"), [({"end": NEVER}, "pending"), (RED, "failed")])
async def test_a_leading_wildcard_waits_for_a_matrix_that_is_not_listed_yet(build, expected):
    world = pull_world()
    matrix = "strategy: {matrix: {os: [ubuntu]}}"
    world.scene.workflow(
        "CI", f"jobs:\n  lint: {{{matrix}}}\n  build: {{}}\n  test: {{needs: build, {matrix}}}\n"
    )
    ci = world.scene.run("CI")
    ci.job("lint (ubuntu)")
    ci.job("build", **build)
    ci.job("test", needs=["build"])
    assert (await world.board(scope=Scope(only=("*ubuntu*",)))).verdict == expected


@pytest.mark.parametrize("file", [None, CHAIN])
async def test_a_job_skipped_after_a_failure_has_not_passed_though_the_file_does_not_place_every_job(file):
    world = pull_world()
    if file:
        world.scene.workflow("CI", file)
    ci = world.scene.run("CI")
    ci.job("lint")
    ci.job("build", **RED)
    ci.job("test", needs=["build"])
    world.scene.require("lint", "test")
    assert (await world.board(scope=Scope(required=True))).verdict == "failed"
