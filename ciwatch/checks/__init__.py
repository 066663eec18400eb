"""Turns a snapshot's runs and checks into the verdict. Nothing here knows of causes or blame."""
