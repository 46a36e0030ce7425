"""The sample data: volumes to learn from, and later navigator slices to track."""

import numpy as np

from ..core.progress import Progress, portion
from ..core.series import Series
from .thorax import Phantom

_VOLUME_TIMES = 0.9 * np.arange(20)
_SLICE_TIMES = 20 + 0.2 * np.arange(60)


def sample_phantom() -> Phantom:
    return Phantom((120, 49, 133))


def sample_series(progress: Progress | None = None) -> tuple[Series, Series]:
    phantom = sample_phantom()
    volumes = phantom.series(_VOLUME_TIMES).loaded(portion(progress, 0, 0.7))
    return volumes, phantom.series(_SLICE_TIMES, grid=phantom.plane(), contrast="navigator").loaded(
        portion(progress, 0.7, 1)
    )
