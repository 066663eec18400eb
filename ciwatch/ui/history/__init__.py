"""The screen of a branch's history, with its tabs of commits and of flakes."""
