"""The one table of keys. The key bar, the help, the command palette and the manual all come from it.

A screen or a tab lists those that it answers in its `BINDINGS`, and has an `action_` method for each.
"""

from collections import defaultdict
from collections.abc import Callable

from textual.binding import Binding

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
SECTIONS: dict[str, list[Binding]] = defaultdict(list)


def _section(title: str) -> Callable[..., Binding]:
    def key(keys: str, action: str, meaning: str, label: str = "") -> Binding:
        """Add a key to the section. `label` is its word in the key bar."""
        SECTIONS[title].append(Binding(keys, action, label, tooltip=meaning))
        return SECTIONS[title][-1]

    return key


_key = _section("Moving")
DOWN = _key("down,j", "move(0, 1)", "Down", "more")
UP = _key("up,k", "move(0, -1)", "Up")
LEFT = _key("left,h", "move(-1, 0)", "Left", "older")
RIGHT = _key("right,l", "move(1, 0)", "Right")
PAGE_DOWN = _key("pagedown,ctrl+d", "page(1)", "Page down")
PAGE_UP = _key("pageup,ctrl+u", "page(-1)", "Page up")
TOP = _key("g,home", "to_end(-1)", "First row")
BOTTOM = _key("G,end", "to_end(1)", "Last row")
MOVES = (DOWN, UP, LEFT, RIGHT, PAGE_DOWN, PAGE_UP, TOP, BOTTOM)

_key = _section("Anywhere")
OPEN = _key("enter", "open", "Open what the cursor is on", "open")
BACK = _key("escape", "back", "Go back, or clear the filter", "back")
FILTER = _key("slash", "filter", "Filter by words", "filter")
COPY = _key("y", "copy", "Copy a cause, a link or a line", "copy")
BROWSE = _key("o", "browse", "Open in the browser", "browser")
REFRESH = _key("r", "refresh", "Refresh now", "refresh")
HELP = _key("question_mark", "help", "Help", "help")
PALETTE = _key("ctrl+p", "palette", "List every action and its key")
LEAVE = _key("q", "leave", "Close this screen, or quit", "quit")
QUIT = _key("ctrl+c", "app.quit", "Quit at once")

_key = _section("On the main screen")
NEXT_FAILURE = _key("n", "next_failure(1)", "Next failed, overdue or missing job", "next problem")
PREVIOUS_FAILURE = _key("N", "next_failure(-1)", "Previous failed, overdue or missing job")
SWITCH_PANE = _key("tab", "switch_pane", "Go to the next pane", "pane")
ZOOM = _key("Z", "zoom", "Maximise or restore this pane", "zoom")
TABS = tuple(
    _key(str(number), f"show_tab('{name.lower()}')", f"{name} tab")
    for number, name in enumerate(("Jobs", "Problems", "Time", "Artifacts", "Change"), 1)
)
COPY_SUMMARY = _key("Y", "copy_summary", "Copy the whole summary as Markdown")
NEWER_RUN = _key("u", "newer_run", "Go to the run that superseded this one", "newer run")
PICK_PULL = _key("p", "pick_pull", "List the repository's pull requests", "all PRs")
HISTORY = _key("H", "history", "Open the history of the branch, or of the base", "history")
SEARCH_LOGS = _key("S", "search_logs", "Search the logs of all jobs, or of the filtered ones")
EVIDENCE = _key("b", "evidence", "Look up the blame of every failure, with more requests")

_key = _section("Acting, which asks first")
RERUN = _key("R", "ask('rerun')", "Re-run jobs", "re-run")
APPROVE = _key("A", "ask('approve')", "Approve waiting runs, a deployment or the pull request", "approve")
TELL = _key("C", "ask('tell')", "Tell the author: comment, or request changes", "tell them")
UPDATE = _key("B", "ask('update')", "Update the branch", "update")
MERGE = _key("M", "ask('merge')", "Merge, join the queue, or switch auto-merge", "merge")
CANCEL = _key("X", "ask('cancel')", "Stop a run", "stop")
ACTING = (RERUN, APPROVE, TELL, UPDATE, MERGE, CANCEL)

