"""Opens a location in the user's editor."""

import asyncio

from ciwatch.model.errors import UsageError
from ciwatch.model.excerpt import Location
from ciwatch.model.requests import SnippetAt
from ciwatch.ui import desktop
from ciwatch.ui.base_app import BaseApp
from ciwatch.watch.watch import Watch


async def edit_at(app: BaseApp, watch: Watch, location: Location) -> None:
    checkout, subject = watch.checkout, watch.board.snapshot.subject
    names = [subject.repository.full_name, subject.pull.head_repository if subject.pull else ""]
    root = await asyncio.to_thread(lambda: checkout.root if checkout.is_clone_of(*names) else None)
    if root is None:
        raise UsageError(
            f"This folder is not a checkout of {names[0]}, so there is no file to edit; v shows the source."
        )
    snippet = await watch.fetch(SnippetAt(location))
    command = desktop.editor_command(desktop.file_inside(root, snippet.path), location.line, app.settings.env)
    head = await asyncio.to_thread(checkout.head)
    if head and head != subject.sha:
        # An error message stays until the next key, so it is there when the editor is left.
        app.show_message(
            f"Your checkout is at {head[:7]}, not {subject.sha[:7]}, so the line may be off.", "error"
        )
    try:
        await app.run_in_terminal(command)
    except OSError as error:
        raise UsageError(
            f"Cannot start the editor {command[0]} ({error.strerror}); check VISUAL and EDITOR."
        ) from None
