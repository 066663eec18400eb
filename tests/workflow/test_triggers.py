"""GitHub's filter patterns, and what keeps an event from starting a workflow."""

import pytest

from ciwatch.workflow.parser import parse_workflow_file
from ciwatch.workflow.triggers import Change, Exclusion, matches, why_excluded


@pytest.mark.parametrize(
    ("pattern", "yes", "no"),
    [
        ("*.js", "app.js .js", "src/app.js app.jsx"),
        ("**.js", "app.js src/js/app.js", "app.ts"),
        ("**/README.md", "README.md a/b/README.md", "aREADME.md a/xREADME.md"),
        ("docs/**/*.md", "docs/a.md docs/a/b/c.md", "a/docs/a.md docs/a.txt"),
        ("docs/*", "docs/a", "docs/a/b docs"),
        ("*.jsx?", "page.js page.jsx", "page.jsxx page.jsy"),
        ("v[12].[0-9]+", "v1.0 v2.123", "v3.0 v1. v1x0"),
        (r"a\*b", "a*b", "axb"),
        ("*a" * 40 + "b", "a" * 200 + "b", "a" * 200),
    ],
)
def test_patterns(pattern, yes, no):
    assert all(matches(pattern, name) for name in yes.split())
    assert not any(matches(pattern, name) for name in no.split())


def excluded(on, paths=("docs/a.md",), message="Fix", is_from_fork=False):
    (trigger,) = parse_workflow_file("ci.yml", f"on: {on}".encode()).triggers
    found = why_excluded(trigger, Change("main", "feature", is_from_fork, message, paths))
    return found and found.kind


@pytest.mark.parametrize(
    ("on", "change", "expected"),
    [
        ("pull_request", {}, None),
        ("{pull_request: {paths: ['src/**']}}", {}, Exclusion.PATH_FILTER),
        ("{pull_request: {paths: ['src/**']}}", {"paths": ("docs/a.md", "src/a.py")}, None),
        ("{pull_request: {paths: ['src/**']}}", {"paths": None}, None),
        ("{pull_request: {paths: ['Docs/**']}}", {}, None),
        ("{pull_request: {paths: ['{src,docs}/**']}}", {}, None),
        ("{pull_request: {paths: ['**', '!docs/**']}}", {}, Exclusion.PATH_FILTER),
        ("{pull_request: {paths: ['**', '!docs/**', '**.md']}}", {}, None),
        ("{pull_request: {paths-ignore: ['**.md']}}", {}, Exclusion.PATH_FILTER),
        ("{pull_request: {paths-ignore: ['**.md']}}", {"paths": ("a.md", "a.py")}, None),
        ("{pull_request: {branches: [main]}}", {}, None),
        ("{pull_request: {branches: [feature]}}", {}, Exclusion.BRANCH_FILTER),
        ("{pull_request: {branches-ignore: main}}", {}, Exclusion.BRANCH_FILTER),
        ("{pull_request: {types: [labeled]}}", {}, Exclusion.TYPES),
        ("{pull_request: {types: [opened, synchronize]}}", {}, None),
        ("{push: {branches: [main]}}", {}, Exclusion.BRANCH_FILTER),
        ("{push: {tags: ['v*']}}", {}, Exclusion.ONLY_TAGS),
        ("push", {"is_from_fork": True}, Exclusion.FORK),
        ("pull_request", {"message": "Fix\n\nwip [skip ci]"}, Exclusion.SKIP_MARKER),
        ("pull_request", {"message": "Fix\n\n\nskip-checks:true"}, Exclusion.SKIP_MARKER),
        ("pull_request", {"message": "Explain skip-checks: true"}, None),
        ("pull_request_target", {"message": "[skip ci]"}, None),
    ],
)
def test_only_a_filter_that_surely_does_not_match_excludes(on, change, expected):
    assert excluded(on, **change) is expected
