"""A log on disk: index, steps and search."""
