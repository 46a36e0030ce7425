"""The module's panel. Until a job runs, it imports neither numba nor the methods."""
