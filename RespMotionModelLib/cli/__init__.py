"""The `respmotion` command."""
