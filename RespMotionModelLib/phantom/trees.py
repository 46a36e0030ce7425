"""The courses of vessels, airways and bowel, as (n, 2, 4) segments: x, y, z and radius in mm, at each end."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..core.grid import Array

_TAPER = 2 ** (-1 / 3)  # Murray's law, for two equal branches
_BENT_GENERATIONS = 5


def course(*knots: ArrayLike) -> Array:
    """A smooth tube from the first knot to the last, which cuts the corners at the others (Chaikin's curve)."""
    nodes = np.array(knots, float)
    for _ in range(2):
        cuts = np.stack([0.75 * nodes[:-1] + 0.25 * nodes[1:], 0.25 * nodes[:-1] + 0.75 * nodes[1:]], axis=1)
        nodes = np.vstack([nodes[0], cuts.reshape(-1, 4)[1:-1], nodes[-1]])
    return np.stack([nodes[:-1], nodes[1:]], axis=1)


def grow_tree(root: ArrayLike, tips: Array, random: np.random.Generator) -> list[Array]:
    """Branch from a root (x, y, z, radius) to 2^n tips, and give the segments of each of the n generations.

    Each branch halves the tips that it feeds, across their widest spread as seen from it, and sends a branch part of
    the way to the middle of each half. This is volume halving (Tawhai et al., Ann Biomed Eng 2000; 28: 793-802).
    """
    starts, fed = np.array([root], float), tips[None]
    headings = _unit(tips.mean(axis=0) - starts[:, :3])
    generations: list[Array] = []
    while fed.shape[1] > 1:
        fed = _halved(fed, starts[:, :3])
        starts, headings = starts.repeat(2, axis=0), headings.repeat(2, axis=0)
        part = random.uniform(0.3, 0.5, (len(fed), 1)) if fed.shape[1] > 1 else 1.0
        steps = part * (fed.mean(axis=1) - starts[:, :3])
        ends = np.column_stack([starts[:, :3] + steps, starts[:, 3] * _TAPER * random.uniform(0.88, 1.08, len(fed))])
        nodes = [starts, ends]
        if len(generations) < _BENT_GENERATIONS:
            middles = (starts + ends) / 2
            middles[:, :3] += 0.15 * (headings * np.linalg.norm(steps, axis=1, keepdims=True) - steps)
            nodes.insert(1, middles)
        generations.append(np.concatenate([np.stack(pair, axis=1) for pair in pairwise(nodes)]))
        starts, headings = ends, _unit(steps)
    return generations


def _halved(fed: Array, starts: Array) -> Array:
    """From (branches, tips, 3) to (2 branches, tips / 2, 3)."""
    middles = fed.mean(axis=1, keepdims=True)
    ahead, spread = _unit(middles - starts[:, None]), fed - middles
    spread -= 0.6 * (spread @ ahead.transpose(0, 2, 1)) * ahead
    widest = spread[np.arange(len(fed)), np.argmax((spread**2).sum(axis=2), axis=1), :, None]
    for _ in range(3):  # power iteration
        widest = spread.transpose(0, 2, 1) @ (spread @ widest)
    return np.take_along_axis(fed, np.argsort(spread @ widest, axis=1), axis=1).reshape(2 * len(fed), -1, 3)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
