"""Endpoints for the repository itself: pull requests, commits, files, branches and rules."""

import base64
import hashlib
from collections import ChainMap
from urllib.parse import quote

from ciwatch.simulator.api import merging
from ciwatch.simulator.api import repository_bodies as bodies
from ciwatch.simulator.api.call import Call, Json, found
from ciwatch.simulator.messages import HttpResponse, RefusalError, json_response
from ciwatch.simulator.scene import DAY, Commit, Pull


def viewer(call: Call) -> HttpResponse:
    login = call.require_user().login
    profile = {
        **dict.fromkeys(("name", "company", "blog", "location", "email", "hireable", "bio")),
        **dict.fromkeys(("public_repos", "public_gists", "followers", "following"), 0),
        **dict.fromkeys(("created_at", "updated_at"), call.timeline.stamp(-900 * DAY)),
    }
    return json_response(bodies.user(call, login) | profile)


def repository(call: Call) -> HttpResponse:
    body = bodies.repository(call)
    if call.token:
        body["permissions"] = {"admin": call.token.admin, "push": call.token.write, "pull": True}
    return json_response(body)


def pulls(call: Call) -> HttpResponse:
    state = call.query.get("state", "open")
    # Without "OWNER:" the filter is ignored, which is the least helpful thing that GitHub might do.
    owner, _, branch = call.query.get("head", "").rpartition(":")
    matching = [
        pull
        for pull in call.pulls()
        if state in ("all", "open" if pull.state == "open" else "closed")
        and (not owner or (owner.lower(), branch) == ((pull.fork or call.scene.owner).lower(), pull.branch))
    ]
    if call.query.get("sort") == "updated":
        matching.sort(key=lambda pull: -pull.head_at(call.timeline).at)
    return call.page(matching, bodies.simple_pull)


def pull(call: Call, number: str) -> HttpResponse:
    requested = call.pull(number)
    return json_response(bodies.pull(call, requested, merging.merge_state(call, requested)))


def _changes(pull: Pull, sha: str) -> list[tuple[str, str, str]]:
    return [(sha, path, patch) for path, patch in pull.patches.items()]


def pull_files(call: Call, number: str) -> HttpResponse:
    pull = call.pull(number)
    shown, headers = call.paginate(_changes(pull, pull.head_at(call.timeline).sha)[:3000])
    files = [bodies.changed_file(call, each) | pull.file_fields.get(each[1], {}) for each in shown]
    return json_response(files, headers=headers)


def commits(call: Call) -> HttpResponse:
    ancestors = call.log(found(call.resolve(call.query.get("sha") or "HEAD")))
    if until := call.query.get("until"):
        ancestors = [commit for commit in ancestors if call.timeline.stamp(commit.at) <= until]
    return call.page(ancestors, bodies.commit)


def commit(call: Call, ref: str) -> HttpResponse:
    commit = call.commit(ref)
    if call.accept.endswith(".sha"):
        return HttpResponse(200, {"content-type": f"{call.accept}; charset=utf-8"}, commit.sha.encode())
    return json_response(bodies.commit(call, commit))


def fork_branch(call: Call, owner: str, ref: str) -> HttpResponse:
    """Serve the SHA of a pull request's branch, which is all that a simulated fork serves."""
    commit = call.branch(ref.removeprefix("heads/"), owner)
    if commit is None:
        raise RefusalError(422, f"No commit found for SHA: {ref}")
    return HttpResponse(200, {"content-type": f"{call.accept}; charset=utf-8"}, commit.sha.encode())


def commit_pulls(call: Call, ref: str) -> HttpResponse:
    commit = call.commit(ref)
    containing = [
        pull
        for pull in call.pulls()
        if commit in pull.commits and (pull.state == "merged" or (pull.state == "open" and not pull.fork))
    ]
    return call.page([commit.pull] if commit.pull else containing, bodies.simple_pull)


def compare(call: Call, base_ref: str, head_ref: str) -> HttpResponse:
    base, head = (call.ancestry(found(call.resolve(ref))) for ref in (base_ref, head_ref))
    merge_base = next((commit for commit in head if commit in base), None)
    if merge_base is None:
        raise RefusalError(404, f"No common ancestor between {base_ref} and {head_ref}.")
    ahead, behind = head.index(merge_base), base.index(merge_base)
    shown, headers = call.paginate(head[:ahead][::-1], default=100)
    page = f"{call.repo_web}/compare/{quote(base_ref)}...{quote(head_ref)}"
    body: Json = {
        "url": f"{call.repo_api}{call.route}",
        "html_url": page,
        "permalink_url": page,
        "diff_url": f"{page}.diff",
        "patch_url": f"{page}.patch",
        "base_commit": bodies.commit(call, base[0]),
        "merge_base_commit": bodies.commit(call, merge_base),
        "status": ("identical", "ahead", "behind", "diverged")[bool(ahead) + 2 * bool(behind)],
        "ahead_by": ahead,
        "behind_by": behind,
        "total_commits": ahead,
        "commits": [bodies.commit(call, commit) for commit in shown],
    }
    if call.number("page", 1) == 1:
        pulls = [pull for pull in call.scene.pulls if head[0] in pull.commits]
        changes = [change for pull in pulls for change in _changes(pull, head[0].sha)]
        changes += [(each.sha, *patch) for each in head[:ahead] for patch in each.patches.items()]
        body["files"] = [bodies.changed_file(call, change) for change in changes[:300]]
    return json_response(body, headers=headers)


