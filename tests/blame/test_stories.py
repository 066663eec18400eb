"""One story of each kind, and proof that the scorer of many can fail."""

import pytest

from ciwatch.blame import rules
from ciwatch.blame.reasons import Blame, BlameResult, Reason, ReasonKind
from tests.bench.score_blame import blame_in, meets_targets, outcomes_of
from tests.blame.stories import OLD, STORIES, Dice


class PlainDice(Dice):
    """Its failures are short ones, whose blame is never in doubt for a reason of their own."""

    def failures(self, count):
        return [OLD | {"log": OLD["log"].replace("test_old", f"test_{'abc'[each]}")} for each in range(count)]


@pytest.mark.parametrize("tell", STORIES, ids=lambda tell: tell.__name__)
@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_a_story_gets_its_true_blame_if_the_evidence_shows_it_and_else_unknown(tell, seed):
    truth = STORIES[tell]
    said = await blame_in(tell(PlainDice(seed)))
    if tell.__name__ in ("outage", "look_alike_of_an_outage"):
        assert said in (truth.blame, "unknown")
    else:
        assert said == (truth.blame if truth.is_knowable else "unknown")


@pytest.mark.parametrize("blame", [Blame.UNKNOWN, Blame.PR, Blame.FLAKY])
async def test_a_judge_that_always_says_the_same_misses_the_targets(monkeypatch, blame):
    monkeypatch.setattr(rules, "_judge", lambda failure, job: BlameResult(blame, Reason(ReasonKind.OUTAGE)))
    assert not meets_targets(await outcomes_of(range(len(STORIES))))
