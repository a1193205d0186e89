from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lunglens.imaging.header import Header

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(frozen=True, eq=False)
class Radiograph:
    pixels: NDArray[np.uint8]
    header: Header = field(default_factory=Header)
    notes: tuple[str, ...] = ()
    dataset: Dataset | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape

    def preview(self, min_side: int) -> NDArray[np.uint8]:
        return np.asarray(Image.fromarray(self.pixels).reduce(max(1, min(self.shape) // min_side)))
