"""Frozen values that every layer shares. Times are seconds since the epoch, by GitHub's clock."""
