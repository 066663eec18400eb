"""Lists a commit's runs, also where schedules and the like have buried its own under a thousand others."""

from ciwatch.checks.series import PULL_EVENTS, is_unrelated_event
from ciwatch.github.api import Api
from ciwatch.github.paging import Listing
from ciwatch.model.errors import TooLargeError
from ciwatch.model.runs import Run
from ciwatch.model.subject import Subject
from ciwatch.model.tasks import gather

_BRANCH_EVENTS = (
    "push",
    "pull_request",
    "merge_group",
    "release",
    "deployment",
    "deployment_status",
    "dynamic",
)


async def list_runs(api: Api, subject: Subject) -> tuple[Listing[Run], bool]:
    """Return the commit's runs, and whether there are more than GitHub will list."""
    newest = await api.runs(subject.sha)
    if not isinstance(newest.error, TooLargeError):
        return newest, False
    seen = (run.event for run in newest.items if not is_unrelated_event(run))
    events = dict.fromkeys((*(PULL_EVENTS if subject.pull else _BRANCH_EVENTS), *seen))
    listings = await gather(api.runs(subject.sha, event) for event in events)
    runs = {run.id: run for listing in (newest, *listings) for run in listing.items}
    error = next((listing.error for listing in listings if listing.error), None)
    if isinstance(error, TooLargeError):
        error = TooLargeError(
            "This commit has 1,000 runs or more of one event, and GitHub lists no more; "
            "watch one of them with --run."
        )
    return Listing(tuple(runs.values()), error), True
