"""Findings added to a finished network. They read its features and so cannot change its other outputs."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from lunglens.model.spec import LinearHead

PEAK_CELLS = 16


def taught_map(features: NDArray[np.float32], head: LinearHead) -> NDArray[np.float32]:
    """Logits (films by rows by columns) from features (films by channels by rows by columns)."""
    return np.asarray(np.einsum("nchw,c->nhw", features, np.array(head.weights, np.float32)) + head.bias, np.float32)


def peak_cells(maps: NDArray[np.floating]) -> NDArray[np.intp]:
    """The flat positions of each map's strongest cells, whose mean is the film's score."""
    return np.argsort(maps.reshape(len(maps), -1), axis=1)[:, -PEAK_CELLS:]


def peak_score(maps: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.take_along_axis(maps.reshape(len(maps), -1), peak_cells(maps), 1).mean(1))


def add_taught(
    outputs: dict[str, NDArray[np.float32]], heads: Mapping[str, LinearHead]
) -> dict[str, NDArray[np.float32]]:
    """A network's outputs, with a further column of `logits` and of `maps` for each head."""
    maps = [taught_map(outputs["features"], head) for head in heads.values()]
    added = {"logits": np.stack([peak_score(one) for one in maps], 1), "maps": np.stack(maps, 1)}
    return outputs | {name: np.concatenate([outputs[name], added[name]], 1) for name in added if name in outputs}
