"""Watch GitHub Actions in the terminal. The command is public; the Python modules are not."""

__version__ = "0.2.0"
