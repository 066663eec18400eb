"""What the tabs of a history share: their cursor stands for a commit, and perhaps for a job of it."""

from textual.message import Message

from ciwatch.history.overview import History
from ciwatch.model.runs import Job
from ciwatch.model.values import Value
from ciwatch.ui import keys
from ciwatch.ui.screens.tab import TabBody


class Destination(Value):
    """What opens from the cursor's place, on screen and in the browser."""

    sha: str
    url: str
    job: Job | None = None
    # Set to open that run alone, and not the whole commit.
    run_id: int | None = None


class HistoryTab(TabBody):
    """A tab that shows a history. A subclass implements `destination` and `text_to_copy`."""

    BINDINGS = [keys.OPEN, keys.BROWSE, keys.COPY]

    class OpenRequested(Message):
        """The user wants to open a commit or a run."""

        def __init__(self, history: History, destination: Destination) -> None:
            super().__init__()
            self.repository = history.records.query.repository
            self.destination = destination

    def __init__(self, title: str, history: History) -> None:
        super().__init__(title)
        self.history = history

    def show(self, history: History) -> None:
        self.history = history

    def destination(self) -> Destination:
        raise NotImplementedError

    def text_to_copy(self) -> str:
        raise NotImplementedError

    def failed_job(self) -> Job | None:
        """Return the job whose log the detail pane has a use for."""
        return None

    def action_open(self) -> None:
        self.post_message(self.OpenRequested(self.history, self.destination()))

    def action_browse(self) -> None:
        self.app.browse(self.destination().url)

    def action_copy(self) -> None:
        self.app.copy(self.text_to_copy())
