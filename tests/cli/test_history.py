"""--history, through the installed command."""

import json

import pytest
from markdown_it import MarkdownIt

from ciwatch.simulator.scene import Scene
from ciwatch.target.git import Checkout
from ciwatch.target.launch import choose_target
from tests.cli.test_reports import one_sentence
from tests.support.scenes import HOSTILE, red, with_history
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import environment, run

ACTIONS = "https://github.com/acme/reactor/actions"


def history(tmp_path, scene, *arguments):
    with serve(Simulator(scene)) as server:
        return run(*arguments, env=environment(tmp_path, server, GH_REPO="acme/reactor"))


def test_a_red_history_exits_0_with_the_fields_of_the_manual(tmp_path):
    scene, shas = with_history([{}, red(test_x="boom")])
    done = history(tmp_path, scene, "--history", "--json", "--days", "3")
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    assert [report[name] for name in ("schema", "repository", "branch", "days", "complete")] == [
        1, "acme/reactor", "main", 3, True,
    ]  # fmt: skip
    assert report["commits"][0] == {
        "sha": shas[1],
        "title": "Tidy up",
        "author": "mona",
        "pull_request": None,
        "verdict": "failed",
    }
    expected = {
        "job": "CI / test",
        "first_bad": shas[1],
        "last_good": shas[0],
        "suspects": [shas[1]],
        "headline": "test_x: boom",
        "url": scene.url(scene.runs[1]["test"]),
    }
    assert expected.items() <= report["broken"][0].items()


def test_markdown_keeps_all_text_from_github_inside_code(tmp_path):
    scene, shas = with_history([{}, red(test_x="@everyone ` boom")], job=HOSTILE)
    scene.commits[shas[1]].message = "<img src=x> @someone"
    text = history(tmp_path, scene, "--history", "main", "--markdown").stdout
    tokens = [child for token in MarkdownIt().parse(text) for child in token.children or ()]
    assert any("@someone" in each.content for each in tokens)
    assert not [each for each in tokens if each.type != "code_inline" and set("@<\x1b") & set(each.content)]


def test_a_repository_without_runs_gets_a_sentence(tmp_path):
    done = history(tmp_path, Scene(), "--history")
    assert done.returncode == 0
    assert "No run was found on main in the last 14 days." in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--history", "--days", "0"], "from 1 to 30"),
        (["--history", "--days", "31"], "from 1 to 30"),
        (["--days", "3"], "--days goes with --history"),
        (["--history", "--wait"], "--history goes only with"),
        (["main", "--history"], "ciwatch --history main"),
        (["acme/reactor#1", "--history"], "--history is about a branch"),
        (["--history", "a b"], "check what follows --history"),
        (["--history", "mian"], "acme/reactor has no branch mian"),
        (["--history", "-R", "acme/nothing"], "acme/nothing does not exist"),
        ([f"{ACTIONS}/workflows/ci.yml"], "add --history"),
    ],
)
def test_bad_input_gets_one_sentence(tmp_path, arguments, words):
    one_sentence(history(tmp_path, Scene(), *arguments), 2, words)


def test_a_workflows_url_narrows_the_history_to_it(tmp_path):
    scene, shas = with_history([{}, red(test_x="boom")])
    scene.run("Docs", sha=shas[1]).job("build")
    report = json.loads(
        history(tmp_path, scene, f"{ACTIONS}/workflows/docs.yml", "--history", "--json").stdout
    )
    assert (report["broken"], report["commits"][0]["verdict"]) == ([], "passed")


def test_the_actions_url_opens_the_history_on_a_terminal_and_keeps_its_report_elsewhere(tmp_path):
    url = f"{ACTIONS}?query=branch%3Arelease+is%3Afailure"
    chosen = choose_target(Checkout(tmp_path, {"PATH": ""}), {}, url, None, None, None, on_screen=True)
    assert chosen.history.branch == "release"
    done = history(tmp_path, with_history([{}, red(test_x="boom")])[0], url, "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "failed")
