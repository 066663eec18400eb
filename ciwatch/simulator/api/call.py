"""One API request being answered: who asks, where URLs point, paging and look-ups."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, TypeVar
from urllib.parse import urlencode

from ciwatch.simulator.messages import JSON_TYPE, HttpRequest, HttpResponse, RefusalError, encode
from ciwatch.simulator.scene import Attempt, Commit, Pull, Scene, SimulatedJob, SimulatedRun, SimulatedToken
from ciwatch.simulator.timeline import SceneTimeline

T = TypeVar("T")
Json = dict[str, Any]


@dataclass
class Call:
    """One request, with the scene, the time and the token that its answer depends on."""

    scene: Scene
    timeline: SceneTimeline
    request: HttpRequest
    token: SimulatedToken | None
    api: str  # the REST base that was asked
    route: str  # the path below the repository
    # Gives this request once for each repository of the simulated GitHub.
    for_each_repository: Callable[[], list["Call"]] = list

    @property
    def query(self) -> dict[str, str]:
        return self.request.query

    @property
    def accept(self) -> str:
        return self.request.headers.get("accept", "")

    @property
    def web(self) -> str:
        """Return the web site's origin that goes with the API that was asked."""
        if self.api.endswith("/api/v3"):
            return self.request.origin
        # A bare address, such as a loopback port, stands in for github.com.
        return self.api.replace("://api.", "://") if "://api." in self.api else "https://github.com"

    @property
    def repo_api(self) -> str:
        return f"{self.api}/repos/{self.scene.repository}"

    @property
    def repo_web(self) -> str:
        return f"{self.web}/{self.scene.repository}"

    def number(self, name: str, default: int) -> int:
        """Return a query parameter that is a positive integer, or else the default."""
        value = self.query.get(name, "")
        return int(value) if value.isdecimal() and int(value) > 0 else default

    def paginate(self, items: Sequence[T], default: int = 30) -> tuple[Sequence[T], dict[str, str]]:
        """Return the items of the requested page, and its Link header."""
        size, page = min(self.number("per_page", default), 100), self.number("page", 1)
        last = max(ceil(len(items) / size), 1)
        targets = [("prev", page - 1)] if page > 1 else []
        targets += [("next", page + 1), ("last", last)] if page < last else []
        targets += [("first", 1)] if page > 1 else []
        base = f"{self.api}/repositories/{self.scene.id}{self.route}"
        link = ", ".join(
            f'<{base}?{urlencode({**self.query, "page": to})}>; rel="{rel}"' for rel, to in targets
        )
        return items[(page - 1) * size : page * size], {"link": link} if link else {}

    def page(
        self, items: Sequence[T], render: Callable[["Call", T], Json], key: str = "", **outer: Any
    ) -> HttpResponse:
        """Respond with one page: a bare array, or with a `key` an object that also holds `total_count`."""
        shown, headers = self.paginate(items)
        body = b"[" + b",".join(self._rendered(render, item) for item in shown) + b"]"
        if key:
            body = b'%s,"%s":%s}' % (encode({"total_count": len(items), **outer})[:-1], key.encode(), body)
        return HttpResponse(200, {"content-type": JSON_TYPE, **headers}, body)

    def _rendered(self, render: Callable[["Call", T], Json], item: T) -> bytes:
        # One changed job must not cost a whole page.
        return self.timeline.cached((render, item, self.api), lambda: encode(render(self, item)))

    def require(self, allowed: bool, permission: str) -> None:
        """Refuse the request with 403 unless it is allowed, naming the permission that it takes."""
        if not allowed:
            headers = {"x-accepted-github-permissions": permission}
            raise RefusalError(403, "Resource not accessible by personal access token", headers)

    def require_user(self) -> SimulatedToken:
        """Return the token, or refuse the request if there is none."""
        if self.token is None:
            raise RefusalError(401, "Requires authentication")
        return self.token

    def options(self) -> Json:
        """Return the request's body, which must be a JSON object or empty."""
        try:
            options = json.loads(self.request.body or b"{}")
        except ValueError:
            raise RefusalError(400, "Problems parsing JSON") from None
        if not isinstance(options, dict | None):
            raise RefusalError(400, "Body should be a JSON object")
        return options or {}

    @property
    def reaction_time(self) -> float:
        """Return the time when a write that is accepted now shows its effect."""
        return self.timeline.now + self.scene.reaction_seconds

    def pulls(self) -> list[Pull]:
        """Return the pull requests that have been opened by now, newest first."""
        opened = (pull for pull in self.scene.pulls if self.timeline.reached(pull.commits[0].at))
        return sorted(opened, key=lambda pull: -pull.number)

    def pull(self, number: str) -> Pull:
        return found(next((pull for pull in self.pulls() if pull.number == int(number)), None))

    def runs(self) -> list[SimulatedRun]:
        """Return the runs that exist now, newest first."""

        def existing() -> list[SimulatedRun]:
            runs = (run for run in self.scene.runs if run.exists_at(self.timeline))
            return sorted(runs, key=lambda run: (run.created, run.id), reverse=True)

        return self.timeline.cached("runs", existing)

    def run(self, run_id: str) -> SimulatedRun:
        return found(next((run for run in self.runs() if run.id == int(run_id)), None))

    def attempt(self, run_id: str, number: str | None = None) -> Attempt:
        attempts = self.run(run_id).attempts_at(self.timeline)
        if number is None:
            return attempts[-1]
        return found(next((attempt for attempt in attempts if attempt.number == int(number)), None))

    def job(self, job_id: str) -> SimulatedJob:
        def by_id() -> dict[int, SimulatedJob]:
            return {job.id: job for run in self.scene.runs for each in run.attempts for job in each.jobs}

        job = found(self.timeline.cached("jobs by id", by_id).get(int(job_id)))
        if not job.attempt.run.exists_at(self.timeline) or job not in job.attempt.jobs_at(self.timeline):
            raise RefusalError
        return job

    def branch(self, name: str, owner: str | None = None) -> Commit | None:
        """Return the commit at the tip of a branch, which is in a fork if another `owner` is given."""
        fork = None if owner is None or owner.lower() == self.scene.owner.lower() else owner.lower()
        for pull in reversed(self.scene.pulls):
            if pull.branch == name and (pull.fork and pull.fork.lower()) == fork:
                return pull.tip_at(self.timeline)
        commits = () if fork else reversed(self.scene.branch_commits)
        return next(
            (each for each in commits if each.branch == name and self.timeline.reached(each.at)), None
        )

    def resolve(self, ref: str) -> Commit | None:
        """Return the commit that a pull request's ref, a branch, OWNER:BRANCH, a tag or a SHA names."""
        scene = self.scene
        if match := re.fullmatch(r"(?:refs/)?pull/(\d+)/head", ref):
            heads = (pull.head_at(self.timeline) for pull in scene.pulls if pull.number == int(match[1]))
            return next(heads, None)
        branch = scene.default_branch if ref == "HEAD" else re.sub("^(refs/)?heads/", "", ref)
        if commit := self.branch(branch):
            return commit
        if ":" in ref:
            return self.branch(ref.split(":")[-1], ref.split(":")[0])
        prefix = scene.tags.get(re.sub("^(refs/)?tags/", "", ref), ref).lower()
        if len(prefix) < 4:
            return None
        matches = [commit for sha, commit in scene.commits.items() if sha.startswith(prefix)]
        return matches[0] if len(matches) == 1 and self.timeline.reached(matches[0].at) else None

    def commit(self, ref: str) -> Commit:
        if commit := self.resolve(ref):
            return commit
        raise RefusalError(422, f"No commit found for SHA: {ref}")

    def ancestry(self, commit: Commit) -> list[Commit]:
        """Return the commit and its ancestors, newest first."""
        line = [commit]
        while line[-1].parent in self.scene.commits:
            line.append(self.scene.commits[line[-1].parent or ""])
        return line

    def log(self, commit: Commit) -> list[Commit]:
        """Return the commit and all of its ancestors, those of merged branches too, as `git log` does."""
        listed, waiting, seen = [], [commit], {commit.sha}
        while waiting:
            newest = max(waiting, key=lambda each: each.at)
            waiting.remove(newest)
            listed.append(newest)
            waiting += [self.scene.commits[sha] for sha in newest.parents if sha not in seen]
            seen.update(newest.parents)
        return listed


def found(item: T | None) -> T:
    """Return the item, or refuse the request with 404 if there is none."""
    if item is None:
        raise RefusalError
    return item
