"""Every breathing signal: traces, the 1-D navigator, signals from slices, and their peaks and phases."""
