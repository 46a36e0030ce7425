"""The panel's tabs. Each has its inputs, one main button that does every missing step, its results and settings."""

from . import belt, pet, planning, slices, synthesis, tracking, validation
from .shared import LOADING, Controls

# A saved scene has the open tab's place in this order.
TASKS: dict[str, tuple[str, Controls]] = {
    "tracking": ("Tracking", (*tracking.CONTROLS, LOADING)),
    "synthesis": ("Synthetic 4D", (*synthesis.CONTROLS, LOADING)),
    "planning": ("Planning", (*planning.CONTROLS, LOADING)),
    "pet": ("PET", (*pet.CONTROLS, LOADING)),
    "validation": ("Validation", (*validation.CONTROLS, LOADING)),
    "belt": ("Belt", (*belt.CONTROLS, LOADING)),
    "slices": ("Slices", (*slices.CONTROLS, LOADING)),
}
