"""Whose fault a failure is, from the simulator's HTTP answers."""

import json

import graphql
import pytest

from ciwatch.blame.evidence import PastLog
from ciwatch.blame.failure import Failure
from ciwatch.blame.sameness import is_same_failure
from ciwatch.blame.scatter import Mark, is_scattered
from ciwatch.github.graphql import QUERIES
from ciwatch.model.excerpt import Excerpt, Location
from ciwatch.model.failed_tests import FailedTest, FailedTests, Outcome
from ciwatch.model.requests import SnippetAt, TypicalDurationsOf
from ciwatch.model.values import replace
from ciwatch.simulator.logs import merge_commit
from ciwatch.simulator.scene import HOUR, SimulatedStep, SimulatedToken
from ciwatch.wording.blame import evidence_sentences
from ciwatch.wording.summary import failures_in_words
from tests.support.faults import Hang, HttpStatus
from tests.support.logs import fixture
from tests.support.scenes import demo, pull_request, pytest_failures, red, with_history
from tests.support.shared import shared
from tests.support.world import World

GREEN = {}
OLD = red(test_old="assert 1 == 2")
OTHER = red(test_other="KeyError: 'rank'")
LOST = {"annotations": ["The hosted runner: x lost communication with the server."]}
TIMEOUT = {
    "conclusion": "cancelled",
    "annotations": ["The job has exceeded the maximum execution time of 30m0s"],
}


def story(history, ours, *, branched=-1, merged=None):
    scene, shas = with_history(history)
    scene.pull(merge_base=shas[branched])
    scene.run("CI", merged_with=None if merged is None else shas[merged]).job("test", **ours)
    return scene, shas


async def cause_of(scene, **options):
    report = await World(scene, **options).report()
    assert report["verdict"] == "failed"
    return report["causes"][0]


def says(log):
    return {"conclusion": "failure", "log": log}


def lint(*files):
    return says("\n".join(f"{name}:3:1: F401 'os' imported but unused" for name in files))


def crash_in(step):
    steps = [SimulatedStep("Build", "make"), SimulatedStep("Test", "make test")]
    return says("Segmentation fault (core dumped)") | {"steps": steps, "main_step": step}


def jest(received):
    return says(
        "FAIL a.test.js\n  ● adds\n\n    expect(received).toEqual(expected) // deep equality\n\n"
        f'    - Expected  - 1\n    + Received  + 1\n\n    -   "a": 1,\n    +   {received},\n\n'
        "Test Suites: 1 failed, 1 total\nTests:       1 failed, 3 passed, 4 total\n"
    )


