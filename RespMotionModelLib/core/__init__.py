"""Series, deformations, geometry, errors, progress and the kernels that the methods share."""
