"""The only code that speaks HTTP."""

import sys

# Wherever click is installed, importing httpx also imports its own command line, which takes as long again.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