@pytest.mark.parametrize(
    ("history", "ours", "blame", "base"),
    [
        ([GREEN], OLD, "pr", "passes"),
        ([OLD], OLD, "base", "same_failure"),
        ([OTHER], OLD, "pr", "also_fails"),
        ([red(test_old="KeyError: 'rank'")], OLD, "unknown", "also_fails"),
        ([OLD | {"log_state": "expired"}], OLD, "unknown", "also_fails"),
        ([{"conclusion": "failure"}], {"conclusion": "failure"}, "unknown", "also_fails"),
        ([None], OLD, "unknown", "unknown"),
        ([{"name": "renamed"}], OLD, "unknown", "unknown"),
        ([GREEN, {"conclusion": "cancelled"}, None], OLD, "unknown", "passes"),
        ([OLD, {"conclusion": "skipped"}], OLD, "base", "same_failure"),
        (
            [OLD],
            OLD | {"log": pytest_failures({"test_old": "assert 1 == 2"}, unnamed=2)},
            "unknown",
            "also_fails",
        ),
        ([OLD], OLD | {"log": OLD["log"].rpartition("=" * 25 + " 1 failed")[0]}, "unknown", "also_fails"),
        ([OLD], OLD | {"log": fixture("gcc") + OLD["log"]}, "unknown", "also_fails"),
        ([lint("a.py")], lint("a.py"), "base", "same_failure"),
        ([lint("a.py")], lint("a.py", "b.py"), "unknown", "also_fails"),
        (
            [red(test_sum="assert 10001 == 10000")],
            red(test_sum="assert 99999 == 10000"),
            "unknown",
            "also_fails",
        ),
        (
            [red(test_io="no file '/mnt/a.json'")],
            red(test_io="no file 'src/a.json'"),
            "unknown",
            "also_fails",
        ),
        (
            [red(test_io="no reply from 127.0.0.1:40210 to /tmp/a1/x")],
            red(test_io="no reply from 127.0.0.1:51877 to /tmp/z9/x"),
            "base",
            "same_failure",
        ),
        ([says("Error: bundle is 501 kB")], says("Error: bundle is 9000 kB"), "unknown", "also_fails"),
        (
            [says("ERROR: No numpy==2.9.1 found")],
            says("ERROR: No numpy==22.3.0 found"),
            "unknown",
            "also_fails",
        ),
        (
            [says("pkg/a.go\n##[error]These files are not formatted")],
            says("pkg/a.go\npkg/new.go\n##[error]These files are not formatted"),
            "unknown",
            "also_fails",
        ),
        ([OLD], says(OLD["log"] + "Fatal Python error: Segmentation fault"), "unknown", "also_fails"),
        ([crash_in("Test")], crash_in("Test"), "base", "same_failure"),
        ([crash_in("Test")], crash_in("Build"), "pr", "also_fails"),
        ([jest('"a": 2')], jest('"a": 2'), "base", "same_failure"),
        ([jest('"a": 2')], jest('"error": "TypeError"'), "unknown", "also_fails"),
        ([GREEN], OLD | LOST | {"log_state": "expired"}, "unknown", "passes"),
        ([GREEN, TIMEOUT], TIMEOUT, "unknown", "also_fails"),
        ([GREEN], TIMEOUT, "pr", "passes"),
        ([GREEN, OLD, GREEN, GREEN, OLD, GREEN, OLD, GREEN], OLD, "flaky", "passes"),
        ([GREEN, OLD, OLD, OLD, GREEN, GREEN], OLD, "unknown", "passes"),
        ([GREEN, OLD, GREEN, GREEN], OLD, "unknown", "passes"),
        ([GREEN, OTHER, GREEN, OTHER, GREEN], OLD, "pr", "passes"),
        ([GREEN, *[OLD | {"log_state": "expired"}, GREEN] * 2], OLD, "unknown", "passes"),
        ([GREEN], {"conclusion": "failure", "log": fixture("npm-503")}, "infrastructure", "passes"),
        ([GREEN], red(test_up="AssertionError: the registry answered 503"), "pr", "passes"),
    ],
)
@pytest.mark.parametrize("has_graphql", [True, False])
async def test_blame(history, ours, blame, base, has_graphql):
    scene, _ = story(history, ours)
    scene.tokens["demo"] = SimulatedToken(checks=has_graphql or "annotations" in ours)
    cause = await cause_of(scene)
    assert (cause["blame"], cause["base"]) == (blame, base), cause["evidence"]


async def test_new_tests_behind_an_old_one_are_this_prs_and_lead():
    scene, _ = story([OLD], red(test_old="assert 1 == 2", test_a="boom a", test_b="boom b", test_c="boom c"))
    report = await World(scene).report()
    (cause,) = report["causes"]
    assert (cause["blame"], cause["base"], cause["headline"]) == ("pr", "also_fails", "test_a: boom a")
    assert [(each["name"].rpartition(":")[2], each["blame"]) for each in report["tests"]] == [
        ("test_a", "pr"),
        ("test_b", "pr"),
        ("test_c", "pr"),
        ("test_old", "base"),
    ]


@pytest.mark.parametrize(
    ("history", "merged", "blame", "compared"),
    [
        ([GREEN, OLD], None, "base", 1),
        ([OTHER, GREEN], None, "pr", 1),
        ([GREEN, OLD, GREEN], 1, "base", 1),
        ([GREEN, GREEN, OTHER], 1, "pr", 1),
        ([OLD, None, OLD], 1, "base", 0),
        ([GREEN, None, GREEN], 1, "pr", 2),
        ([OLD, None, GREEN], 1, "unknown", 0),
        ([GREEN, None, OLD], 1, "unknown", 2),
    ],
)
async def test_the_base_is_the_commit_that_was_merged_in(history, merged, blame, compared):
    scene, shas = story(history, OLD, branched=0, merged=merged)
    cause = await cause_of(scene)
    assert cause["blame"] == blame
    assert shas[compared][:7] in cause["evidence"][0]


