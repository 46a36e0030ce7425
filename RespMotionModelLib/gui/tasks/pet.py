"""The PET tab."""

from ... import options
from ...options.pet import GatedPetOptions
from ..controls import Button, Group, Note, Selector, Values
from .shared import (
    EXPORT,
    MODEL,
    REGISTRATION,
    SLICES,
    TRACK,
    VOLUME_NODES,
    VOLUMES,
    Controls,
    sample_button,
    series_selector,
)

CONTROLS: Controls = (
    Note("Correct PET frames for breathing, by navigator slices from the same time."),
    sample_button("pet", "volumes, navigator slices and PET frames"),
    series_selector("pet", "PET frames", "Short PET frames, whose times are their starts."),
    VOLUMES,
    MODEL,
    SLICES,
    Button(
        "correct_pet",
        "Correct PET",
        "Track if need be, bring each frame back to the reference, and average.",
        ("pet", "volumes|model", "slices|track"),
        True,
    ),
    Group(
        "Gated PET",
        Note("Correct gates by the motion of the Volumes above: a 4D-CT or 4D-MRI."),
        sample_button("gates", "a 4D-CT and PET gates"),
        series_selector("gates", "Gates", "The PET's respiratory gates, in order."),
        Values(GatedPetOptions),
        Button(
            "correct_gates",
            "Correct gates",
            "Register if need be, place each gate in the breath, bring it back to the reference, and average.",
            ("gates", "volumes"),
            True,
        ),
        folded=False,
    ),
    Group(
        "Results",
        Selector(
            "corrected_pet",
            "Corrected",
            VOLUME_NODES,
            "The corrected PET.",
            buttons=(Button("export_pet", "DICOM", "Write it with the source PET's SUV.", ("corrected_pet",)),),
        ),
        TRACK,
        Selector("attenuation", "Attenuation", VOLUME_NODES, "An attenuation map of the reference state."),
        Button(
            "move_attenuation", "Move it to each frame", "Make a map for each frame.", ("attenuation", "pet", "track")
        ),
        folded=False,
    ),
    Group("Timing", Values(options.PetOptions)),
    REGISTRATION,
    EXPORT,
)
