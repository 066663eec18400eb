"""A repository's past runs: one store that reads and keeps them, and pure views of what it has read.

`store.py` and `run_lists.py` are the store. `fetch/history.py` fills a `Records` from it, and `overview.py`
turns that into a `History`, with the help of the other modules.

Runs are listed by ranges of dates, which are split where one passes GitHub's cap of 1,000. Each range is
cached with its ETag, so reading it again is free until one of its runs is re-run. A green run's jobs are read
only where a failure is followed into it. Logs are read for present failures first, and then for re-runs.

A test is followed by its name, a step's error by its text (a compiler's, for each file), and anything else by
the failed step or the timeout. A job that only reports another's failure is left out.
"""