async def test_a_commit_that_reached_main_after_the_run_began_is_not_its_base():
    scene, _ = story([GREEN], OLD)
    scene.run("CI", sha=scene.commit(at=-HOUR), at=-100).job("test", **OLD)
    assert (await cause_of(scene))["base"] == "passes"


async def test_a_push_run_is_compared_with_the_branch_point():
    scene, shas = with_history([GREEN, OLD])
    scene.pull(merge_base=shas[0])
    scene.run("CI", event="push").job("test", **OLD)
    assert (await cause_of(scene))["base"] == "passes"


async def test_a_forks_branch_called_main_is_not_main():
    scene, shas = story([GREEN], OLD)
    scene.run("CI", sha=shas[0], event="pull_request", at=-HOUR).job("test", **OLD)
    assert (await cause_of(scene))["blame"] == "pr"


async def test_a_flake_that_a_retry_repeated_is_no_flake():
    scene, _ = story([GREEN, OLD, GREEN, OLD, GREEN], OLD | {"start": -900})
    assert "failed 2 of 5 on main" in (await cause_of(scene))["evidence"][0]
    scene.runs[-1].rerun(-300)
    assert "known to flake, but a re-run has repeated it" in (await cause_of(scene))["evidence"][0]


async def test_a_job_that_passed_in_an_earlier_attempt_is_flaky():
    scene, _ = story([GREEN], {"start": -900})
    again = scene.runs[-1].rerun(-300)["test"]
    again.conclusion, again.log = "failure", OLD["log"]
    assert (await cause_of(scene))["evidence"][0] == "Flaky: passed in attempt 1 of this commit."


async def test_a_cause_is_excused_only_when_each_of_its_jobs_is():
    scene, _ = story([OLD], OLD)
    scene.runs[0].job("test too")
    scene.runs[1].job("test too", **OLD)
    (cause,) = (await World(scene).board()).causes
    assert (len(cause.job_views), cause.blame) == (2, "unknown")


async def test_evidence_that_is_loading_or_unreadable_gives_unknown_with_the_reason():
    scene, _ = story([GREEN], OLD)
    world = World(scene)
    world.github.faults += [
        Hang(path=r"/workflows/\d+/runs", end=1),
        HttpStatus(403, "No", path="/workflows/"),
    ]
    async with world.watching() as watch:

        def evidence():
            return evidence_sentences(watch.board.causes[0], watch.board.snapshot)[0]

        await world.clock.until(lambda: evidence() == "Checking: still comparing with main.")
        await world.clock.advance(60)
        assert evidence() == "Unknown: GitHub refused: No."


async def test_the_history_and_since_when_main_is_red_cost_under_45_requests():
    scene, shas = story([*[GREEN, OTHER] * 12, OLD, OLD], red(test_new="boom"))
    world = World(scene)
    (cause,) = (await world.report())["causes"]
    assert [each["sha"] for each in cause["history"]] == shas[::-1][:20]
    assert f"red on main, for other reasons, since {shas[-3][:7]}" in " ".join(cause["evidence"])
    assert sum(each.charged for each in world.github.requests) <= 45


async def test_a_hundred_failed_jobs_share_the_budgets():
    scene, _ = story([red(test_0="boom")], red(test_0="boom"))
    for run in scene.runs:
        for shard in range(1, 100):
            run.job(f"shard ({shard})", **red(**{f"test_{shard}": "boom"}))
    world = World(scene)
    board = await world.board()
    assert failures_in_words(board) == "100 of 100 jobs failed, 40 unknown"
    assert len(world.requests("/jobs/")) <= 2 * (60 + 60 + 6)


async def test_what_changed_since_green_is_listed():
    def steps(numpy):
        return [
            SimulatedStep("Install", "pip install .", f"Successfully installed numpy-{numpy} six-1.16.0"),
            "Test",
        ]

    scene, _ = story([{"steps": steps("2.2.4")}], OLD | {"steps": steps("2.3.0")})
    assert (await cause_of(scene))["changes"] == [{"what": "numpy", "was": "2.2.4", "now": "2.3.0"}]


async def test_source_lines_are_those_of_the_merge_commit():
    scene, shas = story([GREEN], OLD, merged=0)
    head = scene.pulls[0].sha
    merged = scene.commit(branch="refs/pull/1/merge", sha=merge_commit(head, shas[0]))
    scene.file("a.py", "at the head\n", sha=head)
    scene.file("a.py", "as merged\n", sha=merged)
    world = World(scene)
    async with world.watching() as watch:
        await world.clock.until(lambda: watch.board.merge_commit)
        assert (await watch.fetch(SnippetAt(Location("a.py", 1)))).lines == ("as merged",)


