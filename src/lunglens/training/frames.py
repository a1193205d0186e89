"""A data set's pictures, lung masks and boxes, prepared once and kept on disk."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.format import open_memmap
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from lunglens.imaging import ImageError, load
from lunglens.imaging.geometry import Box
from lunglens.model.preprocessing import locate, prepare
from lunglens.model.spec import Preprocessing
from lunglens.parallel import map_in_order
from lunglens.training.recipe import TrainingError

OUTLINE_SIZE = 112
"""The side of the stored lung masks and box maps."""


def prepare_frames(table: pd.DataFrame, settings: Preprocessing, cache: Path) -> Path:
    """The folder that holds `frames.npy` and `outlines.npy` (lung mask, boxes) for these rows."""
    rows = table[["image", "mask", "boxes"]].to_numpy().tolist()
    stamps = [_stamp(path) for row in rows for path in row[:2] if path]
    folder = cache / hashlib.sha256(repr((rows, stamps, settings.size, settings.clahe)).encode()).hexdigest()[:16]
    if folder.is_dir():
        return folder
    partial = folder.with_suffix(f".{os.getpid()}")
    partial.mkdir(parents=True, exist_ok=True)
    try:
        _fill(partial, rows, settings)
        if not folder.is_dir():
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder


def _stamp(path: str) -> tuple[int, int]:
    try:
        status = Path(path).stat()
    except OSError as error:
        raise TrainingError(f"{path} cannot be opened: {error.strerror}.") from error
    return status.st_size, status.st_mtime_ns


def _fill(folder: Path, rows: list[list[Any]], settings: Preprocessing) -> None:
    frames = open_memmap(folder / "frames.npy", "w+", np.uint8, (len(rows), settings.size, settings.size))
    outlines = open_memmap(folder / "outlines.npy", "w+", np.uint8, (len(rows), 2, OUTLINE_SIZE, OUTLINE_SIZE))

    def store(index: int) -> str | None:
        path, mask, boxes = rows[index]
        try:
            radiograph = load(path)
            geometry = locate(radiograph)
            frames[index] = prepare(radiograph, geometry, settings)
            if path := mask:
                outlines[index, 0] = geometry.to_frame(load(path).preview(OUTLINE_SIZE), OUTLINE_SIZE)
        except ImageError as error:
            return f"{path}: {error.message}"
        if boxes:
            outlines[index, 1] = box_map([geometry.box_to_frame(box) for box in boxes])
        return None

    console = Console(stderr=True)
    results = map_in_order(store, range(len(rows)))
    shown = track(results, "Preparing", len(rows), console=console, transient=True, disable=not console.is_terminal)
    faults = [fault for fault in shown if fault]
    if faults:
        raise TrainingError(
            f"{len(faults)} files cannot be read; `lunglens audit` lists them. The first is {faults[0]}"
        )
    frames.flush()
    outlines.flush()


def box_map(boxes: list[Box]) -> NDArray[np.uint8]:
    """Boxes as a map that peaks at their centres, because a box's corners are often clear lung."""
    centres = (np.arange(OUTLINE_SIZE) + 0.5) / OUTLINE_SIZE
    drawn = np.zeros((OUTLINE_SIZE, OUTLINE_SIZE))
    for x, y, width, height in boxes:
        across = np.abs(centres - x - width / 2) / max(width / 2, 1 / OUTLINE_SIZE)
        down = np.abs(centres - y - height / 2)[:, None] / max(height / 2, 1 / OUTLINE_SIZE)
        drawn = np.maximum(drawn, (np.maximum(across, down) <= 1) * (1 - 0.25 * (across**2 + down**2)))
    return (drawn * 255).round().astype(np.uint8)
