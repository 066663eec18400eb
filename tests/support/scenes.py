"""Small scenes that many tests start from."""

from ciwatch.demo.scene import Scene
from ciwatch.demo.scenes import SCENES
from tests.support.world import World

HOSTILE = "[/] [red]x[/red] [@click=app.quit]y[/] :smile: \x1b]52;c;aGk=\x07\x1b[2J\x1bc\x9b31m\u202e\x07end"
HOSTILE_AS_TEXT = "[/] [red]x[/red] [@click=app.quit]y[/] :smile: 31mend"


def pull_request(**fields):
    """A scene with pull request 1, and an empty run called CI on it."""
    scene = Scene()
    pull = scene.pull(**fields)
    return scene, pull, scene.run("CI")


def demo(name="review", *, at=0, **options):
    return World(SCENES[name](), start=at, **options)


def pytest_failure(test="test_sum", message="assert 3 == 4", home="/home/runner/work/reactor/reactor"):
    return (
        "=================================== FAILURES ===================================\n"
        f"___________________________________ {test} ___________________________________\n"
        f"E       {message}\n\n"
        f"{home}/tests/test_math.py:3: AssertionError\n"
        "=========================== short test summary info ============================\n"
        f"FAILED tests/test_math.py::{test} - {message}\n"
        "========================= 1 failed, 40 passed in 2.31s =========================\n"
    )
