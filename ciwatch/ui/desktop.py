"""Reaches outside the screen: the browser, the clipboard and the editor."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ciwatch.model.errors import UsageError
from ciwatch.model.text import clean
from ciwatch.target.gh_config import configured_browser

_VIEWABLE = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".html", ".htm", ".pdf", ".mp4", ".webm")
_GOTO_EDITORS = ("code", "code-insiders", "codium", "cursor", "windsurf")
_COLON_EDITORS = ("subl", "zed", "hx", "helix")
_LINE_OPTION_EDITORS = ("idea", "pycharm", "goland", "clion", "webstorm", "kate", "mate")


def open_in_browser(url: str, env: Mapping[str, str]) -> bool:
    """Open the URL in the user's browser. Return False where there is none, as over SSH."""
    if not re.match(r"https?://", url, re.IGNORECASE):
        raise UsageError("There is no web page for this.")
    return _open_with_the_browser(url, env) if _browser(env) else _open_with_the_system(url, env)


def _browser(env: Mapping[str, str]) -> str:
    return env.get("GH_BROWSER") or configured_browser(env) or env.get("BROWSER") or ""


def _open_with_the_browser(url: str, env: Mapping[str, str]) -> bool:
    return bool(command := _browser(env)) and _start([*_words(command), url])


def can_be_viewed(name: str) -> bool:
    """Return whether the file is safe to open with the system, which would run many other kinds."""
    return name.lower().endswith(_VIEWABLE)


def open_in_viewer(path: Path, env: Mapping[str, str]) -> bool:
    """Open the file with the system's viewer, or else the user's browser. Return False without either."""
    url = path.resolve().as_uri()
    return can_be_viewed(path.name) and (_open_with_the_system(url, env) or _open_with_the_browser(url, env))


def _open_with_the_system(url: str, env: Mapping[str, str]) -> bool:
    if sys.platform in ("darwin", "win32"):
        return webbrowser.open(url)
    # Without a display, webbrowser would start a text browser on top of the screen.
    opener = "wslview" if env.get("WSL_DISTRO_NAME") else "xdg-open"
    return any(env.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME")) and _start(
        [shutil.which(opener, path=env.get("PATH")) or opener, url]
    )


def _start(command: list[str]) -> bool:
    quiet = subprocess.DEVNULL
    try:
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    except (OSError, ValueError):
        return False
    threading.Thread(target=process.wait, daemon=True).start()
    return True


def copy_with_system_tool(text: str, env: Mapping[str, str]) -> None:
    """Copy the text with the system's tool, since tmux and some terminals drop OSC 52 by default."""
    commands = [
        (env.get("TMUX"), ["tmux", "load-buffer", "-w", "-"]),
        (sys.platform == "darwin", ["pbcopy"]),
        (env.get("WAYLAND_DISPLAY"), ["wl-copy"]),
        (env.get("DISPLAY"), ["xclip", "-selection", "clipboard"]),
    ]
    for applies, command in commands:
        if applies and shutil.which(command[0], path=env.get("PATH", "")):
            with suppress(OSError, subprocess.TimeoutExpired):
                quiet = subprocess.DEVNULL
                subprocess.run(command, input=text.encode(), stdout=quiet, stderr=quiet, timeout=2, env=env)


def file_inside(root: Path, relative: str) -> Path:
    """Return the path of a file in the checkout, or raise.

    Links are followed first, since a pull request can add one that points anywhere.
    """
    try:
        path = (root / relative).resolve()
        is_inside = path.is_relative_to(root) and ".git" not in map(str.lower, path.relative_to(root).parts)
        exists = path.is_file()
    except (OSError, RuntimeError, ValueError):
        is_inside = exists = False
    if not is_inside:
        raise UsageError(f"{relative} is outside the checkout, so it is not opened.")
    if not exists:
        raise UsageError(f"{relative} is not in your checkout; check out the pull request first.")
    return path


def editor_command(path: Path, line: int, env: Mapping[str, str]) -> list[str]:
    """Return the command that edits the file at the line.

    The path must be absolute, so that it cannot be taken for an option.
    """
    words = _words(env.get("VISUAL") or env.get("EDITOR") or "")
    if not words:
        raise UsageError("No editor is set; set VISUAL or EDITOR and start ciwatch again.")
    program = Path(words[0]).stem.lower()
    if program in _GOTO_EDITORS:
        return [*words, "--goto", f"{path}:{line}"]
    if program in _COLON_EDITORS:
        return [*words, f"{path}:{line}"]
    return [*words, *(["--line", str(line)] if program in _LINE_OPTION_EDITORS else [f"+{line}"]), str(path)]


def _words(command: str) -> list[str]:
    if command and Path(command).is_file():
        return [command]
    try:
        return shlex.split(command, posix=os.name != "nt")
    except ValueError:
        raise UsageError(
            f"The command {clean(command)} has an unclosed quote; correct the variable."
        ) from None
