"""Drawing a heat map, the lungs and boxes on the film."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from lunglens.explain.localisation import TIER_LEVELS, Tier
from lunglens.imaging import Radiograph
from lunglens.imaging.geometry import Box, Geometry

TIER_COLOURS = {Tier.LOW: (255, 225, 25), Tier.MODERATE: (255, 135, 0), Tier.HIGH: (230, 15, 15)}

_LUNG_COLOUR = (90, 200, 255)
_CLEAR_BELOW = 0.15
_WASH_SIDE = 128
_OUTLINE_SIDE = 96
_MIN_LEGEND_WIDTH = 320

_CLOCKWISE = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])

_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)


def colour_scale() -> NDArray[np.uint8]:
    """RGBA for each of 256 levels of heat. It is the same for every film, and lets the lesion show through."""
    heat = np.linspace(0, 1, 256)
    levels = list(TIER_LEVELS.values())
    channels = [np.interp(heat, levels, channel) for channel in zip(*TIER_COLOURS.values(), strict=True)]
    opacity = np.interp(heat, (_CLEAR_BELOW, *levels), (0, 55, 85, 105))
    return np.stack([*channels, opacity], axis=1).round().astype(np.uint8)


_PALETTE = colour_scale().tobytes()


def fitted_size(shape: tuple[int, int], max_side: int) -> tuple[int, int]:
    """The width and height of an image shrunk to `max_side`. It is never enlarged."""
    rows, columns = shape
    scale = min(1.0, max_side / max(rows, columns))
    return max(1, round(columns * scale)), max(1, round(rows * scale))


def draw_film(radiograph: Radiograph, max_side: int) -> Image.Image:
    """The film as displayed, in RGB."""
    size = fitted_size(radiograph.shape, max_side)
    film = Image.fromarray(radiograph.preview(min(size)))
    return (film if film.size == size else film.resize(size, Image.Resampling.BILINEAR)).convert("RGB")


def draw_heat(picture: Image.Image, geometry: Geometry, heat: NDArray[np.floating]) -> None:
    """Tint an RGB picture, or fill a transparent RGBA one, with a map of the upright frame."""
    laid = geometry.to_image(heat, (_WASH_SIDE, _WASH_SIDE))
    small = Image.fromarray(np.where(laid >= _CLEAR_BELOW / 2, laid * 255 + 0.5, 0).astype(np.uint8))
    # Only the part that takes colour is enlarged, which on most films is a small share of the picture.
    if (bounds := small.getbbox()) is None:
        return
    scale = np.divide(picture.size * 2, _WASH_SIDE)
    left, top, right, bottom = (math.floor(edge) for edge in bounds * scale)
    if right > left and bottom > top:
        source = np.minimum(np.divide((left, top, right, bottom), scale), _WASH_SIDE).tolist()
        levels = small.resize((right - left, bottom - top), Image.Resampling.BILINEAR, tuple(source))
        levels.putpalette(_PALETTE, "RGBA")
        colours = levels.convert("RGBA")
        picture.paste(colours, (left, top), None if picture.mode == "RGBA" else colours)


def draw_tiers(picture: Image.Image, geometry: Geometry, heat: NDArray[np.floating]) -> None:
    """The three tiers as contours of growing weight, which survive a black-and-white printer."""
    draw, pen = ImageDraw.Draw(picture), _pen(picture)
    laid = geometry.to_image(heat, (_OUTLINE_SIDE, _OUTLINE_SIDE))
    for weight, level in enumerate(TIER_LEVELS.values(), start=1):
        for line in _contour(laid, level, picture.size):
            draw.line(line, _BLACK, pen * (weight + 2))
            draw.line(line, _WHITE, pen * weight)


def draw_lungs(picture: Image.Image, geometry: Geometry, lungs: NDArray[np.floating]) -> None:
    for line in _contour(geometry.to_image(lungs, (_OUTLINE_SIDE, _OUTLINE_SIDE)), 0.5, picture.size):
        ImageDraw.Draw(picture).line(line, _LUNG_COLOUR, _pen(picture))


def draw_boxes(picture: Image.Image, boxes: Sequence[Box]) -> None:
    draw, pen = ImageDraw.Draw(picture), _pen(picture)
    for x, y, width, height in boxes:
        corners = np.multiply((x, y, x + width, y + height), picture.size * 2).tolist()
        draw.rectangle(corners, outline=_BLACK, width=2 * pen)
        draw.rectangle(corners, outline=_WHITE, width=pen)


def draw_legend(picture: Image.Image, caption: str, monochrome: bool) -> None:
    if picture.width >= _MIN_LEGEND_WIDTH:
        legend = _legend(caption, max(10, picture.width // 56), monochrome)
        picture.paste(legend, (0, picture.height - legend.height))


def _pen(picture: Image.Image) -> int:
    return max(1, round(max(picture.size) / 600))


def _contour(grid: NDArray[np.float32], level: float, size: tuple[int, int]) -> list[list[float]]:
    """Marching squares: the closed lines, in pixels, along which a map crosses `level`."""
    values = np.full(np.add(grid.shape, 2), -level, np.float32)
    values[1:-1, 1:-1] += grid
    above = values > 0
    mixed = (
        (above[:-1, :-1] != above[1:, 1:]) | (above[:-1, :-1] != above[1:, :-1]) | (above[:-1, :-1] != above[:-1, 1:])
    )
    # The corners of each square that the line passes, clockwise and back to the first, as column and row.
    corners = np.argwhere(mixed)[:, None, ::-1] + _CLOCKWISE
    heights = values[corners[..., 1], corners[..., 0]]
    square, edge = np.nonzero(np.diff(heights > 0))
    start, end = heights[square, edge], heights[square, edge + 1]
    first, second = corners[square, edge], corners[square, edge + 1]
    points = first + (start / (start - end))[:, None] * (second - first) - 0.5
    # Consecutive crossings pair up, and a line that leaves one square by an edge enters the next by the same.
    names, rising = (first + second) @ (1, 4 * len(values[0])), end > 0
    following = dict(zip(names[rising].tolist(), names[~rising].tolist(), strict=True))
    pixels = points[rising] * np.divide(size, grid.shape[::-1])
    places = dict(zip(following, pixels.tolist(), strict=True))
    lines = []
    while following:
        name, line = next(iter(following)), []
        while name in following:
            line += places[name]
            name = following.pop(name)
        lines.append(line + places[name])
    return lines


@lru_cache(maxsize=32)
def _legend(caption: str, text_size: int, monochrome: bool) -> Image.Image:
    font = ImageFont.load_default(text_size)
    gap, step = text_size // 2, 4 * text_size
    start = gap + (round(font.getlength(caption)) + text_size if caption else 0)
    legend = Image.new("RGB", (start + step * len(TIER_LEVELS), text_size + 2 * gap), _BLACK)
    draw, middle = ImageDraw.Draw(legend), legend.height // 2
    draw.text((gap, middle), caption, _WHITE, font, anchor="lm")
    for index, (tier, level) in enumerate(TIER_LEVELS.items()):
        left = start + index * step
        thickness = (index + 1) * max(1, text_size // 10) if monochrome else text_size
        draw.line((left, middle, left + text_size, middle), _WHITE if monochrome else TIER_COLOURS[tier], thickness)
        draw.text((left + text_size + gap // 2, middle), f"{level:.2f}", _WHITE, font, anchor="lm")
    return legend
