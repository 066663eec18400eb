"""The endpoints of the simulated GitHub, and the bodies that they serve."""
