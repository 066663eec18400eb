"""The screen of one commit: its tabs, and the screens and dialogs that open from them."""
