"""Where on the film a finding lies: heat maps, lung zones, LIME and change over time."""

from lunglens.explain.change import Change, Trend, ZoneChange, compare
from lunglens.explain.heatmaps import Explanation, FilmMaps, absolute_heat, explain_with_gradcam, film_maps
from lunglens.explain.lime import Lime, explain_with_lime
from lunglens.explain.localisation import TIER_LEVELS, Localisation, Tier, ZoneAttention, localise
from lunglens.explain.zones import LungFields, divide_lungs

__all__ = [
    "TIER_LEVELS",
    "Change",
    "Explanation",
    "FilmMaps",
    "Lime",
    "Localisation",
    "LungFields",
    "Tier",
    "Trend",
    "ZoneAttention",
    "ZoneChange",
    "absolute_heat",
    "compare",
    "divide_lungs",
    "explain_with_gradcam",
    "explain_with_lime",
    "film_maps",
    "localise",
]
