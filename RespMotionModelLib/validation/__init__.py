"""Measures of accuracy, and the reports that show them."""
