"""Puts a branch's commits in order, and tells which came between two of them."""

from collections.abc import Collection, Iterator, Mapping
from itertools import takewhile

from ciwatch.model.branches import BranchCommit, first_parents


def commits_of_branch(
    commits: Mapping[str, BranchCommit], tip: str, since: float, tested: Collection[str]
) -> tuple[BranchCommit, ...]:
    """Return the commits that changed the branch since that time, newest first. The tip is always one.

    A merge commit stands for the commits that it brought. Of those, only the `tested` are listed, since a
    run on the branch shows that they were once its tip.
    """
    line = list(first_parents(commits, tip))
    # A commit's date may be long before it was pushed, so its runs count too.
    in_span = (index for index, each in enumerate(line) if each.committed_at >= since or each.sha in tested)
    seen = {commit.sha for commit in line}
    result = []
    for commit in line[: max(in_span, default=0) + 1]:
        result.append(commit)
        for parent in commit.parents[1:]:
            merged = list(takewhile(lambda each: each.sha not in seen, first_parents(commits, parent)))
            seen.update(each.sha for each in merged)
            result += [each for each in merged if each.sha in tested]
    return tuple(result)


def shas_between(commits: Mapping[str, BranchCommit], good: str, bad: str) -> set[str]:
    """Return the commits that `bad` holds and `good` does not, as `git log good..bad` does."""
    return set(_ancestors(commits, bad, stop_at=set(_ancestors(commits, good, stop_at=()))))


def _ancestors(commits: Mapping[str, BranchCommit], sha: str, stop_at: Collection[str]) -> Iterator[str]:
    waiting, seen = [sha], {sha}
    while waiting:
        sha = waiting.pop()
        if sha in commits and sha not in stop_at:
            yield sha
            waiting += [parent for parent in commits[sha].parents if parent not in seen]
            seen.update(commits[sha].parents)
