import sys
from pathlib import Path

import pytest

from ciwatch.model.errors import UsageError
from ciwatch.simulator.launch import SceneCheckout
from ciwatch.simulator.scene import SimulatedAnnotation
from ciwatch.ui import desktop
from tests.support.faults import HttpStatus
from tests.support.scenes import demo, pull_request, pytest_failure
from tests.support.screen import on_screen
from tests.support.world import World


def recorder(folder):
    """A command that writes down its arguments."""
    script = folder / "record.py"
    script.write_text(
        f"import sys, pathlib\npathlib.Path({str(folder / 'args')!r}).write_text(' '.join(sys.argv[1:]))"
    )
    return f"{sys.executable} {script}", folder / "args"


async def test_enter_opens_the_log_at_the_cause_and_esc_comes_back(tmp_path):
    async with on_screen(demo(at=70), folder=tmp_path) as screen:
        await screen.press("n")
        job = screen.job
        await screen.press("enter")
        await screen.until(
            lambda: any(line.startswith("▸") and "Test Failed at" in line for line in screen.lines)
        )
        await screen.press("y")
        assert "Test Failed at" in screen.app.clipboard
        await screen.press("/", *"int64")
        await screen.until("1 of 2")
        await screen.press("enter", "n")
        await screen.until("2 of 2")
        await screen.press("s")
        await screen.until("Saved")
        assert b"Evaluated: Int32" in (tmp_path / f"{job}.log").read_bytes()
        await screen.press("escape", "escape")
        assert screen.job == job
        assert "1 Jobs" in screen.lines[3]


async def test_a_running_job_shows_its_steps_and_then_its_log():
    scene, _, run = pull_request()
    run.job("test", start=-20, end=20, conclusion="failure", log=pytest_failure())
    async with on_screen(World(scene)) as screen:
        await screen.press("enter")
        await screen.until("GitHub serves no log until a job ends")
        assert "● Run tests" in screen.text
        await screen.play(30)
        await screen.until("short test summary info")


async def test_an_expired_log_says_so_and_offers_the_browser():
    scene, _, run = pull_request()
    run.job("test", conclusion="failure", log_state="expired")
    async with on_screen(World(scene)) as screen:
        await screen.press("enter")
        await screen.until("Press o for the browser")
        assert "The log has expired" in screen.lines[1]


async def test_problems_lead_with_causes_and_go_to_their_jobs_and_back():
    async with on_screen(demo(at=70)) as screen:
        await screen.press("2")
        await screen.play()
        order = [
            screen.text.index(each)
            for each in (
                "every x86 job (3)",
                "Failed because",
                "BrokenLinkError",
                "×3",
                "1 deprecation notice",
            )
        ]
        assert order == sorted(order)
        assert "Node.js" not in screen.text
        assert sum("hlo_call" in line for line in screen.view) == 1
        await screen.press("y")
        assert "```text\nhlo_call: Test Failed" in screen.app.clipboard
        assert "BrokenLinkError" not in screen.app.clipboard
        await screen.press("m", "1")
        assert screen.text.count("•✗") == 2
        await screen.press("2", "enter")
        await screen.until("/ search")
        assert "Julia 1.10 - core - ubuntu - x86" in screen.lines[0]
        await screen.press("escape", "G", "enter")
        assert "Node.js 20 actions" in screen.text


async def test_annotations_in_changed_files_come_first():
    scene, _, run = pull_request(files=["mine.py"])
    run.job(
        "lint",
        conclusion="failure",
        annotations=[
            SimulatedAnnotation("bad one", path="theirs.py"),
            SimulatedAnnotation("bad two", path="mine.py"),
        ],
    )
    async with on_screen(World(scene)) as screen:
        await screen.press("2")
        await screen.play()
        listed = "\n".join(screen.view).partition("Annotations")[2]
        assert listed.index("mine.py") < listed.index("theirs.py")


async def test_an_annotation_leads_to_its_source_and_into_the_editor(tmp_path):
    command, arguments = recorder(tmp_path)
    world = demo(at=70)
    world.checkout = SceneCheckout(world.scene, tmp_path / "checkout")
    world.checkout.head = lambda: "f" * 40
    async with on_screen(world, env={"VISUAL": command, "EDITOR": "false"}) as screen:
        await screen.until("16>")
        await screen.press("tab", "enter")
        await screen.until("test/ops.jl:16  as of 1a95462")
        await screen.until("▸16>")
        await screen.press("j", "e")
        await screen.until(arguments.exists)
        assert arguments.read_text() == f"+17 {tmp_path / 'checkout/test/ops.jl'}"
        assert "Your checkout is at fffffff, not 1a95462" in screen.message


async def test_outside_a_checkout_e_says_so():
    async with on_screen(demo(at=70), env={"EDITOR": "true"}) as screen:
        await screen.until("16>")
        await screen.press("e")
        await screen.until("not a checkout of acme/reactor")


