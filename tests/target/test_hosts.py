import pytest

from ciwatch.model.errors import UsageError
from ciwatch.simulator.scene import SimulatedToken
from ciwatch.target.hosts import api_url
from ciwatch.target.locate import locate
from tests.poll.watching import POLLING_ONLY, one_job_world

CLOUD, SERVER = "Bearer cloud", "Bearer server"
PULL = "acme/reactor/pull/1"
PUBLIC_API, CORP_API = "https://api.github.com", "https://git.corp.example/api/v3"
OVERRIDE = {"GITHUB_API_URL": "https://gateway.example/"}


@pytest.mark.parametrize(
    ("text", "repo", "env", "logins", "base", "authorization"),
    [
        (f"github.com/{PULL}", None, {}, [], PUBLIC_API, CLOUD),
        (f"github.com/{PULL}", None, {"GH_HOST": "git.corp.example"}, [], PUBLIC_API, CLOUD),
        (f"github.com/{PULL}", None, OVERRIDE, [], "https://gateway.example", CLOUD),
        (f"Acme.ghe.com/{PULL}", None, OVERRIDE, [], "https://api.acme.ghe.com", CLOUD),
        ("1", "acme/reactor", {"GH_REPO": "other/one"}, [], PUBLIC_API, CLOUD),
        ("1", None, {"GH_REPO": "https://github.com/acme/reactor.git"}, [], PUBLIC_API, CLOUD),
        ("acme/reactor#1", "other/one", {}, [], PUBLIC_API, CLOUD),
        ("1", "git.corp.example/acme/reactor", {}, [], CORP_API, SERVER),
        ("1", "acme/reactor", {"GH_HOST": "https://Git.Corp.example/"}, [], CORP_API, SERVER),
        ("acme/reactor#1", None, {}, ["git.corp.example"], CORP_API, SERVER),
        ("acme/reactor#1", None, {}, ["git.corp.example", "github.com"], PUBLIC_API, CLOUD),
        (f"git.corp.example/{PULL}", None, {}, ["github.com", "git.corp.example"], CORP_API, SERVER),
        (f"https://git.corp.example/{PULL}", None, {}, ["github.com"], CORP_API, None),
        ("git.corp.example/acme/reactor#1", None, {}, [], CORP_API, None),
        ("1", "https://git.corp.example/acme/reactor", {}, [], CORP_API, None),
        (f"https://github.com@git.corp.example/{PULL}", None, {}, [], CORP_API, None),
        (f"https://github.com.example/{PULL}", None, {}, [], "https://github.com.example/api/v3", None),
    ],
)
async def test_each_host_has_its_api_and_its_token(tmp_path, text, repo, env, logins, base, authorization):
    world = one_job_world()
    world.scene.tokens = {"cloud": SimulatedToken(), "server": SimulatedToken()}
    (tmp_path / "hosts.yml").write_text("".join(f"{host}:\n    user: mona\n" for host in logins))
    world.env |= {"GH_TOKEN": "cloud", "GH_ENTERPRISE_TOKEN": "server", "GH_CONFIG_DIR": str(tmp_path), **env}
    target = locate(world.checkout, world.env, text, repo)
    async with world.watcher(target) as watcher, await watcher.watch(target, POLLING_ONLY) as watch:
        await world.clock.settle()
        assert watch.board.verdict == "passed"
    assert {
        (each.origin + each.path.partition("/repos/")[0], each.headers.get("authorization"))
        for each in world.github.requests
    } == {(base, authorization)}


@pytest.mark.parametrize("url", ["http://127.0.0.1:8080", "http://localhost:8080/api", "http://[::1]:8080"])
def test_plain_http_is_for_loopback(url):
    assert api_url("github.com", {"GITHUB_API_URL": url}) == url


@pytest.mark.parametrize(
    "url",
    [
        "http://gateway.example",
        "http://localhost.example",
        "gateway.example",
        "https://a:b@c.example",
        "https://c.example:x",
    ],
)
def test_an_api_url_that_would_expose_the_token_is_refused(url):
    with pytest.raises(UsageError, match="GITHUB_API_URL"):
        api_url("github.com", {"GITHUB_API_URL": url})


@pytest.mark.parametrize(
    ("server", "host", "expected"),
    [
        ("https://git.example.com", "github.com", "https://api.github.com"),
        ("https://git.example.com", "git.example.com", "https://runner.example.com/api"),
        ("https://git.example.com", "other.example.com", "https://other.example.com/api/v3"),
        ("https://acme.ghe.com", "github.com", "https://api.github.com"),
        ("https://github.com", "github.com", "https://runner.example.com/api"),
        ("", "github.com", "https://runner.example.com/api"),
    ],
)
def test_a_runners_api_url_is_for_its_own_host_alone(server, host, expected):
    env = {"GITHUB_SERVER_URL": server, "GITHUB_API_URL": "https://runner.example.com/api"}
    assert api_url(host, env) == expected
