import pytest

from ciwatch.simulator.scene import DAY, Scene, SimulatedGate, SimulatedToken
from tests.simulator.asking import GitHub


def flaky_run():
    scene = Scene()
    run = scene.run()
    run.job("lint", annotations=["A note"])
    run.job("test", end=10, conclusion="failure", passes_on_retry=True, log="boom")
    run.job("ship", needs=["test"])
    return GitHub(scene), run


def test_rerunning_failed_jobs_carries_the_others_over():
    github, run = flaky_run()
    assert "already running" in github.post(f"/actions/runs/{run.id}/rerun-failed-jobs").json()["message"]
    first = github.at(10).jobs(run)
    assert github.post(f"/actions/runs/{run.id}/rerun-failed-jobs").status == 201
    assert github.run(run) == (1, "completed", "failure")
    assert github.post(f"/actions/runs/{run.id}/rerun").status == 403
    assert github.at(13).states(run) == {"lint": "success", "test": "queued"}
    assert github.at(500).run(run) == (2, "completed", "success")
    assert set(github.states(run).values()) == {"success"}

    copy, original = github.jobs(run)["lint"], first["lint"]
    assert (copy["started_at"], copy["run_attempt"]) == (original["started_at"], 2)
    assert [len(github.json(f"/check-runs/{job['id']}/annotations")) for job in (original, copy)] == [1, 0]
    assert [github.download(f"/actions/jobs/{job['id']}/logs").status for job in (original, copy)] == [
        200,
        404,
    ]
    assert github.json(f"/actions/runs/{run.id}/jobs?filter=all")["total_count"] == 6
    assert "current attempt" in github.post(f"/actions/jobs/{original['id']}/rerun").json()["message"]


def test_a_real_failure_fails_again():
    github, run = flaky_run()
    run["test"].passes_on_retry = False
    github.at(10).post(f"/actions/jobs/{run['test'].id}/rerun")
    assert github.at(500).states(run) == {"lint": "success", "test": "failure", "ship": "skipped"}
    assert b"boom" in github.download(f"/actions/jobs/{run['test'].id}/logs").read()


def test_reruns_need_write_access_and_a_recent_run():
    github, run = flaky_run()
    github.scene.tokens["reader"] = SimulatedToken(write=False)
    path = f"/actions/runs/{run.id}/rerun"
    assert [github.at(10).post(path, token=token).status for token in (None, "reader")] == [401, 403]
    assert "over a month ago" in github.at(31 * DAY).post(path).json()["message"]


def test_cancelling_is_delayed_and_may_need_force():
    github, run = flaky_run()
    run.ignores_cancel = True
    assert github.post(f"/actions/runs/{run.id}/cancel").status == 202
    assert github.at(4).post(f"/actions/runs/{run.id}/force-cancel").status == 202
    assert github.run(run) == (1, "in_progress", None)
    assert github.at(7).states(run) == {"lint": "success", "test": "cancelled", "ship": "cancelled"}
    assert github.run(run) == (1, "completed", "cancelled")
    assert "canceled by @octocat" in github.json(f"/check-runs/{run['test'].id}/annotations")[0]["message"]
    assert github.post(f"/actions/runs/{run.id}/cancel").status == 409
    github.post(f"/actions/runs/{run.id}/rerun-failed-jobs")
    assert github.at(500).run(run) == (2, "completed", "success")


def test_approving_a_fork_starts_attempt_two():
    scene = Scene()
    own = scene.run()
    scene.pull(fork="lisa")
    run = scene.run(conclusion="action_required")
    run.job("test")
    github = GitHub(scene)
    assert (github.run(run), github.jobs(run)) == ((1, "completed", "action_required"), {})
    assert [github.post(f"/actions/runs/{each.id}/approve").status for each in (own, run)] == [403, 201]
    assert github.at(60).run(run) == (2, "completed", "success")


def test_a_gate_holds_its_job_until_a_reviewer_or_its_timer_opens_it():
    scene = Scene()
    run, timed = scene.run(), scene.run("Canary")
    run.job("deploy", gate=SimulatedGate(reviewers=["octocat"]))
    run.job("verify", needs=["deploy"])
    timed.job("deploy", gate=SimulatedGate(minutes=3))
    github = GitHub(scene)
    assert github.run(run) == github.run(timed) == (1, "waiting", None)
    path = f"/actions/runs/{run.id}/pending_deployments"
    decision = {"environment_ids": [github.json(path)[0]["environment"]["id"]], "state": "approved"}
    assert github.post(path, decision).status == 422
    assert github.post(path, {**decision, "comment": ""}).status == 200
    assert github.at(200).run(run) == github.run(timed) == (1, "completed", "success")


@pytest.mark.parametrize(("is_admin", "state", "status"), [(False, "blocked", 405), (True, "unstable", 200)])
def test_an_administrators_plain_merge_bypasses_a_required_check(is_admin, state, status):
    scene = Scene()
    scene.pull()
    scene.require("test")
    scene.tokens["demo"] = SimulatedToken(admin=is_admin)
    github = GitHub(scene)
    assert github.json("/pulls/1")["mergeable_state"] == state
    assert github.get("/pulls/1/merge", method="PUT").status == status
