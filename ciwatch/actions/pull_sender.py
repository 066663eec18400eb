"""Sends a write to a pull request once, and follows it until GitHub shows what became of it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ciwatch.actions.outcomes import EFFECT_TAKES, WriteOutcome, may_have_taken_effect
from ciwatch.actions.pull_writes import MERGING_VERBS, PullVerb, PullWrite
from ciwatch.github.api import Api
from ciwatch.github.writes import MergeProgress, PullWrites
from ciwatch.model.errors import (
    CiwatchError,
    ConflictError,
    ForbiddenError,
    NotFoundError,
    RefusedError,
    TransientError,
)
from ciwatch.target.hosts import is_cloud
from ciwatch.triage.blockers import unjudged_rules
from ciwatch.triage.board import Board

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 5.0
_MERGE_TAKES = 300.0
# Our estimate of GitHub's clock may be so many seconds off.
_CLOCK_ERROR = 5.0
_REVIEWS = {
    PullVerb.APPROVE: ("APPROVE", "APPROVED"),
    PullVerb.REQUEST_CHANGES: ("REQUEST_CHANGES", "CHANGES_REQUESTED"),
}
_DONE = {
    PullVerb.APPROVE: "Approved {name} at {sha}.",
    PullVerb.COMMENT: "Commented on {name}.",
    PullVerb.REQUEST_CHANGES: "Requested changes on {name}.",
    PullVerb.UPDATE_BRANCH: "The branch of {name} has a new head, {head}.",
    PullVerb.MERGE: "Merged {name}{below} into {base}.",
    PullVerb.ENQUEUE: "{name} has joined the merge queue, and is not merged yet.",
    PullVerb.ENABLE_AUTO_MERGE: "Auto-merge is on for {name}.",
    PullVerb.DISABLE_AUTO_MERGE: "Auto-merge is off for {name}.",
}
# What to try, by the words in GitHub's refusal.
_ADVICE = {
    "head branch was modified": "A push came first; look at the new commit.",
    "expected head sha": "A push came first; look at the new commit.",
    "base branch was modified": "That is often temporary; press M again.",
    "conflict": "Only a push can resolve that; C tells the author.",
    "no new commits": "Only a push starts new runs then; C tells the author.",
    "update head repository": "You may not push to its branch; C tells the author.",
    "pending review": "Submit or discard your unsent review in the browser.",
    "`workflow` scope": "Run gh auth refresh -s workflow, or give the token write access to Workflows.",
    "own pull request": "Ask someone else for the review.",
}


class PullSender:
    """One write on its way to a pull request. `reread` reads the pull request's state anew."""

    def __init__(
        self,
        api: Api,
        write: PullWrite,
        board: Board,
        reread: Callable[[], Awaitable[Board]],
        report: Callable[[WriteOutcome], None],
    ) -> None:
        subject, facts = board.snapshot.subject, board.snapshot.merge_facts
        assert subject.pull, "only a pull request is offered these writes"
        self._api = api
        self._clock = api.session.clock
        self._endpoints = PullWrites(api, subject.pull.number, facts.node_id if facts else "", write.sha)
        self._write = write
        self._board = board
        self._reread = reread
        self._report = report
        self._name = f"{subject.repository.full_name} #{subject.pull.number}"
        self._sent_at = api.session.now()
        # It may have taken effect, and nothing has shown whether it did.
        self.is_in_doubt = False

    async def send(self) -> bool:
        """Send the write, report how it ends, and return whether it has taken effect."""
        self.is_in_doubt = True
        try:
            return await self._send_and_follow()
        except asyncio.CancelledError:
            if self.is_in_doubt:
                self._fail("the request was on its way, and may have taken effect.")
            raise

    async def _send_and_follow(self) -> bool:
        try:
            is_done = await self._request()
        except CiwatchError as error:
            if may_have_taken_effect(error):
                return await self._wait_for_effect(str(error))
            self.is_in_doubt = False
            self._fail(_refusal(error, self._write.verb))
            await self._read()
            return False
        if not is_done:
            return await self._wait_for_effect("GitHub accepted the request.")
        self._succeed()
        await self._read()
        if self._write.verb is PullVerb.APPROVE and self._board.snapshot.subject.sha != self._write.sha:
            self._fail(f"you approved {self._write.sha[:7]} just as a push came, and GitHub may count it.")
        return True

    async def _request(self) -> bool:
        """Send the request. Return True if GitHub has done it, and False if it has only accepted it."""
        write, endpoints = self._write, self._endpoints
        if write.verb in _REVIEWS:
            await endpoints.review(_REVIEWS[write.verb][0], write.text)
        elif write.verb is PullVerb.COMMENT:
            await endpoints.comment(write.text)
        elif write.verb is PullVerb.ENABLE_AUTO_MERGE:
            await endpoints.enable_auto_merge(write.method)
        elif write.verb is PullVerb.DISABLE_AUTO_MERGE:
            await endpoints.disable_auto_merge()
        elif write.verb is PullVerb.UPDATE_BRANCH:
            await endpoints.update_branch()
            self._report(WriteOutcome(f"Updating the branch of {self._name}…"))
            return False
        else:
            return await self._merge()
        return True

    async def _merge(self) -> bool:
        try:
            progress = await self._endpoints.merge_async(self._write.method)
        except NotFoundError:
            # Enterprise Server lacks the endpoint, so nothing has been asked for yet.
            await self._merge_on_older_host()
            return True
        except ConflictError:
            raise TransientError("An earlier request to merge it is still under way.") from None
        if progress.status == "pending":
            self._report(WriteOutcome(f"GitHub has accepted the request to merge {self._name}. Waiting…"))
            progress = await self._follow_merge(progress)
        if progress.status == "failed":
            raise RefusedError(f"GitHub did not merge it: {progress.message.rstrip('.') or 'no reason'}.")
        return progress.status == ("merged" if self._write.verb is PullVerb.MERGE else "enqueued")

    async def _merge_on_older_host(self) -> None:
        facts, host = self._board.snapshot.merge_facts, self._board.snapshot.subject.repository.host
        # In the cloud the 404 is a passing fault, and no reason to take a risk.
        may_bypass = is_cloud(host) or unjudged_rules(self._board)
        if self._write.verb is PullVerb.ENQUEUE:
            await self._endpoints.enqueue()
        elif may_bypass and not (facts and facts.pull.is_clean):
            raise RefusedError("Not merged: this host offers only a merge that could bypass a rule.")
        else:
            await self._endpoints.merge_at_once(self._write.method)

    async def _follow_merge(self, progress: MergeProgress) -> MergeProgress:
        """Ask for the result until there is one. It stays "pending" if none can be had."""
        uuid, pause, deadline = progress.uuid, _FIRST_PAUSE, self._clock.monotonic() + _MERGE_TAKES
        while uuid and progress.status == "pending" and self._clock.monotonic() < deadline:
            await self._clock.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE)
            try:
                progress = await self._endpoints.merge_progress(uuid)
            except TransientError:
                continue
            except CiwatchError:
                # That the result cannot be read does not mean that the merge was refused.
                break
        return progress

    async def _wait_for_effect(self, what_is_known: str) -> bool:
        pause, deadline = _FIRST_PAUSE, self._clock.monotonic() + EFFECT_TAKES
        while self._clock.monotonic() < deadline:
            await self._clock.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE)
            with suppress(CiwatchError):
                has_worked = await self.confirm_effect()
                if not self.is_in_doubt:
                    return has_worked
        self._fail(f"{what_is_known} No effect shows so far, and it was not sent again; o opens its page.")
        return False

    async def confirm_effect(self) -> bool:
        """Read whether the write has taken effect, and report its end if that is known now."""
        self._board = await self._reread()
        head = self._board.snapshot.subject.sha
        if self._write.verb in MERGING_VERBS and head != self._write.sha:
            self.is_in_doubt = False
            ending = "it was merged at" if self._is_merged else "it is now at"
            self._fail(f"a push replaced {self._write.sha[:7]}, and {ending} {head[:7]}.")
            return False
        if not await self._has_effect():
            return False
        self._succeed()
        return True

    async def _has_effect(self) -> bool:
        verb, snapshot = self._write.verb, self._board.snapshot
        facts, pull = snapshot.merge_facts, snapshot.subject.pull
        if verb is PullVerb.UPDATE_BRANCH:
            return snapshot.subject.sha != self._write.sha
        if verb not in MERGING_VERBS:
            return await self._is_posted()
        if self._is_merged or verb is PullVerb.MERGE or not (facts and facts.node_id and pull):
            return self._is_merged
        if verb is PullVerb.DISABLE_AUTO_MERGE:
            return not facts.has_auto_merge
        return facts.queue_position is not None or (
            verb is PullVerb.ENABLE_AUTO_MERGE and facts.has_auto_merge
        )

    @property
    def _is_merged(self) -> bool:
        facts, pull = self._board.snapshot.merge_facts, self._board.snapshot.subject.pull
        return bool((pull and pull.merged) or (facts and facts.pull.merged))

    async def _is_posted(self) -> bool:
        write, since = self._write, self._sent_at - _CLOCK_ERROR
        if write.verb in _REVIEWS:
            wanted = (_REVIEWS[write.verb][1], write.sha)
            posts = [each for each in await self._endpoints.reviews() if (each.state, each.sha) == wanted]
        else:
            posts = list(await self._endpoints.comments_since(since))
        alike = [each for each in posts if each.at >= since and each.text.split() == write.text.split()]
        return bool(alike) and await self._api.login() in {each.author for each in alike}

    async def _read(self) -> None:
        """Bring the board up to date. The polls will, if this fails."""
        with suppress(CiwatchError):
            self._board = await self._reread()

    def _succeed(self) -> None:
        self.is_in_doubt = False
        write, subject = self._write, self._board.snapshot.subject
        verb = PullVerb.MERGE if write.verb in MERGING_VERBS and self._is_merged else write.verb
        below = "".join(f" and #{number}" for number, _ in write.below)
        text = _DONE[verb].format(
            name=self._name, below=below, sha=write.sha[:7], head=subject.sha[:7], base=subject.rules_branch
        )
        self._report(WriteOutcome(text))

    def _fail(self, why: str) -> None:
        self._report(WriteOutcome(f"{self._name}: {why}", failed=True))


def _refusal(error: CiwatchError, verb: PullVerb) -> str:
    """Return GitHub's reason, and what to try."""
    text = str(error)
    if advice := next((each for words, each in _ADVICE.items() if words in text.lower()), None):
        return f"{text} {advice}"
    if isinstance(error, NotFoundError) or (isinstance(error, ForbiddenError) and _is_about_token(text)):
        # GitHub's own name for the permission is given in other words.
        reason = text.partition("; the token needs")[0].rstrip(".")
        return f"{reason}. The token needs write access to {_permission_for(verb)}, or the repo scope."
    return f"{text} See its page with o." if isinstance(error, RefusedError | ForbiddenError) else text


def _is_about_token(refusal: str) -> bool:
    return "not accessible" in refusal or "scope" in refusal


def _permission_for(verb: PullVerb) -> str:
    if verb is PullVerb.MERGE:
        return "Contents"
    return "Contents and Pull requests" if verb in MERGING_VERBS else "Pull requests"
