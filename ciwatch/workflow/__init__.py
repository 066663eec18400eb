"""Workflow files, their matrices and the graph of a run's jobs.

`parser` reads a file into `definitions`, using `expansion` and `expressions` to predict each job's name.
`graph` matches those to the jobs that GitHub lists, and `matrix` groups the jobs for the grid.
"""
