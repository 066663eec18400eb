"""Writes to GitHub: re-run, cancel and approve."""
