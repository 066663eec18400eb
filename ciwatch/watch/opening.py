"""Opens the watch, the inbox or the history that the command line asks for."""

from ciwatch.fetch.subscriptions import SCREEN
from ciwatch.model.errors import AuthError, NotFoundError
from ciwatch.target.launch import LaunchTarget
from ciwatch.watch.history import HistoryWatch
from ciwatch.watch.inbox import Inbox
from ciwatch.watch.watch import Watch
from ciwatch.watch.watcher import Watcher


async def open_inbox(watcher: Watcher, launch_target: LaunchTarget, *, warm: bool = False) -> Inbox:
    if watcher.session.anonymous:
        advice = watcher.session.credentials.advice
        raise AuthError(
            f"The inbox needs a token; {advice}. Or give a pull request's URL, or try ciwatch --demo."
        )
    return await Inbox(watcher, launch_target.repository, search=launch_target.search, warm=warm).start()


async def open_for_the_screen(watcher: Watcher, launch_target: LaunchTarget) -> Watch | Inbox | HistoryWatch:
    if launch_target.history:
        return await watcher.history(launch_target.history)
    if launch_target.target is None:
        return await open_inbox(watcher, launch_target, warm=True)
    try:
        return await watcher.watch_warm(launch_target.target, SCREEN)
    except NotFoundError as missing:
        if launch_target.repository is None:
            raise
        try:
            return await open_inbox(watcher, launch_target)
        except (NotFoundError, AuthError):
            # It was most likely meant as a branch.
            raise missing from None
