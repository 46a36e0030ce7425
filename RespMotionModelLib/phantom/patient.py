"""What a seed sets: the trees of the lungs and the liver, the bowel's loops and the mottle. Places are in LPS mm."""

import functools
from typing import NamedTuple

import numpy as np

from ..core.grid import Array, Grid
from . import anatomy
from .drawing import draw
from .mottle import make_mottle
from .trees import course, grow_tree
from .tubes import LUMEN, as_tubes, nearest_tubes

# Knots of x, y, z and radius.
_RIGHT_HILUM, _LEFT_HILUM = (-42, 4, 72, 7.5), (46, 12, 80, 7.5)
_RIGHT_VEIN, _LEFT_VEIN = (-38, 8, 48, 6.5), (44, 22, 52, 6.5)
_HEPATIC_VEIN, _PORTAL_VEIN = (-28, 26, -32, 6.5), (-48, 4, -82, 6.5)
_CARINA = (-2, 20, 104, 8.5)
_BESIDE_ARTERY = np.array([0.0, 1.6, 0.8, -0.2])  # from an artery's knot to its bronchus's, in radii
_GREAT_VESSELS = (
    (  # the aorta
        (10, -27, 45, 13), (-8, -30, 85, 15), (-4, -24, 128, 14), (18, 8, 138, 12.5), (26, 46, 122, 12),
        (25, 56, 70, 11.5), (20, 64, 0, 11), (12, 64, -80, 10), (10, 60, -180, 9), (8, 58, -290, 8),
    ),
    ((-4, -16, 128, 6), (-16, -10, 165, 5), (-24, -4, 190, 4), (-24, -4, 245, 4)),  # the carotid arteries
    ((10, -4, 134, 5), (18, -4, 170, 4), (24, -4, 195, 4), (24, -4, 245, 4)),
    ((20, -42, 44, 12), (21, -30, 84, 12), (24, -8, 90, 10), _LEFT_HILUM),  # the pulmonary arteries
    ((24, -16, 86, 9), (4, 2, 80, 9), _RIGHT_HILUM),
    ((4, 4, 44, 8), _RIGHT_VEIN),  # the pulmonary veins
    ((10, 6, 44, 8), _LEFT_VEIN),
    ((-18, -20, 35, 10), (-27, -12, 85, 9), (-21, -8, 140, 8), (-34, -14, 185, 6), (-38, -8, 245, 6)),  # venae cavae
    ((-14, -12, 10, 11), (-18, 16, -20, 11), (-22, 42, -80, 10), (-20, 52, -170, 10), (-16, 54, -290, 9)),
    ((80, 34, -78, 3.5), (40, 28, -125, 4), (-12, 10, -124, 6), _PORTAL_VEIN),  # the splenic and portal veins
    ((-20, 50, -160, 4), (-56, 42, -172, 3.5)),  # the renal veins
    ((-20, 48, -155, 4), (10, 32, -152, 4), (60, 42, -156, 3.5)),
)  # fmt: skip
_OESOPHAGUS = (2, 32, 245, 5), (4, 40, 110, 5), (0, 44, 20, 5), (10, 34, -36, 5.5), (44, 14, -52, 7)
_PANCREAS = (-14, -2, -150, 12), (4, -6, -124, 10), (44, 12, -112, 10), (74, 20, -104, 7)
_STOMACH = (68, 2, -46, 27), (72, -28, -78, 29), (40, -44, -122, 20), (0, -42, -128, 13), (-22, -22, -134, 8)
_GALLBLADDER = (-52, -16, -104, 5), (-60, -34, -116, 13), (-68, -50, -128, 12)
_UPPER_BOWEL = (
    (-22, -22, -134, 8), (-40, 4, -160, 9), (-20, 14, -190, 9), (24, 10, -176, 9), (44, -6, -140, 10),
    (84, -4, -134, 11), (84, -10, -176, 11), (50, -28, -158, 11), (20, -24, -160, 11), (-14, -30, -176, 11),
    (-60, -16, -172, 11), (-50, -20, -196, 11), (20, -16, -190, 11), (70, -24, -196, 11),
)  # fmt: skip
_COLON = (
    (-102, 8, -290, 17), (-108, 0, -200, 17), (-92, -36, -160, 15), (-40, -58, -180, 14), (30, -58, -178, 14),
    (92, -40, -145, 14), (114, -4, -118, 13), (114, 18, -170, 12), (106, 20, -290, 11),
)  # fmt: skip
_BRONCHIAL_GENERATIONS = 6
_LESION_MARGIN = 5.0  # mm
_SURVEY = Grid((56, 34, 72), (5.0, 5.0, 5.0), (-137.5, -82.5, -177.5))


class Patient(NamedTuple):
    """What `draw` needs. Tubes lie in two layers, so that a duct with its wall can run beside a vessel, or over it."""

    mottle: Array
    vessels: Array
    nearest_vessel: Array
    ducts: Array
    nearest_duct: Array


