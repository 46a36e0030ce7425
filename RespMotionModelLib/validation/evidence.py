"""What the images say of a frame's motion, and how far a field is from that.

The evidence is gathered without the field that it will test, so one frame's evidence serves any number of fields.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import scipy

from ..core.body import box_around, find_body
from ..core.deformation import Deformation
from ..core.grid import Array, Grid
from ..core.images import checked_view, intensity_range, thinned
from ..core.kernels.filters import shrink, smooth
from ..core.kernels.inversion import inverse_field
from ..core.kernels.jacobian import jacobian
from ..core.kernels.warping import resample, resample_field, sample, warp
from ..core.motion import Motion
from ..registration.engine import Registration
from .features import Features

FEWEST_FEATURES = 6
MOST_UNMATCHED = 70.0  # per cent of a region; vessels that leave a plane come to 50
MOST_FEATURE_MISS = 10.0  # mm

_REGION_WIDTH = 22.0  # mm; the diameter of the balls over which a regional error is taken
_UNMATCHED_BLUR = 7.5  # mm; the sigma of the regions whose unmatched share is taken
_WORST_FEATURES = 4  # so many must contradict a field, since three can match the next vertebra and support each other
_WITHIN_PATCH = np.array(list(product((0.0, -10.0, 10.0), repeat=3)))  # mm from its centre, which is first
_SPACING = {"volume": 2.5, "planes": 1.5}  # mm, at which the images are compared
_MARGIN = 35.0  # mm around the body that are kept
_REVERSE_VOXELS = 500_000
_NODE_SPACING = 5.0  # mm between the points at which fields are compared
_MOVING_SHARE, _FEWEST_MOVING = 0.1, 10  # of the points, those that count as where the tissue moves
_BALLS_AT_ONCE = 1000
_WINDOW = 7.0  # mm; the sigma of the local NCC
_FLOOR = 0.01  # of the intensity range; the least local SD
_GOOD_NCC = 0.7  # above which the reverse registration counts as evidence
_OWN_ERROR = 0.25  # of the motion at a place; the reverse registration is less sure where tissue moves far
_BETTER = 2.0  # the evidence prevails over a field whose 1 - NCC is this many times its own
_CHANCE = 0.02  # of NCC, which a registration gains by fitting the noise
_TISSUE_PERCENTILE = 60  # of the body's brightness, which stands for soft tissue
_BRIGHT, _DARK = 0.7, 0.5  # of that
_SLIDE_BLUR = 5.0  # mm; the sigma that smooths out the steps which a grid cuts into a sliding surface


class Findings(NamedTuple):
    """A field's figures by name, the LPS point where it departs most from the evidence, and by how many mm."""

    figures: dict[str, float]
    place: Array
    distance: float


