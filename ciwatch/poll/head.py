"""Notices a push, and other changes to a pull request, for next to no quota."""

from dataclasses import replace

from ciwatch.github.api import Api
from ciwatch.model.clock import Clock
from ciwatch.model.errors import ForbiddenError, NotFoundError
from ciwatch.model.subject import PullRequest, Subject

# A pull request's body holds the repository's counters, so in a busy one every read of it is charged.
_PULL_PAUSE = 300.0
_ANONYMOUS_PULL_PAUSE = 1800.0


class HeadReader:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._pull_read_at = clock.monotonic()
        self._branch_is_readable = True

    async def read(self, subject: Subject, *, thorough: bool) -> Subject:
        """`thorough` reads the pull request even though its branch has not moved."""
        if subject.run_id:
            return subject
        if subject.pull:
            if thorough or await self._may_have_changed(subject.pull):
                pull = await self._api.pull(subject.pull.number)
                self._pull_read_at = self._clock.monotonic()
                return _moved(replace(subject, pull=pull), pull.sha)
        elif subject.branch:
            try:
                return _moved(subject, await self._api.poll_branch(subject.branch))
            except NotFoundError:
                return replace(subject, remark=f"The branch {subject.branch} has been deleted.")
        return subject

    async def _may_have_changed(self, pull: PullRequest) -> bool:
        pause = _ANONYMOUS_PULL_PAUSE if self._api.client.anonymous else _PULL_PAUSE
        if self._clock.monotonic() - self._pull_read_at >= pause:
            return True
        if pull.is_open and pull.head_repository and self._branch_is_readable:
            try:
                return await Api(self._api.client, pull.head_repository).poll_branch(pull.branch) != pull.sha
            except (NotFoundError, ForbiddenError):
                self._branch_is_readable = False
        return pull.is_open


def _moved(subject: Subject, sha: str) -> Subject:
    return subject if sha == subject.sha else replace(subject, sha=sha, remark="", job_id=None)
