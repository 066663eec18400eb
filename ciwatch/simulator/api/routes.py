"""Which endpoint answers which path below a repository."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from ciwatch.simulator.api import actions, checks, merge_writes, pull_writes, repository, storage, writes
from ciwatch.simulator.api.call import Call
from ciwatch.simulator.messages import HttpResponse, RefusalError

_RUN = r"/actions/runs/(\d+)"
_ATTEMPT = _RUN + r"(?:/attempts/(\d+))?"

_Routes = dict[str, Callable[..., HttpResponse]]

_GET: _Routes = {
    "": repository.repository,
    "/actions/runs": actions.runs,
    _ATTEMPT: actions.run,
    _ATTEMPT + "/jobs": actions.jobs,
    _ATTEMPT + "/logs": storage.run_log_link,
    _RUN + "/artifacts": actions.artifacts,
    _RUN + "/pending_deployments": actions.pending_deployments,
    r"/actions/jobs/(\d+)": actions.job,
    r"/actions/jobs/(\d+)/logs": storage.job_log_link,
    r"/actions/artifacts/(\d+)": actions.artifact,
    r"/actions/artifacts/(\d+)/zip": storage.artifact_link,
    "/actions/workflows": actions.workflows,
    "/actions/workflows/([^/]+)": actions.workflow,
    "/actions/workflows/([^/]+)/runs": actions.runs,
    r"/check-runs/(\d+)": checks.check_run,
    r"/check-runs/(\d+)/annotations": checks.annotations,
    r"/check-suites/(\d+)/check-runs": checks.suite_check_runs,
    "/commits/(.+)/check-runs": checks.check_runs,
    "/commits/(.+)/status": checks.combined_status,
    "/commits/(.+)/pulls": repository.commit_pulls,
    "/commits/(.+)": repository.commit,
    "/commits": repository.commits,
    "/pulls": repository.pulls,
    r"/pulls/(\d+)": repository.pull,
    r"/pulls/(\d+)/files": repository.pull_files,
    r"/pulls/(\d+)/reviews": pull_writes.reviews,
    r"/pulls/(\d+)/merge-async/([^/]+)": merge_writes.result,
    r"/issues/(\d+)/comments": pull_writes.comments,
    r"/compare/(.+?)\.\.\.(.+)": repository.compare,
    "/contents/(.+)": repository.contents,
    "/git/ref/(.+)": repository.git_ref,
    "/branches/(.+)": repository.branch,
    "/rules/branches/(.+)": repository.rules,
}
_POST: _Routes = {
    _RUN + "/rerun": writes.rerun,
    _RUN + "/rerun-failed-jobs": writes.rerun_failed_jobs,
    _RUN + "/(force-)?cancel": writes.cancel,
    _RUN + "/approve": writes.approve,
    _RUN + "/pending_deployments": writes.review_deployments,
    r"/actions/jobs/(\d+)/rerun": writes.rerun_job,
    r"/pulls/(\d+)/reviews": pull_writes.review,
    r"/issues/(\d+)/comments": pull_writes.comment,
}
_PUT: _Routes = {
    r"/pulls/(\d+)/update-branch": pull_writes.update_branch,
    r"/pulls/(\d+)/merge": merge_writes.merge,
    r"/pulls/(\d+)/merge-async": merge_writes.merge_async,
}
ROUTES = {"GET": _GET, "POST": _POST, "PUT": _PUT}


def dispatch(call: Call) -> HttpResponse:
    if not call.route.endswith("/"):
        for pattern, endpoint in ROUTES.get(call.request.method, {}).items():
            if match := re.fullmatch(pattern, call.route):
                return endpoint(call, *(part and unquote(part) for part in match.groups()))
    raise RefusalError
