"""The one table of keys. The footer, the help, the command palette and the manual all come from it."""

from dataclasses import dataclass
from enum import StrEnum


class Place(StrEnum):
    JOBS = "Jobs"
    PROBLEMS = "Problems"
    TIME = "Time"
    ARTIFACTS = "Artifacts"
    DETAIL = "the detail pane"
    LOG = "a log"
    SAVED_LOG = "a file"
    SOURCE = "source"
    LIST = "a list"
    FILES = "an artifact"
    QUESTION = "a question"
    HELP = "help"


TABS = (Place.JOBS, Place.PROBLEMS, Place.TIME, Place.ARTIFACTS)
_MAIN = (*TABS, Place.DETAIL)
_ON_JOBS = (Place.JOBS, Place.PROBLEMS, Place.TIME, Place.DETAIL)
_LOGS = (Place.LOG, Place.SAVED_LOG)
_ANYWHERE = tuple(Place)
_FULL_SCREENS = (*_MAIN, *_LOGS, Place.SOURCE)
_LISTS = (Place.LIST, Place.FILES)
_ON_ARTIFACTS = (Place.ARTIFACTS, Place.FILES)
_SHOWN_AS = {
    "question_mark": "?",
    "slash": "/",
    "escape": "esc",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "pgup",
    "pagedown": "pgdn",
}


@dataclass(frozen=True)
class Key:
    """Pressing one of `keys` in one of `places` calls the screen's `do_<action>`."""

    keys: str
    action: str
    help: str
    places: tuple[Place, ...]
    # Its word in the footer.
    label: str = ""

    @property
    def shown(self) -> list[str]:
        return [_SHOWN_AS.get(key, key) for key in self.keys.split()]


SECTIONS: dict[str, tuple[Key, ...]] = {
    "Move": (
        Key("down j", "down", "Down", _ANYWHERE, "more"),
        Key("up k", "up", "Up", _ANYWHERE),
        Key("left h", "left", "Left", _FULL_SCREENS),
        Key("right l", "right", "Right", _FULL_SCREENS),
        Key("pagedown ctrl+d", "page_down", "Page down", _ANYWHERE),
        Key("pageup ctrl+u", "page_up", "Page up", _ANYWHERE),
        Key("g home", "top", "First row", _ANYWHERE),
        Key("G end", "bottom", "Last row", _ANYWHERE),
    ),
    "Go": (
        Key("n", "next_failure", "Next failure", _MAIN, "next failure"),
        Key("N", "previous_failure", "Previous failure", _MAIN),
        Key("enter", "go_in", "Go in: to a log, jobs or files", (*_MAIN, *_LISTS), "open"),
        Key("escape", "back", "Come back, or clear the filter", _ANYWHERE, "back"),
        Key("tab", "switch_pane", "Into the detail pane and back", _ON_JOBS, "details"),
        Key("1", "show_jobs", "Jobs tab", _MAIN),
        Key("2", "show_problems", "Problems tab", _MAIN),
        Key("3", "show_time", "Time tab", _MAIN),
        Key("4", "show_artifacts", "Artifacts tab", _MAIN),
        Key("v", "source", "The source at the failure", (*_ON_JOBS, Place.LOG), "source"),
        Key("F", "failed_log", "The failed log of a retried job", _ON_JOBS, "failed log"),
        Key("a", "attempt", "Earlier attempts and runs", _ON_JOBS, "attempts"),
        Key("u", "newer_run", "The run that superseded this one", _MAIN, "newer run"),
        Key("p", "pick_pull", "Another pull request", _MAIN, "other PR"),
    ),
    "Look": (
        Key("space", "fold", "Fold or unfold a workflow", (Place.JOBS, Place.PROBLEMS, Place.TIME), "fold"),
        Key("slash", "filter", "Filter by words in the name", (*_MAIN, *_LISTS), "filter"),
        Key("f", "narrow", "Show all, not green, or required", (Place.JOBS, Place.TIME), "not green"),
        Key("z", "density", "Change the size of cells", (Place.JOBS,)),
        Key("s", "sort", "Sort the timeline by start or duration", (Place.TIME,), "sort"),
        Key("b", "evidence", "With no token: look up base and history", _MAIN),
        Key("r", "refresh", "Refresh now", (*_MAIN, Place.LOG), "refresh"),
    ),
    "In a log": (
        Key("slash", "search", "Search as you type", _LOGS, "search"),
        Key("n", "next_match", "Next match, or error", _LOGS, "next"),
        Key("N", "previous_match", "Previous match, or error", _LOGS),
        Key("space enter", "fold", "Fold or unfold a step or group", _LOGS, "fold"),
        Key("z", "fold_all", "Fold or unfold everything", _LOGS),
        Key("t", "timestamps", "Timestamps", _LOGS, "times"),
        Key("w", "wrap", "Wrap long lines", _LOGS, "wrap"),
        Key("s", "save", "Save the log", (Place.LOG,), "save"),
    ),
    "Take with you": (
        Key("y", "copy", "Copy a cause, a link or a line", (*_MAIN, *_LOGS, Place.SOURCE), "copy"),
        Key("Y", "copy_summary", "Copy the whole summary as Markdown", _MAIN),
        Key("e", "edit", "Edit the file at the line", (*_ON_JOBS, Place.LOG, Place.SOURCE), "edit"),
        Key("o", "browse", "Open in the browser", (*_MAIN, Place.LOG, Place.SOURCE), "browser"),
        Key("space", "mark", "Mark an artifact", (Place.ARTIFACTS,), "mark"),
        Key("d", "download", "Download this artifact, or the marked", _ON_ARTIFACTS, "download"),
        Key("x", "stop_downloads", "Cancel the downloads", (Place.ARTIFACTS,), "cancel"),
    ),
    "Act (each asks first)": (
        Key("R", "rerun", "Re-run", _MAIN, "re-run"),
        Key("X", "cancel", "Cancel a run", _MAIN, "cancel"),
        Key("A", "approve", "Approve the runs of a fork or a bot", _MAIN, "approve"),
        Key("enter y", "confirm", "In a question: do it", (Place.QUESTION,), "do it"),
        Key("n", "decline", "In a question: leave it", (Place.QUESTION,), "leave it"),
        Key("d", "debug", "In a re-run question: debug logging", (Place.QUESTION,)),
    ),
    "Anywhere": (
        Key("question_mark", "help", "Help", (*_FULL_SCREENS, *_LISTS, Place.HELP), "help"),
        Key("ctrl+p", "palette", "Command palette, and themes", _FULL_SCREENS),
        Key("q ctrl+c", "quit", "Quit", _ANYWHERE, "quit"),
    ),
}
KEYS = tuple(key for section in SECTIONS.values() for key in section)


def key_for(pressed: str, place: Place) -> Key | None:
    return next((key for key in KEYS if place in key.places and pressed in key.keys.split()), None)


def key_of(action: str, place: Place) -> Key | None:
    return next((key for key in KEYS if place in key.places and key.action == action), None)


def why_not(pressed: str, place: Place) -> str:
    """For a key that works elsewhere."""
    key = next((key for key in KEYS if pressed in key.keys.split()), None)
    if key is None:
        return ""
    shown = _SHOWN_AS.get(pressed, pressed)
    if place is Place.SAVED_LOG:
        return f"{shown} does nothing here, since a file has no job behind it."
    where = "the main screen" if set(TABS) <= set(key.places) else key.places[0]
    return f"{shown} does nothing here. In {where}: {key.help}."
