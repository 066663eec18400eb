"""Small scenes that many tests start from."""

from ciwatch.simulator.scene import HOUR, Scene
from ciwatch.simulator.scenes import SCENES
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


def add_recorded(scene, run_json, jobs_json):
    """Serve real bodies as they are. Without the run's, one is made up to fit the jobs."""
    first = jobs_json["jobs"][0] if jobs_json["jobs"] else {}
    body = run_json or {"id": first["run_id"], "name": first.get("workflow_name"), **first}
    run = scene.run(body.get("workflow_name") or body.get("name") or "CI", sha=body["head_sha"], at=-HOUR)
    run.id = body.get("run_id", body["id"])
    run.branch = body.get("head_branch") or run.branch
    attempt = run.attempts[0]
    attempt.number = body.get("run_attempt", 1)
    if run_json:
        run.recorded = dict(run_json)
        run.event, run.path, run.workflow_id = body["event"], body["path"], body["workflow_id"]
        run.suite_id = body.get("check_suite_id", run.suite_id)
        attempt.status, attempt.conclusion = body["status"], body["conclusion"]
    for real in jobs_json["jobs"]:
        job = run.job(real["name"], conclusion=real["conclusion"], status=real["status"], annotations=[])
        job.id, job.recorded = real["id"], real
        job.posted = not real.get("steps") and "/actions/" not in (real["html_url"] or "")
    scene.target = scene.target or scene.url(run)
    return run


def pytest_failures(failures, *, unnamed=0, passed=40):
    """`failures` maps each test to its message. `unnamed` more are counted."""
    lines = ["=================================== FAILURES ==================================="]
    for test, message in failures.items():
        lines += [
            f"{'_' * 30} {test} {'_' * 30}",
            f"E       {message}",
            "",
            "tests/test_math.py:3: AssertionError",
        ]
    lines.append("=========================== short test summary info ============================")
    lines += [f"FAILED tests/test_math.py::{test} - {message}" for test, message in failures.items()]
    return "\n".join(
        [*lines, f"{'=' * 25} {len(failures) + unnamed} failed, {passed} passed in 2.31s {'=' * 25}", ""]
    )


def red(**failures):
    """The fields of a job in which these tests fail."""
    return {"conclusion": "failure", "log": pytest_failures(failures)}


def with_history(results, *, job="test"):
    """A main with one commit an hour, oldest first, each with a run whose job has these fields."""
    scene, shas = Scene(), []
    for age, fields in zip(range(len(results), 0, -1), results, strict=True):
        at = -(age + 1) * HOUR
        shas.append(scene.commit(at=at))
        if fields is not None:
            scene.run("CI", sha=shas[-1], at=at).job(**{"name": job, **fields})
    return scene, shas
