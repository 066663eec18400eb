"""The screen that lists pull requests."""
