"""Writes to GitHub: re-run, cancel, approve, comment, update and merge."""
