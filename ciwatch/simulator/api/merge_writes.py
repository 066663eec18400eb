"""Endpoints and mutations that merge a pull request, now or later, with GitHub's refusals."""

import re

from ciwatch.simulator.api import merging
from ciwatch.simulator.api.call import Call, Json, found
from ciwatch.simulator.messages import HttpResponse, RefusalError, json_response
from ciwatch.simulator.pulls import MergeRequest, Pull

_SECONDS_IN_QUEUE = 30
_MOVED = "Head branch was modified. Review and try the merge again."


def _require_merger(call: Call) -> None:
    token = call.require_user()
    call.require("contents" not in token.lacks, "contents=write")
    if not token.write:
        raise RefusalError


def _why_not_mergeable(pull: Pull) -> str | None:
    """Return what stops a merge even for those who may bypass the rules."""
    if pull.state != "open" or pull.mergeable is False:
        return "Pull Request is not mergeable"
    return "Pull Request is still a draft" if pull.draft else None


def _why_not_by(call: Call, pull: Pull, method: str) -> str | None:
    rules = merging.rules_of(call, pull)
    by_rule = rules.get("pull_request", {}).get("allowed_merge_methods", [method])
    must_be_linear = call.scene.requires_linear_history or "required_linear_history" in rules
    if method not in call.scene.merge_methods or method not in by_rule:
        return f"{method.title()} merges are not allowed on this repository."
    return "This branch must not contain merge commits." if must_be_linear and method == "merge" else None


def _with_pulls_below(call: Call, pull: Pull) -> list[Pull]:
    """Return the pull request and the open ones below it in its stack, lowest first."""
    below = (each for each in call.pulls() if each.branch == pull.base and each.state == "open")
    lower = next(below, None) if pull.stack_base else None
    return [*(_with_pulls_below(call, lower) if lower else ()), pull]


def _land(call: Call, pull: Pull, method: str) -> str:
    """Merge the pull request and those below it, and return the last new commit."""
    shas = []
    for each in _with_pulls_below(call, pull):
        each.base = each.stack_base or each.base
        each.queue_position = each.leaves_queue_at = each.auto_merge_method = None
        each.auto_merge = False
        each.commits = each.commits[: each.commits.index(each.head_at(call.timeline)) + 1]
        shas.append(call.scene.merge(each, call.timeline.now, squash=method != "merge"))
    return shas[-1]


def _enqueue(call: Call, pull: Pull) -> None:
    pull.queue_position = 1 + sum(each.queue_position is not None for each in call.pulls())
    pull.leaves_queue_at = call.timeline.now + _SECONDS_IN_QUEUE


def merge(call: Call, number: str) -> HttpResponse:
    """Merge at once. An administrator's merge bypasses the rules without a word."""
    _require_merger(call)
    pull, options = call.pull(number), call.options()
    method, head = options.get("merge_method", "merge"), pull.tip_at(call.timeline).sha
    if pull.stack_base:
        raise RefusalError(403, "Merging stacked pull requests through this endpoint is not supported.")
    if options.get("sha", head) != head:
        raise RefusalError(409, _MOVED)
    why = _why_not_mergeable(pull) or _why_not_by(call, pull, method)
    if not why and not call.require_user().admin:
        has_queue = "merge_queue" in merging.rules_of(call, pull)
        why = "Changes must be made through the merge queue" if has_queue else merging.broken_rule(call, pull)
    if why:
        raise RefusalError(405, why)
    sha = _land(call, pull, method)
    return json_response({"sha": sha, "merged": True, "message": "Pull Request successfully merged"})


def _result(call: Call, pull: Pull, request: MergeRequest, status: int) -> HttpResponse:
    details: Json = {"message": request.message}
    if request.status == "pending":
        details |= {
            "uuid": f"merge-{pull.merge_requests.index(request)}",
            "merge_method": request.method,
            "merge_action": request.action,
            "expected_head_sha": request.sha,
        }
    elif request.status == "merged":
        details["sha"] = call.scene.tip(pull.base)
    return json_response({"status": request.status, "details": details}, status)


def merge_async(call: Call, number: str) -> HttpResponse:
    """Accept a merge. The rules are checked only when it is carried out."""
    if not call.scene.has_async_merge:
        raise RefusalError
    _require_merger(call)
    pull, options = call.pull(number), call.options()
    if pending := next((each for each in pull.merge_requests if each.status == "pending"), None):
        return _result(call, pull, pending, 409)
    action = options.get("merge_action", "default")
    if action == "default":
        action = "merge_queue" if "merge_queue" in merging.rules_of(call, pull) else "direct_merge"
    if action == "merge_queue" and "merge_method" in options:
        raise RefusalError(422, "merge_method is only supported for direct merges")
    sha = options.get("sha") or pull.tip_at(call.timeline).sha
    request = MergeRequest(sha, options.get("merge_method", "merge"), action, call.reaction_time)
    # Nothing shows that `bypass_rules: false` restrains an administrator under classic protection.
    request.skips_classic_rules = call.require_user().admin
    if pull.state == "merged" or pull.queue_position is not None:
        request.status = "merged" if pull.state == "merged" else "enqueued"
        return _result(call, pull, request, 200)
    if pull.state != "open" or pull.draft:
        request.status, request.message = "failed", _why_not_mergeable(pull) or ""
        return _result(call, pull, request, 400)
    pull.merge_requests.append(request)
    return _result(call, pull, request, 202)