@pytest.mark.parametrize("path", ["../secret", "/etc/passwd", "link", ".git/config", "a\0b"])
def test_only_files_inside_the_checkout_are_edited(tmp_path, path):
    root = tmp_path / "checkout"
    (root / ".git").mkdir(parents=True)
    (root / ".git/config").touch()
    (tmp_path / "secret").touch()
    (root / "link").symlink_to(tmp_path / "secret")
    with pytest.raises(UsageError, match="outside the checkout"):
        desktop.file_inside(root, path)


def test_an_editor_gets_the_path_as_one_argument_in_its_own_form():
    path = Path("/w/$(x); y.py")
    assert desktop.editor_command(path, 3, {"EDITOR": "vim -p"}) == ["vim", "-p", "+3", str(path)]
    assert desktop.editor_command(path, 3, {"EDITOR": "code -w"}) == ["code", "-w", "--goto", f"{path}:3"]


async def test_o_opens_web_links_only(tmp_path):
    command, arguments = recorder(tmp_path)
    scene, pull, _ = pull_request()
    scene.runs.clear()
    scene.status(pull.sha, "odd", "failure", url="file:///etc/passwd")
    async with on_screen(World(scene), env={"BROWSER": command}) as screen:
        await screen.press("o")
        await screen.until(lambda: arguments.exists() and arguments.read_text())
        assert arguments.read_text().endswith("/acme/reactor/pull/1")
    with pytest.raises(UsageError):
        desktop.open_in_browser("file:///etc/passwd", {"BROWSER": command})


async def test_the_time_tab_totals_sorts_and_shares_the_cursor():
    async with on_screen(demo("usage-rerun")) as screen:
        await screen.press("3", "g")
        assert "job time 2h 23m 23s" in screen.text
        assert "counts carried-over jobs again: 4h 44m 52s" in screen.text
        await screen.press("s", "j")
        assert "mi250_gfx90a" in screen.job
        assert "Slowest steps" in screen.detail
        await screen.press("1")
        assert "mi250_gfx90a" in screen.job


async def test_artifacts_are_listed_previewed_and_downloaded(tmp_path):
    async with on_screen(demo("artifacts"), folder=tmp_path) as screen:
        await screen.press("4")
        await screen.play()
        assert any("test-reports-build-3.9-rolling" in line and "1.79 KB" in line for line in screen.lines)
        assert any("18 artifacts" in line and "628 MB" in line for line in screen.lines)
        await screen.press("space", "space", "d")
        await screen.until(lambda: screen.text.count("✓ saved") == 2)
        assert sorted(each.name for each in tmp_path.iterdir()) == [
            "pass_rate-3.9-lts.zip",
            "pass_rate-3.9-rolling.zip",
        ]
        await screen.press("/", *"triton", "enter", "enter")
        assert "Previews stop at 100 MB" in screen.message


async def test_a_text_file_in_an_artifact_opens_in_the_viewer():
    async with on_screen(demo(at=70)) as screen:
        await screen.press("4", "/", *"coverage", "enter", "enter")
        await screen.until("summary.txt")
        await screen.press("G", "enter")
        await screen.until("91.4% of lines")


async def test_a_download_shows_progress_and_can_be_cancelled(tmp_path):
    world = demo("artifacts")
    world.transport = type(world.transport)(world.github, 0, 10_000_000)
    async with on_screen(world, folder=tmp_path) as screen:
        await screen.press("4", "/", *"triton", "enter", "d")
        await screen.play(1)
        assert " 3%" in screen.text
        await screen.press("x")
        await screen.until(lambda: not list(tmp_path.iterdir()))
        await screen.until(lambda: "%" not in screen.text)


async def test_a_log_that_keeps_failing_is_asked_for_less_and_less():
    scene, _, run = pull_request()
    run.job("test")
    world = World(scene)
    world.github.faults.append(HttpStatus(502, path="/logs"))
    async with on_screen(world) as screen:
        await screen.press("enter")
        await screen.play(600)
        assert 5 < len(world.requests("/logs")) < 20


async def test_an_artifacts_page_opens_in_the_users_browser_and_its_zip_can_only_be_saved(tmp_path):
    command, arguments = recorder(tmp_path)
    scene, _, run = pull_request()
    run.job("test")
    run.artifact("site", files={"index.html": b"<p>", "inner.zip": b"PK\x03\x04\0\0"})
    async with on_screen(World(scene), env={"BROWSER": command}) as screen:
        await screen.press("4")
        await screen.until("site")
        await screen.press("enter")
        await screen.until("inner.zip")
        await screen.press("enter")
        await screen.until(lambda: arguments.exists() and arguments.read_text().endswith("/index.html"))
        await screen.press("G", "enter")
        await screen.until(
            lambda: "inner.zip is not text, so it cannot be shown here; s saves" in screen.message
        )
