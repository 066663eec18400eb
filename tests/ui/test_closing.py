"""A screen may close, or the app exit, while news arrives or another screen opens."""

import asyncio

import pytest
from textual.widget import Widget

from ciwatch.ui.commit.job_log import JobLogScreen
from ciwatch.ui.commit.log_search import SearchScreen
from ciwatch.ui.textual_internals import message_task
from tests.support.scenes import demo
from tests.support.screen import on_screen


class SlowToClose(Widget):
    """Keeps its screen half closed, with every other widget gone, while a minute of news arrives."""

    def __init__(self, clock):
        super().__init__()
        self.clock = clock
        self.workers_left = None

    async def on_unmount(self):
        screen = self.screen
        while any(each is not self for each in screen.children):
            await asyncio.sleep(0)
        await self.clock.advance(60)
        self.workers_left = [each for each in self.workers if each.node is screen and not each.is_cancelled]


@pytest.mark.parametrize("keys", [(), ("H",), ("p",), ("n", "enter"), ("R",)])
async def test_a_screen_that_is_closing_draws_no_more_news(keys):
    world = demo(at=30)
    async with on_screen(world, inbox=True) as screen:
        await screen.until("this PR")
        await screen.press("/", *"358", "enter", "enter")
        await screen.play()
        await screen.press(*keys)
        await screen.until(lambda: len(screen.app.screen_stack) == (4 if keys else 3))
        closing, slow = screen.app.screen, SlowToClose(world.clock)
        assert any(each.node is closing for each in screen.app.workers)
        await closing.mount(slow)
        await screen.app.pop_screen()
        assert screen.app.failure is None
        assert slow.workers_left == []


@pytest.mark.parametrize(("key", "opened"), [("S", SearchScreen), ("enter", JobLogScreen)])
async def test_quitting_while_a_screen_opens_is_no_failure(monkeypatch, key, opened):
    async with on_screen(demo(at=70)) as screen:
        await screen.press("n")
        mount = opened.on_mount

        async def quit_and_mount(self):
            self.app.exit()
            await mount(self)

        monkeypatch.setattr(opened, "on_mount", quit_and_mount)
        screen.type_ahead(key)
        await asyncio.wait([message_task(screen.app)], timeout=30)
    assert (screen.app.failure, screen.app.return_code) == (None, 0)


async def test_news_for_a_screen_that_the_exit_left_without_widgets_is_no_failure():
    async with on_screen(demo(at=70)) as screen:

        async def quit_and_draw():
            screen.app.exit()
            return Widget().screen

        screen.app.run_worker(quit_and_draw())
        await asyncio.wait([message_task(screen.app)], timeout=30)
    assert (screen.app.failure, screen.app.return_code) == (None, 0)
