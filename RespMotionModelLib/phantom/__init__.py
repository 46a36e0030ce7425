"""A breathing thorax with known motion: the test object, and the sample data."""

from .breathing import Breathing
from .thorax import PAPER_SIZE, Phantom

__all__ = ["PAPER_SIZE", "Breathing", "Phantom"]
