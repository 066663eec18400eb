"""The widgets that several features share. They draw what they are given and never fetch."""
