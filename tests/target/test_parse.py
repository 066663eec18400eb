import pytest

from ciwatch.model.errors import UsageError
from ciwatch.model.subject import Repository
from ciwatch.target.parse import ActionsPage, Target, parse_remote_url, parse_repository, parse_target

REACTOR = Repository("github.com", "acme", "reactor")
HOME = "https://github.com/acme/reactor"


@pytest.mark.parametrize(
    "text",
    [
        "acme/reactor#12",
        " acme/reactor #12 ",
        "github.com/acme/reactor#12",
        f"{HOME}/pull/12",
        f"{HOME}/pull/12/",
        f"{HOME}/pull/12/files",
        f"{HOME}/pull/12/checks",
        f"{HOME}/pull/12/commits/1a95462",
        f"{HOME}/pull/12/files?diff=split&w=1#diff-3f",
        f"{HOME}/pull/12#issuecomment-5",
        f"{HOME}/pull/12.diff",
        f"{HOME}/pull/12).",
        f"\t<{HOME}/pull/12>\n",
        "https://www.github.com/acme/reactor/pull/12",
        "www.github.com/acme/reactor/pull/12",
        "github.com/acme/reactor/pull/12",
        "http://github.com/acme/reactor/pull/12",
        "https://github.com:443/acme/reactor/pull/12",
        "HTTPS://GitHub.COM/acme/reactor/PULL/12",
        "https://api.github.com/repos/acme/reactor/pulls/12",
    ],
)
def test_pasted_pull_requests(text):
    assert parse_target(text, "github.com") == Target(REACTOR, pull=12)


@pytest.mark.parametrize(
    ("page", "fields"),
    [
        ("", {}),
        ("/actions", {"actions_page": ActionsPage()}),
        ("/actions/workflows/ci.yml?query=branch%3Anext", {"actions_page": ActionsPage("ci.yml", "next")}),
        ("/actions/runs/41000000001?pr=12", {"run": 41000000001}),
        ("/actions/runs/7/usage", {"run": 7}),
        ("/actions/runs/7/attempts/2", {"run": 7, "attempt": 2}),
        ("/actions/runs/7/job/9#step:4:120", {"run": 7, "job": 9}),
        ("/actions/runs/7/jobs/555", {"run": 7}),
        ("/runs/9?check_suite_focus=true", {"job": 9}),
        ("/pull/12/checks?check_run_id=9", {"pull": 12, "job": 9}),
        ("/commit/1A95462/checks", {"ref": "1a95462"}),
        ("/tree/fix/%2312", {"ref": "fix/#12", "ref_has_tail": True}),
        ("/commits/main/", {"ref": "main", "ref_has_tail": True}),
        ("/releases/tag/v1.0", {"ref": "v1.0", "ref_has_tail": True}),
    ],
)
def test_other_pages(page, fields):
    assert parse_target(HOME + page, "github.com") == Target(REACTOR, **fields)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("123", {"pull": 123}),
        (" #123 ", {"pull": 123}),
        ("1234567", {"pull": 1234567, "ref": "1234567"}),
        ("main", {"ref": "main"}),
        ("v1.2.3", {"ref": "v1.2.3"}),
        ("release-1.2/fix/crash", {"ref": "release-1.2/fix/crash"}),
        ("1a95462", {"ref": "1a95462"}),
    ],
)
def test_words(text, fields):
    assert parse_target(text, "github.com") == Target(**fields)


@pytest.mark.parametrize(
    "text",
    [
        "two words",
        "HEAD~1",
        "../../user",
        "caf\udce9",
        "\x1b[2J",
        f"{HOME}/issues/12",
        f"{HOME}/pull/twelve",
        "https://github.com/acme",
        "https://github.com/../../pull/1",
        "ftp://github.com/acme/reactor/pull/1",
        "https://[broken/acme/reactor/pull/1",
    ],
)
def test_what_is_no_target_gets_one_printable_sentence(text):
    with pytest.raises(UsageError, match="is not") as raised:
        parse_target(text, "github.com")
    assert str(raised.value).isprintable()


@pytest.mark.parametrize("parse", [parse_target, parse_repository])
@pytest.mark.parametrize(
    "text", ["https://mona:s3cret@github.com/acme", "https://github.com/acme?sig=s3cret"]
)
def test_a_credential_in_a_bad_url_is_not_echoed(parse, text):
    with pytest.raises(UsageError) as raised:
        parse(text, "github.com")
    assert '"https://github.com/acme"' in str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        "git@github.com:acme/reactor.git",
        "github.com:acme/reactor",
        "ssh://git@github.com:22/acme/reactor.git",
        "git+ssh://git@github.com/acme/reactor",
        "git+https://github.com/acme/reactor.git",
        "git://github.com/acme/reactor.git",
        "https://mona:token@github.com/acme/reactor.git/",
    ],
)
def test_every_spelling_of_a_remote(url):
    assert parse_remote_url(url) == REACTOR


@pytest.mark.parametrize(
    "url", ["/srv/git/reactor", "../acme/reactor", "file:///acme/reactor", "https://a.example/b/c/d"]
)
def test_remotes_that_are_not_githubs(url):
    assert parse_remote_url(url) is None
