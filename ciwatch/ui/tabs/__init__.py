"""The main screen's tabs. Each owns its view, its detail pane and its actions."""