@pytest.mark.parametrize("forced", [False, True])
async def test_what_the_last_push_fixed_is_known_from_a_cold_start(forced):
    scene, pull, before = pull_request()
    before.attempts[0].start = -3000
    first = pull.sha
    for name in ("fixed", "still"):
        before.job(name, start=-3000, **OLD)
    before.job("newly", start=-3000)
    scene.run("CI", sha=scene.push(pull, -1000), at=-1000).job("fixed", conclusion="cancelled")
    now = scene.run("CI", sha=scene.push(pull, -500), at=-500)
    if forced:
        pull.commits[-1].parent = scene.tip()
    now.job("fixed")
    for name in ("still", "newly"):
        now.job(name, **OLD)
    report = await World(scene).report()
    assert report["since_last_push"] == {
        "sha": first,
        "fixed": ["CI / fixed"],
        "still_failing": ["CI / still"],
        "newly_failing": ["CI / newly"],
        "tests_fixed": [],
        "tests_new": [],
    }
    assert "1 job passing now, 1 job still failing, 1 job newly failing" in json.dumps(report["notices"])


async def test_a_finished_job_that_was_slow_names_the_step_that_grew():
    scene, _, run = pull_request()
    steps = {
        "usual": [SimulatedStep("Build", weight=1), SimulatedStep("Test", weight=1)],
        "now": [SimulatedStep("Build", weight=7), SimulatedStep("Test", weight=1)],
    }
    for past in scene.history("CI", {"test": 480, "lint": 200}):
        past["test"].steps = steps["usual"]
    run.job("test", start=-2000, seconds=1860, steps=steps["now"])
    run.job("lint", start=-2000, seconds=210)
    report = await World(scene).report()
    jobs = [(job["usual_seconds"], job["slow"], job["slow_step"]) for job in report["runs"][0]["jobs"]]
    assert jobs == [(480, True, "Build"), (200, False, None)]
    assert report["notices"] == ['test took 31m, against its usual 8m; "Build" grew from 4m to 27m.']


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        (".x.x.", True),
        (".x..", False),
        (".xxx.", False),
        (".xx.xx.", False),
        ("x.x", False),
        ("x.x.xx", True),
        ("xxx.xxx.xxx", False),
        (".xo.xx.", False),
    ],
)
def test_scatter(marks, expected):
    assert is_scattered([Mark(each) for each in marks]) is expected


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_is_valid_in_githubs_schema(query):
    schema = graphql.build_schema(shared("github/schema.graphql").read_text(), assume_valid=True)
    assert graphql.validate(schema, graphql.parse(query)) == []


async def test_the_demo_has_a_new_failure_an_old_one_and_a_retry():
    report = await demo(at=120).report()
    assert [cause["blame"] for cause in report["causes"] if not cause["consequence"]] == [
        "pr",
        "base",
        "flaky",
    ]
    assert [job["name"] for run in report["runs"] for job in run["jobs"] if job["passed_on_retry"]] == [
        "test (Orbit)"
    ]


async def test_evidence_for_300_jobs_costs_at_most_30_requests_once():
    world = demo("large")
    async with world.watching() as watch:
        await world.clock.advance(1)
        assert watch.board.causes[0].blame == "pr"
        await world.clock.advance(560)
        # The other eight workflows have no job that is long enough to be slow.
        assert len(watch.board.fetched.of_type(TypicalDurationsOf)) == 2
        own = [str(each) for run in watch.board.runs for each in (run.id, *(job.id for job in run.jobs))]
        polled = (*own, "/pulls/358?", "/actions/runs?", "/commits/", "/contents/")

        def extras():
            return sum(not any(part in each.path + "?" for part in polled) for each in world.github.requests)

        once = extras()
        await world.clock.advance(120)
        assert 10 < once <= 30
        # What stands in the way of a merge is asked again by the clock.
        assert extras() <= once + 1


async def test_a_pasted_job_url_is_compared_with_its_pull_requests_base():
    scene, _ = story([GREEN], OLD)
    scene.require("never reported")
    report = await World(scene).report(scene.url(scene.runs[1]["test"]))
    assert (report["pull_request"], report["causes"][0]["base"], report["checks"]) == (1, "passes", [])


