"""Pull requests as GraphQL gives them, with partial answers for what a token may not see."""

from ciwatch.simulator.api import merging
from ciwatch.simulator.api.call import Call, Json
from ciwatch.simulator.scene import Pull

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

    pulls = [(call, pull) for call, pull in pulls if pull.state == "open"]
    asked = [
        (call, pull) for call, pull in pulls if login in pull.reviewers and _is_searched(call, variables)
    ]
    if "owner" in variables:
        listed = page_of(pulls, variables.get("listedAfter"))
        return {
            "repository": {"listed": listed},
            "asked": {"nodes": [{"number": pull.number} for _, pull in asked]},
        }
    own = [(call, pull) for call, pull in pulls if pull.author == login]
    return {
        "listed": page_of(own, variables.get("listedAfter")),
        "asked": page_of(asked, variables.get("askedAfter")),
    }


def _is_searched(call: Call, variables: Json) -> bool:
    """Return whether the search covers this repository. Its `repo:` does not follow a rename."""
    _, has_repository, name = variables["asked"].partition("repo:")
    return not has_repository or bool(name.lower() == call.scene.repository.lower())


def _pull(call: Call, pull: Pull, query: str, errors: list[Json]) -> Json | None:
    scene, head, stamp = call.scene, pull.head_at(call.timeline), call.timeline.stamp
    if call.token is None or call.token.saml:
        errors.append({"type": "FORBIDDEN", "message": _SAML})
        return None
    base = call.branch(pull.base)
    head_repository = f"{pull.fork}/{scene.repository.partition('/')[2]}" if pull.fork else scene.repository
    queue_commit = _queue_commit(call, pull)
    entry, events = None, list[Json]()
    if pull.queue_position is not None:
        entry, events = {"position": pull.queue_position, "headCommit": queue_commit}, [{}]
    elif pull.left_queue:
        at, reason = pull.left_queue
        events = [{"createdAt": stamp(at), "reason": reason, "beforeCommit": queue_commit}]
    node: Json = {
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
        "repository": {"nameWithOwner": scene.repository, "defaultBranchRef": {"name": scene.default_branch}},
        "mergeQueueEntry": entry,
        "timelineItems": {"nodes": events},
    }
    if "statusCheckRollup" in query:
        node["commits"] = {"nodes": [{"commit": _commit(call, head.sha, errors)}]}
    return {name: value for name, value in node.items() if name in query}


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
