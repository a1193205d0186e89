"""LIME (Ribeiro et al., 2016): hide regions at random, and fit what each adds to the finding's log odds."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lunglens.explain.heatmaps import Explanation, FilmMaps, absolute_heat
from lunglens.findings import LungLensError
from lunglens.imaging import Radiograph
from lunglens.imaging.geometry import resize_map
from lunglens.model import Context, Model
from lunglens.model.graphs import Graphs
from lunglens.parallel import map_in_order

DEFAULT_SAMPLES = 500
MIN_SAMPLES, MAX_SAMPLES = 100, 20_000

_SEEDS_A_SIDE = 7
_SURVEY = 56
_COMPACTNESS = 40.0
_KERNEL_WIDTH = 0.25
_RIDGE = 1.0


@dataclass(frozen=True, eq=False)
class Lime(Explanation):
    """What each region of one film adds to one finding."""

    regions: NDArray[np.uint8]
    """The region of each pixel of the upright frame."""
    weights: NDArray[np.float64]
    """The log odds that each region adds. A negative weight speaks against the finding."""
    fit: float
    """The share of the score's variance that the weights explain."""

    def top(self, count: int = 5) -> list[int]:
        """The regions that add most, the strongest first."""
        return [int(region) for region in np.argsort(-self.weights)[:count] if self.weights[region] > 0]


@dataclass(frozen=True, eq=False)
class Occluder:
    """Hides regions of a frame. Flat grey would look like consolidation, so hidden lung is drawn clear instead."""

    frame: NDArray[np.uint8]
    regions: NDArray[np.uint8]
    filler: NDArray[np.uint8]

    @classmethod
    def of(cls, frame: NDArray[np.uint8], lungs: NDArray[np.floating]) -> "Occluder":
        picture = frame.astype(np.float32)
        shape = (len(frame), len(frame))
        blurred = resize_map(resize_map(picture, (16, 16)), shape)
        lung = resize_map(lungs, shape)
        clear = np.percentile(picture[lung >= 0.5 * lung.max()], 25)
        filler = blurred + lung * (np.minimum(blurred, clear) - blurred)
        return cls(frame, _superpixels(picture), filler.round().astype(np.uint8))

    @property
    def count(self) -> int:
        return int(self.regions.max()) + 1

    def show(self, kept: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """The frame with only the `kept` regions left as they were."""
        return self.filler + (self.frame - self.filler) * kept.take(self.regions)


def explain_with_lime(
    model: Model,
    radiograph: Radiograph,
    maps: FilmMaps,
    finding: str,
    probability: float,
    context: Context | None = None,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
) -> Lime:
    """Explain one finding with the network that scored it. The same seed gives the same weights."""
    # One pass on each core is much faster than every core on one pass, however the model was loaded.
    network = copy.copy(model.owner(finding))
    network.graphs = Graphs(network.file, str(network.path), threads=1)
    column = network.spec.classes.index(finding)
    occluder = Occluder.of(network.frame(radiograph, maps.geometry), maps.lungs_with_heart / np.float32(255))

    def score(kept: NDArray[np.bool_]) -> float:
        return float(network.score(occluder.show(kept)[None], context)[0, column])

    weights, fit = fit_weights(score, occluder.count, samples, seed)
    heat = absolute_heat(weights, probability)[occluder.regions]
    return Lime("LIME", finding, maps.geometry, heat, occluder.regions, weights, fit)


def fit_weights(
    score: Callable[[NDArray[np.bool_]], float], regions: int, samples: int, seed: int
) -> tuple[NDArray[np.float64], float]:
    """Each region's weight, and the fit. `score` gives the log odds when only some regions are kept."""
    if not MIN_SAMPLES <= samples <= MAX_SAMPLES:
        raise LungLensError(f"LIME takes {MIN_SAMPLES} to {MAX_SAMPLES:,} samples, not {samples:,}.")
    # Each draw is paired with its complement, which cancels the noise from regions that act in pairs.
    draws = np.random.default_rng(seed).random((samples // 2, regions)) < 0.5
    kept = np.concatenate([np.ones((1, regions), bool), draws, ~draws])[:samples]
    scores = np.fromiter(map_in_order(score, kept), np.float64)

    distance = 1 - np.sqrt(kept.mean(axis=1))
    closeness = np.exp(-0.5 * (distance / _KERNEL_WIDTH) ** 2)
    design = kept - np.average(kept, axis=0, weights=closeness)
    target = scores - np.average(scores, weights=closeness)
    weighted = design.T * closeness
    weights = np.linalg.solve(weighted @ design + _RIDGE * np.eye(regions), weighted @ target)
    unexplained, total = closeness @ (target - design @ weights) ** 2, closeness @ target**2
    return weights, float(1 - unexplained / total) if total > 1e-12 else 0.0


def _superpixels(picture: NDArray[np.float32]) -> NDArray[np.uint8]:
    """SLIC: k-means on position and grey level, fitted on a small copy and then applied to every pixel."""
    survey = resize_map(picture, (_SURVEY, _SURVEY))
    points = _features(survey)
    centres = _features(resize_map(survey, (_SEEDS_A_SIDE, _SEEDS_A_SIDE)))
    for _ in range(5):
        members = np.eye(len(centres), dtype=np.float32)[_nearest(points, centres)]
        members = members[:, members.any(axis=0)]
        centres = members.T @ points / members.sum(axis=0)[:, None]
    regions = _nearest(_features(resize_map(survey, (len(picture), len(picture)))), centres)
    return np.unique(regions, return_inverse=True)[1].reshape(picture.shape).astype(np.uint8)


def _features(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    rows, columns = (np.indices(picture.shape) + 0.5) * (_SEEDS_A_SIDE / len(picture))
    return np.stack([rows, columns, picture / (2 * _COMPACTNESS)], axis=-1).reshape(-1, 3).astype(np.float32)


def _nearest(points: NDArray[np.float32], centres: NDArray[np.float32]) -> NDArray[np.intp]:
    return np.asarray((points @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1))
