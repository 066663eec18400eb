"""The default mode on a terminal: the live screen."""

import asyncio
import gc
import importlib
import os
from contextlib import AsyncExitStack, ExitStack, suppress

from ciwatch.cli.connect import connect
from ciwatch.cli.options import Display, ScreenMode
from ciwatch.cli.streams import print_error, print_output
from ciwatch.model.errors import CiwatchError
from ciwatch.ui.settings import Settings
from ciwatch.ui.terminal import without_echo


def settings_of(display: Display, *, only_ascii: bool, simulated: bool = False) -> Settings:
    return Settings(
        theme=display.theme or os.environ.get("TEXTUAL_THEME") or None,
        ascii=only_ascii,
        notify=display.notify,
        simulated=simulated,
        folder=display.folder,
        env=os.environ,
    )


async def run(mode: ScreenMode) -> int:
    settings = settings_of(mode.display, only_ascii=mode.only_ascii, simulated=mode.source.demo is not None)
    unsent_writes: list[str] = []

    def print_unsent_writes() -> None:
        for text in unsent_writes:
            print_error(text)

    async with AsyncExitStack() as outer:
        starting = outer.enter_context(ExitStack())
        starting.enter_context(without_echo())
        # What the start makes lasts to the end, so looking for garbage in it would only delay the screen.
        gc.disable()
        starting.callback(gc.enable)
        watcher, launch_target = await outer.enter_async_context(connect(mode.source, on_screen=True))
        from ciwatch.ui.cached_frame import CachedFrame
        from ciwatch.watch.opening import open_for_the_screen

        cached_frame = CachedFrame(watcher, launch_target.target, only_ascii=mode.only_ascii)
        with ExitStack() as stack:
            # However it ends, and only once the terminal has been given back.
            stack.callback(print_unsent_writes)
            stack.enter_context(cached_frame.shown())
            opening = asyncio.create_task(open_for_the_screen(watcher, launch_target))
            # Second, so that the first request is on its way before Textual's import takes the processor.
            loading = asyncio.create_task(asyncio.to_thread(importlib.import_module, "ciwatch.ui.app"))
            watcher.screen_loading = loading
            try:
                await loading
                gc.freeze()
                from ciwatch.ui.app import run_watch

                summary = await run_watch(
                    watcher, opening, settings, cached_frame, unsent_writes.append, starting.close
                )
            finally:
                opening.cancel()
                with suppress(CiwatchError, asyncio.CancelledError):
                    await (await opening).close()
        if summary:
            print_output(summary, only_ascii=mode.only_ascii)
    return 0