_key = _section("On a job")
SOURCE = _key("v", "source", "Show the source at the failure", "source")
EDIT = _key("e", "edit", "Edit the file at the line", "edit")
FAILED_LOG = _key("F", "failed_log", "Open the failed log of a retried job", "failed log")
REPRODUCE = _key("c", "reproduce", "Copy the command that reproduces it", "command")
MARK_JOB = _key("m", "mark", "Mark it, to re-run several at once", "mark")
ATTEMPT = _key("a", "attempt", "Show earlier attempts, runs and pushes", "attempts")

_key = _section("In Jobs and Time")
FOLD = _key("space", "fold", "Fold or unfold a workflow", "fold")
NARROW = _key("f", "narrow", "Show all, not green, or required", "not green")
DENSITY = _key("z", "density", "Change the size of cells, in Jobs")
SORT = _key("s", "sort", "Sort by start or duration, in Time", "sort")

_key = _section("In Artifacts")
MARK = _key("space", "mark", "Mark an artifact", "mark")
DOWNLOAD = _key("d", "download", "Download this artifact, or the marked", "download")
SAVE_FILE = _key("s", "save", "Save one file out of an artifact", "save")
UNPACK = _key("U", "unpack", "Unpack all of an artifact's files", "unpack")
STOP_DOWNLOADS = _key("x", "stop_downloads", "Cancel the downloads", "cancel")

_key = _section("In a patch")
NEXT_NOTE = _key("n", "next_note(1)", "Next failure, annotation or conversation", "next note")
PREVIOUS_NOTE = _key("N", "next_note(-1)", "Previous failure, annotation or conversation")

_key = _section("In History")
HISTORY_TABS = (_key("1", "show_tab('commits')", "Commits tab"), _key("2", "show_tab('flaky')", "Flaky tab"))
EARLIER_FAILURE = _key("n", "earlier_failure(1)", "Previous commit where this job broke", "failures")
LATER_FAILURE = _key("N", "earlier_failure(-1)", "Next commit where this job broke")

_key = _section("In a log")
SEARCH = _key("slash", "search", "Search as you type", "search")
NEXT_MATCH = _key("n", "next_match(1)", "Next match, failed test or error", "next")
PREVIOUS_MATCH = _key("N", "next_match(-1)", "Previous match, failed test or error")
FOLD_STEP = _key("space,enter", "fold", "Fold or unfold a step or group", "fold")
FOLD_ALL = _key("z", "fold_all", "Fold or unfold all steps")
TIMESTAMPS = _key("t", "timestamps", "Show or hide timestamps", "times")
WRAP = _key("w", "wrap", "Wrap long lines", "wrap")
SELECT = _key("V", "select", "Start a range of lines to copy, or drop it", "select")
DIM = _key("d", "dim", "Dim the lines that the last green log has too", "new lines")
SAVE = _key("s", "save", "Save the log", "save")

_key = _section("In a search of all logs")
STOP_SEARCH = _key("x", "stop_search", "Stop searching", "stop")

_key = _section("In a question")
CONFIRM = _key("enter,y", "confirm", "Yes, send it", "yes")
DECLINE = _key("n", "back", "No, send nothing", "no")
DEBUG = _key("d", "debug", "Turn debug logging on for a re-run")
SEND = _key("ctrl+s", "send", "Check the comment, and send it", "send…")
NEW_DRAFT = _key("ctrl+n", "new_draft", "Replace the draft with a new one", "new draft")

KEYS = tuple(key for section in SECTIONS.values() for key in section)


def shown(key: Binding) -> list[str]:
    return [_SHOWN_AS.get(name, name) for name in key.key.split(",")]


def hint_for_unbound_key(pressed: str) -> str:
    """Return a message on what a key does elsewhere, for one that has no binding where it was pressed."""
    for title, keys in SECTIONS.items():
        for key in keys:
            if pressed in key.key.split(",") and key not in MOVES:
                name = _SHOWN_AS.get(pressed, pressed)
                place = title if title.startswith(("In ", "On ")) else "Elsewhere"
                return f"{name} does nothing here. {place}: {key.tooltip}."
    return ""
