"""The phantom's breathing: how far the diaphragm and the chest have moved at any time."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.grid import Array
from ..errors import RespMotionError, require_choice

PatternName = Literal["normal", "fast", "deep", "regular", "irregular"]


class Pattern(NamedTuple):
    """A way of breathing. Each breath departs from it at random."""

    depth: float  # mm that the diaphragm falls
    period: float  # seconds
    chest: float  # how much the ribs take part; 1 is usual
    spread: float  # relative standard deviation of the depth, from breath to breath


PATTERNS: dict[PatternName, Pattern] = {
    "normal": Pattern(depth=15.0, period=4.0, chest=1.0, spread=0.15),
    "fast": Pattern(depth=10.0, period=2.1, chest=1.4, spread=0.2),
    "deep": Pattern(depth=32.0, period=6.0, chest=1.5, spread=0.12),
    "regular": Pattern(depth=18.0, period=4.0, chest=1.0, spread=0.0),
    "irregular": Pattern(depth=18.0, period=4.0, chest=1.0, spread=0.3),
}

LAGS = np.linspace(0.0, 0.4, 9)
"""Seconds by which parts of the diaphragm trail its back. The delay is what makes points move in loops."""

_CHEST_LAG = 0.25  # seconds


class Breathing:
    """Breaths of the form sin^4, each with its own depth, period, baseline and share of chest motion.

    Time 0 is end-exhale and at rest.

    Args:
        patterns: One or several of "normal", "fast", "deep", "regular" and "irregular", which follow each other.
        duration: The seconds that the patterns share equally. The last goes on for as long again.
        seed: Sets how the breaths vary.
        scale: A factor on every depth.

    Attributes:
        period: The mean length of a breath, in seconds.

    Raises:
        RespMotionError: If there is no pattern, one is unknown, or the duration is not above 0 and at most 100,000 s.
    """

    def __init__(
        self,
        patterns: PatternName | Sequence[PatternName] = "normal",
        *,
        duration: float = 120.0,
        seed: int = 0,
        scale: float = 1.0,
    ) -> None:
        names = [patterns] if isinstance(patterns, str) else list(patterns)
        for name in names:
            require_choice("breathing pattern", name, PATTERNS)
        if not names or not 0 < duration <= 1e5:
            raise RespMotionError(f"Expected a pattern and 0 to 100,000 s of breathing, found {names} and {duration}.")
        random = np.random.default_rng([seed, 1])
        starts, breaths = [0.0], []
        while starts[-1] < 2 * duration + 10:
            pattern = PATTERNS[names[min(int(starts[-1] / duration * len(names)), len(names) - 1)]]
            depth, period, chest, side, baseline = pattern.spread * random.normal(size=5).clip(-2, 2)
            breaths.append(
                (scale * pattern.depth * (1 + depth), pattern.chest * (1 + 1.3 * chest), 0.5 * side, 5 * baseline)
            )
            starts.append(starts[-1] + pattern.period * (1 + 0.6 * period))
        self._starts = np.array(starts)
        self._depth, self._chest, self._side, self._baseline = np.transpose(breaths)
        self._baseline[0] = 0
        self.period = float(np.diff(starts).mean())

    def phase(self, times: ArrayLike) -> Array:
        """Count the breaths.

        Args:
            times: Moments in seconds, of any shape.

        Returns:
            Breaths since time 0 at each: whole at end-exhale, and a half at end-inhale.
        """
        return np.interp(np.asarray(times, float), self._starts, np.arange(len(self._starts)))

    def depth(self, times: ArrayLike) -> Array:
        """The true breathing signal.

        Args:
            times: Moments in seconds, of any shape.

        Returns:
            How many mm the diaphragm has fallen at each.
        """
        return self._wave(times, self._depth) + np.interp(np.asarray(times, float), self._starts[:-1], self._baseline)

    def state(self, time: float) -> Array:
        """All that sets the phantom's shape at one moment.

        Args:
            time: The moment, in seconds.

        Returns:
            The chest's rise, the right side's lead over the left, and the depth at each of `LAGS` ago, in mm.
        """
        chest = self._wave(time - _CHEST_LAG, self._depth * self._chest)
        return np.array([chest, self._wave(time, self._depth * self._side), *self.depth(time - LAGS)])

    def _wave(self, times: ArrayLike, heights: Array) -> Array:
        phase = self.phase(times)
        return heights[np.minimum(phase.astype(int), len(heights) - 1)] * np.sin(np.pi * phase) ** 4
