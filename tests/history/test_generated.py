import pytest

from ciwatch.history import failures
from tests.history.generating import generate, wrong_entries
from tests.support.world import World

SEEDS = range(50)


async def _judge(seed):
    scene, codes = generate(seed)
    return wrong_entries(await World(scene).history(), codes)


async def test_the_commit_at_fault_is_always_among_the_suspects_and_at_times_the_only_one():
    sole = 0
    for seed in SEEDS:
        wrong, named = await _judge(seed)
        assert not wrong, f"seed {seed}"
        sole += sum(len(entry["suspects"]) == 1 for entry in named)
    # A search that names nobody would never be wrong.
    assert sole >= 8


async def test_the_histories_catch_a_search_that_trusts_any_list_of_tests(monkeypatch):
    monkeypatch.setattr(failures, "_lists_every_failure", lambda excerpt, _: excerpt.tests.are_all_named)
    for seed in SEEDS:
        if (await _judge(seed))[0]:
            return
    pytest.fail("no history shows the fault")
