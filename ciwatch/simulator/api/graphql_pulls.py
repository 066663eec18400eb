"""Pull requests as GraphQL gives them, with partial answers for what a token may not see."""

from ciwatch.simulator.api import merging
from ciwatch.simulator.api.call import Call, Json
from ciwatch.simulator.scene import Pull, Review

_SAML = "Resource protected by organization SAML enforcement."
_NO_CHECKS = "Resource not accessible by personal access token"


def answer(call: Call, query: str, variables: Json) -> Json:
    """Answer a query for a commit's rollup, one pull request or an inbox, as its variables tell."""
    assert call.token
    login, errors = call.token.login, list[Json]()
    name = f"{variables.get('owner')}/{variables.get('name')}".lower()
    calls = [
        each
        for each in call.for_each_repository()
        if "owner" not in variables
        or name in map(str.lower, (each.scene.repository, *each.scene.former_names))
    ]
    pulls = [
        (each, pull)
        for each in calls
        for pull in each.scene.pulls
        if each.timeline.reached(pull.commits[0].at)
    ]
    pulls.sort(key=lambda each: -each[1].head_at(each[0].timeline).at)

    data: Json = {"viewer": {"login": login}}
    if not calls:
        data["repository"] = None
        errors.append(
            {"type": "NOT_FOUND", "message": f"Could not resolve to a Repository with the name '{name}'."}
        )
    elif "sha" in variables:
        rollup = _commit(calls[0], variables["sha"], errors)["statusCheckRollup"]
        data = {"repository": {"object": {"statusCheckRollup": rollup and {"state": rollup["state"]}}}}
    elif "number" in variables:
        found = (_pull(*each, query, errors) for each in pulls if each[1].number == variables["number"])
        data = {"repository": {"pullRequest": next(found, None)}}
    else:
        data |= _lists(pulls, login, query, variables, errors)
    return {"data": data, **({"errors": errors} if errors else {})}


def _lists(
    pulls: list[tuple[Call, Pull]], login: str, query: str, variables: Json, errors: list[Json]
) -> Json:
    """Return one page of a repository's open pull requests or of the user's, and of those to review."""

    def page_of(chosen: list[tuple[Call, Pull]], after: str | None) -> Json:
        start = int(after or 0)
        page = chosen[start : start + variables["first"]]
        end = start + len(page)
        return {
            "total": len(chosen),
            "pageInfo": {"hasNextPage": end < len(chosen), "endCursor": str(end) if page else None},
            "nodes": [_pull(*each, query, errors) for each in page],
        }

    asked = [each for each in pulls if _is_found(*each, variables["asked"], login)]
    if "owner" in variables:
        listed = page_of([each for each in pulls if each[1].state == "open"], variables.get("listedAfter"))
        return {
            "repository": {"listed": listed},
            "asked": {"nodes": [{"number": pull.number} for _, pull in asked]},
        }
    found = [each for each in pulls if _is_found(*each, variables["yours"], login)]
    return {
        "listed": page_of(found, variables.get("listedAfter")),
        "asked": page_of(asked, variables.get("askedAfter")),
    }


def _is_found(call: Call, pull: Pull, search: str, login: str) -> bool:
    """Return whether a search finds the pull request. Its `repo:` does not follow a rename."""
    states = ["open"] if pull.state == "open" else ["closed", pull.state]
    values = {
        "is": ["pr", *states, *(["draft"] if pull.draft else [])],
        "state": states,
        "repo": [call.scene.repository],
        "author": [pull.author],
        "review-requested": list(pull.reviewers),
        "base": [pull.base],
        "head": [pull.branch],
        "archived": ["false"],
    }

    def matches(term: str) -> bool:
        qualifier, has_value, value = term.partition(":")
        if not has_value:
            return term in pull.title.lower()
        return qualifier == "sort" or value in map(str.lower, values.get(qualifier, ()))

    terms = search.replace("@me", login).lower().split()
    return all(matches(term.removeprefix("-")) != term.startswith("-") for term in terms)


