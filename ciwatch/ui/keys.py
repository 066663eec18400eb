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
    QUESTION = "a question"
    HELP = "help"


TABS = (Place.JOBS, Place.PROBLEMS, Place.TIME, Place.ARTIFACTS)
_MAIN = (*TABS, Place.DETAIL)
_ON_JOBS = (Place.JOBS, Place.PROBLEMS, Place.TIME, Place.DETAIL)
_LOGS = (Place.LOG, Place.SAVED_LOG)
_ANYWHERE = tuple(Place)
_NOT_IN_DIALOGS = (*_MAIN, *_LOGS, Place.SOURCE, Place.LIST)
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
    # Its word in the footer, and the places whose footer has it, if not all of them.
    label: str = ""
    in_footer: tuple[Place, ...] | None = None

    @property
    def shown(self) -> list[str]:
        return [_SHOWN_AS.get(key, key) for key in self.keys.split()]


SECTIONS: dict[str, tuple[Key, ...]] = {
    "Move": (
        Key("up k", "up", "Up", _ANYWHERE),
        Key("down j", "down", "Down", _ANYWHERE),
        Key("left h", "left", "Left", _NOT_IN_DIALOGS),
        Key("right l", "right", "Right", _NOT_IN_DIALOGS),
        Key("pageup ctrl+u", "page_up", "Page up", _ANYWHERE),
        Key("pagedown ctrl+d", "page_down", "Page down", _ANYWHERE),
        Key("g home", "top", "First row", _ANYWHERE),
        Key("G end", "bottom", "Last row", _ANYWHERE),
        Key("n", "next_failure", "Next failure", _MAIN, "next failure", (Place.JOBS, Place.TIME)),
        Key("N", "previous_failure", "Previous failure", _MAIN),
        Key(
            "enter",
            "go_in",
            "Go in: a job's log, a problem's jobs, an artifact's files",
            (*_MAIN, Place.LIST),
            "open",
        ),
        Key(
            "escape",
            "back",
            "Come back, or clear the filter",
            _ANYWHERE,
            "back",
            (Place.DETAIL, Place.LOG, Place.SOURCE, Place.LIST, Place.HELP),
        ),
        Key("tab", "switch_pane", "Into the detail pane and back", (*_ON_JOBS,), "details", (Place.JOBS,)),
        Key("1", "show_jobs", "Jobs tab", _MAIN),
        Key("2", "show_problems", "Problems tab", _MAIN),
        Key("3", "show_time", "Time tab", _MAIN),
        Key("4", "show_artifacts", "Artifacts tab", _MAIN),
    ),
    "Look": (
        Key("space", "fold", "Fold or unfold; mark an artifact", TABS, "mark", (Place.ARTIFACTS,)),
        Key("slash", "filter", "Filter by words in the name", (*_MAIN, Place.LIST), "filter"),
        Key("f", "narrow", "Show all, not green, or required jobs", (Place.JOBS, Place.TIME), "not green"),
        Key("z", "density", "Cell size: automatic, full, brief, glyph", (Place.JOBS,)),
        Key("s", "sort", "Sort the timeline by start or duration", (Place.TIME,), "sort"),
        Key("a", "attempt", "Other attempts, and older runs on this commit", _ON_JOBS),
        Key("F", "failed_log", "The failed log of a job that passed on retry", _ON_JOBS),
        Key(
            "v",
            "source",
            "The source at the failure",
            (*_ON_JOBS, Place.LOG),
            "source",
            (Place.PROBLEMS, Place.LOG),
        ),
        Key("b", "evidence", "Without a token: look up the base branch and usual times", _MAIN),
        Key("u", "newer_run", "From a superseded run to the one that replaced it", _MAIN),
        Key("p", "pick_pull", "Another pull request", _MAIN),
        Key("r", "refresh", "Refresh now", (*_MAIN, Place.LOG)),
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
        Key("d", "download", "Download the marked artifacts, or this one", (Place.ARTIFACTS,), "download"),
        Key("x", "stop_downloads", "Cancel the downloads", (Place.ARTIFACTS,), "cancel"),
        Key(
            "y",
            "copy",
            "Copy: a cause as Markdown, a link, a line",
            (*_MAIN, *_LOGS, Place.SOURCE),
            "copy",
            (Place.PROBLEMS, Place.DETAIL, *_LOGS, Place.SOURCE),
        ),
        Key("Y", "copy_summary", "Copy the whole summary as Markdown", _MAIN),
        Key(
            "e",
            "edit",
            "Open the file at the line in your editor",
            (*_ON_JOBS, Place.LOG, Place.SOURCE),
            "edit",
            (Place.PROBLEMS, Place.DETAIL, Place.SOURCE),
        ),
        Key("o", "browse", "Open in the browser", (*_MAIN, Place.LOG, Place.SOURCE), "browser"),
    ),
    "Act (each asks first)": (
        Key("R", "rerun", "Re-run", _MAIN, "re-run", (Place.JOBS, Place.PROBLEMS)),
        Key("X", "cancel", "Cancel a run", _MAIN),
        Key("A", "approve", "Approve a fork's runs", _MAIN),
        Key("enter y", "confirm", "In a question: do it", (Place.QUESTION,), "do it"),
        Key("d", "debug", "In a re-run question: debug logging", (Place.QUESTION,)),
        Key("n", "back", "In a question: leave it", (Place.QUESTION,), "leave it"),
    ),
    "Anywhere": (
        Key("question_mark", "help", "Help", (*_NOT_IN_DIALOGS, Place.HELP), "help", _NOT_IN_DIALOGS),
        Key("ctrl+p", "palette", "Command palette", _NOT_IN_DIALOGS),
        Key("q ctrl+c", "quit", "Quit", _ANYWHERE, "quit", _NOT_IN_DIALOGS),
    ),
}
KEYS = tuple(key for section in SECTIONS.values() for key in section)


def key_for(pressed: str, place: Place) -> Key | None:
    return next((key for key in KEYS if place in key.places and pressed in key.keys.split()), None)


def why_not(pressed: str) -> str:
    """For a key that works elsewhere."""
    key = next((key for key in KEYS if pressed in key.keys.split()), None)
    if key is None:
        return ""
    places = "the four tabs" if set(TABS) <= set(key.places) else " or ".join(key.places[:3])
    return f"{_SHOWN_AS.get(pressed, pressed)} ({key.help.partition(':')[0].lower()}) works in {places}."


def footer_keys(place: Place) -> list[Key]:
    return [
        key for key in KEYS if key.label and place in (key.places if key.in_footer is None else key.in_footer)
    ]
