"""The small square pictures that are compared, and filters over stacks of them."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from lunglens.parallel import map_in_order

SIDE = 64
_BATCH = 24

Thumbnails = NDArray[np.uint8]
"""A stack of pictures, `SIDE` by `SIDE`."""

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]


def mirror(thumbnails: Thumbnails, which: Indices) -> Thumbnails:
    """The stack, with left and right swapped wherever `which` is 1."""
    return np.where(which[:, None, None], thumbnails[..., ::-1], thumbnails)


def in_batches(work: Callable[[Indices], Floats], rows: Indices) -> Floats:
    """One number for each row, worked out on all cores in batches that fit the processor's cache."""
    batches = (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))
    return np.concatenate([np.empty(0, np.float32), *map_in_order(work, batches)])


def blur(pictures: Floats, sigma: float) -> Floats:
    """A Gaussian blur over the last two axes, which must be of one length."""
    kernel = _kernel(pictures.shape[-1], sigma)
    return kernel @ pictures @ kernel.T


def sampler(windows: Floats, points: int, sigma: Floats | float) -> tuple[Floats, Floats]:
    """Matrices that read evenly spaced points between each (start, end), given as fractions of a thumbnail's side.

    The second matrix gives the slope at those points, per side. `sigma` is the smoothing in pixels.
    """
    start, end = windows[..., :1, None], windows[..., 1:, None]
    centres = (start + (end - start) * spread(points)[:, None]) * SIDE - 0.5
    offsets = (np.arange(SIDE, dtype=np.float32) - np.clip(centres, 0, SIDE - 1)) / sigma
    # The cap keeps subnormal numbers, which are very slow, out of the products.
    weights = np.exp(-0.5 * np.minimum(offsets**2, 40))
    weights /= weights.sum(-1, keepdims=True)
    offsets -= (weights * offsets).sum(-1, keepdims=True)
    return weights, weights * offsets * (SIDE / sigma)


def spread(points: int) -> Floats:
    """The middles of equal steps from 0 to 1."""
    return ((np.arange(points) + 0.5) / points).astype(np.float32)


@cache
def _kernel(side: int, sigma: float) -> Floats:
    offsets = (np.arange(side)[:, None] - np.arange(side)) / sigma
    weights = np.exp(-0.5 * offsets**2) * (abs(offsets) < 4)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)
