"""A repository's past runs: one store that reads and keeps them, and pure views of what it has read.

`store.py` and `run_lists.py` are the store. `fetch/history.py` fills a `Records` from it, and `overview.py`
turns that into a `History`, with the help of the other modules.
"""
