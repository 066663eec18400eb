"""Follows the head through pushes, for next to no quota, and is not led back by a stale answer."""

from ciwatch.github.api import Api
from ciwatch.github.refusals import SingleSignOnError
from ciwatch.model.errors import AuthError, ForbiddenError, NotFoundError
from ciwatch.model.subject import PullRequest, Subject
from ciwatch.model.values import Value, replace
from ciwatch.poll.sources import REFUSALS_TO_BELIEVE

# A pull request's body holds the repository's counters, so in a busy one every read of it is charged.
_PULL_PAUSE = 300.0
_ANONYMOUS_PULL_PAUSE = 1800.0


class HeadReading(Value):
    """What one poll has learnt of the head."""

    subject: Subject
    # Every answer named the commit that the poll before had named too.
    confirmed: bool = False
    conflicting_sha: str = ""
    has_read_pull: bool = False


class HeadReader:
    """Reads which commit a pull request or a branch stands at."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._clock = api.session.clock
        self._pull_read_at = self._clock.monotonic()
        self._branch_refusals = 0
        self._branch_was_read = False
        self._former_heads: set[str] = set()
        self._named_last = ""

    async def read(self, subject: Subject, *, thorough: bool) -> HeadReading:
        """Read the head. If `thorough`, read the pull request even though its branch has not moved."""
        before, self._named_last = self._named_last, ""
        tip = await self._tip(subject)
        pull = subject.pull
        reads_pull = pull is not None and (thorough or self._may_have_changed(pull, tip))
        if pull and reads_pull:
            pull = await self.read_pull(pull.number)
        named = pull.sha if pull else tip or subject.sha
        if pull and pull.is_open and tip not in (None, named):
            # The rest of a stale answer is as old as its commit.
            latest = replace(subject, pull=pull) if named == subject.sha else subject
            return HeadReading(latest, conflicting_sha=named if tip == subject.sha else tip or "")
        self._named_last = named
        if named == subject.sha:
            return self._unmoved(replace(subject, pull=pull), reads_pull)
        if named in self._former_heads and named != before:
            return HeadReading(subject)
        self._former_heads.add(subject.sha)
        self._pull_read_at = self._clock.monotonic()
        return HeadReading(replace(subject, pull=pull, sha=named, remark="", job_id=None))

    def _unmoved(self, subject: Subject, has_read_pull: bool) -> HeadReading:
        """Return the reading for a head that stands still. It is confirmed unless its branch is in doubt."""
        is_refused = self._branch_refusals >= REFUSALS_TO_BELIEVE
        if subject.branch and is_refused:
            subject = replace(subject, remark=f"The branch {subject.branch} has been deleted.")
        is_unreadable = is_refused and not (subject.pull and self._branch_was_read)
        return HeadReading(subject, is_unreadable or not self._branch_refusals, has_read_pull=has_read_pull)

    async def read_pull(self, number: int) -> PullRequest:
        pull = await self._api.pull(number)
        self._pull_read_at = self._clock.monotonic()
        return pull

    async def _tip(self, subject: Subject) -> str | None:
        """Return the commit that the branch stands at, where there is one to follow and it can be read."""
        pull = subject.pull
        if pull and pull.is_open and pull.head_repository:
            api, branch = Api(self._api.client, pull.head_repository), pull.branch
            if self._branch_refusals >= REFUSALS_TO_BELIEVE and not self._branch_was_read:
                return None
        elif subject.branch:
            api, branch = self._api, subject.branch
        else:
            self._branch_refusals = 0
            return None
        try:
            tip = await api.poll_branch(branch)
        except (NotFoundError, ForbiddenError, SingleSignOnError) as error:
            # A fork may be in an organisation that the token is not authorised for.
            is_of_a_fork = api.full_name != self._api.full_name
            if isinstance(error, SingleSignOnError) and not is_of_a_fork:
                raise
            if isinstance(error, AuthError) and (self._branch_was_read or not pull):
                raise
            self._branch_refusals += 1
            return None
        self._branch_refusals, self._branch_was_read = 0, True
        return tip

    def _may_have_changed(self, pull: PullRequest, tip: str | None) -> bool:
        pause = _ANONYMOUS_PULL_PAUSE if self._api.session.anonymous else _PULL_PAUSE
        return self._clock.monotonic() - self._pull_read_at >= pause or (pull.is_open and tip != pull.sha)
