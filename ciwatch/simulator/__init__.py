"""A simulated GitHub and its scenes."""
