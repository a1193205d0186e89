"""A reading's lung mask and heat maps against drawn masks and boxes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lunglens.datasets import DatasetError
from lunglens.explain import FilmMaps
from lunglens.findings import Finding
from lunglens.model import Model
from lunglens.reading import Reading

_SIDE = 256


def measure_places(model: Model, reading: Reading, film: Mapping[Any, Any]) -> dict[str, float]:
    """A refused film has a Dice of 0 and misses its boxes, so refusing hard films cannot raise either figure."""
    maps = reading.maps() if reading.analysed else None
    measures = {}
    if film["mask"]:
        measures["dice"] = _lung_dice(maps, film) if maps else 0.0
    present = [name for name in model.outputs if film.get(name) == 1]
    # Boxes outline the disease that a film is labelled with, and count for `abnormal` only when it has none.
    for name in [name for name in present if name != Finding.ABNORMAL] or present:
        if film["boxes"]:
            heat = maps.geometry.to_image(maps.grid(name), (_SIDE, _SIDE)) if maps else np.zeros((1, 1), np.float32)
            measures[f"hit_{name}"] = float(peak_in_box(heat, film["boxes"]))
    if maps and not np.isnan(film["extent_score"]) and (name := Finding.PNEUMONIA) in model.outputs:
        place = maps.localisation(name, reading.findings[name].call.flagged)
        measures[f"extent_{name}"] = 0.0 if place.faint else place.extent
    return measures


def peak_in_box(heat: NDArray[np.floating], boxes: Sequence[Sequence[float]]) -> bool:
    """Whether the hottest point lies in any box (x, y, width and height, as fractions). A blank map has none."""
    y, x = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape
    return bool(heat.max() > 0) and any(
        0 <= x - left <= wide and 0 <= y - top <= high for left, top, wide, high in boxes
    )


def dice(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    """Twice the overlap over the two areas. Two empty masks agree."""
    areas = int(first.sum()) + int(second.sum())
    return 2 * int((first & second).sum()) / areas if areas else 1.0


def _lung_dice(maps: FilmMaps, film: Mapping[Any, Any]) -> float:
    try:
        with Image.open(film["mask"]) as image:
            drawn = np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.NEAREST))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DatasetError(f"The mask {film['mask']} of {film['name']} cannot be read.") from error
    lungs = maps.lungs_with_heart if film["mask_style"] == "with_heart" else maps.lungs
    # Masks are saved with 1 or with 255 for lung.
    return dice(drawn > drawn.max() / 2, maps.geometry.to_image(lungs / np.float32(255), drawn.shape) > 0.5)
