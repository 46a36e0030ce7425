"""The tracker's result for one moment."""

from dataclasses import dataclass, field
from functools import cached_property

from numpy.typing import ArrayLike

from ..core.deformation import Deformation
from ..core.grid import Array, as_points
from .basis import Basis
from .state import State
from .target_fit import share_of_shift


@dataclass(frozen=True, eq=False)
class Estimate:
    """The motion at one moment. `Tracker.update` makes one.

    Attributes:
        weights: One for each mode, in mm of RMS motion.
        drift: The shift of the whole patient, as (3,) in LPS mm.
        ncc: The slice's correlation with the model's prediction of it, from -1 to 1.
        uncertainty: The expected error in mm: of the target, or without one the mean over the body.
        applicable: Whether the estimate can be used, by the tracker's rule. False is the alarm.
        time: The slice's time in seconds, or None.
        start: The clock of the slice's series, as for a `Series`.
        shift: How far the target lies from where the model puts it, as (3,) in LPS mm. None without a target.
        seen: Whether the slice showed the target. If not, its position is inferred from the model and the last shift.
        reason: Why the alarm sounded, in a few words; else empty.
    """

    weights: Array
    drift: Array
    ncc: float
    uncertainty: float
    applicable: bool
    time: float | None
    _basis: Basis = field(repr=False)
    start: float | None = None
    shift: Array | None = None
    seen: bool = False
    reason: str = ""
    _target: Array | None = field(default=None, repr=False)

    @cached_property
    def deformation(self) -> Deformation:
        """From the reference to this moment, with the drift and the target's own shift."""
        basis = self._basis
        return basis.deformation(State(self.weights, self.drift), self._own_motion(basis.nodes))

    def move_points(self, points: ArrayLike) -> Array:
        """As `deformation.move_points`, without making the whole field. They differ only where that had a fold.

        Args:
            points: (n, 3) points of the reference, in LPS mm.

        Returns:
            Where that tissue is at this moment, as (n, 3) in LPS mm.

        Raises:
            RespMotionError: If the points are not rows of three finite numbers.
        """
        start = as_points(points)
        moved, own = self._basis.move_points(State(self.weights, self.drift), start), self._own_motion(start)
        return moved if own is None else moved + own

    def _own_motion(self, points: Array) -> Array | None:
        if self._target is None or self.shift is None:
            return None
        return share_of_shift(points, self._target)[..., None] * self.shift
