import pytest
from markdown_it import MarkdownIt

from ciwatch.report.markdown import markdown_report
from ciwatch.report.plain import plain_report
from ciwatch.simulator.scene import SimulatedAnnotation
from ciwatch.wording.marks import aligned_duration, size
from tests.support.scenes import HOSTILE, HOSTILE_AS_TEXT, demo, pull_request
from tests.support.world import World


async def plain(world):
    return plain_report(await world.board(), world.clock.now())


async def test_the_json_has_every_field_of_the_contract():
    report = await demo(at=120).report()
    run = report["runs"][0]
    assert (report["schema"], report["repository"], report["pull_request"]) == (1, "acme/reactor", 358)
    assert {"sha", "verdict", "unreadable", "runs", "checks", "annotations", "causes"} <= report.keys()
    assert {"id", "workflow", "event", "attempt", "state", "url", "run_seconds"} <= run.keys()
    assert {"id", "name", "state", "seconds", "url", "passed_on_retry", "required"} <= run["jobs"][0].keys()
    assert run["matrices"][0].keys() == {"title", "axes", "jobs"}
    assert run["artifacts"][0].keys() == {"name", "bytes", "digest", "expired"}
    assert {"name", "state", "url", "required"} <= report["checks"][0].keys()
    assert report["annotations"][0].keys() == {"level", "message", "path", "line", "count", "jobs"}
    assert {"kind", "headline", "excerpt", "jobs", "pattern", "base"} <= report["causes"][0].keys()
    assert (report["annotations"][0]["path"], report["annotations"][0]["count"]) == ("test/ops.jl", 3)


async def test_a_required_check_that_has_not_reported_is_expected():
    scene, _, run = pull_request()
    run.job("test")
    scene.require("test", "deploy")
    report = await World(scene).report()
    assert [(each["name"], each["state"], each["required"]) for each in report["checks"]] == [
        ("deploy", "expected", True)
    ]
    assert report["runs"][0]["jobs"][0]["required"] is True
    assert "Required, and not reported: deploy." in await plain(World(scene))


async def test_the_matrix_page_is_one_grid_of_eight_rows_by_three():
    text = await plain(demo("usage-matrix"))
    rows = [line for line in text.splitlines() if line.count("✓") == 3 or line.count("✓") == 2]
    assert len(rows) == 8
    assert sum(row.count("✓") for row in rows) == 23
    assert text.count("packaged libReactant") == 1
    assert "Documentation" in text


@pytest.mark.parametrize("name", ["superseded-26", "superseded-27"])
async def test_a_superseded_run_takes_one_line(name):
    text = await plain(demo(name))
    assert text.splitlines()[1] == "⊘ Cancelled · superseded by a newer run, 26 jobs cancelled, none failed"
    assert "higher priority" not in text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"mergeable": False}, "Merge conflict with main: GitHub starts no pull_request runs"),
        ({"draft": True}, "draft"),
        ({"state": "merged"}, "merged"),
        ({"state": "closed"}, "closed"),
    ],
)
async def test_the_pull_requests_own_state_is_said(fields, words):
    scene, _, _ = pull_request(**fields)
    scene.runs.clear()
    assert words in await plain(World(scene))


async def test_no_token_is_said_with_the_way_to_get_one():
    assert "No token: slow polls, no logs; run gh auth login or set GH_TOKEN." in await plain(
        demo("artifacts", token=None)
    )


def hostile_world(text):
    scene, _, run = pull_request(title=text)
    run.name = text
    log = "\n".join(f"error: {line}" for line in text.split("\n")) + "\n````\n"
    run.job(
        text,
        conclusion="failure",
        log=log,
        annotations=[SimulatedAnnotation(text, path=text)],
        raw={"html_url": "https://a.example/)@mona <b>"},
    )
    return World(scene)


async def test_text_from_github_stays_text_in_the_plain_report():
    text = await plain(hostile_world(HOSTILE))
    assert HOSTILE_AS_TEXT in text
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize(
    "text", ["``` @mona <img src=x> #1", "` ](https://a.example) @mona\n```\n<b>@mona</b>", "@mona`"]
)
async def test_text_from_github_stays_inside_code_in_markdown(text):
    world = hostile_world(text)
    tokens = MarkdownIt().parse(markdown_report(await world.board(), world.clock.now()))
    leaves = [leaf for token in tokens for leaf in token.children or [token]]
    assert {leaf.type for leaf in leaves if "@mona" in leaf.content} == {"code_inline", "fence"}
    markup = [leaf.content.strip() for leaf in leaves if leaf.type.startswith("html") or leaf.type == "image"]
    assert markup == ["<details><summary>Tests, excerpts and evidence</summary>", "</details>"]


@pytest.mark.parametrize(
    ("count", "text"),
    [
        (1, "1 B"),
        (917, "917 B"),
        (1010, "1010 B"),
        (1946, "1.9 KB"),
        (1833, "1.79 KB"),
        (59392, "58 KB"),
        (124_928, "122 KB"),
        (1_040_000, "1016 KB"),
        (314 << 20, "314 MB"),
    ],
)
def test_sizes_read_as_on_github(count, text):
    assert size(count) == text


@pytest.mark.parametrize("seconds", [0, 59, 60, 3599, 3600, 6000, 360_000, 10**9])
def test_a_duration_always_fits_its_column(seconds):
    assert [len(aligned_duration(seconds, width)) for width in (3, 7)] == [3, 7]