async def test_the_commit_that_stood_in_gives_way_when_the_run_of_the_merged_one_ends():
    scene, _ = with_history([OLD])
    mended = scene.commit(at=-700)
    scene.run("CI", sha=mended, at=-600).job("test", start=-600, seconds=700)
    scene.pull(merge_base=mended)
    scene.run("CI", merged_with=mended, at=-300).job("test", start=-290, seconds=60, **OLD)
    world = World(scene)
    async with world.watching() as watch:
        await world.clock.advance(20)
        assert watch.board.causes[0].blame == "base"
        await world.clock.advance(240)
        assert (watch.board.causes[0].blame, watch.board.causes[0].judgement.base) == ("unknown", "passes")


@pytest.mark.parametrize(("attempts", "blame"), [(2, "infrastructure"), (3, "pr")])
async def test_a_disk_that_is_full_in_every_attempt_is_filled_by_the_job(attempts, blame):
    full = says("dd: error writing 'fixture.bin': No space left on device")
    scene, _ = with_history([GREEN])
    scene.pull()
    run = scene.run("CI", at=-900)
    run.job("test", start=-900, seconds=30, **full)
    for at in range(1, attempts):
        (job,) = run.rerun(at=-900 + 200 * at).jobs
        job.conclusion, job.log = "failure", full["log"]
    assert (await cause_of(scene))["blame"] == blame


@pytest.mark.parametrize(("needs", "words"), [("[]", "1 because of this PR"), ("[test]", "none because")])
async def test_a_job_that_needs_no_failed_one_is_no_gate_whatever_it_says(needs, words):
    scene, _ = story([OLD], OLD)
    scene.runs[0].job("e2e")
    scene.runs[1].job("e2e", **says("Error: backup job failed"))
    scene.workflow(
        "CI", f"on: pull_request\njobs:\n  test: {{runs-on: x}}\n  e2e: {{runs-on: x, needs: {needs}}}\n"
    )
    assert words in failures_in_words(await World(scene).board())


async def test_a_report_is_not_given_to_a_job_that_tells_of_other_trouble():
    scene, _ = story([GREEN], GREEN)
    scene.runs[-1].job(
        "deploy",
        steps=[SimulatedStep("Upload", "aws s3 sync")],
        main_step="Upload",
        **says("Error: missing AWS credentials"),
    )
    report = '<testsuite><testcase name="a"><failure message="boom"/></testcase></testsuite>'
    scene.runs[-1].artifact("junit", files={"junit.xml": report.encode()})
    cause = await cause_of(scene)
    assert (cause["headline"], cause["tests_failed"]) == ("Error: missing AWS credentials", None)


@pytest.mark.parametrize("name", ["bugswarm-jabref", "logdx-mypy-pandas", "logdx-lint-react", "wild-s3proxy"])
async def test_a_real_log_that_main_has_too_is_mains(name):
    job = says(shared(f"logs/{name}.log").read_bytes())
    assert (await cause_of(story([job], job)[0]))["blame"] == "base"


def not_loaded(message):
    return says(
        f"{'=' * 30} ERRORS {'=' * 30}\n{'_' * 20} ERROR collecting tests/test_math.py {'_' * 20}\n"
        f"E   {message}\n{'=' * 20} short test summary info {'=' * 20}\n"
        f"ERROR tests/test_math.py - {message}\n{'=' * 20} 1 error in 0.31s {'=' * 20}\n"
    )


async def blame_after(history, ours):
    return (await cause_of(story(history, ours)[0]))["blame"]


@pytest.mark.parametrize(("outcome", "expected"), [(Outcome.FAILED, True), (Outcome.NOT_LOADED, False)])
def test_a_test_with_another_outcome_is_not_the_same_failure(outcome, expected):
    ours = FailedTest("suite", Outcome.FAILED, "ImportError: no numpy")
    theirs = Excerpt("", (), (), 0, None, tests=FailedTests((replace(ours, outcome=outcome),)))
    assert is_same_failure(Failure(ours), PastLog(theirs)) is expected


