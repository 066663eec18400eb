"""The only code that speaks HTTP.

`retry.py` has the pauses between retries, and `quota.py` the limits on spending. A failed read is retried at
once, and then after pauses that grow from 2 s to a minute. A write is never retried. `retry-after` and
`x-poll-interval` are obeyed. A secondary limit that names no time pauses every request for a minute, doubling
up to 15 minutes. GraphQL's limits pause only GraphQL.

The cache's keys are hashed with the token and the host. A stored answer is used only after GitHub has said
that it is unchanged. What was derived from finished jobs is used as it is, but only by the code that made it,
so logs are read again after an upgrade.
"""

import sys

# Wherever click is installed, importing httpx also imports its own command line, which takes as long again.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
