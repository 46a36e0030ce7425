"""Sorting slices, remodelling the fields, and synthetic 4-D images."""
