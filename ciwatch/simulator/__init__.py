"""A simulated GitHub for `--demo`, the tests and the benchmarks.

A `scene` describes a repository over time. `simulator` answers HTTP requests from it through the endpoints
in `api`, and `transport` connects an httpx client. The demo's scenes are in `scenes`.
"""
