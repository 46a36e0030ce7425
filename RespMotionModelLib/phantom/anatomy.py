"""The phantom's tissues, their values in each contrast, and its lesions. Places are in LPS mm, at rest."""

from ..core.kernels.interpolation import lerp
from ..core.kernels.jit import inlined

# MRI; the navigator, in which blood is bright, as in balanced SSFP; CT in HU, in the portal phase of a contrast agent;
# PET's relative activity; attenuation in 1/cm at 511 keV.
_VALUES = {
    "air": (0, 0, -1000, 0, 0),
    "gas": (0, 0, -1000, 0, 0),
    "fat": (820, 900, -100, 0.4, 0.090),
    "muscle": (330, 210, 45, 0.7, 0.099),
    "cortical bone": (70, 50, 850, 0.4, 0.15),
    "marrow": (400, 300, 220, 0.9, 0.11),
    "cartilage": (280, 380, 95, 0.4, 0.102),
    "fluid": (150, 850, 10, 0.3, 0.096),
    "blood": (260, 820, 140, 1.8, 0.1),
    "myocardium": (470, 280, 70, 2.5, 0.099),
    "lung": (45, 30, -850, 0.35, 0.025),
    "lung vessel": (260, 560, 60, 1.2, 0.099),
    "bronchus": (0, 0, -1000, 0, 0),
    "bronchial wall": (260, 210, 20, 0.7, 0.099),
    "lung lesion": (340, 380, 30, 0.9, 0.099),
    "liver": (430, 320, 60, 2.0, 0.1),
    "liver vessel": (230, 740, 130, 1.8, 0.1),
    "spleen": (360, 390, 75, 1.7, 0.1),
    "pancreas": (450, 340, 70, 1.3, 0.099),
    "kidney": (400, 420, 120, 2.2, 0.099),
    "mesentery": (600, 560, -80, 0.6, 0.092),
    "bowel": (350, 300, 55, 1.2, 0.099),
    "chyme": (220, 690, 15, 0.8, 0.097),
    "lesion": (760, 640, 10, 16, 0.099),
}
TISSUES = tuple(_VALUES)
(
    AIR, GAS, FAT, MUSCLE, CORTICAL_BONE, MARROW, CARTILAGE, FLUID, BLOOD, MYOCARDIUM,
    LUNG, LUNG_VESSEL, BRONCHUS, BRONCHIAL_WALL, LUNG_LESION,
    LIVER, LIVER_VESSEL, SPLEEN, PANCREAS, KIDNEY, MESENTERY, BOWEL, CHYME, LESION,
) = range(len(TISSUES))  # fmt: skip

CONTRASTS = {
    name: tuple(values[column] for values in _VALUES.values())
    for column, name in enumerate(("mri", "navigator", "ct", "pet", "attenuation"))
}
"""Each tissue's value, in the order of `TISSUES`."""

ORGANS = {
    "body": tuple(range(GAS, len(TISSUES))),
    "lungs": (LUNG, LUNG_VESSEL, BRONCHUS, BRONCHIAL_WALL, LUNG_LESION),
    "liver": (LIVER, LIVER_VESSEL, LESION),
    "lesion": (LESION,),
}

LESION_CENTRE = (-68.0, 6.0, -32.0)
LESION_RADIUS = 6.0

LUNG_LESION_CENTRES = (
    (-125.1, 26.7, 1.3),
    (-59.7, 68.7, 11.4),
    (-101.7, -50.1, 53.5),
    (126.2, -24.1, -4.5),
    (83.7, 64.5, -0.4),
    (103.6, 40.4, 83.1),
)
"""Each leaves 5 mm of lung between itself and the chest wall."""
LUNG_LESION_RADIUS = 4.0


@inlined
def paint(under: float, over: float, distance: float, edge: float) -> float:
    """Lay a tissue where its signed `distance` is negative, with a soft border `edge` mm wide."""
    return lerp(under, over, min(max(0.5 - distance / edge, 0.0), 1.0))


@inlined
def paint_sheet(under: float, over: float, distance: float, thickness: float, edge: float) -> float:
    """Lay a sheet whose middle is `distance` away. One that is thinner than the border comes out fainter."""
    return lerp(under, over, max(min(0.5 + (0.5 * thickness - abs(distance)) / edge, thickness / edge, 1.0), 0.0))
