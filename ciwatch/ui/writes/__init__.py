"""The keys that change something on GitHub: their questions, and the draft of a comment."""
