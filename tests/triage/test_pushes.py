"""What the last push fixed and broke, by the tests' names."""

import pytest

from ciwatch.simulator.scene import DAY, Scene
from tests.support.scenes import pytest_failures, red
from tests.support.world import World

FILE = "tests/test_math.py::"


def two_pushes(then, now):
    scene = Scene()
    pull = scene.pull()
    earlier = scene.run("CI", at=-3000)
    earlier.job("lint")
    earlier.job("test", **then)
    scene.run("CI", sha=scene.push(pull, at=-700), at=-600).job("test", **now)
    return scene


async def news(scene):
    report = await World(scene).report()
    since = report["since_last_push"]
    notice = next((each for each in report["notices"] if each.startswith("Since")), "")
    fixed, new = ([name.removeprefix(FILE) for name in since[key]] for key in ("tests_fixed", "tests_new"))
    return fixed, new, notice.partition(": ")[2]


def cargo(test):
    """Cargo stops at the first target that fails, so its other tests may not have run."""
    return (
        f"running 1 test\ntest {test} ... FAILED\n\nfailures:\n    {test}\n\n"
        "test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n"
    )


def failing(log):
    return {"conclusion": "failure", "log": log}


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [
        (
            red(test_total="a"),
            red(test_fuse="b"),
            (["test_total"], ["test_fuse"], "test_total fixed, test_fuse new."),
        ),
        (red(test_total="a"), {}, (["test_total"], [], "test_total fixed.")),
        ({}, red(test_fuse="b"), ([], ["test_fuse"], "test_fuse new.")),
        ({"conclusion": "skipped"}, red(test_fuse="b"), ([], [], "1 job newly failing.")),
        (failing(cargo("total")), failing(cargo("fuse")), ([], [], "1 job failing for a new reason.")),
        (red(test_total="a"), red(test_total="a"), ([], [], "1 job still failing.")),
        (
            red(test_total="a"),
            failing("error: cannot find symbol Foo\n"),
            ([], [], "1 job failing for a new reason."),
        ),
        (
            red(test_total="a"),
            failing(pytest_failures({"test_fuse": "b"}, unnamed=3)),
            ([], ["test_fuse"], "test_fuse new."),
        ),
    ],
)
async def test_a_test_is_fixed_or_new_only_where_the_other_push_shows_it(then, now, expected):
    assert await news(two_pushes(then, now)) == expected


async def test_a_flake_that_happens_to_pass_is_not_fixed():
    scene = two_pushes(red(test_timer="late"), {})
    other = scene.run("CI", sha=scene.pull(2, at=-2 * DAY).sha, at=-DAY)
    other.job("test", **red(test_timer="late"), passes_on_retry=True)
    other.rerun_failed(-DAY + 900)
    assert await news(scene) == ([], [], "test_timer passing, but known to flake.")