class Examiner:
    """What the frames of a motion share. Its methods may run on several threads."""

    def __init__(self, motion: Motion) -> None:
        full = Grid.of(motion.reference)
        self._coarse = full.coarsened(_SPACING["volume" if full.plane_axis is None else "planes"])
        voxels = shrink(checked_view(motion.reference), self._coarse.shape)
        body = find_body(voxels, self._coarse)
        region = resample(*body, self._coarse) > 0.5
        if motion.region is not None and motion.region.any():
            limited = region & (resample(motion.region, motion.grid, self._coarse) > 0.5)
            region = limited if limited.any() else region
        self._box, self.grid = box_around([(region, self._coarse)], self._coarse, _MARGIN)
        self.reference = np.ascontiguousarray(voxels[self._box])
        self.features = Features(self.reference, self.grid, region[self._box])
        self.nodes = self.grid.coarsened(_NODE_SPACING)
        inside = resample(region, self._coarse, self.nodes)
        self.body = inside >= 0.5 * inside.max()
        self.points = self.nodes.points()
        self.free = (np.arange(3) != full.plane_axis)[::-1]
        self.inner = scipy.ndimage.minimum_filter(np.ones_like(self.body), 1 + 4 * self.free, mode="constant")
        """The nodes away from the border, where tissue comes into view and leaves it."""
        low, high = intensity_range(self.reference)
        self._floor = np.float32((_FLOOR * (high - low)) ** 2 + 1e-20)
        self._mean, self._variance = self._moments(self.reference)
        self._brightness = self._relative(self.reference)

    def shrunk(self, voxels: Array) -> Array:
        return np.ascontiguousarray(shrink(voxels, self._coarse.shape)[self._box])

    def registered_back(self, frame: Array) -> Deformation:
        """From the frame to the reference, registered from rest."""
        if np.array_equal(frame, self.reference):
            return Deformation(np.zeros((*self.nodes.shape, 3), np.float32), self.nodes)
        small = self.grid
        while small.count > _REVERSE_VOXELS and self.grid.plane_axis is None:
            small = self.grid.coarsened(1.1 * min(small.spacing))
        fixed, moving = shrink(frame, small.shape), shrink(self.reference, small.shape)
        registration = Registration(fixed, small)
        return Deformation(registration.fit(moving), registration.nodes)

    def in_plane(self, shifts: Array) -> Array:
        """Displacements without the part that separate planes cannot show."""
        if self.grid.plane_axis is None:
            return shifts
        normal = self.grid.axes[:, self.grid.plane_axis].astype(np.float32)
        return shifts - (shifts @ normal)[..., None] * normal

    def brought_back(self, frame: Array, field: Array) -> Array:
        return warp(frame, self.grid, self.grid, field, self.nodes)

    def in_view(self, field: Array) -> Array:
        """The nodes of the body that a field keeps within the images."""
        return self.body & self.grid.contains(self.points + field)

    def unmatched(self, back: Array, field: Array) -> Array:
        """The share of the region around each node, in per cent, that is tissue in one image and dark in the other.

        Registration evens out local brightness, so it can leave lung over liver, and do so both ways alike.
        """
        brightness = self._relative(back)
        high, low = np.maximum(brightness, self._brightness), np.minimum(brightness, self._brightness)
        apart = self.in_view(field) & (high > _BRIGHT) & (low < _DARK * np.minimum(high, 1))
        return 100 * self.blurred(apart, _UNMATCHED_BLUR)

    def _relative(self, voxels: Array) -> Array:
        """The brightness at each node, from 0 for air to 1 for soft tissue."""
        values = shrink(voxels, self.nodes.shape)
        air, tissue = np.percentile(thinned(values), 2), np.percentile(thinned(values[self.body]), _TISSUE_PERCENTILE)
        return (values - air) / max(tissue - air, np.sqrt(self._floor))

    def local_ncc(self, back: Array) -> Array:
        """At each node, how well a frame that was brought back matches the reference."""
        mean, variance = self._moments(back)
        return (self._local(back * self.reference) - mean * self._mean) / np.sqrt(variance) / np.sqrt(self._variance)

    def blurred(self, values: Array, sigma: float) -> Array:
        """Values at the nodes, smoothed by `sigma` mm within the planes or the volume."""
        return smooth(values, sigma * self.free / np.array(self.nodes.spacing[::-1]))

    def _local(self, values: Array) -> Array:
        return smooth(values, _WINDOW * self.free / np.array(self.grid.spacing[::-1]), self.nodes.shape)

    def _moments(self, voxels: Array) -> tuple[Array, Array]:
        mean = self._local(voxels)
        return mean, np.maximum(self._local(voxels * voxels) - mean * mean, 0) + self._floor


class Evidence:
    """One frame's matched features, and its registration the other way."""

    def __init__(self, examiner: Examiner, voxels: Array) -> None:
        self._examiner, self._voxels = examiner, examiner.shrunk(voxels)
        self._matches = examiner.features.find(self._voxels)
        self._back = examiner.registered_back(self._voxels)
        self._reverse = inverse_field(self._back.field, self._back.grid, examiner.nodes)
        self._reverse_ncc = examiner.local_ncc(examiner.brought_back(self._voxels, self._reverse))
        self._known = examiner.in_view(self._reverse) & (self._reverse_ncc > _GOOD_NCC)
        still = np.zeros_like(self._reverse)
        self._uncorrected_regional_error = float(self._regional_errors(self._voxels, still)[0].max())
        self._uncorrected_unmatched = float(examiner.unmatched(self._voxels, still).max())
        self._uncorrected_misses = self._feature_misses(self._voxels, np.zeros((1, 1, 3)))

    def carried(self, voxels: Array, grid: Grid, target: Grid) -> Array:
        """Voxels of the reference state as they lie in the frame, according to the registration the other way."""
        return warp(voxels, grid, target, self._back.field, self._back.grid)

    def test(self, deformation: Deformation) -> Findings:
        """Hold a field against the evidence. A figure that could not be taken is left out."""
        examiner, matches = self._examiner, self._matches
        field = examiner.in_plane(resample_field(deformation.field, deformation.grid, examiner.nodes))
        back = examiner.brought_back(self._voxels, field)
        unmatched = examiner.unmatched(back, field)
        figures = {
            "features": len(matches.points),
            "unmatched_percent": float(unmatched.max()),
            "uncorrected_unmatched_percent": self._uncorrected_unmatched,
            "least_smoothed_jacobian": float(
                examiner.blurred(jacobian(field, examiner.nodes), _SLIDE_BLUR)[examiner.body].min()
            ),
        }
        regional, suspicion = self._regional_errors(back, field)
        if self._known.any():
            figures |= _where_it_moves("inverse_consistency_mm", field[self._known], self._reverse[self._known])
            figures["regional_error_mm"] = float(regional.max())
            figures["uncorrected_regional_error_mm"] = self._uncorrected_regional_error
        doubt = regional + suspicion + unmatched * (unmatched > MOST_UNMATCHED)
        worst = np.unravel_index(np.argmax(np.where(examiner.body, doubt, -1)), doubt.shape)
        place, distance = examiner.points[worst], _length(field[worst] - self._reverse[worst])
        if len(matches.points) >= FEWEST_FEATURES:
            within = matches.points + _WITHIN_PATCH[:, None]
            claimed = examiner.in_plane(sample(deformation.field, deformation.grid, within))
            misses = self._feature_misses(back, claimed)
            figures |= _where_it_moves("feature_error_mm", claimed[0], matches.shifts)
            figures["worst_features_mm"] = float(np.sort(misses)[-_WORST_FEATURES])
            figures["uncorrected_worst_features_mm"] = float(np.sort(self._uncorrected_misses)[-_WORST_FEATURES])
            if figures["worst_features_mm"] > max(MOST_FEATURE_MISS, regional.max()):
                place, distance = matches.points[misses.argmax()], misses.max()
        return Findings(figures, place, float(distance))

    def _feature_misses(self, back: Array, claimed: Array) -> Array:
        """The field's least distance from each match within its patch, or 0 if it fits that patch about as well.

        `claimed` is [place, patch, 3]. A patch that lies across a slide may follow either side.

        Still tissue that is drawn along with the organs shows only here, since the reverse registration errs alike.
        """
        matches = self._matches
        own_ncc = self._examiner.features.ncc_in_place(back, matches.patches)
        return _length(claimed - matches.shifts).min(axis=0) * (1 - own_ncc > _BETTER * (1 - matches.ncc) + _CHANCE)

    def _regional_errors(self, back: Array, field: Array) -> tuple[Array, Array]:
        """Around each node, the median and a mean of the distance from the reverse registration.

        A distance counts only where that registration fits the images well, and clearly better than the field does,
        and only if it is beyond that registration's own error.
        The mean gives a little weight to the others, so that it has a largest value in a good field too.
        """
        examiner, known = self._examiner, self._known
        beaten = known & (1 - examiner.local_ncc(back) > _BETTER * (1 - self._reverse_ncc) + _CHANCE)
        distances = _distances(field, self._reverse, examiner.free)
        beaten &= distances > _OWN_ERROR * _length(self._reverse)
        candidates = examiner.body & examiner.inner & (examiner.blurred(beaten, _REGION_WIDTH / 4) > 0.3)
        medians = _ball_medians(distances * beaten, candidates, examiner)
        return medians, examiner.blurred(distances * (beaten + np.float32(0.1) * known), _WINDOW) * examiner.inner


