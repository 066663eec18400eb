import pytest

from ciwatch.github import parsing
from ciwatch.github.fields import Fields
from ciwatch.model.rules import RequiredCheck

SHA = "a" * 40


@pytest.mark.parametrize(
    "stamp", ["2023-02-17T16:03:47Z", "2023-02-17T16:03:47.000Z", "2023-02-17T17:03:47.000+01:00"]
)
def test_every_spelling_of_a_time(stamp):
    assert Fields({"at": stamp}).time("at") == 1676649827


@pytest.mark.parametrize("stamp", [None, "", "yesterday", 5, "0001-01-01T00:00:00Z"])
def test_what_is_no_time(stamp):
    assert Fields({"at": stamp}).time("at") is None


@pytest.mark.parametrize("junk", [None, 1.5, True, [None], {"id": []}])
def test_only_the_identity_is_indispensable(junk):
    names = "name status conclusion steps labels html_url started_at app output check_suite state context"
    more = "repository head_repository pull_requests run_attempt workflow_id"
    fields = Fields({**dict.fromkeys(f"{names} {more}".split(), junk), "id": 2**40, "head_sha": SHA})
    for parse in (parsing.parse_job, parsing.parse_check, parsing.parse_status, parsing.parse_run):
        assert (parse(fields).id, parse(fields).state) == (2**40, "unknown")
        with pytest.raises(ValueError, match="no id"):
            parse(Fields({"id": junk}))


def test_text_loses_its_control_codes_and_links_must_be_web_links():
    hostile = {"context": "a\x1b[2J\x1b]0;x\x07b\u202e\nc", "target_url": "file:///tmp/page"}
    status = parsing.parse_status(Fields({"id": 1, **hostile}))
    assert (status.name, status.url) == ("ab c", "")


def test_a_deleted_fork_leaves_a_pull_request_readable():
    pull = parsing.parse_pull(Fields({"number": 3, "head": {"sha": SHA, "repo": None}, "mergeable": None}))
    assert (pull.number, pull.head_repository, pull.conflicted) == (3, "", False)


@pytest.mark.parametrize(
    ("level", "expected"),
    [("everyone", (RequiredCheck("a", 7), RequiredCheck("b"), RequiredCheck("c"))), ("off", ())],
)
def test_classic_protection(level, expected):
    checks = [{"context": "a", "app_id": 7}, {"context": "b", "app_id": -1}]
    required = {"enforcement_level": level, "contexts": ["a", "b", "c"], "checks": checks}
    branch = Fields({"name": "main", "protection": {"required_status_checks": required}})
    assert parsing.parse_protection(branch).checks == set(expected)
