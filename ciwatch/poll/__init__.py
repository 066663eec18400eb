"""The polling service: what to ask next, and when.

GitHub's answers can be late, partial or stale, so the poller trusts them only as follows:

- A source is unreadable once GitHub itself has twice refused it to a token that never read it. A refusal from
  a proxy, or of a source that was read before, is a failure. So is a list that disagrees with its own total
  or summary.
- An answer that names a commit which the head has left is believed only when two polls in a row name it.
- Every poll that may pass reads the pull request itself, whose base may have changed. GitHub's word for an
  unreadable source must come from that same poll.
- A run is forgotten only when the list omits it and the run itself has answered 404 for a minute. The poller
  never steps back to an earlier attempt, and looks up any run that only a check run mentions. With a token it
  confirms each run's end with the run itself.

A failed poll is not retried: the next one comes at the usual pace. Reviews and the merge queue are read when
the merge state changes, on `r`, and every 150 s. That becomes ten minutes while checks run, and 20 s in the
queue and just after they end. A merge state that GitHub is still working out is asked for again within
seconds.
"""
