"""Whose fault a failure is. A false excuse gets a regression merged, so every doubt gives `unknown`."""
