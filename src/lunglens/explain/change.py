"""How a finding changed between two films, zone by zone."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from lunglens.explain.localisation import Localisation, Tier
from lunglens.findings import Zone

ZONE_STEP = 0.2
"""A zone's mean heat must move this far to count, since position and exposure move it too."""


class Trend(StrEnum):
    NEW = "new"
    WORSE = "worse"
    UNCHANGED = "unchanged"
    BETTER = "better"
    RESOLVED = "resolved"
    MIXED = "mixed"
    """Of the whole film only: worse in some zones and better in others."""


@dataclass(frozen=True)
class ZoneChange:
    """The share of a zone that was and is involved."""

    before: float
    after: float
    trend: Trend


@dataclass(frozen=True)
class Change:
    """One finding on two films. `before` and `after` are shares of both lungs; `notes` limit the comparison."""

    finding: str
    trend: Trend
    before: float
    after: float
    zones: Mapping[Zone, ZoneChange]
    notes: tuple[str, ...] = ()


def compare(finding: str, before: Localisation, after: Localisation, notes: tuple[str, ...] = ()) -> Change:
    """Zones are matched by name, so the films need not be aligned or of one size."""
    zones = {zone: _zone_change(zone, before, after) for zone in Zone}
    trends = {change.trend for change in zones.values()}
    worse, better = trends & {Trend.NEW, Trend.WORSE}, trends & {Trend.BETTER, Trend.RESOLVED}
    if _present(before) != _present(after):
        trend = Trend.NEW if _present(after) else Trend.RESOLVED
    elif worse:
        trend = Trend.MIXED if better else Trend.WORSE
    else:
        trend = Trend.BETTER if better else Trend.UNCHANGED
    if before.faint or after.faint:
        notes = (*notes, "The heat map of one film is faint, so its extent is not a measurement.")
    return Change(finding, trend, before.extent, after.extent, zones, notes)


def _present(localisation: Localisation) -> bool:
    return bool(localisation.boxes) or localisation.faint


def _zone_change(zone: Zone, before: Localisation, after: Localisation) -> ZoneChange:
    trend = Trend.UNCHANGED
    if _holds_more(zone, after, before):
        trend = Trend.WORSE if zone in before.involved else Trend.NEW
    elif _holds_more(zone, before, after):
        trend = Trend.BETTER if zone in after.involved else Trend.RESOLVED
    was, now = (film.zones[zone].share if _present(film) else 0.0 for film in (before, after))
    return ZoneChange(was, now, trend)


def _holds_more(zone: Zone, film: Localisation, other: Localisation) -> bool:
    if zone not in film.involved:
        return False
    here, there = film.zones[zone], other.zones[zone]
    # A small lesion barely moves the mean, so it counts when it is clear here and there is no trace of it there.
    distinct = here.tier in (Tier.MODERATE, Tier.HIGH) and there.tier is Tier.NONE
    return not _present(other) or distinct or here.heat - there.heat >= ZONE_STEP
