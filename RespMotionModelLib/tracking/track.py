"""A run of estimates as a table, and back."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.grid import Array
from ..errors import RespMotionError
from .basis import Basis
from .state import State
from .tracker import Estimate


def track_table(estimates: Sequence[Estimate], target: Array | None = None) -> dict[str, Array]:
    """A row for each estimate. With `target` points of the reference, it also says where their centre is."""
    table = {"frame": np.arange(len(estimates))}
    if estimates[0].time is not None:
        table["time"] = np.array([estimate.time for estimate in estimates])
    for mode, column in enumerate(np.transpose([estimate.weights for estimate in estimates]), start=1):
        table[f"weight_{mode}"] = column
    vectors = {"drift": [estimate.drift for estimate in estimates]}
    if target is not None:
        vectors["target"] = [estimate.move_points(target).mean(axis=0) for estimate in estimates]
    for name, rows in vectors.items():
        table |= {f"{name}_{axis}": column for axis, column in zip("lps", np.transpose(rows), strict=True)}
    for name in ("ncc", "uncertainty", "applicable"):
        table[name] = np.array([getattr(estimate, name) for estimate in estimates])
    return table


def states_from(table: Mapping[str, Array], basis: Basis) -> list[State]:
    """The state in each row of a table that `track_table` made with this model."""
    names = [f"weight_{mode + 1}" for mode in range(len(basis.modes))]
    if [name for name in table if name.startswith("weight_")] != names:
        raise RespMotionError(f"The table does not have the model's {len(names)} weights. Track with this model again.")
    drifts = [table.get(f"drift_{axis}", 0 * table[names[0]]) for axis in "lps"]
    return list(map(State.of, np.transpose([*(table[name] for name in names), *drifts])))
