"""A screen loses its widgets one by one as it closes, and news may arrive meanwhile."""

import asyncio

import pytest
from textual.widget import Widget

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