def result(call: Call, number: str, uuid: str) -> HttpResponse:
    pull = call.pull(number)
    by_uuid = {f"merge-{position}": each for position, each in enumerate(pull.merge_requests)}
    return _result(call, pull, found(by_uuid.get(uuid)), 200)


def is_waiting(pull: Pull) -> bool:
    """Return whether a merge has been asked for through the API, and is still to come."""
    is_pending = bool(pull.merge_requests) and pull.merge_requests[-1].status == "pending"
    return is_pending or pull.auto_merge_method is not None or pull.leaves_queue_at is not None


def carry_out(call: Call, pull: Pull) -> None:
    """Take a waiting pull request's next step, if it is due."""
    request = pull.merge_requests[-1] if pull.merge_requests else None
    if request and request.status == "pending":
        if request.due <= call.timeline.now:
            _finish(call, pull, request)
    elif pull.leaves_queue_at is not None:
        if pull.tip_at(call.timeline).at > pull.leaves_queue_at - _SECONDS_IN_QUEUE:
            pull.queue_position = pull.leaves_queue_at = None
        elif pull.leaves_queue_at <= call.timeline.now:
            _land(call, pull, "squash")
    elif pull.auto_merge_method and not (_why_not_mergeable(pull) or merging.broken_rule(call, pull)):
        if "merge_queue" in merging.rules_of(call, pull):
            _enqueue(call, pull)
        else:
            _land(call, pull, pull.auto_merge_method)


def _finish(call: Call, pull: Pull, request: MergeRequest) -> None:
    reasons = [_MOVED if pull.tip_at(call.timeline).sha != request.sha else None]
    for each in _with_pulls_below(call, pull):
        broken = merging.broken_rule(call, each, skips_classic_rules=request.skips_classic_rules)
        reasons += [_why_not_mergeable(each), broken]
    if request.action == "direct_merge":
        reasons.append(_why_not_by(call, pull, request.method))
    if why := next(filter(None, reasons), None):
        request.status, request.message = "failed", why
    elif request.action == "merge_queue":
        _enqueue(call, pull)
        request.status, request.message = "enqueued", "The pull request was added to the merge queue."
    else:
        _land(call, pull, request.method)
        request.status, request.message = "merged", "The pull request was merged."


def mutate(call: Call, query: str, variables: Json) -> Json:
    """Answer a mutation for auto-merge or the queue. GraphQL refuses with 200 and a list of errors."""
    name, given = found(re.search(r"\{\s*(\w+)\(input", query))[1], variables["input"]
    by_id = {
        f"PR_{each.scene.id}_{pull.number}": (each, pull)
        for each in call.for_each_repository()
        for pull in each.pulls()
    }
    if given["pullRequestId"] not in by_id:
        kind, why = (
            "NOT_FOUND",
            f"Could not resolve to a node with the global id of '{given['pullRequestId']}'",
        )
    elif not call.require_user().write or call.require_user().lacks:
        kind, why = "FORBIDDEN", "Resource not accessible by personal access token"
    else:
        kind, why = "UNPROCESSABLE", _apply_mutation(*by_id[given["pullRequestId"]], name, given) or ""
    if why:
        return {"data": {name: None}, "errors": [{"type": kind, "message": why}]}
    return {"data": {name: {"clientMutationId": None}}}


def _apply_mutation(call: Call, pull: Pull, name: str, given: Json) -> str | None:
    """Change the pull request as the mutation asks, or return why not."""
    if name == "disablePullRequestAutoMerge":
        pull.auto_merge, pull.auto_merge_method = False, None
        return None
    head = pull.tip_at(call.timeline).sha
    if why := _MOVED if given.get("expectedHeadOid", head) != head else _why_not_mergeable(pull):
        return why
    if name == "enqueuePullRequest":
        if not (why := merging.broken_rule(call, pull)):
            _enqueue(call, pull)
        return why
    return _enable_auto_merge(call, pull, given.get("mergeMethod", "MERGE").lower())


def _enable_auto_merge(call: Call, pull: Pull, method: str) -> str | None:
    if not call.scene.allows_auto_merge:
        return "Pull request Auto merge is not allowed for this repository"
    if "merge_queue" not in merging.rules_of(call, pull):
        if (state := merging.merge_state(call, pull)) in ("clean", "unstable"):
            return f"Pull request is in {state} status"
        if why := _why_not_by(call, pull, method):
            return why
    pull.auto_merge, pull.auto_merge_method = True, method
    return None
