"""The polling service: what to ask next, and when."""
