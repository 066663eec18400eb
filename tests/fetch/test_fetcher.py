import asyncio
import stat
import subprocess

import pytest

from ciwatch.blame.reasons import ReasonKind
from ciwatch.blame.requests import FailureOf
from ciwatch.fetch import downloads
from ciwatch.fetch.files import candidate_paths
from ciwatch.fetch.handlers import HANDLERS
from ciwatch.fetch.subscriptions import EVIDENCE, Subscription, all_annotations, for_job
from ciwatch.model.errors import UsageError
from ciwatch.model.excerpt import Location
from ciwatch.model.fetched import Request
from ciwatch.model.requests import AnnotationsOf, ArtifactsOf, SnippetAt, TypicalDurationsOf
from ciwatch.model.values import replace
from ciwatch.simulator.scene import SimulatedAnnotation
from ciwatch.target.git import Checkout
from ciwatch.workflow.parser import parse_workflow
from tests.support.faults import HttpStatus
from tests.support.scenes import pull_request, pytest_failure, red, with_history
from tests.support.terminal import environment
from tests.support.world import World


async def test_the_cause_is_read_while_the_rest_of_the_run_goes_on():
    scene, _, run = pull_request()
    run.job("slow", start=-10, end=900)
    run.job("test", start=-10, end=20, conclusion="failure", log=pytest_failure())
    world = World(scene)
    async with world.watching() as watch:
        await world.clock.until(
            lambda: watch.board.causes and watch.board.causes[0].finding.signature, within=30
        )
        assert watch.board.active
        folder = world.opened_by.session.temporary_folder()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert len(list(folder.iterdir())) == 1
    assert not folder.exists()


async def test_only_so_many_logs_are_fetched_unasked_and_the_cursors_goes_first():
    scene, _, run = pull_request()
    for shard in range(70):
        run.job(f"test ({shard})", conclusion="failure", log=pytest_failure())
    world = World(scene, latency=0.5)
    async with world.watching() as watch:
        last = watch.board.groups[0].job_views[-1]
        started = len(world.requests("/jobs/"))
        watch.subscribe("test", Subscription(tuple(for_job(last, watch.board))))
        await world.clock.advance(120)
        asked = [
            each.path for each in world.requests("/logs") if "/jobs/" in each.path and "/repos/" in each.path
        ]
        assert len(asked) == 61
        assert any(str(last.job.id) in path for path in asked[: started + 5])


@pytest.mark.parametrize(
    ("job", "token", "reason"),
    [
        ({"log_state": "expired"}, "demo", "expired"),
        ({"log_state": "never", "start": -900}, "demo", "never written"),
        ({"got_runner": False}, "demo", "never started"),
        ({"start": -10, "end": -1, "log_delay": 500}, "demo", "late"),
        ({}, None, "only with a token"),
    ],
)
async def test_a_missing_log_says_which_way_it_is_missing(job, token, reason):
    scene, _, run = pull_request()
    run.job("test", conclusion="failure", **job)
    assert reason in (await World(scene, token=token).board()).causes[0].finding.remark


async def test_a_late_log_and_a_failed_lookup_are_tried_again():
    scene, _, run = pull_request()
    job = run.job("test", start=-10, end=-1, conclusion="failure", log=pytest_failure(), log_delay=20)
    world = World(scene)
    world.github.faults.append(HttpStatus(500, path="annotations", end=20))
    async with world.watching() as watch:
        await world.clock.advance(60)
        assert "assert 3 == 4" in watch.board.causes[0].finding.headline
        assert watch.board.fetched.value(AnnotationsOf(job.id))


async def test_a_log_past_the_limit_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", 100)
    scene, _, run = pull_request()
    run.job("test", conclusion="failure", log=pytest_failure())
    assert "browser" in (await World(scene).board()).causes[0].finding.remark


async def test_green_jobs_annotations_wait_until_they_are_wanted():
    scene, _, run = pull_request()
    for name in "abc":
        run.job(name, annotations=[SimulatedAnnotation("Old action", "warning")])
    run.job("clean")
    world = World(scene)
    async with world.watching() as watch:
        counts = []
        for subscription in (
            Subscription(),
            Subscription(tuple(for_job(watch.board.groups[0].job_views[0], watch.board))),
            Subscription(prefetch=all_annotations),
        ):
            watch.subscribe("test", subscription)
            await world.clock.advance(30)
            counts.append(len(world.requests("/annotations")))
        assert counts == [0, 1, 3]


async def test_a_carried_over_job_has_its_originals_log_and_annotations():
    scene, _, run = pull_request()
    run.job(
        "test",
        start=-900,
        conclusion="failure",
        log=pytest_failure(),
        annotations=[SimulatedAnnotation("boom", path="a.py")],
    )
    run.job("flaky", start=-900, conclusion="failure", passes_on_retry=True)
    run.rerun(-300, ["flaky"])
    report = await World(scene).report()
    assert "assert 3 == 4" in report["causes"][0]["headline"]
    assert [(each["message"], each["jobs"]) for each in report["annotations"]] == [("boom", [run["test"].id])]
    assert [(job["name"], job["passed_on_retry"]) for job in report["runs"][0]["jobs"]] == [
        ("test", False),
        ("flaky", True),
    ]


