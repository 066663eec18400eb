"""Workflow files, their matrices and the graph of a run's jobs."""