def contents(call: Call, path: str) -> HttpResponse:
    ref = call.query.get("ref") or "HEAD"
    commit = call.resolve(ref)
    if commit is None:
        raise RefusalError(404, f"No commit found for the ref {ref}")
    files = ChainMap(*(each.files for each in call.ancestry(commit)), call.scene.files)
    if path not in files:
        in_folder = [each for each in sorted(files) if each.rpartition("/")[0] == path]
        return json_response(found([_file(call, each, files[each], commit) for each in in_folder] or None))
    content = _bytes_of(files[path])
    if ".raw" in call.accept:
        return HttpResponse(200, {"content-type": "application/vnd.github.raw+json; charset=utf-8"}, content)
    encoded = {"content": base64.encodebytes(content).decode(), "encoding": "base64"}
    return json_response(_file(call, path, content, commit) | encoded)


def _bytes_of(stored: str | bytes) -> bytes:
    return stored.encode() if isinstance(stored, str) else stored


def _file(call: Call, path: str, stored: str | bytes, commit: Commit) -> Json:
    content, ref = _bytes_of(stored), call.query.get("ref") or "HEAD"
    sha = hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
    links = {
        "self": f"{call.repo_api}/contents/{quote(path)}?ref={quote(ref)}",
        "git": f"{call.repo_api}/git/blobs/{sha}",
        "html": f"{call.repo_web}/blob/{commit.sha}/{quote(path)}",
    }
    return {
        "type": "file",
        "name": path.rpartition("/")[2],
        "path": path,
        "sha": sha,
        "size": len(content),
        "url": links["self"],
        "html_url": links["html"],
        "git_url": links["git"],
        "download_url": f"{call.repo_web}/raw/{commit.sha}/{quote(path)}",
        "_links": links,
    }


def git_ref(call: Call, ref: str) -> HttpResponse:
    kind, _, name = ref.partition("/")
    if kind == "heads":
        sha = found(call.branch(name)).sha
    else:
        sha = found(call.scene.tags.get(name) if kind == "tags" else None)
    body = {
        "ref": f"refs/{ref}",
        "node_id": f"REF_{sha}",
        "url": f"{call.repo_api}/git/refs/{quote(ref)}",
        "object": {"sha": sha, "type": "commit", "url": f"{call.repo_api}/git/commits/{sha}"},
    }
    return json_response(body, headers={"x-poll-interval": "300"})


def _required(call: Call, branch: str, classic: bool) -> list[tuple[str, int | None]]:
    return [
        (name, app) for where, name, app, kind in call.scene.required if (where, kind) == (branch, classic)
    ]


def branch(call: Call, name: str) -> HttpResponse:
    head = call.branch(name)
    if head is None:
        raise RefusalError(404, "Branch not found")
    required = _required(call, name, classic=True)
    url = f"{call.repo_api}/branches/{quote(name)}"
    checks = {
        "enforcement_level": "non_admins" if required else "off",
        "contexts": [context for context, _ in required],
        "checks": [{"context": context, "app_id": app} for context, app in required],
    }
    return json_response(
        {
            "name": name,
            "commit": bodies.commit(call, head),
            "_links": {"self": url, "html": f"{call.repo_web}/tree/{quote(name)}"},
            "protected": bool(required or _required(call, name, classic=False)),
            "protection": {"enabled": bool(required), "required_status_checks": checks},
            "protection_url": f"{url}/protection",
        }
    )


def rules(call: Call, name: str) -> HttpResponse:
    call.require(call.token is None or call.token.rules, "metadata=read")
    checks = [
        {"context": context, **({"integration_id": app} if app else {})}
        for context, app in _required(call, name, classic=False)
    ]
    source = {"ruleset_source_type": "Repository", "ruleset_source": call.scene.repository, "ruleset_id": 42}
    parameters = {"strict_required_status_checks_policy": False, "required_status_checks": checks}
    listed: list[Json] = [{"type": "deletion"}, {"type": "required_status_checks", "parameters": parameters}]
    listed = [*(listed if checks else []), *(rule for where, rule in call.scene.other_rules if where == name)]
    shown, headers = call.paginate([rule | source for rule in listed])
    return json_response(shown, headers=headers)
