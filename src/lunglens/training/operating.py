"""A trained network's calibration and thresholds, from its scores on the validation split."""

import numpy as np
from numpy.typing import NDArray

from lunglens.datasets import Dataset
from lunglens.evaluation import labels_of
from lunglens.model import Output, Rival
from lunglens.model.calibration import calibrated, fit_calibration, fit_thresholds, threshold_for_sensitivity
from lunglens.training.recipe import OperatingPoint

_ENOUGH_POSITIVES = 30


def fit_output(
    films: Dataset,
    scores: NDArray[np.float64],
    labels: NDArray[np.float64],
    point: OperatingPoint,
    rival_scores: NDArray[np.float64] | None = None,
) -> Output:
    """Flag enough films to reach the sensitivity in every sizeable source.

    `positive` starts at even odds or, if a specificity is set, where every sizeable source reaches that. Films with the
    rival finding, pooled, reach it by a margin over the rival's score instead.
    """
    known = np.isfinite(labels) & np.isfinite(scores)
    if len(set(labels[known])) < 2:
        return Output()
    calibration = fit_calibration(scores[known], labels[known])
    probabilities, sources = calibrated(scores, calibration), films.table["source"].to_numpy()

    def by_source(chosen: NDArray[np.bool_]) -> list[NDArray[np.float64]]:
        groups = [probabilities[chosen & (sources == source)] for source in np.unique(sources)]
        return [group for group in groups if len(group) >= _ENOUGH_POSITIVES] + [probabilities[chosen]]

    cases, negatives, rival = known & (labels == 1), known & (labels == 0), None
    flag = min(threshold_for_sensitivity(group, point.sensitivity) for group in by_source(cases))
    if point.rival and rival_scores is not None:
        mimics = negatives & (labels_of(films, point.rival) == 1)
        if mimics.any():
            margin = np.quantile((scores - rival_scores)[mimics], point.specificity or 0.5)
            rival = Rival(name=point.rival, margin=float(margin))
            # A film with no label for the rival may well have it.
            negatives &= labels_of(films, point.rival) == 0
    positive = 0.5
    if point.specificity and negatives.any():
        positive = max(float(np.quantile(group, point.specificity)) for group in by_source(negatives))
    return Output(calibration=calibration, thresholds=fit_thresholds(flag, positive), rival=rival)
