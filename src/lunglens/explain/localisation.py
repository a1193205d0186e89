"""From a heat map to zones, extent and boxes."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from lunglens.explain.patches import patches_of
from lunglens.explain.zones import GRID, LungFields
from lunglens.findings import Zone
from lunglens.imaging.geometry import Box, Geometry, resize_map


class Tier(StrEnum):
    """How strongly a map marks a place. The three tiers are drawn yellow, orange and red."""

    NONE = "none"
    LOW = "low"
    MODERATE = "moderate"
    HIGH = "high"


TIER_LEVELS = {Tier.LOW: 0.25, Tier.MODERATE: 0.5, Tier.HIGH: 0.75}
"""The heat at which each tier starts, on every film and for every model."""

INVOLVED_LEVEL = 0.35
"""Lung counts as involved from this heat. Lower names too many zones, and higher underrates the extent."""

_ZONE_SHARE = 0.15
_TIER_SHARE = 0.05
_FAINT_SHARE_OF_PEAK = 0.7
_MARGIN = 3
_MIN_CELLS = 6
_MAX_BOXES = 6
_ZONES = tuple(Zone)


@dataclass(frozen=True)
class ZoneAttention:
    """The highest tier that a zone reaches, the share of its lung that is involved, and its mean heat."""

    tier: Tier
    share: float
    heat: float = 0.0


@dataclass(frozen=True)
class Localisation:
    """Where one finding lies. A negative finding has attention in `zones` and no place."""

    zones: Mapping[Zone, ZoneAttention]
    involved: frozenset[Zone] = frozenset()
    """Empty for a flagged finding only when its map is blank or marks nothing near the lungs."""
    extent: float = 0.0
    """The share of both lungs that is involved."""
    boxes: tuple[Box, ...] = ()
    """Fractions of the image as displayed, the strongest first."""
    outside_lungs: bool = False
    """Most of the attention lies outside the lungs, so the call may rest on something else."""
    faint: bool = False
    """The map is too weak to measure, and the place given is only where it is strongest."""


def localise(
    heat: NDArray[np.floating],
    fields: LungFields,
    geometry: Geometry,
    flagged: bool = True,
    level: float = INVOLVED_LEVEL,
) -> Localisation:
    """Measure a map of the upright frame against the lungs."""
    grid = resize_map(heat, (GRID, GRID))
    zone_of, values = fields.zones[fields.inside], grid[fields.inside]
    areas = np.maximum(np.bincount(zone_of, minlength=len(_ZONES)), 1)

    def shares(marked: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(zone_of[marked], minlength=len(_ZONES)) / areas)

    tiers = [Tier.NONE] * len(_ZONES)
    for tier, start in TIER_LEVELS.items():
        for index in np.flatnonzero(shares(values >= start) >= _TIER_SHARE).tolist():
            tiers[index] = tier

    def attention(share: NDArray[np.float64]) -> Mapping[Zone, ZoneAttention]:
        means = np.bincount(zone_of, values, len(_ZONES)) / areas
        return MappingProxyType(
            dict(zip(_ZONES, map(ZoneAttention, tiers, share.tolist(), means.tolist()), strict=True))
        )

    peak = float(grid.max())
    if not flagged or peak <= 0:
        return Localisation(attention(shares(values >= level)), faint=flagged)

    patches = [patch for patch in patches_of(grid >= level) if np.count_nonzero(patch) >= _MIN_CELLS]
    faint = not patches
    if faint:
        patches = [patch for patch in patches_of(grid >= _FAINT_SHARE_OF_PEAK * peak) if grid[patch].max() == peak][:1]
    else:
        patches = [part for patch in patches for part in _by_side(patch, fields)]
    patches.sort(key=lambda patch: -float(grid[patch].sum()))
    marked = np.logical_or.reduce(patches)
    share = shares(marked[fields.inside])

    # A faint map names one zone, so that noise never counts as disease in both lungs.
    involved = set() if faint else set(np.flatnonzero(share >= _ZONE_SHARE).tolist())
    near = _widen(fields.inside, _MARGIN)
    for patch in patches:
        # A lesion too small to fill its zone, or lying against the pleura, still belongs to a zone.
        mass = np.bincount(fields.zones[patch & near], grid[patch & near], len(_ZONES))
        if mass.sum() > 0.25 * grid[patch].sum():
            involved.add(int(mass.argmax()))
    for index in involved:
        tiers[index] = Tier.LOW if tiers[index] is Tier.NONE else tiers[index]

    return Localisation(
        zones=attention(share),
        involved=frozenset(_ZONES[index] for index in involved),
        extent=float(marked[fields.inside].mean()),
        boxes=tuple(geometry.box_to_image(_bounds(patch)) for patch in patches[:_MAX_BOXES]),
        outside_lungs=bool(grid[marked & ~near].sum() > grid[marked & near].sum()),
        faint=faint,
    )


def _by_side(patch: NDArray[np.bool_], fields: LungFields) -> list[NDArray[np.bool_]]:
    """Disease in both lungs often joins across the midline, and still deserves a box on each side."""
    left = patch & (fields.zones >= _ZONES.index(Zone.LEFT_UPPER))
    return [left, patch & ~left] if 0.2 < np.count_nonzero(left) / np.count_nonzero(patch) < 0.8 else [patch]


def _widen(mask: NDArray[np.bool_], cells: int) -> NDArray[np.bool_]:
    wide = mask.copy()
    for view in (wide, wide.T):
        for _ in range(cells):
            view[1:] |= view[:-1]
            view[:-1] |= view[1:]
    return wide


def _bounds(patch: NDArray[np.bool_]) -> Box:
    top, bottom = np.flatnonzero(patch.any(axis=1))[[0, -1]].tolist()
    left, right = np.flatnonzero(patch.any(axis=0))[[0, -1]].tolist()
    return left / GRID, top / GRID, (right + 1 - left) / GRID, (bottom + 1 - top) / GRID
