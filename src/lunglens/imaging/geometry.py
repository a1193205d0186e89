"""How a network's square frame relates to the image as displayed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Box = tuple[float, float, float, float]
"""x, y, width and height, as fractions of a picture."""


@dataclass(frozen=True)
class Geometry:
    """The frame is the `crop` of the displayed image, turned anticlockwise `turns` times and squashed square."""

    shape: tuple[int, int]
    crop: Box = (0.0, 0.0, 1.0, 1.0)
    turns: int = 0
    inverted: bool = False

    def to_image(self, grid: NDArray[np.floating], shape: tuple[int, int] | None = None) -> NDArray[np.float32]:
        """Lay a map of the frame over the displayed image, or over a copy of it scaled to `shape`."""
        rows, columns = shape or self.shape
        x, y, width, height = self.crop
        left, top = min(round(x * columns), columns - 1), min(round(y * rows), rows - 1)
        right, bottom = max(round((x + width) * columns), left + 1), max(round((y + height) * rows), top + 1)
        laid = np.zeros((rows, columns), np.float32)
        laid[top:bottom, left:right] = resize_map(np.rot90(grid, -self.turns), (bottom - top, right - left))
        return laid

    def box_to_image(self, box: Box) -> Box:
        """A box in the frame, as fractions of the displayed image."""
        x, y, width, height = box
        for _ in range(self.turns % 4):
            x, y, width, height = 1 - y - height, x, height, width
        left, top, across, down = self.crop
        return left + x * across, top + y * down, width * across, height * down

    def box_to_frame(self, box: Box) -> Box:
        """A box on the displayed image, as fractions of the frame."""
        left, top, across, down = self.crop
        x, y, width, height = (box[0] - left) / across, (box[1] - top) / down, box[2] / across, box[3] / down
        for _ in range(self.turns % 4):
            x, y, width, height = y, 1 - x - width, height, width
        return x, y, width, height

    def to_frame(
        self, pixels: NDArray[np.uint8], size: int, span: tuple[float, float] | None = None
    ) -> NDArray[np.uint8]:
        """The frame of a picture that covers the displayed image at any scale. Grey levels are kept.

        `span` is how many rows and columns the image takes up, if it fills the last of them only in part.
        """
        rows, columns = span or pixels.shape
        x, y, width, height = self.crop
        box = (x * columns, y * rows, min((x + width) * columns, columns), min((y + height) * rows, rows))
        square = Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC, box)
        return np.rot90(np.asarray(square), self.turns)


def resize_map(grid: NDArray[np.floating], shape: tuple[int, int]) -> NDArray[np.float32]:
    """Interpolate a map linearly to `shape` (rows, columns)."""
    image = Image.fromarray(np.ascontiguousarray(grid, np.float32))
    return np.asarray(image.resize(shape[::-1], Image.Resampling.BILINEAR))
