"""The points of the reliability and decision curves."""

import numpy as np
from numpy.typing import NDArray

from lunglens.evaluation.metrics import calibration_bins

Floats = NDArray[np.float64]


def reliability(truth: NDArray[np.bool_], probabilities: Floats) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """The mean probability, the share of positives and the number of films in each bin that has any."""
    _, bins, counts = np.unique(calibration_bins(probabilities), return_inverse=True, return_counts=True)
    return np.bincount(bins, probabilities) / counts, np.bincount(bins, truth) / counts, counts


def net_benefit(truth: NDArray[np.bool_], probabilities: Floats, thresholds: Floats) -> Floats:
    """True positives per film, less the false ones weighted by the odds of each threshold."""
    right, wrong = (side.sum() - np.sort(probabilities[side]).searchsorted(thresholds) for side in (truth, ~truth))
    return np.asarray((right - wrong * thresholds / (1 - thresholds)) / len(truth))
