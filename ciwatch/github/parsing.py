"""Turns GitHub's JSON into the model. Raises ValueError for an object that cannot be identified."""

import re
from datetime import UTC, datetime

from ciwatch.github.fields import Fields
from ciwatch.model.branches import BranchCommit, MergedPull, WorkflowFacts
from ciwatch.model.diff import ChangedFile, parse_patch
from ciwatch.model.pull_details import FilePatch
from ciwatch.model.rules import MERGE_METHODS, RequiredCheck, RequiredWorkflow, Rules
from ciwatch.model.runs import ACTIONS_APP, Annotation, Artifact, Gate, Job, Origin, Run, Step
from ciwatch.model.state import State
from ciwatch.model.subject import PullRequest
from ciwatch.model.text import with_visible_controls

_BY_STATUS = {
    "requested": State.QUEUED,
    "queued": State.QUEUED,
    "pending": State.QUEUED,
    "waiting": State.BLOCKED,
    "in_progress": State.RUNNING,
}
_BY_CONCLUSION = {
    "success": State.PASSED,
    "neutral": State.SKIPPED,
    "skipped": State.SKIPPED,
    "failure": State.FAILED,
    "timed_out": State.FAILED,
    "startup_failure": State.FAILED,
    "cancelled": State.CANCELLED,
    "action_required": State.BLOCKED,
}
_BY_COMMIT_STATUS = {
    "pending": State.RUNNING,
    "success": State.PASSED,
    "failure": State.FAILED,
    "error": State.FAILED,
    "expected": State.EXPECTED,
}
# Rules on how a branch may be written to, and on reviews. No check's result bears on them.
_NOT_ABOUT_CHECKS = re.compile(
    r"creation|update|deletion|non_fast_forward|copilot_code_review|merge_queue"
    r"|required_signatures|\w+_pattern|file_\w+_restriction|max_file_\w+"
)


def _state(fields: Fields) -> State:
    status = fields.text("status")
    if status == "completed":
        return _BY_CONCLUSION.get(fields.text("conclusion"), State.UNKNOWN)
    return _BY_STATUS.get(status, State.UNKNOWN)


def _conclusion(fields: Fields) -> str:
    """Return GitHub's own word for how it ended, or for a status that we do not know."""
    status = fields.word("status")
    if status in _BY_STATUS:
        return ""
    return fields.word("conclusion") if status == "completed" else status


def parse_sha(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text):
        raise ValueError("not a full SHA")
    return text


def parse_run(fields: Fields) -> Run:
    repository = fields.child("repository").number("id")
    return Run(
        id=fields.identity(),
        workflow=fields.text("name") or fields.text("path") or "workflow",
        workflow_id=fields.number("workflow_id") or fields.identity(),
        number=fields.number("run_number") or 0,
        event=fields.text("event"),
        state=_state(fields),
        completed=fields.text("status") == "completed",
        sha=parse_sha(fields.text("head_sha")),
        branch=fields.text("head_branch"),
        actor=fields.child("actor").word("login"),
        head_repository=fields.child("head_repository").text("full_name"),
        pull_numbers=tuple(
            number
            for pull in fields.children("pull_requests")
            # A push run can list pull requests of other repositories.
            if (number := pull.number("number"))
            and pull.child("base").child("repo").number("id") == repository
        ),
        conclusion=_conclusion(fields),
        attempt=fields.number("run_attempt") or 1,
        title=fields.text("display_title"),
        path=fields.text("path"),
        url=fields.link("html_url"),
        suite_id=fields.number("check_suite_id"),
        suite_node=fields.text("check_suite_node_id"),
        created_at=fields.time("created_at"),
        started_at=fields.time("run_started_at") or fields.time("created_at"),
        updated_at=fields.time("updated_at"),
        repository_id=repository,
        from_ruleset="/required_workflows/" in fields.text("workflow_url"),
    )


def _has_job_page(fields: Fields) -> bool:
    return bool(re.search(r"/actions/runs/\d+/jobs?/", fields.text("html_url")))


