"""A reading as a picture."""

import numpy as np
from PIL import Image

from lunglens.explain import Explanation
from lunglens.explain.heatmaps import Heat
from lunglens.explain.overlay import draw_boxes, draw_film, draw_heat, draw_legend, draw_lungs, draw_tiers, fitted_size
from lunglens.findings import display_name
from lunglens.imaging.geometry import Box
from lunglens.reading.parts import ReadingError
from lunglens.reading.reading import Reading


def overlay(
    reading: Reading, finding: str | Explanation | None, max_side: int, monochrome: bool, caption: bool
) -> Image.Image:
    radiograph = reading.radiograph
    if radiograph is None:
        raise ReadingError("This reading has no image to draw on.")
    picture = draw_film(radiograph, max_side)
    if finding is None and not reading.analysed:
        return picture
    maps, finding = reading.maps(), finding or reading.leading_finding
    if not monochrome:
        draw_lungs(picture, maps.geometry, maps.lungs / np.float32(255))
    if finding is not None:
        heat, boxes, title = _marks(reading, finding)
        (draw_tiers if monochrome else draw_heat)(picture, maps.geometry, heat)
        draw_boxes(picture, boxes)
        draw_legend(picture, title if caption else "", monochrome)
    return picture


def heat_layer(reading: Reading, finding: str | Explanation, max_side: int) -> Image.Image:
    geometry = reading.maps().geometry
    heat, boxes, _ = _marks(reading, finding)
    layer = Image.new("RGBA", fitted_size(geometry.shape, max_side))
    draw_heat(layer, geometry, heat)
    draw_boxes(layer, boxes)
    return layer


def lung_layer(reading: Reading, max_side: int) -> Image.Image:
    maps = reading.maps()
    layer = Image.new("RGBA", fitted_size(maps.geometry.shape, max_side))
    draw_lungs(layer, maps.geometry, maps.lungs / np.float32(255))
    return layer


def _marks(reading: Reading, finding: str | Explanation) -> tuple[Heat, tuple[Box, ...], str]:
    if isinstance(finding, Explanation):
        return finding.heat, (), f"{finding.method}: {display_name(finding.finding)}"
    return reading.maps(finding).grid(finding), reading.localisation(finding).boxes, display_name(finding)
