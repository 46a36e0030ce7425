"""A motion model, and its reference volume, straight from unsorted slices."""
