"""Sends requests straight to a simulator, with no client in between."""

import json

from ciwatch.simulator.messages import HttpRequest
from tests.support.clock import FakeClock
from tests.support.simulator import Simulator

API = "https://api.github.com"


class GitHub:
    """A simulator on a fake clock, with short ways to send it requests."""

    def __init__(self, scene, **options):
        self.scene = scene
        self.clock = FakeClock()
        self.simulator = Simulator(scene, self.clock, **options)

    def at(self, seconds):
        self.clock.set(seconds)
        return self

    def get(self, path, token="demo", method="GET", body=b"", **headers):
        """Send a request. The path is below the repository, unless it is a whole URL."""
        url = path if "://" in path else f"{API}/repos/{self.scene.repository}{path}"
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = {"user-agent": "test", **headers, **({"authorization": f"Bearer {token}"} if token else {})}
        return self.simulator.handle(HttpRequest.to(url, method, headers.items(), body))

    def post(self, path, body=None, token="demo"):
        return self.get(path, token, "POST", json.dumps(body).encode() if body else b"")

    def json(self, path):
        response = self.get(path)
        assert response.status == 200, response.body
        return response.json()

    def every(self, path, key):
        items = []
        while path:
            response = self.get(path)
            items += response.json()[key]
            path = next_link(response)
        return items

    def run(self, run):
        body = self.json(f"/actions/runs/{run.id}")
        return body["run_attempt"], body["status"], body["conclusion"]

    def jobs(self, run):
        return {job["name"]: job for job in self.every(f"/actions/runs/{run.id}/jobs?per_page=100", "jobs")}

    def states(self, run):
        return {name: job["conclusion"] or job["status"] for name, job in self.jobs(run).items()}

    def download(self, path, **headers):
        return self.get(self.get(path).headers["location"], token=None, **headers)


def next_link(response):
    links = response.headers.get("link", "").split(", ")
    return next((link[1 : link.index(">")] for link in links if link.endswith('rel="next"')), None)


def post_graphql(simulator, query, variables):
    headers = {"authorization": "Bearer demo", "user-agent": "test"}
    body = json.dumps({"query": query, "variables": variables}).encode()
    return json.loads(
        simulator.handle(
            HttpRequest.to("https://api.github.com/graphql", "POST", headers.items(), body)
        ).read()
    )
