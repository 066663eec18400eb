"""Endpoints for a pull request's comments and reviews, and for updating its branch, with their refusals."""

from ciwatch.simulator.api.call import Call, Json, found
from ciwatch.simulator.api.repository_bodies import user
from ciwatch.simulator.messages import HttpResponse, RefusalError, error_response, json_response
from ciwatch.simulator.pulls import Comment, Pull, Review

_LONGEST_BODY = 65_536
_STATES = {
    "APPROVE": "APPROVED",
    "REQUEST_CHANGES": "CHANGES_REQUESTED",
    "COMMENT": "COMMENTED",
    None: "PENDING",
}


def _require_permission(call: Call) -> str:
    """Return the user's login, or refuse the request if the token may not write to pull requests."""
    token = call.require_user()
    call.require("pull_requests" not in token.lacks, "pull_requests=write")
    return token.login


def _comment_body(call: Call, pull: Pull, position: int) -> Json:
    comment, number = pull.comments[position], pull.number * 1000 + position
    return {
        "id": number,
        "node_id": f"IC_{number}",
        "url": f"{call.repo_api}/issues/comments/{number}",
        "html_url": f"{call.repo_web}/pull/{pull.number}#issuecomment-{number}",
        "issue_url": f"{call.repo_api}/issues/{pull.number}",
        "user": user(call, comment.login),
        "body": comment.body,
        **dict.fromkeys(("created_at", "updated_at"), call.timeline.stamp(comment.at)),
    }


def comments(call: Call, number: str) -> HttpResponse:
    pull, since = call.pull(number), call.query.get("since", "")
    bodies = (_comment_body(call, pull, position) for position in range(len(pull.comments)))
    shown, headers = call.paginate([body for body in bodies if body["updated_at"] >= since])
    return json_response(shown, headers=headers)


def comment(call: Call, number: str) -> HttpResponse:
    login, pull, text = _require_permission(call), call.pull(number), call.options().get("body") or ""
    if not text.strip() or len(text) > _LONGEST_BODY:
        why = "Body is too long (maximum is 65536 characters)" if text.strip() else "Body cannot be blank"
        error = {"resource": "IssueComment", "code": "unprocessable", "field": "data", "message": why}
        return error_response(422, "Validation Failed", errors=[error])
    pull.comments.append(Comment(login, text, call.timeline.now))
    _tell_author(call, pull)
    return json_response(_comment_body(call, pull, len(pull.comments) - 1), 201)


def _tell_author(call: Call, pull: Pull) -> None:
    react, pull.on_feedback = pull.on_feedback, None
    if react:
        react(call.timeline.now)


def _review_body(call: Call, pull: Pull, position: int) -> Json:
    review, number = pull.reviews[position], pull.number * 1000 + position
    page = f"{call.repo_web}/pull/{pull.number}#pullrequestreview-{number}"
    pull_url = f"{call.repo_api}/pulls/{pull.number}"
    return {
        "id": number,
        "node_id": f"PRR_{number}",
        "user": user(call, review.login),
        "body": review.body,
        "state": review.state,
        "commit_id": review.sha or pull.commits[0].sha,
        "html_url": page,
        "pull_request_url": pull_url,
        "_links": {"html": {"href": page}, "pull_request": {"href": pull_url}},
        "author_association": "MEMBER",
        **({} if review.state == "PENDING" else {"submitted_at": call.timeline.stamp(review.at)}),
    }


def reviews(call: Call, number: str) -> HttpResponse:
    pull = call.pull(number)
    shown, headers = call.paginate(range(len(pull.reviews)))
    return json_response([_review_body(call, pull, position) for position in shown], headers=headers)


def review(call: Call, number: str) -> HttpResponse:
    login, pull, options = _require_permission(call), call.pull(number), call.options()
    # Any commit of the pull request is accepted, so the SHA guards against nothing.
    sha = options.get("commit_id") or pull.head_at(call.timeline).sha
    state = _STATES.get(options.get("event"), "")
    new = Review(login, state, sha, options.get("body") or "", call.timeline.now)
    if why := _why_refused(pull, new):
        return error_response(422, "Unprocessable Entity", errors=[why])
    pull.reviews.append(new)
    if state != "PENDING":
        pull.reviewers = [each for each in pull.reviewers if each != login]
    if state in ("APPROVED", "CHANGES_REQUESTED") and call.require_user().write:
        _decide(pull, new)
    if state == "CHANGES_REQUESTED":
        _tell_author(call, pull)
    return json_response(_review_body(call, pull, len(pull.reviews) - 1))


def _why_refused(pull: Pull, review: Review) -> str | None:
    if not review.state:
        return "Variable $event of type PullRequestReviewEvent was provided invalid value"
    if all(commit.sha != review.sha for commit in pull.commits):
        return "The commitOID is not part of the pull request"
    if any(each.login == review.login and each.state == "PENDING" for each in pull.reviews):
        return "User can only have one pending review per pull request"
    if review.login == pull.author and review.state in ("APPROVED", "CHANGES_REQUESTED"):
        verb = "approve" if review.state == "APPROVED" else "request changes on"
        return f"Can not {verb} your own pull request"
    if review.state in ("CHANGES_REQUESTED", "COMMENTED") and not review.body.strip():
        return "You need to leave a comment indicating the requested changes."
    return None


def _decide(pull: Pull, review: Review) -> None:
    """Bring GitHub's review decision up to date with a review by someone who has write access."""
    others = [login for login in pull.changes_requested_by if login != review.login]
    pull.changes_requested_by = others if review.state == "APPROVED" else [*others, review.login]
    pull.review = "changes_requested" if pull.changes_requested_by else "approved"


def update_branch(call: Call, number: str) -> HttpResponse:
    login, pull, scene = _require_permission(call), call.pull(number), call.scene
    may_push = call.require_user().write and (pull.maintainer_can_modify or not pull.fork)
    if not may_push and login != pull.fork:
        raise RefusalError(403, "user doesn't have permission to update head repository")
    head = pull.tip_at(call.timeline).sha
    if call.options().get("expected_head_sha", head) != head:
        raise RefusalError(422, "expected head sha didn't match current head ref.")
    if pull.mergeable is False:
        raise RefusalError(422, "merge conflict between base and head")
    base = found(call.branch(pull.base))
    if base in call.log(pull.commits[-1]) and not pull.behind:
        raise RefusalError(422, "There are no new commits on the base branch.")
    on_base = (job for run in scene.runs if run.sha == base.sha for job in run.jobs)
    passing = {job.name for job in on_base if job.conclusion == "success"}
    fixed = passing & _failing_before(call, pull)
    title = f"Merge branch '{pull.base}' into {pull.branch}"
    sha = scene.push_and_test(pull, max(call.reaction_time, pull.commits[-1].at), title, fixed=fixed)
    scene.commits[sha].merged_parent, pull.behind = base.sha, False
    url = f"{call.repo_web}/pull/{pull.number}"
    return json_response({"message": "Updating pull request branch.", "url": url}, 202)


def _failing_before(call: Call, pull: Pull) -> set[str]:
    """Return the names of the jobs that failed on the commit that the pull request started from."""
    runs = (run for run in call.scene.runs if run.sha == pull.commits[0].parent)
    return {job.name for run in runs for job in run.failed_jobs()}
