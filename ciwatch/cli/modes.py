"""Wires up what the arguments ask for. Everything heavy is imported only by the mode that needs it."""

import argparse
import asyncio
import importlib
import logging
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ciwatch.cli.arguments import scope_of
from ciwatch.cli.signals import exit_on_signals, until_signalled
from ciwatch.cli.streams import can_write_unicode, print_error, take_keyboard, write_output
from ciwatch.model.errors import CiwatchError
from ciwatch.model.files import no_temporary_space

if TYPE_CHECKING:
    from ciwatch.target.launch import LaunchTarget
    from ciwatch.ui.settings import Settings
    from ciwatch.watch.watcher import Watcher

# A report of the demo shows how its story ends.
_DEMO_REPORT_AT = 180.0


def _output(text: str, args: argparse.Namespace) -> None:
    write_output(f"{text}\n", only_ascii=_wants_ascii(args))


def _wants_ascii(args: argparse.Namespace) -> bool:
    return bool(args.ascii) or not can_write_unicode()


def _cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("ciwatch", appauthor=False)


def run(args: argparse.Namespace) -> int:
    if args.demo == "list":
        from ciwatch.simulator.scenes import DESCRIPTIONS

        _output("\n".join(f"{name:15}{text}" for name, text in DESCRIPTIONS.items()), args)
        return 0
    if args.clear_cache and args.demo is None:
        from ciwatch.github.cache import clear

        clear(_cache_folder())
        if args.only_clears:
            _output(f"Cleared the cache in {_cache_folder()}", args)
            return 0
    is_report = (
        args.grep or args.format or args.wait or args.download is not None or args.save_logs or args.rerun
    )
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
    return asyncio.run(until_signalled(_watch(args, on_screen and take_keyboard())))


async def _watch(args: argparse.Namespace, on_screen: bool) -> int:
    async with _watcher(args, on_screen) as (watcher, launch_target):
        return await (_screen if on_screen else _report)(args, watcher, launch_target)


def _start_debug_log(on_screen: bool) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if on_screen:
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


@asynccontextmanager
async def _watcher(
    args: argparse.Namespace, on_screen: bool
) -> AsyncIterator[tuple["Watcher", "LaunchTarget"]]:
    from ciwatch.github.auth import Credentials
    from ciwatch.model.clock import Clock
    from ciwatch.target.git import Checkout
    from ciwatch.target.hosts import is_cloud
    from ciwatch.target.launch import choose_target, inbox_target

    async with AsyncExitStack() as stack:
        env, text, transport = dict(os.environ), args.target, None
        checkout = Checkout(Path(), env)
        if args.demo is not None:
            from ciwatch.simulator.launch import DEMO_ENV, launch

            demo = stack.enter_context(
                launch(args.demo, skip=0 if on_screen or args.wait else _DEMO_REPORT_AT)
            )
            env, text, transport, checkout = DEMO_ENV, demo.target, demo.transport, demo.checkout
        if args.inbox:
            launch_target = inbox_target(env, args.repo)
        else:
            launch_target = choose_target(
                checkout, env, text, args.repo, args.run, args.branch, on_screen=on_screen
            )
        credentials = Credentials(
            launch_target.host, env, is_cloud(launch_target.host), launch_target.trusted
        )
        credentials.read_ahead()
        from ciwatch.watch.watch import Options
        from ciwatch.watch.watcher import Watcher

        # The demo has no quota to spare, and its story is told in a minute.
        interval = 2.0 if args.interval is None and transport else args.interval
        options = Options(interval, args.read_only, scope_of(args, env, is_report=not on_screen))
        folder = None if args.no_cache or transport else _cache_folder()
        async with Watcher(
            credentials, checkout, Clock(), options, transport, cache_folder=folder
        ) as watcher:
            yield watcher, launch_target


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


async def _screen(args: argparse.Namespace, watcher: "Watcher", launch_target: "LaunchTarget") -> int:
    from ciwatch.ui.first_picture import FirstPicture
    from ciwatch.watch.opening import open_for_the_screen

    settings = _settings(args)
    picture = FirstPicture(watcher, launch_target.target, only_ascii=settings.ascii)
    unfinished_orders: list[str] = []

    def print_unfinished_orders() -> None:
        for text in unfinished_orders:
            print_error(text)

    with ExitStack() as stack:
        # However it ends, and only once the terminal has been given back.
        stack.callback(print_unfinished_orders)
        stack.enter_context(picture.shown())
        opening = asyncio.create_task(open_for_the_screen(watcher, launch_target))
        # Second, so that the first request is on its way before Textual's import takes the processor.
        loading = asyncio.create_task(asyncio.to_thread(importlib.import_module, "ciwatch.ui.app"))
        watcher.screen_loading = loading
        try:
            await loading
            from ciwatch.ui.app import run_watch

            parting = await run_watch(watcher, opening, settings, picture, unfinished_orders.append)
        finally:
            opening.cancel()
            with suppress(CiwatchError, asyncio.CancelledError):
                await (await opening).close()
    if parting:
        _output(parting, args)
    return 0


async def _report(args: argparse.Namespace, watcher: "Watcher", launch_target: "LaunchTarget") -> int:
    from ciwatch.cli.reporting import report, report_inbox

    output, only_ascii = partial(_output, args=args), _wants_ascii(args)
    if launch_target.target is None:
        return await report_inbox(args, watcher, launch_target.repository, output, only_ascii=only_ascii)
    return await report(args, watcher, launch_target.target, output, only_ascii=only_ascii)


def _saved_log(args: argparse.Namespace, on_screen: bool) -> int:
    from ciwatch.diagnose.saved_reading import open_saved
    from ciwatch.report.saved import saved_report

    # Reading a pipe blocks, so there is no event loop yet to hear of a signal.
    exit_on_signals()
    code = 0
    with open_saved(args.log, args.against) as saved:
        if on_screen and take_keyboard():
            from ciwatch.ui.log_app import run_saved

            code = asyncio.run(until_signalled(run_saved(saved, _settings(args))))
    _output(saved_report(saved, args.format, only_ascii=_wants_ascii(args)), args)
    return code
