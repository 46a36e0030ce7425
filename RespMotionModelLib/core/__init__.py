"""Series, deformations, motions, geometry and progress."""
