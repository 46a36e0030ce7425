"""Fitting a model to slices: the tracker, its alarm, the choice of plane, prediction and the live session."""
