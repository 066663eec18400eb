"""Runs the mode that a command asks for. Each mode's module is imported only when it is needed."""

import asyncio
import logging
import os
import sys
import tempfile
from collections.abc import Coroutine
from typing import Any

from ciwatch.cli import options
from ciwatch.cli.connect import cache_folder
from ciwatch.cli.signals import until_signalled
from ciwatch.cli.streams import print_error, print_output
from ciwatch.model.files import no_temporary_space


def run_command(command: options.Command) -> int:
    """Run the command, and return its exit code."""
    mode = command.mode
    if command.clear_cache:
        from ciwatch.github.cache import clear

        clear(cache_folder())
    if command.opens_screen:
        # Threads import Textual and read logs. At the default 5 ms, keys would queue behind them.
        sys.setswitchinterval(0.0005)
        # Textual holds a repaint back until its next frame, which at its 60 a second is most of a key's time.
        os.environ.setdefault("TEXTUAL_FPS", "250")
    if command.debug:
        _start_debug_log(to_file=command.opens_screen)
    match mode:
        case options.ClearCacheMode():
            print_output(f"Cleared the cache in {cache_folder()}", only_ascii=mode.only_ascii)
            return 0
        case options.ListScenesMode():
            from ciwatch.simulator.scenes import DESCRIPTIONS

            lines = (f"{name:15}{text}" for name, text in DESCRIPTIONS.items())
            print_output("\n".join(lines), only_ascii=mode.only_ascii)
            return 0
        case options.SavedLogMode():
            from ciwatch.cli import saved_log

            return saved_log.run(mode)
        case _:
            return asyncio.run(until_signalled(_network_mode(mode)))


def _network_mode(mode: options.Mode) -> Coroutine[Any, Any, int]:
    match mode:
        case options.ScreenMode():
            from ciwatch.cli import screen

            return screen.run(mode)
        case options.ReportMode():
            from ciwatch.cli import report

            return report.run(mode)
        case options.InboxReportMode():
            from ciwatch.cli import inbox_report

            return inbox_report.run(mode)
        case options.HistoryReportMode():
            from ciwatch.cli import history_report

            return history_report.run(mode)
        case options.DownloadMode():
            from ciwatch.cli import download

            return download.run(mode)
        case options.GrepMode():
            from ciwatch.cli import grep

            return grep.run(mode)
    raise AssertionError(f"no module runs {type(mode).__name__}")


def _start_debug_log(*, to_file: bool) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if to_file:
        try:
            descriptor, path = tempfile.mkstemp(prefix="ciwatch-debug-", suffix=".log")
        except OSError as error:
            raise no_temporary_space(error) from None
        os.close(descriptor)
        handler = logging.FileHandler(path, encoding="utf-8")
        print_error(f"Requests are logged to {path}")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    # A full disk would have each record print a traceback.
    logging.raiseExceptions = False
    logger = logging.getLogger("ciwatch")
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
