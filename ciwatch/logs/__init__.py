"""A log on disk: index, steps, search and the excerpt."""
