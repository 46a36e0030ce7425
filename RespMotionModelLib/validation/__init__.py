"""Lung masks, measures of accuracy, and the leave-one-out test."""