def _pull(call: Call, pull: Pull, query: str, errors: list[Json]) -> Json | None:
    scene, head, stamp = call.scene, pull.head_at(call.timeline), call.timeline.stamp
    if call.token is None or call.token.saml:
        errors.append({"type": "FORBIDDEN", "message": _SAML})
        return None
    base = call.branch(pull.base)
    head_repository = f"{pull.fork}/{scene.repository.partition('/')[2]}" if pull.fork else scene.repository
    entry = {"position": pull.queue_position, "headCommit": _queue_commit(call, pull)}
    protection = {
        "requiresConversationResolution": scene.protects_conversations,
        "requiresLinearHistory": scene.requires_linear_history,
    }
    node: Json = {
        "id": f"PR_{scene.id}_{pull.number}",
        "body": pull.body or "",
        "additions": pull.count_lines("+"),
        "deletions": pull.count_lines("-"),
        "changedFiles": len(pull.files),
        "viewerDidAuthor": pull.author == call.token.login,
        "number": pull.number,
        "title": pull.title,
        "url": f"{call.repo_web}/pull/{pull.number}",
        "state": pull.state.upper(),
        "isDraft": pull.draft,
        "createdAt": stamp(pull.commits[0].at),
        "updatedAt": stamp(head.at),
        "mergeable": {True: "MERGEABLE", False: "CONFLICTING", None: "UNKNOWN"}[pull.mergeable],
        "mergeStateStatus": merging.merge_state(call, pull).upper(),
        "reviewDecision": pull.review and pull.review.upper(),
        "author": {"login": pull.author},
        "headRefName": pull.branch,
        "headRefOid": head.sha,
        "headRepository": {"nameWithOwner": head_repository},
        "baseRefName": pull.base,
        "baseRefOid": base and base.sha,
        "baseRef": {"refUpdateRule": protection if any(protection.values()) else None},
        "repository": {
            "nameWithOwner": scene.repository,
            "defaultBranchRef": {"name": scene.default_branch},
            "viewerPermission": "ADMIN" if call.token.admin else "WRITE" if call.token.write else "READ",
            "viewerDefaultMergeMethod": scene.merge_methods[0].upper(),
            "mergeCommitAllowed": "merge" in scene.merge_methods,
            "squashMergeAllowed": "squash" in scene.merge_methods,
            "rebaseMergeAllowed": "rebase" in scene.merge_methods,
            "autoMergeAllowed": scene.allows_auto_merge,
        },
        "isMergeQueueEnabled": "merge_queue" in merging.rules_of(call, pull),
        "mergeQueueEntry": None if pull.queue_position is None else entry,
        "autoMergeRequest": {"enabledAt": stamp(head.at)} if pull.auto_merge else None,
        "reviewRequests": {"nodes": [{"requestedReviewer": {"login": each}} for each in pull.reviewers]},
        **_reviews(pull, call.token.login),
        "reviewThreads": {
            "pageInfo": {"hasNextPage": False, "endCursor": None},
            "nodes": [_thread(*each) for each in pull.conversations],
        },
        "timelineItems": {"nodes": _events(call, pull)},
    }
    if "statusCheckRollup" in query:
        node["commits"] = {"nodes": [{"commit": _commit(call, head.sha, errors)}]}
    return {name: value for name, value in node.items() if name in query}


def _reviews(pull: Pull, viewer: str) -> Json:
    """Return the fields on reviews. Only the opinionated ones keep a reviewer who has been asked again."""
    objections = (Review(login, "CHANGES_REQUESTED") for login in pull.changes_requested_by)
    submitted = [each for each in (*objections, *pull.reviews) if each.state != "PENDING"]
    latest = {each.login: _review(pull, each) for each in submitted}
    opinionated = {each.login: _review(pull, each) for each in submitted if each.state != "COMMENTED"}
    return {
        "viewerLatestReview": latest.get(viewer),
        "latestReviews": {"nodes": [node for login, node in latest.items() if login not in pull.reviewers]},
        "latestOpinionatedReviews": {"nodes": list(opinionated.values())},
    }


def _review(pull: Pull, review: Review) -> Json:
    commit = {"oid": review.sha or pull.commits[0].sha}
    return {"state": review.state, "author": {"login": review.login}, "commit": commit, "body": review.body}


def _thread(path: str, line: int | None, *authors_and_texts: str) -> Json:
    pairs = zip(authors_and_texts[::2], authors_and_texts[1::2], strict=True)
    nodes = [{"author": {"login": author}, "body": text} for author, text in pairs]
    comments = {"totalCount": len(nodes), "nodes": nodes}
    return {"isResolved": False, "path": path, "line": line, "comments": comments}


def _events(call: Call, pull: Pull) -> list[Json]:
    stamp = call.timeline.stamp
    times = {
        "BaseRefChangedEvent": pull.base_changed_at,
        "ReadyForReviewEvent": pull.left_draft_at,
    }
    events: list[Json] = [
        {"__typename": kind, "createdAt": stamp(at)} for kind, at in times.items() if at is not None
    ]
    if pull.queue_position is not None:
        events.append({"__typename": "AddedToMergeQueueEvent"})
    elif pull.left_queue:
        at, reason = pull.left_queue
        removal = {"createdAt": stamp(at), "reason": reason, "beforeCommit": _queue_commit(call, pull)}
        events.append({"__typename": "RemovedFromMergeQueueEvent", **removal})
    return events


def _queue_commit(call: Call, pull: Pull) -> Json | None:
    """Return the latest commit that the merge queue has made for the pull request."""
    branch = f"gh-readonly-queue/{pull.base}/pr-{pull.number}-"
    return next(({"oid": run.sha} for run in call.runs() if run.branch.startswith(branch)), None)


def _commit(call: Call, sha: str, errors: list[Json]) -> Json:
    """Return the commit's checks. A token that may not read all of them is refused the rollup."""
    if not (call.token and call.token.checks and call.token.statuses):
        errors.append({"type": "FORBIDDEN", "message": _NO_CHECKS})
        return {"statusCheckRollup": None}
    suites = sum(run.sha == sha for run in call.runs())
    return {"checkSuites": {"totalCount": suites}, "statusCheckRollup": merging.rollup(call, sha)}
