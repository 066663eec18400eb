"""The base classes of screens, tabs and dialogs, and the help. None of them knows of a watch."""