@functools.lru_cache(maxsize=6)  # of 8 MB each
def make_patient(seed: int) -> Patient:
    """Grow the anatomy of a seed."""
    random = np.random.default_rng([seed, 2])
    lungs, liver = (_SURVEY.points()[_survey() == tissue] for tissue in (anatomy.LUNG, anatomy.LIVER))
    right, left = lungs[lungs[:, 0] < 0], lungs[lungs[:, 0] > 0]

    def tree(root: tuple[float, ...], organ: Array, tips: int) -> list[Array]:
        return grow_tree(root, random.choice(organ, tips, replace=False) + random.uniform(-2, 2, (tips, 3)), random)

    arteries = tree(_RIGHT_HILUM, right, 1024), tree(_LEFT_HILUM, left, 1024)
    veins = tree(_RIGHT_VEIN, right, 1024) + tree(_LEFT_VEIN, left, 1024)
    hepatic = tree(_HEPATIC_VEIN, liver, 128) + tree(_PORTAL_VEIN, liver, 256)
    vessels = np.vstack(
        [
            as_tubes(np.vstack([*arteries[0], *arteries[1], *veins]), anatomy.LUNG_VESSEL),
            as_tubes(_clear_of_lesion(np.vstack(hepatic)), anatomy.LIVER_VESSEL),
            *(as_tubes(course(*knots), anatomy.BLOOD) for knots in _GREAT_VESSELS),
            as_tubes(course(*_COLON), anatomy.BOWEL),
            as_tubes(course(*_GALLBLADDER), anatomy.FLUID),
        ]
    )
    lesions = np.array([[(*centre, anatomy.LUNG_LESION_RADIUS)] * 2 for centre in anatomy.LUNG_LESION_CENTRES])
    ducts = np.vstack([*map(_airways, arteries), _trachea(), _gut(random), as_tubes(lesions, anatomy.LUNG_LESION)])
    return Patient(make_mottle(random), vessels, nearest_tubes(vessels), ducts, nearest_tubes(ducts))


def _clear_of_lesion(segments: Array) -> Array:
    """The segments that leave the liver's lesion an outline of its own."""
    along = np.linspace(segments[:, 0], segments[:, 1], 12)
    gaps = np.linalg.norm(along[..., :3] - anatomy.LESION_CENTRE, axis=-1) - along[..., 3] - anatomy.LESION_RADIUS
    return segments[gaps.min(axis=0) > _LESION_MARGIN]


def _trachea() -> Array:
    return as_tubes(course((0, 6, 245, 10), (0, 10, 170, 10), _CARINA), anatomy.GAS, anatomy.CARTILAGE, 0.2)


def _airways(arteries: list[Array]) -> Array:
    """A main bronchus, and the bronchi that run beside a lung's arteries."""
    segments = np.vstack(arteries[:_BRONCHIAL_GENERATIONS])
    segments += segments[..., 3:] * _BESIDE_ARTERY
    i, j, k = np.rint(_SURVEY.indices_at(segments[:, 1, :3])).astype(int).T
    in_lung = _survey().take(np.ravel_multi_index((k, j, i), _SURVEY.shape, mode="clip")) == anatomy.LUNG
    main = as_tubes(course(_CARINA, segments[0, 0]), anatomy.GAS, anatomy.CARTILAGE, 0.2)
    return np.vstack([main, as_tubes(segments[in_lung], anatomy.BRONCHUS, anatomy.BRONCHIAL_WALL, 0.27)])


def _gut(random: np.random.Generator) -> Array:
    """From the oesophagus to the colon, which holds pockets of gas. The small bowel winds to and fro."""
    across, back, height = np.arange(-70, 80, 29), (-46, -18, 8), (-208, -236, -264)
    rows = [[(x, y, z, 11) for x in across] for z in height for y in back]
    turns = np.array([row if n % 2 else row[::-1] for n, row in enumerate(rows)]).reshape(-1, 4)
    small = course(*_UPPER_BOWEL, *(turns + random.uniform(-1, 1, turns.shape) * (14, 12, 20, 2)))
    axis = course(*_COLON)[:, 0]
    lengths = np.append(0, np.cumsum(np.linalg.norm(np.diff(axis[:, :3], axis=0), axis=1)))
    pouches = np.column_stack([np.interp(np.arange(0, lengths[-1], 25), lengths, each) for each in axis.T])
    colon = as_tubes(np.stack([pouches * (1, 1, 1, 0.8)] * 2, axis=1), anatomy.CHYME)
    colon[random.random(len(colon)) < np.where(pouches[:, 1] < -20, 0.5, 0.15), LUMEN] = anatomy.GAS
    return np.vstack(
        [
            as_tubes(course(*_OESOPHAGUS), anatomy.MUSCLE),
            as_tubes(course(*_STOMACH), anatomy.CHYME, anatomy.BOWEL, 0.22),
            as_tubes(course(*_PANCREAS), anatomy.PANCREAS),
            as_tubes(small, anatomy.CHYME, anatomy.BOWEL, 0.35),
            colon,
        ]
    )


@functools.cache
def _survey() -> Array:
    """The tissue in each voxel of `_SURVEY`, in a patient without tubes."""
    tubes = as_tubes(np.empty((0, 2, 4)), anatomy.AIR)
    bare = Patient(make_mottle(np.random.default_rng(0)), *(tubes, nearest_tubes(tubes)) * 2)
    table, tissues = np.arange(len(anatomy.TISSUES), dtype=float), np.empty(_SURVEY.shape, np.float32)
    rows, at_rest = _SURVEY.size[1] * _SURVEY.size[2], np.zeros(4)
    draw(0, rows, _SURVEY.index_to_point, np.zeros((1, 3)), at_rest, *bare, table, 0.0, 1e-6, tissues)
    return tissues