async def test_without_a_token_base_and_history_wait_to_be_asked_for():
    scene, _, run = pull_request()
    run.job("test", conclusion="failure")
    run.job("slow", start=-10, end=900)
    world = World(scene, token=None)
    async with world.watching() as watch:
        assert not world.requests("/workflows/")
        watch.subscribe("test", EVIDENCE)
        await world.clock.advance(1)
        assert world.requests("/workflows/")
        assert watch.board.fetched.of_type(TypicalDurationsOf)


@pytest.mark.parametrize(
    ("printed", "paths"),
    [
        ("/home/runner/work/app/app/src/a.py", ["src/a.py"]),
        ("D:\\a\\app\\app\\src\\a.py", ["src/a.py"]),
        ("./src/a.py", ["src/a.py"]),
        ("only.go", ["pkg/only.go"]),
        ("/build/src/a.py", ["src/a.py"]),
        ("../../../etc/passwd", ["etc/passwd"]),
    ],
)
def test_a_printed_path_is_found_in_the_repository(printed, paths):
    assert candidate_paths(printed, {"src/a.py", "pkg/only.go"}) == paths


async def test_source_comes_from_the_commit_and_not_the_work_tree(tmp_path):
    env = environment(tmp_path)
    (tmp_path / "a.py").write_text("one\ntwo\n")
    for command in ("init", "add a.py", "-c user.name=a -c user.email=a@example.com commit -m a"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, env=env, check=True, capture_output=True)
    (tmp_path / "a.py").write_text("edited\n")
    checkout = Checkout(tmp_path, env)
    scene, _, run = pull_request(sha=checkout.head())
    run.job("test")
    world = World(scene, checkout=checkout)
    async with world.watching() as watch:
        assert (await watch.fetch(SnippetAt(Location("a.py", 2)))).lines == (
            "one",
            "two",
        )
    assert not world.requests("/contents/a.py")


def test_a_workflows_values_are_read_as_github_reads_them():
    (job,) = parse_workflow(b"jobs: {t: {strategy: {matrix: {py: ['3.10'], include: [{py: 3.20, os: no}]}}}}")
    assert job.matrix == (("py", ("3.10", "3.2")), ("os", ("no",)))


@pytest.mark.parametrize("source", ["a: &a [1]\nb: [" + "*a, " * 200 + "]", "jobs: " + "[" * 50 + "]" * 50])
def test_a_workflow_built_to_be_expensive_is_refused(source):
    with pytest.raises(UsageError, match="too many aliases, or nests too deeply"):
        parse_workflow(source.encode())


def test_a_workflows_tags_build_no_objects():
    (job,) = parse_workflow(b"jobs: {t: {name: !!python/object/apply:os.getcwd []}}")
    assert job.name == "t"


async def test_callers_of_one_request_share_one_fetch_and_its_result():
    scene, _, run = pull_request()
    run.job("test")
    world = World(scene, latency=1)
    async with world.watching(subscription=Subscription()) as watch:
        await world.clock.run(asyncio.gather(*(watch.fetch(ArtifactsOf(run.id)) for _ in range(3))))
        await world.clock.run(watch.fetch(ArtifactsOf(run.id)))
    assert len(world.requests("/artifacts")) == 1


async def test_evidence_that_failed_halfway_is_gathered_again():
    scene, _ = with_history([red(test_sum="boom")])
    scene.pull()
    scene.run("CI").job("test", **red(test_sum="boom"))
    world = World(scene)
    world.github.faults.append(HttpStatus(500, path=f"/jobs/{scene.runs[0]['test'].id}/logs", end=20))
    async with world.watching() as watch:
        await world.clock.advance(15)
        assert watch.board.causes[0].judgement.worst.reason.kind is ReasonKind.FETCH_FAILED
        await world.clock.advance(60)
        assert watch.board.causes[0].blame == "base"


async def test_evidence_past_its_budget_is_gathered_when_the_user_asks(monkeypatch):
    scene, _ = with_history([red(test_0="boom")])
    scene.pull()
    scene.run("CI").job("test", **red(test_0="boom"))
    monkeypatch.setitem(HANDLERS, FailureOf, replace(HANDLERS[FailureOf], budget=24))
    for run in scene.runs:
        for part in range(1, 30):
            run.job(f"part ({2 * part})", **red(**{f"test_{part}": "boom"}))
    world = World(scene)
    async with world.watching() as watch:
        await world.clock.advance(5)
        assert sum(cause.blame == "base" for cause in watch.board.causes) == 24
        watch.subscribe("test", EVIDENCE)
        await world.clock.advance(5)
        assert sum(cause.blame == "base" for cause in watch.board.causes) == 30


def test_every_class_of_request_has_a_handler():
    def leaves(kind):
        return {leaf for each in kind.__subclasses__() for leaf in leaves(each)} or {kind}

    assert leaves(Request) == HANDLERS.keys()
