"""The JSON of users, repositories, commits and pull requests."""

from urllib.parse import quote

from ciwatch.simulator.api.call import Call, Json, found
from ciwatch.simulator.scene import DAY, Commit, Pull, stable_id

_USER_LINKS = "followers following gists starred subscriptions organizations repos events received_events"
_REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors "
    "deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events "
    "issues keys labels languages merges milestones notifications pulls releases stargazers statuses "
    "subscribers subscription tags teams trees"
)
_COUNTERS = (
    "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count "
    "network_count subscribers_count"
)


def user(call: Call, login: str) -> Json:
    url = f"{call.api}/users/{quote(login)}"
    return {
        "login": login,
        "id": stable_id(login),
        "node_id": f"U_{stable_id(login)}",
        "avatar_url": f"{call.web}/{quote(login)}.png",
        "gravatar_id": "",
        "url": url,
        "html_url": f"{call.web}/{quote(login)}",
        **{f"{name}_url": f"{url}/{name}" for name in _USER_LINKS.split()},
        "type": "Organization" if login == call.scene.owner else "User",
        "user_view_type": "public",
        "site_admin": False,
    }


def minimal_repository(call: Call, fork: str | None = None) -> Json:
    owner, name = fork or call.scene.owner, call.scene.repository.split("/")[1]
    url = f"{call.api}/repos/{owner}/{name}"
    repository_id = stable_id(f"{fork}/") if fork else call.scene.id
    return {
        "id": repository_id,
        "node_id": f"R_{repository_id}",
        "name": name,
        "full_name": f"{owner}/{name}",
        "private": call.scene.private,
        "owner": user(call, owner),
        "html_url": f"{call.web}/{owner}/{name}",
        "description": None,
        "fork": fork is not None,
        "url": url,
        **{f"{link}_url": f"{url}/{link}" for link in _REPOSITORY_LINKS.split()},
    }


def repository(call: Call, fork: str | None = None) -> Json:
    body = minimal_repository(call, fork)
    host = call.web.split("://")[1]
    return {
        **body,
        **dict.fromkeys(("created_at", "updated_at", "pushed_at"), call.timeline.stamp(-60 * DAY)),
        **dict.fromkeys(_COUNTERS.split(), 12),
        **dict.fromkeys(("homepage", "language", "mirror_url", "license")),
        **{
            f"has_{part}": True
            for part in ("issues", "projects", "downloads", "wiki", "pages", "discussions")
        },
        "git_url": f"git://{host}/{body['full_name']}.git",
        "ssh_url": f"git@{host}:{body['full_name']}.git",
        "clone_url": f"{body['html_url']}.git",
        "svn_url": body["html_url"],
        "archived": False,
        "disabled": False,
        "visibility": "private" if call.scene.private else "public",
        "default_branch": call.scene.default_branch,
    }


def _author(commit: Commit) -> Json:
    return {"name": commit.author, "email": f"{commit.author}@example.com"}


def simple_commit(call: Call, commit: Commit) -> Json:
    return {
        "id": commit.sha,
        "tree_id": commit.sha[::-1],
        "message": commit.message,
        "timestamp": call.timeline.stamp(commit.at),
        "author": _author(commit),
        "committer": _author(commit),
    }


def commit(call: Call, commit: Commit) -> Json:
    url = f"{call.repo_api}/commits/{commit.sha}"
    signature = {**_author(commit), "date": call.timeline.stamp(commit.at)}
    return {
        "sha": commit.sha,
        "node_id": f"C_{commit.sha}",
        "commit": {
            "author": signature,
            "committer": signature,
            "message": commit.message,
            "tree": {"sha": commit.sha[::-1], "url": f"{call.repo_api}/git/trees/{commit.sha[::-1]}"},
            "url": f"{call.repo_api}/git/commits/{commit.sha}",
            "comment_count": 0,
        },
        "url": url,
        "html_url": f"{call.repo_web}/commit/{commit.sha}",
        "comments_url": f"{url}/comments",
        "author": user(call, commit.author),
        "committer": user(call, commit.author),
        "parents": [{"sha": sha, "url": f"{call.repo_api}/commits/{sha}"} for sha in commit.parents],
    }


