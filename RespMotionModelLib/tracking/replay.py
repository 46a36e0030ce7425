"""The deformations that a track stands for."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core.deformation import Deformation
from ..core.grid import Array
from ..core.on_demand import OnDemand
from .basis import Basis
from .state import State
from .target_fit import share_of_shift
from .track import Track


def deformations_of(
    track: Track, basis: Basis, averaged: Callable[[Array], Array] = lambda column: column
) -> Sequence[Deformation]:
    """One for each row, with the target's own shift; or one for each value that `averaged` makes of a column.

    A track knows its target as a ball: a centre and a radius.
    """
    states = track.states(len(basis.modes))
    vectors = np.transpose([averaged(column) for column in np.transpose([state.vector for state in states])])
    if track.shifts is None or track.positions is None:
        return OnDemand(lambda index: basis.deformation(State.of(vectors[index])), len(vectors))
    calmest = int(np.argmin(np.linalg.norm(track.weights - basis.rest, axis=1)))
    centre = basis.deformation(states[calmest]).move_points_back((track.positions - track.shifts)[[calmest]])
    shares = share_of_shift(basis.nodes, centre, track.radius)[..., None]
    shifts = np.transpose([averaged(column) for column in track.shifts.T])
    return OnDemand(lambda index: basis.deformation(State.of(vectors[index]), shares * shifts[index]), len(vectors))