def parse_job(fields: Fields) -> Job:
    steps = tuple(
        Step(
            step.number("number") or 0,
            step.word("name"),
            _state(step),
            step.time("started_at"),
            step.time("completed_at"),
        )
        for step in fields.children("steps")
    )
    labels = fields.words("labels")
    # The list also holds check runs that scripts post, such as test reports. They never had a runner.
    posted = bool(re.search(r"(?<!/actions)/runs/\d+$", fields.text("html_url"))) and not (
        steps or labels or fields.text("runner_name") or _state(fields) is State.SKIPPED
    )
    return Job(
        id=fields.identity(),
        name=fields.text("name") or "(no name)",
        state=_state(fields),
        origin=Origin.CHECK if posted else Origin.JOB,
        url=fields.link("html_url"),
        conclusion=_conclusion(fields),
        run_id=fields.number("run_id"),
        attempt=fields.number("run_attempt") or 1,
        created_at=fields.time("created_at"),
        started_at=fields.time("started_at"),
        completed_at=fields.time("completed_at"),
        steps=steps,
        labels=labels,
        runner=fields.text("runner_name"),
        app=ACTIONS_APP,
    )


def timestamp(moment: float) -> str:
    """Return a time in the form that GitHub's filters take."""
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_file_patch(fields: Fields) -> FilePatch:
    patch = fields.raw("patch")
    return FilePatch(
        path=fields.text("filename"),
        previous_path=fields.text("previous_filename"),
        status=fields.word("status"),
        additions=fields.number("additions") or 0,
        deletions=fields.number("deletions") or 0,
        patch=with_visible_controls(patch) if isinstance(patch, str) else "",
    )


def parse_changed_file(fields: Fields) -> tuple[list[str], ChangedFile]:
    """Parse a file of a diff, and return it with its name and any former name."""
    paths = [fields.text(name) for name in ("filename", "previous_filename") if fields.text(name)]
    # Only numbers and hosts are taken from the patch, so it needs no cleaning.
    patch = fields.raw("patch")
    return paths, parse_patch(patch if isinstance(patch, str) else "")


def parse_check_node(node: Fields) -> Job:
    """Parse a job from its check run in GraphQL."""
    progress = Fields({name: node.text(name).lower() or None for name in ("status", "conclusion")})
    return Job(
        node.identity("databaseId"),
        node.text("name"),
        _state(progress),
        url=node.link("detailsUrl"),
        conclusion=_conclusion(progress),
        started_at=node.time("startedAt"),
        completed_at=node.time("completedAt"),
    )


def parse_check(fields: Fields) -> Job:
    app, output = fields.child("app"), fields.child("output")
    from_actions = app.text("slug") == "github-actions"
    is_job = from_actions and _has_job_page(fields)
    run = re.search(r"/actions/runs/(\d{1,18})/", fields.text("html_url")) if is_job else None
    return Job(
        id=fields.identity(),
        name=fields.text("name") or "(no name)",
        state=_state(fields),
        origin=Origin.JOB if is_job else Origin.CHECK,
        url=fields.link("html_url") or fields.link("details_url"),
        conclusion=_conclusion(fields),
        run_id=int(run[1]) if run else None,
        started_at=fields.time("started_at"),
        completed_at=fields.time("completed_at"),
        steps_outdated=is_job,
        annotation_count=output.number("annotations_count"),
        suite_id=fields.child("check_suite").number("id"),
        app=ACTIONS_APP if from_actions else app.word("name") or app.word("slug"),
        app_id=app.number("id"),
        title=output.text("title"),
        summary=output.block("summary"),
    )


def parse_status(fields: Fields) -> Job:
    return Job(
        id=fields.identity(),
        name=fields.text("context") or "(no name)",
        state=_BY_COMMIT_STATUS.get(fields.text("state"), State.UNKNOWN),
        origin=Origin.STATUS,
        url=fields.link("target_url"),
        conclusion=fields.word("state"),
        created_at=fields.time("updated_at"),
        title=fields.text("description"),
    )


def parse_annotation(fields: Fields) -> Annotation:
    path = fields.text("path")
    # ".github" stands for "no file", and the line is then one of the step's log.
    in_file = path not in ("", ".github")
    return Annotation(
        level=fields.word("annotation_level") or "notice",
        message=fields.block("message") or fields.text("title"),
        title=fields.text("title"),
        path=path if in_file else None,
        line=(fields.number("start_line") or None) if in_file else None,
    )


def parse_artifact(fields: Fields, run_id: int) -> Artifact:
    return Artifact(
        id=fields.identity(),
        run_id=run_id,
        name=fields.text("name") or "artifact",
        size=fields.number("size_in_bytes") or 0,
        digest=fields.text("digest") or None,
        expired=fields.flag("expired"),
        expires_at=fields.time("expires_at"),
        created_at=fields.time("created_at"),
    )


