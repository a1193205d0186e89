"""Decoding every image of a data set once, and keeping the little that later checks need."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lunglens.datasets.dataset import Dataset
from lunglens.datasets.likeness import SIDE, Thumbnails
from lunglens.parallel import map_in_order

if TYPE_CHECKING:
    from lunglens.imaging import Radiograph
    from lunglens.model import Model

OVERVIEW = 20
_CELL = 8
_PREVIEW = 224

Progress = Callable[[int, int], object]
"""Called with the number of images done, and their total."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Arrays with one entry per row. Those of an image in `errors` are zero, and its probabilities NaN.

    `thumbnails` show the picture inside any blank border, and `overviews` the whole image, as a grid of means and
    one of contrasts. `shapes` are rows and columns. `levels` are the mean and standard deviation of the pixels.
    `refusals` and `probabilities` are a model's.
    """

    thumbnails: Thumbnails
    overviews: NDArray[np.uint8]
    shapes: NDArray[np.int32]
    levels: NDArray[np.float32]
    errors: Mapping[int, str]
    refusals: Mapping[int, str]
    probabilities: Mapping[str, NDArray[np.float32]]

    @property
    def readable(self) -> NDArray[np.bool_]:
        return np.asarray(self.shapes[:, 0] > 0)


def survey(dataset: Dataset, model: Model | None = None, progress: Progress | None = None) -> Survey:
    """Look at each image on all cores, and let `model`, if given, judge it too."""
    from lunglens.imaging import ImageError, load

    paths, size = dataset.table["image"].tolist(), len(dataset)
    errors: dict[int, str] = {}
    refusals: dict[int, str] = {}
    films = Survey(
        np.zeros((size, SIDE, SIDE), np.uint8),
        np.zeros((size, 2, OVERVIEW, OVERVIEW), np.uint8),
        np.zeros((size, 2), np.int32),
        np.zeros((size, 2), np.float32),
        errors,
        refusals,
        {name: np.full(size, np.nan, np.float32) for name in (model.outputs if model else ())},
    )

    def look(row: int) -> None:
        try:
            radiograph = load(paths[row])
            preview = radiograph.preview(_PREVIEW)
            prediction = model.predict(radiograph) if model else None
        except ImageError as error:
            errors[row] = error.message
            return
        films.thumbnails[row] = thumbnail(radiograph)
        films.overviews[row] = _overview(preview)
        films.shapes[row] = radiograph.shape
        films.levels[row] = preview.mean(dtype=np.float32), preview.std(dtype=np.float32)
        if prediction and prediction.refusal:
            refusals[row] = prediction.refusal
        elif prediction:
            for name, probability in prediction.probabilities.items():
                films.probabilities[name][row] = probability

    for done, _ in enumerate(map_in_order(look, range(size)), 1):
        if progress:
            progress(done, size)
    return films


def thumbnail(radiograph: Radiograph) -> NDArray[np.uint8]:
    from lunglens.model.preprocessing import locate

    return locate(radiograph).to_frame(radiograph.preview(_PREVIEW), SIDE)


def _overview(preview: NDArray[np.uint8]) -> NDArray[np.uint8]:
    # Lettering barely moves a cell's mean, but gives it the highest contrast.
    pixels = np.asarray(Image.fromarray(preview).resize((OVERVIEW * _CELL,) * 2, Image.Resampling.BOX))
    cells = pixels.reshape(OVERVIEW, _CELL, OVERVIEW, _CELL).transpose(1, 3, 0, 2).reshape(-1, OVERVIEW, OVERVIEW)
    return np.array([cells.mean(0).round(), np.ptp(cells, axis=0)], np.uint8)
