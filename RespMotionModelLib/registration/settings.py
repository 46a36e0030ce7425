"""The registration's constants. One set serves every input; docs/methods.md says what each part is for."""

from dataclasses import dataclass, replace

from ..options import RegisterOptions


@dataclass(frozen=True)
class Settings:
    """Lengths are mm. A pair gives a value at 2.5 mm voxels, and the power of the voxel size that it scales with."""

    # The pyramid. Its finest level is the finest within this range that stays under the budget.
    coarsest: float = 12.5
    finest: tuple[float, float] = (1.4, 3.0)
    voxel_budget: int = 1_250_000
    detail: float = 2.0  # one more level, for thin slices; 0 for none
    detail_stiffness: float = 0.4  # a factor; such images have little noise
    ratio: float = 1.45
    cell_width: float = 1.7  # in voxels of its level
    cell_aspect: float = 4.0  # its height over its width
    tallest_cell: float = 21.2  # at the finest voxel size within the budget; coarser levels scale it
    last_aspect: float = 2.9  # on the last level
    longest_cell: float = 14.9  # on the last level; a grid with steps of 15 mm may be taken for separate planes
    passes: tuple[int, ...] = (3, 4, 8)  # from the finest level up; the last holds for all coarser ones
    doubling_travel: float = 25.0  # a breath that moves tissue this far gets twice those passes, and none gets more

    # A series as a whole
    pilots: tuple[int, int] = (4, 8)  # the fewest and the most; between those, half of the frames
    faint: float = 1.5  # times the noise; fainter detail is averaged over the pilots
    near_reference: float = 2.0  # RMS motion at which a pilot counts half in that average
    modes: int = 4
    mode_noise: float = 0.3  # RMS; the weight of a mode that moves less than this is shrunk
    unexplained: tuple[float, float] = (1.0, 0.3)  # mm, and a part of the motion, that the modes may miss
    deeper: float = 1.4  # times the deepest breath that they have learned
    survey_passes: int = 6
    passes_from_modes: tuple[int, ...] = (4, 3)

    # Matching
    window: tuple[float, float] = (5.5, 0.8)  # sigma of the local mean and spread
    floor: float = 0.004  # least local spread, as a part of the intensity range
    outlier: float = 2.3  # residual at which a voxel's weight is halved

    # The regularisation of the field's slopes
    stiffness: tuple[float, float] = (0.29, -0.15)
    smooth_slope: float = 0.08  # below this the penalty is quadratic
    sliding_slope: float = 0.19  # above this it grows only as a logarithm
    coupling: float = 0.2  # how much a steep slope along one axis frees the others
    stretch: float = 1.0  # quadratic penalty on stretching, which is never a slide
    edge_gain: float = 12.0  # how much an edge in the reference frees shear across it
    edge_floor: float = 0.17  # added to intensities, as a part of their range, before their ratio is taken
    mean_slope_window: float = 4.0  # sigma, in cells, of the mean slope that goes free
    steepest_in_mean: float = 0.24  # steeper slopes are slides, and stay out of the mean

    # The body wall and the lungs' rim
    wall_depth: float = 38.0  # above it, no mean slope goes free
    anchor: tuple[float, float] = (5e-5, 1.5)  # mm^-2; holds the skin from head to foot
    anchor_slack: float = 3.0  # within this, the anchor does not pull: ribs do rise
    anchor_depth: tuple[float, float] = (10.0, 20.0)  # between these, the anchor fades
    drag_cost: float = 0.3  # mismatch that a candidate pays for dragging the skin
    drag_depth: float = 30.0  # where that cost has faded
    lung_level: float = 0.45  # of the brightness of soft tissue
    rim: float = 11.0
    rim_bonus: float = 0.2  # mismatch by which the rim may do worse, and still follow the deep lung

    # Solving
    step: float = 1.1  # a node's own terms overstate the Hessian, so longer steps are safe
    longest_step: float = 0.8  # voxels that the data term may ask for in one pass
    passes_a_hessian: int = 8  # it changes slowly, and takes most of the summing
    passes_a_mean_slope: int = 3
    sweeps: int = 10
    hop: int = 2  # nodes from which a displacement is taken as a candidate
    margin: float = 0.015  # fall in mismatch for which a node takes a candidate displacement


def settings_for(options: RegisterOptions) -> Settings:
    """The constants, with what the user has tuned."""
    usual = Settings()
    return replace(
        usual,
        stiffness=(options.stiffness * usual.stiffness[0], usual.stiffness[1]),
        finest=usual.finest if options.finest is None else (options.finest, options.finest),
        detail=usual.detail if options.finest is None else 0,
    )


def at_level(setting: tuple[float, float], spacing: float) -> float:
    """The value of a setting that scales with the voxel size."""
    return float(setting[0] * (spacing / 2.5) ** setting[1])
