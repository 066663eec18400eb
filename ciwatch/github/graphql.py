"""The GraphQL queries. Everything works without them, with less."""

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

ROLLUP_STATE = """
query RollupState($owner: String!, $name: String!, $sha: GitObjectID!) {
  repository(owner: $owner, name: $name) {
    object(oid: $sha) { ... on Commit { statusCheckRollup { state } } }
  }
}
"""

_BASICS = """
  number title url state isDraft createdAt updatedAt mergeable reviewDecision
  author { login }
  headRefName headRefOid headRepository { nameWithOwner }
  baseRefName baseRefOid repository { nameWithOwner defaultBranchRef { name } }
"""
_QUEUE = """
  mergeQueueEntry { position headCommit { oid } }
  timelineItems(last: 1, itemTypes: [ADDED_TO_MERGE_QUEUE_EVENT, REMOVED_FROM_MERGE_QUEUE_EVENT]) {
    nodes { ... on RemovedFromMergeQueueEvent { createdAt reason beforeCommit { oid } } }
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
# An unknown field fails a whole query, so an old Enterprise Server is asked for less and less.
_FRAGMENTS = tuple(
    f"fragment Pull on PullRequest {{ {fields} }}"
    for fields in (
        f"{_BASICS} mergeStateStatus {_QUEUE} {_CHECK_COUNTS}",
        f"{_BASICS} mergeStateStatus",
        _BASICS,
    )
)
_OWN_PULLS = """
query OwnPulls($yours: String!, $asked: String!) {
  viewer { login }
  listed: search(type: ISSUE, query: $yours, first: 100) { total: issueCount nodes { ...Pull } }
  asked: search(type: ISSUE, query: $asked, first: 100) { total: issueCount nodes { ...Pull } }
}
"""
_PULLS_OF_REPOSITORY = """
query PullsOfRepository($owner: String!, $name: String!, $asked: String!) {
  viewer { login }
  repository(owner: $owner, name: $name) {
    listed: pullRequests(states: OPEN, first: 100, orderBy: {field: UPDATED_AT, direction: DESC}) {
      total: totalCount nodes { ...Pull }
    }
  }
  asked: search(type: ISSUE, query: $asked, first: 100) { nodes { ... on PullRequest { number } } }
}
"""
_ONE_PULL = """
query OnePull($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { ...Pull } }
}
"""
# Each from the most that it asks for to the least.
OWN_PULLS, PULLS_OF_REPOSITORY, ONE_PULL = (
    tuple(query + fragment for fragment in _FRAGMENTS)
    for query in (_OWN_PULLS, _PULLS_OF_REPOSITORY, _ONE_PULL)
)

QUERIES = (JOB_HISTORY, ROLLUP_STATE, *OWN_PULLS, *PULLS_OF_REPOSITORY, *ONE_PULL)
