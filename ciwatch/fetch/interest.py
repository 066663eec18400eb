"""What a screen or a report has a use for."""

from ciwatch.fetch import plans
from ciwatch.fetch.plans import Plan, at_leisure
from ciwatch.fetch.query import AnyQuery
from ciwatch.model.runs import Job
from ciwatch.model.values import Value


class Subscription(Value):
    # What the user is looking at, or has asked for. It goes first, and has no budget.
    in_view: tuple[AnyQuery, ...] = ()
    asked: tuple[Plan, ...] = ()
    unasked: tuple[Plan, ...] = ()
    # The job whose steps are followed.
    live_job: Job | None = None

    def __or__(self, other: "Subscription") -> "Subscription":
        return Subscription(
            self.in_view + other.in_view,
            self.asked + other.asked,
            self.unasked + other.unasked,
            self.live_job or other.live_job,
        )


CAUSES = Subscription(unasked=(plans.failures, at_leisure(plans.reports, plans.blame)))
_MERGING = Subscription(unasked=(at_leisure(plans.merge_facts, plans.merge_queue),))
REPORT = (
    CAUSES
    | _MERGING
    | Subscription(unasked=(at_leisure(plans.workflows, plans.last_push, plans.usual_times),))
)
JSON_REPORT = REPORT | Subscription(asked=(plans.all_artifacts,), unasked=(plans.all_annotations,))
INBOX_ROW = Subscription(
    unasked=(plans.failures, at_leisure(plans.blame_in_brief, plans.merge_queue, plans.estimate))
)
SCREEN = (
    CAUSES
    | _MERGING
    | Subscription(
        unasked=(
            at_leisure(plans.last_push, plans.usual_times, plans.workflows, plans.artifacts_of_ended_runs),
        )
    )
)
# The user asks for these: without a token at all, and with one past their budgets.
EVIDENCE = Subscription(
    asked=(plans.failures, plans.blame, plans.last_push, plans.all_usual_times, plans.workflows)
)
