"""The phantom's motion, in closed form: from a point of tissue at rest to where it is, and back.

Coordinates are LPS mm, with the right dome of the diaphragm at z = 0. The organs slide inside a tapered cavity, whose
wall moves only with the ribs. `state` is `Breathing.state`.
"""

from ..core.grid import Array
from ..core.kernels.interpolation import Triple, lerp
from ..core.kernels.jit import inlined, kernel

APEX = 175.0
_BACK = 100.0  # the patient lies on this plane


@inlined
def _ramp(t: float) -> float:
    """Smoothly from 0 at t = 0 to 1 at t = 1."""
    t = min(max(t, 0.0), 1.0)
    return t * t * (3 - 2 * t)


@inlined
def cavity_radii(z: float) -> tuple[float, float]:
    """The cavity's half-width and half-depth at height z."""
    taper = 1 - 0.3 * _ramp((z + 20) / 260) - 0.06 * _ramp((-z - 80) / 150)
    return 138 * taper, 82 * taper


@inlined
def cavity_level(across: float, back: float) -> float:
    """Below 1 inside the cavity, for x and y in units of its radii. The outline is a rounded oblong."""
    return 0.5 * (across**2 + back**2 + across**4 + back**4)


@inlined
def _share(z: float) -> float:
    """The part of the diaphragm's travel that tissue at height z has: none at the apex, all at the dome."""
    lung = min(max((APEX - z) / (APEX + 25), 0.0), 1.0)
    return lerp(lung * lung, _ramp(lung), 0.75) * (1 - 0.6 * _ramp((-z - 70) / 230))


@inlined
def _travel(across: float, back: float, state: Array) -> float:
    """How far the diaphragm has fallen at this place: farther and sooner at the back, less under the heart."""
    lag = min(max(0.45 - 0.4 * back + 0.12 * across, 0.0), 0.999) * (len(state) - 3)
    depth = lerp(state[2 + int(lag)], state[3 + int(lag)], lag - int(lag))
    middle = 1 / (1 + 9 * (across - 0.1) ** 2)
    return depth * (1 + 0.22 * back - 0.25 * middle) - state[1] * across


@inlined
def _push(across: float, back: float, z: float, state: Array) -> float:
    """How far the organs have moved forward, in cavity radii. It fades to nothing at the wall."""
    return 0.0026 * state[-1] * _share(z) * (1 - cavity_level(across, back))


@inlined
def _swell(z: float, state: Array) -> tuple[float, float]:
    """The factors by which the trunk has grown in width and in depth."""
    ribs, belly = _ramp((APEX + 50 - z) / 150) * state[0], _ramp((-z - 20) / 120) * state[2]
    return 1 + 0.0005 * ribs, 1 + 0.0009 * (ribs + belly)


@inlined
def _lift(y: float, state: Array) -> float:
    """How far the ribs have risen, hinged at the spine."""
    return 0.0005 * state[0] * (_BACK - y)


@inlined
def place(x: float, y: float, z: float, state: Array) -> Triple:
    """Where the tissue that rests at (x, y, z) is."""
    half_width, half_depth = cavity_radii(z)
    across, back = x / half_width, y / half_depth
    if cavity_level(across, back) < 1:
        z -= _travel(across, back, state) * _share(z)
        half_width, half_depth = cavity_radii(z)
        x, y = across * half_width, (back - _push(across, back, z, state)) * half_depth
    wider, deeper = _swell(z, state)
    x, y = x * wider, _BACK + (y - _BACK) * deeper
    return x, y, z + _lift(y, state)


@inlined
def rest(x: float, y: float, z: float, state: Array, steps: int) -> Triple:
    """The inverse of `place`. Two of its maps are undone by iteration, which gains a factor of 3 a step."""
    z -= _lift(y, state)
    wider, deeper = _swell(z, state)
    x, y = x / wider, _BACK + (y - _BACK) / deeper
    half_width, half_depth = cavity_radii(z)
    across, pushed = x / half_width, y / half_depth
    if cavity_level(across, pushed) >= 1:
        return x, y, z
    back, height = pushed, z
    for _ in range(steps):
        back = pushed + _push(across, back, z, state)
    travel = _travel(across, back, state)
    for _ in range(steps):
        height = z + travel * _share(height)
    half_width, half_depth = cavity_radii(height)
    return across * half_width, back * half_depth, height


@kernel
def carry(points: Array, first: Array, second: Array) -> None:
    """Move (n, 3) points, in place, with the tissue from one state to another."""
    for n in range(len(points)):
        x, y, z = rest(points[n, 0], points[n, 1], points[n, 2], first, 25)
        points[n, 0], points[n, 1], points[n, 2] = place(x, y, z, second)
