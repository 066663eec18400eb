"""The log viewer, and the screens that show logs, search them or list failed tests."""