async def test_a_failure_that_a_later_attempt_repeated_is_no_flake_though_the_first_passed():
    scene, _ = story([GREEN], {"start": -1500})
    for at in (-900, -300):
        again = scene.runs[-1].rerun(at)["test"]
        again.conclusion, again.log = "failure", OLD["log"]
    assert (await cause_of(scene))["blame"] == "pr"


async def test_a_test_is_not_taken_to_pass_on_a_base_where_a_file_did_not_load():
    assert await blame_after([not_loaded("ImportError: no numpy")], OLD) == "unknown"


async def test_a_test_is_not_taken_to_pass_on_a_base_with_unnamed_failures():
    assert await blame_after([says(pytest_failures({"test_other": "boom"}, unnamed=1))], OLD) == "unknown"


async def test_a_check_that_a_script_posted_is_not_compared_with_the_base():
    scene, _ = story([GREEN], GREEN)
    scene.runs[0].job("report", posted=True)
    scene.runs[1].job("report", posted=True, conclusion="failure")
    assert (await cause_of(scene))["evidence"] == ["Unknown: only Actions jobs are compared."]


async def test_the_flakes_of_a_job_with_the_same_name_are_no_excuse():
    scene, _ = story([GREEN] * 5, OLD)
    for run, twin in zip(scene.runs, [GREEN, OLD, GREEN, OLD, GREEN, GREEN], strict=True):
        run.job("test", start=run["test"].start + 10, **twin)
    assert (await cause_of(scene))["blame"] == "pr"


async def test_an_error_that_the_base_has_less_often_is_not_excused():
    def unused_imports(*lines):
        return says("\n".join(f"a.py:{line}:1: error: unused import" for line in lines))

    assert await blame_after([unused_imports(3, 4)], unused_imports(3, 4)) == "base"
    assert await blame_after([unused_imports(3, 4)], unused_imports(3, 4, 5)) == "unknown"


async def test_a_change_of_base_is_compared_with_the_new_one():
    scene, _ = story([OLD], OLD)
    scene.run("CI", sha=scene.commit(branch="release", at=-HOUR), at=-HOUR).job("test")
    world = World(scene)
    async with world.watching() as watch:
        await world.clock.until(lambda: watch.board.causes[0].blame == "base")
        scene.pulls[0].base = "release"
        await world.clock.run(watch.refresh())
        await world.clock.advance(30)
        assert watch.board.causes[0].blame == "pr"


async def test_each_cause_of_an_inbox_row_follows_the_end_of_the_bases_run():
    scene, _ = with_history([OLD], job="a")
    scene.runs[0].job("b", **OTHER)
    merged = scene.commit(at=-700)
    on_base = scene.run("CI", sha=merged, at=-600)
    on_base.job("a", start=-600, seconds=700)
    on_base.job("b", start=-600, seconds=700, **red(test_other="boom"))
    scene.pull(merge_base=merged, author="octocat")
    ours = scene.run("CI", merged_with=merged, at=-300)
    ours.job("a", start=-290, seconds=60, **OLD)
    ours.job("b", start=-290, seconds=60, **OTHER)
    ours.job("slow", start=-290, end=900)
    world = World(scene)
    async with world.inbox() as inbox:
        await world.clock.advance(400)
        causes = inbox.entries()[0].board.causes
    assert {cause.job_views[0].job.name: cause.blame for cause in causes} == {"a": "unknown", "b": "unknown"}


async def test_a_history_that_fails_once_is_read_again_and_accuses_nobody_meanwhile():
    scene, _ = story([GREEN, OLD, GREEN, OLD, GREEN, OLD, *[GREEN] * 10], OLD)
    world = World(scene)
    world.github.faults.append(HttpStatus(502, path="/graphql", end=1))
    async with world.watching() as watch:
        await world.clock.advance(1)
        assert watch.board.causes[0].blame == "unknown"
        await world.clock.advance(20)
        assert watch.board.causes[0].blame == "flaky"


async def test_a_job_that_flakes_on_the_base_is_not_accused_without_its_own_log():
    assert await blame_after([GREEN, OLD, GREEN, OLD, GREEN], OLD | {"log_state": "expired"}) == "unknown"


async def test_a_cause_that_is_blamed_for_its_test_is_not_headed_by_its_lost_runner():
    scene, _ = story([GREEN], OTHER | LOST)
    cause = (await World(scene).board()).causes[0]
    assert (cause.blame, cause.finding.headline) == ("pr", "test_other: KeyError: 'rank'")
