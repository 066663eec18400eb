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

QUERIES = (JOB_HISTORY,)
