"""Parses a pull request as GraphQL gives it."""

import json
import re

from ciwatch.github import parsing
from ciwatch.github.fields import Fields
from ciwatch.model.pull_details import Comment, Conversation, PullDetails, Reviewer
from ciwatch.model.runs import CheckCounts
from ciwatch.model.subject import MergeFacts, PullRequest
from ciwatch.model.values import replace

_RED_STATES = ("FAILURE", "ERROR", "TIMED_OUT", "CANCELLED", "ACTION_REQUIRED")
_UNFINISHED_STATES = ("QUEUED", "PENDING", "IN_PROGRESS", "WAITING")
FULL_NAME = re.compile(r"[\w.-]+/[\w.-]+", re.ASCII)
_QUEUE_EVENTS = ("AddedToMergeQueueEvent", "RemovedFromMergeQueueEvent")


def _head_commit(node: Fields) -> Fields:
    return next((each.child("commit") for each in node.child("commits").children("nodes")), Fields(None))


def parse_check_counts(node: Fields) -> CheckCounts:
    rollup = _head_commit(node).child("statusCheckRollup")
    contexts = rollup.child("contexts")
    red = unfinished = 0
    for entry in (
        *contexts.children("checkRunCountsByState"),
        *contexts.children("statusContextCountsByState"),
    ):
        if entry.text("state") in _RED_STATES:
            red += entry.number("count") or 0
        elif entry.text("state") in _UNFINISHED_STATES:
            unfinished += entry.number("count") or 0
    # A partial answer may have the state without the counts.
    return CheckCounts(max(red, int(rollup.text("state") in _RED_STATES)), unfinished)


def checks_fingerprint(node: Fields) -> str | None:
    commit = _head_commit(node)
    rollup = commit.raw("statusCheckRollup")
    return json.dumps([node.raw("headRefOid"), commit.raw("checkSuites"), rollup]) if rollup else None


def parse_merge_facts(node: Fields) -> MergeFacts:
    home, mergeable = node.child("repository"), node.text("mergeable")
    if not FULL_NAME.fullmatch(home.text("nameWithOwner")):
        raise ValueError("no repository")
    requests = node.child("reviewRequests").children("nodes")
    pull = PullRequest(
        number=node.identity("number"),
        title=node.text("title"),
        author=node.child("author").text("login"),
        url=node.link("url"),
        sha=parsing.parse_sha(node.text("headRefOid")),
        branch=node.text("headRefName"),
        head_repository=node.child("headRepository").text("nameWithOwner"),
        base_branch=node.text("baseRefName"),
        base_repository=home.text("nameWithOwner"),
        base_sha=node.text("baseRefOid"),
        default_branch=home.child("defaultBranchRef").text("name"),
        is_open=node.text("state") == "OPEN",
        merged=node.text("state") == "MERGED",
        draft=node.flag("isDraft"),
        mergeable={"MERGEABLE": True, "CONFLICTING": False}.get(mergeable),
        merge_status=node.text("mergeStateStatus").lower(),
        reviewers=tuple(filter(None, (each.child("requestedReviewer").text("login") for each in requests))),
        created_at=node.time("createdAt"),
    )
    left = _last_event(node, *_QUEUE_EVENTS)
    entry = node.child("mergeQueueEntry")
    reviews = node.child("latestOpinionatedReviews").children("nodes")
    protection = node.child("baseRef").child("refUpdateRule")
    own_review = node.child("viewerLatestReview")
    return MergeFacts(
        pull,
        review=node.text("reviewDecision").lower(),
        queue_position=(entry.number("position") or 0) if entry else None,
        left_queue_at=left.time("createdAt"),
        left_queue_for=left.text("reason").lower(),
        queue_sha=(entry.child("headCommit") if entry else left.child("beforeCommit")).text("oid"),
        updated_at=node.time("updatedAt") or 0,
        base_changed_at=_last_event(node, "BaseRefChangedEvent").time("createdAt"),
        left_draft_at=_last_event(node, "ReadyForReviewEvent").time("createdAt"),
        changes_requested_by=tuple(
            each.child("author").text("login")
            for each in reviews
            if each.text("state") == "CHANGES_REQUESTED"
        ),
        has_auto_merge=bool(node.child("autoMergeRequest")),
        must_resolve_conversations=protection.flag("requiresConversationResolution"),
        has_queue=node.flag("isMergeQueueEnabled"),
        merge_methods=_merge_methods(home, protection),
        allows_auto_merge=home.flag("autoMergeAllowed"),
        permission=home.text("viewerPermission").lower(),
        is_own=node.flag("viewerDidAuthor"),
        approved_sha=own_review.child("commit").text("oid") if own_review.text("state") == "APPROVED" else "",
        node_id=node.text("id"),
    )


def _merge_methods(repository: Fields, protection: Fields) -> tuple[str, ...]:
    is_allowed = {
        "merge": repository.flag("mergeCommitAllowed") and not protection.flag("requiresLinearHistory"),
        "squash": repository.flag("squashMergeAllowed"),
        "rebase": repository.flag("rebaseMergeAllowed"),
    }
    usual = repository.text("viewerDefaultMergeMethod").lower()
    return tuple(sorted(filter(is_allowed.get, is_allowed), key=lambda method: method != usual))


def _last_event(node: Fields, *types: str) -> Fields:
    events = reversed(node.child("timelineItems").children("nodes"))
    return next((each for each in events if each.text("__typename") in types), Fields(None))


def parse_conversation(thread: Fields) -> Conversation:
    nodes = thread.child("comments").children("nodes") or [Fields(None)]
    comments = tuple(Comment(each.child("author").text("login"), each.block("body")) for each in nodes)
    unread = max((thread.child("comments").number("totalCount") or 0) - len(comments), 0)
    return Conversation(thread.text("path"), thread.number("line"), comments, unread)


def parse_details(node: Fields) -> PullDetails:
    reviewers: dict[str, Reviewer] = {}
    # A later comment does not take back an approval or a request for changes.
    for kind in ("latestReviews", "latestOpinionatedReviews"):
        for review in node.child(kind).children("nodes"):
            name, state = review.child("author").text("login"), review.text("state").lower()
            reviewers[name] = Reviewer(name, state, review.child("commit").text("oid"), review.block("body"))
    for request in node.child("reviewRequests").children("nodes"):
        asked = request.child("requestedReviewer")
        # A token that may not read the organisation gets null for a team.
        name = asked.text("login") or asked.text("slug") or "a team"
        reviewers[name] = replace(reviewers.get(name, Reviewer(name)), is_asked=True)
    return PullDetails(
        node.block("body"),
        node.identity("changedFiles"),
        node.identity("additions"),
        node.identity("deletions"),
        tuple(each for each in reviewers.values() if each.state != "pending" or each.is_asked),
    )
