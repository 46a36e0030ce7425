"""Compiled kernels that the methods share, and how they are compiled and threaded."""
