"""Arguments, wiring and exit codes. Everything heavy is imported only by the mode that needs it."""

import argparse
import asyncio
import gc
import importlib
import io
import logging
import math
import os
import re
import signal
import sys
import tempfile
import traceback
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ciwatch import __version__
from ciwatch.model.errors import CiwatchError, UsageError
from ciwatch.model.state import Verdict
from ciwatch.model.text import clean, clean_block, to_ascii

if TYPE_CHECKING:
    from ciwatch.target.parse import Target
    from ciwatch.ui.settings import Settings
    from ciwatch.watch import Access

_EXIT_CODES = {
    Verdict.PASSED: 0,
    Verdict.FAILED: 1,
    Verdict.CANCELLED: 1,
    Verdict.PENDING: 8,
    Verdict.BLOCKED: 8,
}
_COULD_NOT_TELL = 2
_SIGNALLED = 128
# A report of the demo shows how its story ends.
_DEMO_REPORT_AT = 180.0

_EPILOG = """\
examples:
  ciwatch                            the current branch's pull request, live
  ciwatch 358                        a pull request of this repository
  ciwatch owner/repo#358 --plain     a report of any pull request
  ciwatch --wait --fail-fast         wait, and exit with the verdict
  ciwatch 358 --download 'wheel-*'   fetch artifacts, verified
  ciwatch --log job.log              find the cause in a saved log
  ciwatch --demo                     a simulated GitHub: no network, no token

exit codes of a report:
  0 passed   1 failed or cancelled   8 pending or blocked
  2 could not tell   4 a token is needed or was refused   130 interrupted
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see ciwatch --help.")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ciwatch",
        usage="ciwatch [TARGET] [options]",
        description="Watch GitHub Actions: a live screen on a terminal, otherwise a report.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        # An abbreviation that works today would break when an option is added.
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"ciwatch {__version__}")
    add = parser.add_argument_group("what to watch").add_argument
    add(
        "target",
        nargs="?",
        metavar="TARGET",
        help="123, owner/repo#123, a GitHub URL, a branch, a tag or a SHA",
    )
    add("-R", "--repo", metavar="[HOST/]OWNER/REPO", help="the repository, if not this checkout's")
    add("--run", type=int, metavar="ID", help="one workflow run")
    add("--branch", metavar="NAME", help="a branch, even one named like a number")
    add("--log", metavar="FILE", help="a saved job log (- for stdin)")
    add(
        "--demo",
        nargs="?",
        const="",
        metavar="SCENE",
        help="a simulated GitHub; --demo list names the scenes",
    )
    reports = parser.add_argument_group("reports")
    formats = reports.add_mutually_exclusive_group()
    for name, text in (("plain", "as text"), ("json", "as JSON"), ("markdown", "to paste into a review")):
        formats.add_argument(
            f"--{name}", action="store_const", const=name, dest="format", help=f"report {text}"
        )
    add = reports.add_argument
    add("--wait", action="store_true", help="report when the checks have ended")
    add("--fail-fast", action="store_true", help="with --wait: report at the first failure")
    add("--timeout", type=_seconds, metavar="S", help="with --wait: report after S seconds at the latest")
    add("--download", metavar="GLOB", help="fetch the artifacts whose names match")
    add("--dir", type=Path, default=Path(), help="where artifacts and logs are saved (default: here)")
    add = parser.add_argument_group("screen and pace").add_argument
    add("--theme", metavar="NAME", help="any Textual theme (or set TEXTUAL_THEME)")
    add("--ascii", action="store_true", help="draw with ASCII only")
    add("--no-notify", action="store_true", help="no bell and no notifications")
    add("--read-only", action="store_true", help="no re-run, cancel or approve")
    add("--interval", type=_seconds, metavar="S", help="the shortest pause between polls")
    add("--debug", action="store_true", help="log each request, without secrets")
    return parser


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    args = parser.parse_args(argv)
    names_a_target = any(value is not None for value in (args.target, args.repo, args.run, args.branch))
    if (args.fail_fast or args.timeout is not None) and not args.wait:
        parser.error("--fail-fast and --timeout go with --wait")
    if args.log is not None and (names_a_target or args.demo is not None or args.wait or args.download):
        parser.error("--log reads a file, so it takes no target, --demo, --wait or --download")
    if args.demo is not None and names_a_target:
        parser.error("--demo takes a scene and no target")
    if args.download is not None and args.format:
        parser.error(f"--download saves files and makes no report, so leave out --{args.format}")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # Imports make many objects and no garbage, and collecting as usual would cost 50 ms of the start.
    gc.set_threshold(20_000, 10, 10)
    try:
        return _dispatch(parse_arguments(argv))
    except CiwatchError as error:
        _complain(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT
    except Exception as error:
        # Frames without their variables, and no query string, so that no token or signed link is shown.
        trace = re.sub(
            r"(https?://[^\s?]*)\?\S+|Bearer \S+", r"\1…", "".join(traceback.format_exception(error))
        )
        with suppress(OSError):
            print(clean_block(trace), file=sys.stderr)
        _complain("This is a bug in ciwatch; please report it with the lines above.")
        return _COULD_NOT_TELL


def _stop_signals() -> list[int]:
    numbers = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP"))
    # nohup asks for a hang-up to be ignored.
    return [number for number in numbers if number and signal.getsignal(number) is not signal.SIG_IGN]


async def _until_signalled(work: Coroutine[Any, Any, int | None]) -> int:
    """Turns a signal into a cancellation, so that the terminal is restored and temporary files go."""
    task = asyncio.create_task(work)
    received: list[int] = []

    def stop(number: int) -> None:
        if not received:
            task.cancel()
        received.append(number)

    for number in _stop_signals():
        # Windows has no such handlers.
        with suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        code = await task
    except asyncio.CancelledError:
        if not received:
            raise
    return _SIGNALLED + received[0] if received else code or 0


def _complain(text: str) -> None:
    with suppress(OSError):
        print(f"ciwatch: {clean(text)}", file=sys.stderr)


def _output(text: str, args: argparse.Namespace) -> None:
    try:
        print(to_ascii(text) if _wants_ascii(args) else text, flush=True)
    except OSError as error:
        # Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UsageError(f"Cannot write the report ({error.strerror}); check where it is sent.") from None


def _wants_ascii(args: argparse.Namespace) -> bool:
    return bool(args.ascii) or not (sys.stdout.encoding or "utf").lower().startswith("utf")


def _dispatch(args: argparse.Namespace) -> int:
    if args.demo == "list":
        from ciwatch.demo.scenes import DESCRIPTIONS

        _output("\n".join(f"{name:15}{text}" for name, text in DESCRIPTIONS.items()), args)
        return 0
    is_report = args.format or args.wait or args.download is not None
    on_screen = not is_report and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    if on_screen:
        # Threads import Textual and read logs. At the default 5 ms, keys would queue behind them.
        sys.setswitchinterval(0.0005)
        # Textual holds a repaint back until its next frame, which at its 60 a second is most of a key's time.
        os.environ.setdefault("TEXTUAL_FPS", "250")
    if args.debug:
        _start_debug_log(on_screen)
    if args.log is not None:
        return _saved_log(args, on_screen)
    return asyncio.run(_until_signalled(_watch(args, on_screen and _take_keyboard())))


async def _watch(args: argparse.Namespace, on_screen: bool) -> int:
    async with _access(args, on_screen) as (access, target):
        return await (_screen if on_screen else _report)(args, access, target)


def _start_debug_log(on_screen: bool) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if on_screen:
        descriptor, path = tempfile.mkstemp(prefix="ciwatch-debug-", suffix=".log")
        os.close(descriptor)
        handler = logging.FileHandler(path, encoding="utf-8")
        _complain(f"Requests are logged to {path}")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger = logging.getLogger("ciwatch")
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)


def _take_keyboard() -> bool:
    """Keys come from the terminal even when stdin is a pipe."""
    if not os.isatty(0):
        try:
            os.dup2(os.open("CONIN$" if os.name == "nt" else "/dev/tty", os.O_RDWR), 0)
        except OSError:
            return False
    return True


@asynccontextmanager
async def _access(args: argparse.Namespace, on_screen: bool) -> AsyncIterator[tuple["Access", "Target"]]:
    from ciwatch.model.clock import Clock
    from ciwatch.target.git import Checkout
    from ciwatch.target.locate import locate
    from ciwatch.watch import Access

    async with AsyncExitStack() as stack:
        env, text, transport = dict(os.environ), args.target, None
        checkout = Checkout(Path(), env)
        if args.demo is not None:
            from ciwatch.demo.launch import DEMO_ENV, launch

            demo = stack.enter_context(
                launch(args.demo, skip=0 if on_screen or args.wait else _DEMO_REPORT_AT)
            )
            env, text, transport, checkout = DEMO_ENV, demo.target, demo.transport, demo.checkout
        target = locate(checkout, env, text, args.repo, args.run, args.branch)
        # The demo has no quota to spare, and its story is told in a minute.
        interval = 2.0 if args.interval is None and transport else args.interval
        access = Access(
            target, env, checkout, Clock(), transport=transport, interval=interval, read_only=args.read_only
        )
        yield await stack.enter_async_context(access), target


def _settings(args: argparse.Namespace) -> "Settings":
    from ciwatch.ui.settings import Settings

    return Settings(
        theme=args.theme or os.environ.get("TEXTUAL_THEME") or None,
        ascii=_wants_ascii(args),
        notify=not args.no_notify,
        simulated=args.demo is not None,
        folder=args.dir,
        env=os.environ,
    )


async def _screen(args: argparse.Namespace, access: "Access", target: "Target") -> int:
    from ciwatch.enrich.planner import SCREEN

    opening = asyncio.create_task(access.watch(target, SCREEN))
    try:
        await asyncio.to_thread(importlib.import_module, "ciwatch.ui.app")
        from ciwatch.ui.app import run_watch

        parting = await run_watch(opening, _settings(args))
    finally:
        opening.cancel()
        with suppress(CiwatchError, asyncio.CancelledError):
            await (await opening).close()
    if parting:
        _output(parting, args)
    return 0


async def _report(args: argparse.Namespace, access: "Access", target: "Target") -> int:
    from ciwatch.enrich.planner import Interest
    from ciwatch.report import waiting
    from ciwatch.report.as_json import json_report
    from ciwatch.report.fetching import download_matching
    from ciwatch.report.markdown import markdown_report
    from ciwatch.report.plain import plain_report
    from ciwatch.report.ticker import ticker

    downloads, full = args.download is not None, args.format == "json"
    interest = Interest(causes=not downloads, workflows=True, all_annotations=full, artifacts=full)
    began = access.clock.monotonic()
    try:
        # What only the report itself needs is looked up at the end, on the commit that it is about.
        watch = await asyncio.wait_for(access.watch(target, Interest(causes=not downloads)), args.timeout)
    except TimeoutError:
        raise waiting.no_answer_in_time() from None
    async with watch:
        if args.wait:
            left = None if args.timeout is None else args.timeout - (access.clock.monotonic() - began)
            async with ticker(watch, only_ascii=_wants_ascii(args)):
                reading = await waiting.read_at_end(watch, interest, fail_fast=args.fail_fast, timeout=left)
        else:
            reading = await waiting.read_now(watch, interest)
        if reading.unfinished:
            _complain(reading.unfinished)
        if downloads:
            code = await download_matching(watch, args.download, args.dir, lambda text: _output(text, args))
            return code or (_EXIT_CODES[Verdict.PENDING] if reading.unfinished else 0)
        write = {"json": json_report, "markdown": markdown_report}.get(args.format, plain_report)
        _output(write(reading.board, watch.now()), args)
        for error in {str(each) for each in reading.board.snapshot.failing.values()} if full else ():
            _complain(error)
    return 0 if args.demo is not None else _EXIT_CODES[reading.board.verdict]


def _saved_log(args: argparse.Namespace, on_screen: bool) -> int:
    from ciwatch.failures.excerpt import find_excerpt
    from ciwatch.logs.opening import open_saved
    from ciwatch.report.excerpt import excerpt_report

    # Reading a pipe blocks, so there is no event loop yet to hear of a signal.
    for number in _stop_signals():
        signal.signal(number, lambda received, frame: sys.exit(_SIGNALLED + received))
    name, code = "standard input" if args.log == "-" else clean(args.log), 0
    with open_saved(args.log, name) as log:
        excerpt = find_excerpt(log)
        if on_screen and _take_keyboard():
            from ciwatch.ui.log_app import run_log

            code = asyncio.run(_until_signalled(run_log(log, name, excerpt, _settings(args))))
    _output(excerpt_report(excerpt, args.format), args)
    return code
