import pytest

from ciwatch.github.quota import Quota
from tests.support.clock import START, FakeClock


def answer(quota, remaining, reset):
    figures = {"limit": 5000, "remaining": remaining, "reset": int(START + reset)}
    headers = {f"x-ratelimit-{name}": str(value) for name, value in figures.items()}
    quota.record(headers, charged=True, succeeded=True)


def test_the_pace_spreads_half_of_the_quota_over_the_time_left():
    quota = Quota(FakeClock())
    answer(quota, 1000, reset=900)
    # Half of what is left above the reserve of a tenth is 450, so two a poll last 225 polls.
    assert quota.seconds_to_afford(2) == pytest.approx(4, abs=0.01)


def test_what_other_tools_spend_shrinks_our_share():
    quota = Quota(FakeClock())
    answer(quota, 999, reset=900)
    answer(quota, 200, reset=900)
    assert quota.spendable() == 50


def test_an_answer_that_was_overtaken_does_not_raise_the_count():
    quota = Quota(FakeClock())
    answer(quota, 90, reset=900)
    answer(quota, 91, reset=900)
    assert quota.remaining == 90


@pytest.mark.parametrize("now", [898, 901])
def test_a_new_hour_brings_a_new_share_even_if_our_clock_lags(now):
    clock = FakeClock()
    quota = Quota(clock)
    for remaining in range(19, 9, -1):
        answer(quota, remaining, reset=900)
    assert quota.spendable() == 0
    clock.set(now)
    answer(quota, 4999, reset=4500)
    assert quota.spendable() > 2000


@pytest.mark.parametrize("value", ["", "soon", "-1", "²", "9" * 400])
def test_nonsense_in_the_headers_is_ignored(value):
    quota = Quota(FakeClock())
    quota.record({"x-ratelimit-remaining": value, "x-ratelimit-reset": value}, charged=True, succeeded=True)
    assert (quota.remaining, quota.seconds_to_afford(5)) == (None, 0)
    quota.record_limit({"retry-after": value})
    assert quota.pause() == 60
