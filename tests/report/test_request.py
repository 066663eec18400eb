"""The draft that C opens with."""

import re

from ciwatch.report.request import request_to_author
from tests.support.scenes import demo, pull_request, red
from tests.support.world import World
from tests.triage.test_next_step import scene_with


async def draft_for(scene):
    return request_to_author(await World(scene).board())


async def test_it_is_short_with_the_place_and_the_command_and_one_line_for_the_rest():
    draft = request_to_author(await demo(at=70).board())
    assert "- `hlo_call` at `test/ops.jl:16`: `Expression: eltype(y) == Int64" in draft
    assert "```sh\njulia --project" in draft
    assert draft.endswith("\n\nNot from this pull request: `Links` (also on `main`); `debounce` (flaky).")
    assert len(draft.splitlines()) < 15


async def test_a_test_that_fails_on_main_is_not_the_authors_though_it_shares_their_job():
    job = red(test_new="assert 1 == 2", test_old="assert 3 == 4")
    draft = await draft_for(scene_with(job, on_main=red(test_old="assert 3 == 4")))
    theirs, _, excused = draft.rpartition("\n\n")
    assert "test_new" in theirs
    assert "test_old" not in theirs
    assert excused == "Not from this pull request: `test_old` (also on `main`)."


async def test_an_unexplained_failure_is_neither_the_authors_nor_excused():
    scene, _, run = pull_request()
    run.job("test", **red(test_sum="assert 3 == 4"))
    assert await draft_for(scene) == "Failing, and it is not clear why: `test_sum`."


async def test_a_conflict_is_asked_about_and_a_green_pull_request_has_no_draft():
    assert await draft_for(scene_with(mergeable=False)) == "Please resolve the conflict with `main`."
    assert await draft_for(scene_with()) == ""


async def test_text_from_github_stays_inside_code_and_many_failures_stay_short():
    hostile = "``` @everyone ` fixes #1 </details>"
    scene = scene_with(red(**{f"test_{number}[@team]": hostile for number in range(400)}))
    for run in scene.runs:
        run.jobs[1].name = "@octo/team `` #2"
    draft = await draft_for(scene)
    assert "@everyone" in draft
    assert "and 395 more tests" in draft
    assert len(draft) < 2500
    outside_code = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", draft, flags=re.DOTALL)
    assert not re.search(r"[@#<]", outside_code)
