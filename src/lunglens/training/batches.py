"""Batches of prepared films, drawn in an order that depends only on the seed, the round and the process."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from lunglens.model.graphs import encode_notes
from lunglens.model.preprocessing import Context
from lunglens.model.spec import VIEWS, Preprocessing
from lunglens.training.targets import Targets

Batch = dict[str, Tensor]
MASK_STYLES = ("without_heart", "with_heart")


class Films(Dataset[Batch]):
    """Indexed by an array of rows, so that a whole batch costs one read of each array."""

    def __init__(
        self, table: pd.DataFrame, targets: Targets, folder: Path, tokenizer: Tokenizer | None, settings: Preprocessing
    ) -> None:
        self.targets, self.sources = targets, table["source"].to_numpy()
        self.validation_rows = np.flatnonzero((table["split"] == "val").to_numpy())
        self.has_boxes = bool(table["boxes"][table["split"] == "train"].map(bool).any())
        self._folder, self._tokenizer, self._settings = folder, tokenizer, settings
        contexts = [
            Context(None if pd.isna(age) else age, sex, view, notes)
            for age, sex, view, notes in table[["age", "sex", "view", "notes"]].to_numpy()
        ]
        self._notes = [context.notes for context in contexts]
        styles = table["mask_style"].replace("", MASK_STYLES[0]).where(table["mask"] != "", "").to_numpy()
        self._columns: dict[str, NDArray[np.generic]] = {
            "row": np.arange(len(table)),
            "labels": targets.labels,
            "weights": targets.weights,
            "patient": np.stack([context.features() for context in contexts]),
            "view": table["kind"].map(VIEWS.index).to_numpy(np.int64),
            "has_mask": np.stack([styles == style for style in MASK_STYLES], axis=1).astype(np.float32),
            "has_boxes": table["boxes"].map(bool).to_numpy(np.float32),
        }

    def chances(self, films: str) -> NDArray[np.float64]:
        """The probability of drawing each of a stage's `films`. Among masked ones, each source is drawn equally."""
        if films == "all":
            return self.targets.chances
        if films == "placed":
            normal = self.targets.task.normal(torch.tensor(self.targets.labels)).numpy()
            return np.asarray(self.targets.chances * (normal | (self._columns["has_boxes"] == 1)))
        styles = self._columns["has_mask"][:, np.array([films in ("masked", style) for style in MASK_STYLES])]
        drawn = pd.Series((self.targets.chances > 0) & styles.any(axis=1))
        return np.asarray((drawn / drawn.groupby(self.sources).transform("sum")).fillna(0))

    def facts(self, rows: NDArray[np.intp]) -> Batch:
        """Everything about these films but their pictures and notes."""
        return {name: torch.from_numpy(column[rows]) for name, column in self._columns.items()}

    def __getitem__(self, rows: NDArray[np.intp]) -> Batch:
        arrays = {"image": np.load(self._folder / "frames.npy", mmap_mode="r")[rows][:, None]}
        arrays["outlines"] = np.load(self._folder / "outlines.npy", mmap_mode="r")[rows]
        if self._tokenizer is not None:
            arrays |= encode_notes(self._tokenizer, [self._notes[row] for row in rows], self._settings)
        return self.facts(rows) | {name: torch.from_numpy(array) for name, array in arrays.items()}


class Draws(Sampler[NDArray[np.intp]]):
    """The rows of each batch of one round. `step` says how far training is, so a resumed run draws the same."""

    def __init__(
        self, chances: NDArray[np.float64], batch: int, steps: int, seed: tuple[int, ...], step: Callable[[], int] = int
    ) -> None:
        self._bounds, self._batch, self._steps, self._seed, self._step = np.cumsum(chances), batch, steps, seed, step

    def __len__(self) -> int:
        return self._steps

    def __iter__(self) -> Iterator[NDArray[np.intp]]:
        random = np.random.default_rng([*self._seed, self._step()])
        count = self._batch * self._steps
        # Evenly spaced draws show each film as often as it is due, which independent draws would not.
        points = (np.arange(count) + random.random()) / count * self._bounds[-1]
        rows = random.permutation(np.searchsorted(self._bounds, points, side="right"))
        return iter(rows.reshape(self._steps, self._batch))


def as_fractions(batch: Batch) -> Batch:
    """The batch with its pictures and outlines from 0 to 1. They travel to the device as bytes."""
    return batch | {name: batch[name].float() / 255 for name in ("image", "outlines")}
