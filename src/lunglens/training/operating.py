"""A trained network's calibration and thresholds, from its scores on the validation split."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lunglens.datasets import Dataset
from lunglens.evaluation import labels_of
from lunglens.model import Output
from lunglens.model.calibration import calibrated, fit_calibration, fit_thresholds, threshold_for_sensitivity
from lunglens.training.recipe import OperatingPoint
from lunglens.training.targets import contrasting

_ENOUGH_POSITIVES = 30


def fit_output(
    films: Dataset, scores: NDArray[np.float64], labels: NDArray[np.float64], point: OperatingPoint
) -> Output:
    """Flag enough films to reach the sensitivity in every sizeable source.

    `positive` starts at even odds or, if a specificity is set, where every sizeable source reaches that.
    """
    known = np.isfinite(labels) & np.isfinite(scores)
    if len(set(labels[known])) < 2:
        return Output()
    fitted = known
    if point.contrasting:
        fitted = known & contrasting(pd.Series(labels), films.table["source"], known).to_numpy()
    calibration = fit_calibration(scores[fitted], labels[fitted])
    probabilities, sources = calibrated(scores, calibration), films.table["source"].to_numpy()

    def by_source(chosen: NDArray[np.bool_]) -> list[NDArray[np.float64]]:
        groups = [probabilities[chosen & (sources == source)] for source in np.unique(sources)]
        return [group for group in groups if len(group) >= _ENOUGH_POSITIVES] + [probabilities[chosen]]

    flag = min(threshold_for_sensitivity(group, point.sensitivity) for group in by_source(known & (labels == 1)))
    positive = 0.5
    negatives = known & (labels == 0) & (labels_of(films, point.rival) == 1 if point.rival else True)
    if point.specificity and negatives.any():
        positive = max(float(np.quantile(group, point.specificity)) for group in by_source(negatives))
    return Output(calibration=calibration, thresholds=fit_thresholds(flag, positive))
