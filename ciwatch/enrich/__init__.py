"""Slower look-ups that add detail to a snapshot."""