def parse_pull(fields: Fields) -> PullRequest:
    head, base = fields.child("head"), fields.child("base")
    return PullRequest(
        number=fields.identity("number"),
        title=fields.text("title"),
        author=fields.child("user").text("login"),
        url=fields.link("html_url"),
        sha=parse_sha(head.text("sha")),
        branch=head.text("ref"),
        head_repository=head.child("repo").text("full_name"),
        base_branch=base.text("ref"),
        base_sha=base.text("sha"),
        base_repository=base.child("repo").text("full_name"),
        default_branch=base.child("repo").text("default_branch"),
        is_open=fields.text("state") != "closed",
        merged=fields.flag("merged") or fields.time("merged_at") is not None,
        draft=fields.flag("draft"),
        mergeable=None if fields.raw("mergeable") is None else fields.flag("mergeable"),
        merge_status=fields.text("mergeable_state"),
        stack_base=fields.child("stack").child("base").text("ref"),
        reviewers=tuple(user.text("login") for user in fields.children("requested_reviewers")),
        created_at=fields.time("created_at"),
    )


def parse_workflow_facts(fields: Fields) -> WorkflowFacts:
    state = fields.text("state")
    is_active = not (state == "deleted" or state.startswith("disabled"))
    return WorkflowFacts(fields.identity(), fields.text("name"), fields.text("path"), is_active)


def parse_commit(fields: Fields) -> BranchCommit:
    commit = fields.child("commit")
    return BranchCommit(
        sha=parse_sha(fields.text("sha")),
        title=commit.block("message").partition("\n")[0],
        author=fields.child("author").word("login") or commit.child("author").word("name"),
        committed_at=commit.child("committer").time("date") or 0,
        parents=tuple(parse_sha(parent.text("sha")) for parent in fields.children("parents")),
    )


def parse_commit_node(node: Fields, branch: str) -> BranchCommit:
    """Parse a commit of this branch from GraphQL."""
    author, associated = node.child("author"), node.child("associatedPullRequests")
    pulls = (
        MergedPull(pull.identity("number"), pull.text("title"), pull.child("author").word("login"))
        for pull in associated.children("nodes")
        if pull.flag("merged") and pull.text("baseRefName") == branch
    )
    return BranchCommit(
        sha=parse_sha(node.text("oid")),
        title=node.text("messageHeadline"),
        author=author.child("user").word("login") or author.word("name"),
        committed_at=node.time("committedDate") or 0,
        parents=tuple(parse_sha(parent.text("oid")) for parent in node.child("parents").children("nodes")),
        pull=next(pulls, None),
        is_pull_known=bool(associated),
    )


def parse_gate(fields: Fields) -> Gate:
    reviewers = (entry.child("reviewer") for entry in fields.children("reviewers"))
    return Gate(
        environment=fields.child("environment").text("name"),
        reviewers=tuple(each.text("login") or each.text("name") or each.text("slug") for each in reviewers),
        can_approve=fields.flag("current_user_can_approve"),
        environment_id=fields.child("environment").number("id"),
    )


def parse_rule(fields: Fields) -> Rules:
    kind, parameters = fields.text("type"), fields.child("parameters")
    if not kind:
        raise ValueError("not a rule")
    if kind == "required_status_checks":
        checks = parameters.children("required_status_checks")
        return Rules(checks=frozenset(_required_check(check, "integration_id") for check in checks))
    if kind == "pull_request":
        return Rules(
            must_resolve_conversations=parameters.flag("required_review_thread_resolution"),
            forbidden_methods=frozenset(MERGE_METHODS).difference(
                parameters.words("allowed_merge_methods") or MERGE_METHODS
            ),
        )
    if kind == "required_linear_history":
        return Rules(forbidden_methods=frozenset({"merge"}))
    if kind == "workflows":
        return Rules(
            workflows=frozenset(
                RequiredWorkflow(each.text("path"), each.number("repository_id"))
                for each in parameters.children("workflows")
            )
        )
    return (
        Rules() if _NOT_ABOUT_CHECKS.fullmatch(kind) else Rules(unjudged=frozenset({kind.replace("_", " ")}))
    )


def parse_protection(branch: Fields) -> Rules:
    if not branch.text("name"):
        raise ValueError("not a branch")
    required = branch.child("protection").child("required_status_checks")
    if required.text("enforcement_level") == "off":
        return Rules()
    checks = [_required_check(check, "app_id") for check in required.children("checks")]
    named = {check.name for check in checks}
    checks += [RequiredCheck(name) for name in required.words("contexts") if name not in named]
    return Rules(checks=frozenset(checks))


def _required_check(check: Fields, app_field: str) -> RequiredCheck:
    app_id = check.number(app_field)
    # -1 stands for any app.
    return RequiredCheck(check.text("context"), app_id if app_id and app_id > 0 else None)
