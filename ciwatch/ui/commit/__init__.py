"""The screen of one commit: its tabs, and the dialogs that open from them."""
