"""Finds the recordings, logs and job lists that are kept beside the checkout."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent: it holds other people's files", allow_module_level=True)
    return path
