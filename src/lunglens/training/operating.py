"""A trained network's calibration and thresholds, from its scores on the validation split."""

import numpy as np
from numpy.typing import NDArray

from lunglens.datasets import Dataset
from lunglens.evaluation import labels_of
from lunglens.model import Output, Thresholds
from lunglens.model.calibration import calibrated, fit_calibration, threshold_for_sensitivity
from lunglens.training.recipe import OperatingPoint

_ENOUGH_POSITIVES = 30


def fit_output(
    films: Dataset, scores: NDArray[np.float64], labels: NDArray[np.float64], point: OperatingPoint
) -> Output:
    """Flag enough films to reach the sensitivity in every sizeable source, and call positive from even odds.

    With a rival, `positive` starts instead where few of the rival's films, in any sizeable source, would be called so.
    """
    known = np.isfinite(labels) & np.isfinite(scores)
    if len(set(labels[known])) < 2:
        return Output()
    calibration = fit_calibration(scores[known], labels[known])
    probabilities, sources = calibrated(scores, calibration), films.table["source"].to_numpy()

    def by_source(chosen: NDArray[np.bool_]) -> list[NDArray[np.float64]]:
        groups = [probabilities[chosen & (sources == source)] for source in np.unique(sources)]
        return [group for group in groups if len(group) >= _ENOUGH_POSITIVES] + [probabilities[chosen]]

    flag = min(threshold_for_sensitivity(group, point.sensitivity) for group in by_source(known & (labels == 1)))
    positive = 0.5
    if point.rival and (rivals := known & (labels == 0) & (labels_of(films, point.rival) == 1)).any():
        positive = max(flag, *(float(np.quantile(group, 1 - point.rival_rate)) for group in by_source(rivals)))
    return Output(calibration=calibration, thresholds=Thresholds(uncertain=min(flag, positive), positive=positive))
