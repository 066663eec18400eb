"""The log viewer, and the screens that show a log or a report's tests without needing a watch."""
