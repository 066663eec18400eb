"""The runners that ciwatch knows."""

from ciwatch.failures.runners import pytest

RUNNERS = {runner.name: runner for runner in (pytest.RUNNER,)}