def _distances(field: Array, other: Array, free: Array) -> Array:
    """From `other` at each node to the field there or at a neighbour, since neither can place a slide more exactly."""
    field, other = (np.moveaxis(each, -1, 0).copy() for each in (field, other))
    squares = np.square(field - other).sum(axis=0)
    for axis in np.flatnonzero(free):
        first, second = ((..., part, *(slice(None),) * (2 - axis)) for part in (np.s_[:-1], np.s_[1:]))
        for here, there in ((first, second), (second, first)):
            np.minimum(squares[here], np.square(field[there] - other[here]).sum(axis=0), out=squares[here])
    return np.sqrt(squares)


def _ball_medians(values: Array, wanted: Array, examiner: Examiner) -> Array:
    """The median in a ball around each wanted node, and 0 at the others. What is beyond the grid counts as 0."""
    steps = np.array(examiner.nodes.spacing[::-1])
    reach = (_REGION_WIDTH / 2 // steps * examiner.free).astype(int)
    offsets = np.argwhere(np.ones(2 * reach + 1, bool))
    offsets = offsets[_length((offsets - reach) * steps) <= _REGION_WIDTH / 2]
    padded, medians = np.ascontiguousarray(np.pad(values, np.c_[reach, reach])), np.zeros_like(values)
    strides = np.array(padded.strides) // padded.itemsize
    starts, within = np.argwhere(wanted) @ strides, offsets @ strides
    blocks = np.array_split(starts, 1 + len(starts) // _BALLS_AT_ONCE)
    middle = len(within) // 2  # a ball has an odd number of nodes
    medians[wanted] = np.concatenate(
        [np.sort(padded.take(block[:, None] + within))[:, middle].copy() for block in blocks]
    )
    return medians


def _length(vectors: Array) -> Array:
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2 + vectors[..., 2] ** 2)


def _where_it_moves(name: str, claimed: Array, found: Array) -> dict[str, float]:
    """The median error with the field and without it, over the tenth of the points that move most by both accounts."""
    count = max(round(_MOVING_SHARE * len(found)), _FEWEST_MOVING)
    travel = _length(claimed) + _length(found)
    farthest = np.flatnonzero(travel >= np.sort(travel)[-count:][0])  # so that the slow, stable sort has few to order
    moving = farthest[np.argsort(travel[farthest], kind="stable")[-count:]]
    return {
        name: float(np.median(_length(claimed[moving] - found[moving]))),
        f"uncorrected_{name}": float(np.median(_length(found[moving]))),
    }