def changed_file(call: Call, change: tuple[str, str, str]) -> Json:
    sha, path, patch = change
    added, removed = patch.count("\n+"), patch.count("\n-")
    return {
        "sha": sha[::-1],
        "filename": path,
        "status": "modified",
        "additions": added,
        "deletions": removed,
        "changes": added + removed,
        "blob_url": f"{call.repo_web}/blob/{sha}/{quote(path)}",
        "raw_url": f"{call.repo_web}/raw/{sha}/{quote(path)}",
        "contents_url": f"{call.repo_api}/contents/{quote(path)}?ref={sha}",
        **({"patch": patch} if patch else {}),
    }


def minimal_pulls(call: Call, branch: str, fork: str | None) -> list[Json]:
    """Return the open pull requests from a branch, as they are now. GitHub lists none for a fork."""
    repo = {"id": call.scene.id, "url": call.repo_api, "name": call.scene.repository.split("/")[1]}
    return [
        {
            "url": f"{call.repo_api}/pulls/{pull.number}",
            "id": 2_000_000_000 + pull.number,
            "number": pull.number,
            "head": {"ref": pull.branch, "sha": pull.head_at(call.timeline).sha, "repo": repo},
            "base": {"ref": pull.base, "sha": found(call.branch(pull.base)).sha, "repo": repo},
        }
        for pull in call.scene.pulls
        if pull.branch == branch and pull.state == "open" and not pull.fork and not fork
    ]


def _side(call: Call, fork: str | None, branch: str, sha: str) -> Json:
    owner = fork or call.scene.owner
    repo = repository(call, fork)
    return {"label": f"{owner}:{branch}", "ref": branch, "sha": sha, "user": user(call, owner), "repo": repo}


def simple_pull(call: Call, pull: Pull) -> Json:
    head = pull.head_at(call.timeline)
    url, page = f"{call.repo_api}/pulls/{pull.number}", f"{call.repo_web}/pull/{pull.number}"
    issue, updated = f"{call.repo_api}/issues/{pull.number}", call.timeline.stamp(head.at)
    links = {
        "html": page,
        "issue": issue,
        "comments": f"{issue}/comments",
        "review_comments": f"{url}/comments",
        "review_comment": f"{call.repo_api}/pulls/comments{{/number}}",
        "commits": f"{url}/commits",
        "statuses": f"{call.repo_api}/statuses/{head.sha}",
    }
    return {
        "url": url,
        "id": 2_000_000_000 + pull.number,
        "node_id": f"PR_{pull.number}",
        **{f"{name}_url": link for name, link in links.items()},
        "diff_url": f"{page}.diff",
        "patch_url": f"{page}.patch",
        "number": pull.number,
        "state": "open" if pull.state == "open" else "closed",
        "locked": False,
        "title": pull.title,
        "user": user(call, pull.author),
        "created_at": call.timeline.stamp(pull.commits[0].at),
        "updated_at": updated,
        "closed_at": None if pull.state == "open" else updated,
        "merged_at": updated if pull.state == "merged" else None,
        "merge_commit_sha": head.sha[::-1] if pull.mergeable else None,
        "body": pull.body,
        **dict.fromkeys(("assignee", "milestone", "auto_merge")),
        **{name: [] for name in ("assignees", "requested_teams", "labels")},
        "requested_reviewers": [user(call, login) for login in pull.reviewers],
        "draft": pull.draft,
        "head": _side(call, pull.fork, pull.branch, head.sha),
        "base": _side(call, None, pull.base, found(call.branch(pull.base)).sha),
        "_links": {name: {"href": link} for name, link in {"self": url, **links}.items()},
        "author_association": "FIRST_TIME_CONTRIBUTOR" if pull.fork else "MEMBER",
        **({"stack": {"base": _stack_base(call, pull.stack_base)}} if pull.stack_base else {}),
        **pull.raw,
    }


def _stack_base(call: Call, branch: str) -> Json:
    return {"ref": branch, "sha": found(call.branch(branch)).sha}


def pull(call: Call, pull: Pull, merge_state: str) -> Json:
    mergeable = pull.mergeable if pull.state == "open" else None
    return {
        **simple_pull(call, pull),
        "merged": pull.state == "merged",
        "mergeable": mergeable,
        "mergeable_state": merge_state,
        "merged_by": user(call, pull.author) if pull.state == "merged" else None,
        "comments": 0,
        "review_comments": 0,
        "maintainer_can_modify": pull.fork is not None and pull.maintainer_can_modify,
        "commits": pull.commits.index(pull.head_at(call.timeline)) + 1,
        "additions": pull.count_lines("+"),
        "deletions": pull.count_lines("-"),
        "changed_files": len(pull.files),
        **pull.raw,
    }
