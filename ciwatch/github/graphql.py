"""The GraphQL queries and mutations. Everything but merging works without them, with less."""

from typing import NamedTuple

JOB_HISTORY = """
query JobHistory($suites: [ID!]!, $name: String!) {
  nodes(ids: $suites) {
    ... on CheckSuite {
      id
      checkRuns(first: 20, filterBy: {checkName: $name, checkType: ALL}) {
        nodes { databaseId name status conclusion startedAt completedAt detailsUrl }
      }
    }
  }
}
"""

COMMIT_HISTORY = """
query CommitHistory($owner: String!, $name: String!, $start: String!) {
  repository(owner: $owner, name: $name) {
    object(expression: $start) { ... on Commit { history(first: 100) { nodes {
      oid messageHeadline committedDate
      author { name user { login } }
      parents(first: 2) { nodes { oid } }
      associatedPullRequests(first: 3) { nodes { number title merged baseRefName author { login } } }
    } } } }
  }
}
"""
ROLLUP_STATE = """
query RollupState($owner: String!, $name: String!, $sha: GitObjectID!) {
  repository(owner: $owner, name: $name) {
    object(oid: $sha) { ... on Commit { statusCheckRollup { state } } }
  }
}
"""

CONVERSATIONS = """
query Conversations($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved path line comments(first: 30) { totalCount nodes { author { login } body } } }
    }
  } }
}
"""

PULL_DETAILS = """
query PullDetails($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    body changedFiles additions deletions
    latestReviews(first: 50) { nodes { ...Review } }
    latestOpinionatedReviews(first: 50) { nodes { ...Review } }
    reviewRequests(first: 50) { nodes { requestedReviewer { ... on Actor { login } ... on Team { slug } } } }
  } }
}
fragment Review on PullRequestReview { state body author { login } commit { oid } }
"""

ENABLE_AUTO_MERGE = """
mutation EnableAutoMerge($input: EnablePullRequestAutoMergeInput!) {
  enablePullRequestAutoMerge(input: $input) { clientMutationId }
}
"""
DISABLE_AUTO_MERGE = """
mutation DisableAutoMerge($input: DisablePullRequestAutoMergeInput!) {
  disablePullRequestAutoMerge(input: $input) { clientMutationId }
}
"""
ENQUEUE = """
mutation Enqueue($input: EnqueuePullRequestInput!) {
  enqueuePullRequest(input: $input) { clientMutationId }
}
"""

_BASICS = """
  number title url state isDraft createdAt updatedAt mergeable reviewDecision
  viewerDidAuthor author { login }
  headRefName headRefOid headRepository { nameWithOwner }
  baseRefName baseRefOid repository { nameWithOwner defaultBranchRef { name } viewerPermission }
"""
_MERGING = """
  id mergeStateStatus isMergeQueueEnabled autoMergeRequest { enabledAt }
  repository {
    viewerDefaultMergeMethod mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed autoMergeAllowed
  }
  baseRef { refUpdateRule { requiresConversationResolution requiresLinearHistory } }
  viewerLatestReview { state commit { oid } }
  mergeQueueEntry { position headCommit { oid } }
  reviewRequests(first: 20) { nodes { requestedReviewer { ... on User { login } } } }
  latestOpinionatedReviews(first: 20, writersOnly: true) { nodes { state author { login } } }
  timelineItems(last: 30, itemTypes: [
    ADDED_TO_MERGE_QUEUE_EVENT, REMOVED_FROM_MERGE_QUEUE_EVENT, BASE_REF_CHANGED_EVENT,
    READY_FOR_REVIEW_EVENT
  ]) {
    nodes {
      __typename
      ... on RemovedFromMergeQueueEvent { createdAt reason beforeCommit { oid } }
      ... on BaseRefChangedEvent { createdAt }
      ... on ReadyForReviewEvent { createdAt }
    }
  }
"""
# The rollup keeps superseded failures and misses runs with no jobs. It tells that something changed,
# and how many checks a poll must have seen, but never the verdict.
_CHECK_COUNTS = """
  commits(last: 1) { nodes { commit {
    checkSuites { totalCount }
    statusCheckRollup { state contexts {
      checkRunCountsByState { state count } statusContextCountsByState { state count }
    } }
  } } }
"""
_FULL = f"fragment Pull on PullRequest {{ {_BASICS} {_MERGING} {_CHECK_COUNTS} }}"
# Without the fields that take GitHub long to work out.
_LIGHT = f"fragment Pull on PullRequest {{ {_BASICS} }}"

_OWN_PULLS = """
query OwnPulls($yours: String!, $asked: String!, $first: Int!, $listedAfter: String, $askedAfter: String) {
  viewer { login }
  listed: search(type: ISSUE, query: $yours, first: $first, after: $listedAfter) {
    total: issueCount pageInfo { hasNextPage endCursor } nodes { ...Pull }
  }
  asked: search(type: ISSUE, query: $asked, first: $first, after: $askedAfter) {
    total: issueCount pageInfo { hasNextPage endCursor } nodes { ...Pull }
  }
}
"""
_PULLS_OF_REPOSITORY = """
query RepositoryPulls($owner: String!, $name: String!, $asked: String!, $first: Int!, $listedAfter: String) {
  viewer { login }
  repository(owner: $owner, name: $name) {
    listed: pullRequests(
      states: OPEN, first: $first, after: $listedAfter, orderBy: {field: UPDATED_AT, direction: DESC}
    ) { total: totalCount pageInfo { hasNextPage endCursor } nodes { ...Pull } }
  }
  asked: search(type: ISSUE, query: $asked, first: 100) { nodes { ... on PullRequest { number } } }
}
"""
_ONE_PULL = """
query OnePull($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { ...Pull } }
}
"""


class ListQuery(NamedTuple):
    """A query for a list of pull requests, with all fields and with only the cheap ones."""

    full: str
    light: str


OWN_PULLS = ListQuery(_OWN_PULLS + _FULL, _OWN_PULLS + _LIGHT)
PULLS_OF_REPOSITORY = ListQuery(_PULLS_OF_REPOSITORY + _FULL, _PULLS_OF_REPOSITORY + _LIGHT)
ONE_PULL = _ONE_PULL + _FULL

QUERIES = (
    JOB_HISTORY,
    COMMIT_HISTORY,
    ROLLUP_STATE,
    CONVERSATIONS,
    PULL_DETAILS,
    ENABLE_AUTO_MERGE,
    DISABLE_AUTO_MERGE,
    ENQUEUE,
    ONE_PULL,
    *OWN_PULLS,
    *PULLS_OF_REPOSITORY,
)
