"""Motion models, and fitting them to slices."""
