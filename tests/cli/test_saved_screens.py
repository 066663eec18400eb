"""`--log` with several jobs or a report, on a real terminal."""

import re
import zipfile

from tests.support.logs import job_log
from tests.support.scenes import pytest_failure
from tests.support.terminal import CIWATCH, Terminal, environment


def is_at(terminal, name):
    return lambda: re.search(rf"▸ +{name}\b", terminal.text)


def test_n_goes_round_the_failed_jobs_of_a_zip_and_enter_opens_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        archive.writestr("0_linux.txt", job_log(pytest_failure("test_one", "assert 1 == 2")))
        archive.writestr("1_macos.txt", job_log(pytest_failure("test_two", "assert 5 == 6")))
    with Terminal([CIWATCH, "--log", "run.zip"], environment(tmp_path)) as terminal:
        terminal.until(is_at(terminal, "linux"))
        for key, job in (("n", "macos"), ("n", "linux"), ("N", "macos")):
            terminal.press(key)
            terminal.until(is_at(terminal, job))
        terminal.press("\r")
        terminal.until("_ test_two _")
        assert "test_one" not in terminal.text


def test_enter_on_a_test_of_a_report_shows_all_of_its_message_as_text(tmp_path):
    message = f"[bold]{'much too long ' * 12}the end"
    (tmp_path / "junit.xml").write_text(
        f'<testsuite><testcase classname="a" name="sum"><failure message="{message}"/></testcase></testsuite>'
    )
    with Terminal([CIWATCH, "--log", "junit.xml"], environment(tmp_path), size=(45, 20)) as terminal:
        terminal.until("enter open")
        assert "the end" not in terminal.text
        terminal.press("\r")
        terminal.until("the end")
        assert "│ [bold]much" in terminal.text
