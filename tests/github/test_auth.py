import pytest

from ciwatch.github.auth import Credentials
from ciwatch.model.errors import AuthError

ALL = {
    name: f"from-{name}"
    for name in ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
}
NO_ENTERPRISE = {"GH_ENTERPRISE_TOKEN": "", "GITHUB_ENTERPRISE_TOKEN": ""}


def fake_gh(folder, script='echo "$1-$2$3=$4"', name="gh"):
    path = folder / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("cloud", "changes", "expected"),
    [
        (True, {}, "from-GH_TOKEN"),
        (True, {"GH_TOKEN": " "}, "from-GITHUB_TOKEN"),
        (True, {"GH_TOKEN": "pasted\n"}, "pasted"),
        (True, {"GH_TOKEN": "", "GITHUB_TOKEN": ""}, "auth-token--hostname=the.host"),
        (False, {}, "from-GH_ENTERPRISE_TOKEN"),
        (False, {"GH_ENTERPRISE_TOKEN": ""}, "from-GITHUB_ENTERPRISE_TOKEN"),
        (False, NO_ENTERPRISE, "auth-token--hostname=the.host"),
        (False, {**NO_ENTERPRISE, "CODESPACES": "true"}, "from-GITHUB_TOKEN"),
    ],
)
def test_tokens_come_in_ghs_order(tmp_path, cloud, changes, expected):
    fake_gh(tmp_path)
    assert Credentials("the.host", {"PATH": str(tmp_path), **ALL, **changes}, cloud).read().secret == expected


def test_gh_path_locates_gh(tmp_path):
    env = {"PATH": "", "GH_PATH": str(fake_gh(tmp_path, "echo found", name="other"))}
    assert Credentials("github.com", env).read().secret == "found"


@pytest.mark.parametrize("script", [None, "echo no token; exit 1", "true"])
def test_no_gh_or_no_login_means_no_token(tmp_path, script):
    if script:
        fake_gh(tmp_path, script)
    assert Credentials("github.com", {"PATH": str(tmp_path)}).read() is None


def test_an_unknown_host_gets_no_token_even_from_gh(tmp_path):
    fake_gh(tmp_path)
    credentials = Credentials("git.example", {"PATH": str(tmp_path), **ALL}, cloud=False, trusted=False)
    assert credentials.read() is None
    assert "GH_HOST=git.example" in credentials.advice


@pytest.mark.parametrize("token", ["s3cret\nmore", "s3cret more", "s3creté"])
def test_a_token_that_cannot_be_sent_is_refused_without_being_shown(token):
    with pytest.raises(AuthError, match="GH_TOKEN") as raised:
        Credentials("github.com", {"GH_TOKEN": token}).read()
    assert "s3cret" not in str(raised.value)


def test_no_repr_shows_the_token():
    credentials = Credentials("github.com", {"GH_TOKEN": "s3cret"})
    assert "s3cret" not in repr((credentials, credentials.read()))
