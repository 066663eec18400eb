"""Opens the session with GitHub, or with the demo's simulator, for the modes that need one."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ciwatch.cli.options import Source
from ciwatch.model.scope import OwnJob
from ciwatch.model.values import replace

if TYPE_CHECKING:
    from ciwatch.target.launch import LaunchTarget
    from ciwatch.watch.watcher import Watcher

# A report of the demo shows how its story ends, so many seconds after its start.
_DEMO_REPORT_AT = 180.0
# The demo has no quota to spare, and its story is told in a minute.
_DEMO_INTERVAL = 2.0


def cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("ciwatch", appauthor=False)


@asynccontextmanager
async def connect(
    source: Source, *, on_screen: bool = False, waits: bool = False
) -> AsyncIterator[tuple["Watcher", "LaunchTarget"]]:
    """Yield a watcher on a new session, and what the arguments ask it to open."""
    from ciwatch.github.auth import Credentials
    from ciwatch.target.git import Checkout
    from ciwatch.target.hosts import api_url, is_cloud
    from ciwatch.target.launch import choose_target, history_target, inbox_target

    async with AsyncExitStack() as stack:
        env, text, transport, interval = dict(os.environ), source.target, None, source.interval
        checkout, repo = Checkout(Path(), env), source.repo
        if source.demo is not None:
            from ciwatch.simulator.launch import DEMO_ENV, launch

            demo = stack.enter_context(launch(source.demo, skip=0 if on_screen or waits else _DEMO_REPORT_AT))
            env, text, transport, checkout = DEMO_ENV, demo.target, demo.transport, demo.checkout
            if source.history is not None:
                text, repo = None, demo.repository
            interval = _DEMO_INTERVAL if interval is None else interval
        if source.inbox:
            chosen = inbox_target(env, source.repo, source.search)
        elif source.history is not None:
            chosen = history_target(checkout, env, text, repo, source.history, source.days)
        else:
            chosen = choose_target(
                checkout, env, text, source.repo, source.run, source.branch, on_screen=on_screen
            )
        credentials = Credentials(chosen.host, env, is_cloud(chosen.host), chosen.trusted)
        credentials.read_ahead()

        # These take a while to import, which gh uses to find its token.
        from ciwatch.github.cache import Cache
        from ciwatch.github.session import Session
        from ciwatch.model.clock import Clock
        from ciwatch.watch.watch import Options
        from ciwatch.watch.watcher import Watcher

        clock = Clock()
        cache = Cache(cache_folder() if source.use_cache else None, clock)
        session = Session(api_url(chosen.host, env), credentials, clock, cache, transport)
        scope = replace(source.scope, own_job=None if on_screen else _own_job(env))
        async with Watcher(session, checkout, Options(interval, source.read_only, scope)) as watcher:
            yield watcher, chosen


def _own_job(env: dict[str, str]) -> OwnJob | None:
    """Return the job that ciwatch itself runs in, if it is inside a workflow."""
    run_id = env.get("GITHUB_RUN_ID", "")
    if not (run_id.isascii() and run_id.isdigit()):
        return None
    return OwnJob(int(run_id), env.get("GITHUB_JOB", ""), env.get("RUNNER_NAME", ""))
