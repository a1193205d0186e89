"""Dividing the lungs into six zones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lunglens.explain.patches import patches_of
from lunglens.imaging.geometry import resize_map

GRID = 56
"""Zones are measured on this many cells a side, over the upright frame."""

_VALLEY_DEPTH = 0.25
_HALF_MEDIASTINUM = 2
_SHRUNKEN = 0.5
_SPECK = 0.15


@dataclass(frozen=True, eq=False)
class LungFields:
    """The lungs and their zones on the grid."""

    inside: NDArray[np.bool_]
    zones: NDArray[np.uint8]
    """For every cell, in the lungs or not, the position in `Zone` of the zone at its side and height."""
    mirrored: str | None
    """The patient's side whose outline was completed from the other, because little of that lung was seen."""


def divide_lungs(lungs: NDArray[np.floating]) -> LungFields:
    """Split a lung probability map at the midline and into thirds of its height.

    Both sides share the same thirds, so an opaque base does not move the zones above it.
    """
    inside = resize_map(lungs, (GRID, GRID)) > 0.5
    # A speck in the armpit or the bowel gas would pass for a second lung, or stretch the thirds.
    parts = patches_of(inside) or [np.ones_like(inside)]
    least = _SPECK * max(map(np.count_nonzero, parts))
    inside = np.logical_or.reduce([part for part in parts if np.count_nonzero(part) >= least])
    profile = inside.sum(axis=0)
    midline = _midline(profile)

    # A film is viewed as if facing the patient, so the picture's left is the patient's right.
    on_left = np.arange(GRID) >= midline
    areas = {"right": int(profile[:midline].sum()), "left": int(profile[midline:].sum())}
    smaller = min(areas, key=areas.__getitem__)
    mirrored = smaller if areas[smaller] < _SHRUNKEN * max(areas.values()) else None
    if mirrored:
        opposite = 2 * midline - 1 - np.arange(GRID)
        wanted = (on_left == (mirrored == "left")) & (opposite >= 0) & (opposite < GRID)
        inside[:, wanted] |= inside[:, opposite[wanted]]

    above = np.cumsum(inside.sum(axis=1))
    top, bottom = np.searchsorted(above, (0.003 * above[-1], 0.995 * above[-1]))
    thirds = np.clip((np.arange(GRID) + 0.5 - top) * 3 // (bottom + 1 - top), 0, 2)
    return LungFields(inside, (thirds[:, None] + 3 * on_left).astype(np.uint8), mirrored)


def _midline(profile: NDArray[np.int64]) -> int:
    """The first column of the patient's left side, from the height of lung in each column."""
    walls = np.minimum(np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1])
    # A gap far to one side is between the chest and an arm, and taking it would swap the sides of half the film.
    depth = np.where(abs(np.arange(GRID) + 0.5 - GRID / 2) < GRID / 4, walls - profile, 0)
    if depth.max() >= _VALLEY_DEPTH * profile.max():
        return round(float(np.flatnonzero(depth >= 0.9 * depth.max()).mean()) + 0.5)

    # With no gap, either the two outlines touch or one lung is opaque.
    first, last = np.flatnonzero(profile >= 0.3 * profile.max())[[0, -1]].tolist()
    on_right = profile[: GRID // 2].sum() / profile.sum()
    if 0.25 < on_right < 0.75:
        return int(first + last + 1) // 2
    edge = last + 1 + _HALF_MEDIASTINUM if on_right >= 0.75 else first - _HALF_MEDIASTINUM
    return int(min(max(edge, 1), GRID - 1))
