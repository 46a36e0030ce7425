"""Showing results in Slicer's views."""
