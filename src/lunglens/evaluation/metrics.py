"""The figures of one finding on one group of films."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lunglens.evaluation.bootstrap import Bootstrap, Interval, Replicates, Rows, ratio
from lunglens.evaluation.calls import POSITIVE, UNCERTAIN, WITHHELD, Bands, threshold_bands
from lunglens.evaluation.ranking import ranked_pairs, ranking_interval
from lunglens.model import Thresholds

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class OperatingPoint:
    """What follows from acting on the calls that start at `threshold`. Films with no call are left out."""

    threshold: float
    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int
    accuracy: Interval
    sensitivity: Interval
    specificity: Interval
    ppv: Interval
    npv: Interval
    f1: Interval


@dataclass(frozen=True)
class Metrics:
    """`flagged` is at the lower threshold, where `uncertain` counts too; `positive` is at the upper."""

    positives: int
    negatives: int
    patients: int
    auc: Interval
    brier: Interval
    calibration_error: Interval
    flagged: OperatingPoint
    positive: OperatingPoint


def measure(
    bootstrap: Bootstrap,
    rows: Rows,
    truth: NDArray[np.bool_],
    probabilities: NDArray[np.float64],
    cuts: Thresholds,
    calls: Bands | None = None,
) -> tuple[Metrics, Replicates]:
    """The metrics of some rows, and their `ranked_pairs`, from which other AUCs are combined.

    Without `calls`, the thresholds alone make them.
    """
    band = threshold_bands(probabilities, cuts) if calls is None else calls
    shown = band != WITHHELD
    errors = probabilities - truth
    # One pass sums the films by label and band (8 groups), the squared errors (1) and the errors by bin.
    groups = np.concatenate([4 * truth + band - WITHHELD, np.full(len(rows), 8), 9 + calibration_bins(probabilities)])
    values = np.concatenate([np.ones(len(rows)), errors**2, errors])
    sums = bootstrap.totals(np.tile(rows, 3), groups, 9 + CALIBRATION_BINS, values)
    films, size = sums[:8].reshape(2, 4, -1)[:, 1:], sums[:8].sum(axis=0)
    pairs = ranked_pairs(bootstrap, rows, truth, probabilities)

    def point(threshold: float, lowest_band: int) -> OperatingPoint:
        (tn, fn), (fp, tp) = films[:, :lowest_band].sum(axis=1), films[:, lowest_band:].sum(axis=1)
        called = band >= lowest_band
        return OperatingPoint(
            threshold=threshold,
            true_positives=int(tp[0]),
            false_positives=int(fp[0]),
            true_negatives=int(tn[0]),
            false_negatives=int(fn[0]),
            accuracy=bootstrap.share_interval(ratio(tp + tn, tp + tn + fp + fn), rows[shown]),
            sensitivity=bootstrap.share_interval(ratio(tp, tp + fn), rows[truth & shown]),
            specificity=bootstrap.share_interval(ratio(tn, tn + fp), rows[~truth & shown]),
            ppv=bootstrap.share_interval(ratio(tp, tp + fp), rows[called]),
            npv=bootstrap.share_interval(ratio(tn, tn + fn), rows[~called & shown]),
            f1=bootstrap.share_interval(ratio(2 * tp, 2 * tp + fp + fn), rows[(truth | called) & shown]),
        )

    metrics = Metrics(
        positives=int(truth.sum()),
        negatives=int((~truth).sum()),
        patients=bootstrap.count_patients(rows),
        auc=ranking_interval(bootstrap, rows, truth, ratio(*pairs)),
        brier=Interval.of(ratio(sums[8], size)),
        calibration_error=Interval.of(ratio(np.abs(sums[9:]).sum(axis=0), size)),
        flagged=point(cuts.uncertain, UNCERTAIN),
        positive=point(cuts.positive, POSITIVE),
    )
    return metrics, pairs


def calibration_bins(probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
    """Which tenth of the range each probability lies in. A bin includes its upper edge."""
    return np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], probabilities)
