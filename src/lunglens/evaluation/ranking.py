"""How well scores put positives above negatives: AUC and average precision."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lunglens.evaluation.bootstrap import SAMPLES, TAIL, UNDEFINED, Bootstrap, Interval, Replicates, Rows, ratio


def auc_interval(
    labels: ArrayLike, scores: ArrayLike, patients: ArrayLike, samples: int = SAMPLES, seed: int = 0
) -> Interval:
    """The area under the ROC curve, with a bootstrap interval by patient. Rows whose label is NaN are left out."""
    truth, values, people = np.asarray(labels, np.float64), np.asarray(scores, np.float64), np.asarray(patients)
    if not truth.shape == values.shape == people.shape:
        raise ValueError("labels, scores and patients must have the same length")
    known = ~np.isnan(truth)
    if not np.isin(truth[known], (0, 1)).all() or np.isnan(values[known]).any():
        raise ValueError("each label must be 0, 1 or NaN, and each labelled row needs a score")
    bootstrap = Bootstrap(people[known], samples, seed)
    return auc(bootstrap, np.arange(known.sum()), truth[known] == 1, values[known])


def auc(bootstrap: Bootstrap, rows: Rows, truth: NDArray[np.bool_], scores: NDArray[np.float64]) -> Interval:
    """The AUC of some rows. `truth` and `scores` hold one entry for each of `rows`, here and below."""
    return ranking_interval(bootstrap, rows, truth, ratio(*ranked_pairs(bootstrap, rows, truth, scores)))


def ranking_interval(bootstrap: Bootstrap, rows: Rows, truth: NDArray[np.bool_], areas: Replicates) -> Interval:
    """The interval of an AUC, kept honest where resampling cannot vary: a lone control, or perfect separation."""
    if np.isnan(areas[0]):
        return UNDEFINED
    sizes = bootstrap.count_patients(rows[truth]), bootstrap.count_patients(rows[~truth])
    # The assumption is kinder to a rare class on one side than on the other, so the more cautious side counts.
    bound = min(_separation_bound(*sizes), _separation_bound(*reversed(sizes)))
    return Interval.of(areas).widened(bound)


def ranked_pairs(bootstrap: Bootstrap, rows: Rows, truth: NDArray[np.bool_], scores: NDArray[np.float64]) -> Replicates:
    """Of the pairs of a positive and a negative: how many are in order (a tie is half), and how many there are."""
    if truth.all() or not truth.any():
        return np.zeros((2, bootstrap.samples + 1))
    order = np.argsort(scores[~truth], kind="stable")
    ladder = scores[~truth][order]
    # Half of a positive goes below the negatives that it ties with and half above. Negatives with no positive between
    # them are summed as one step, which leaves far fewer to accumulate.
    places = np.concatenate([ladder.searchsorted(scores[truth], "left"), ladder.searchsorted(scores[truth], "right")])
    cuts, steps = np.unique(places, return_inverse=True)
    count = len(cuts) + 1

    def pairs(sums: NDArray[Any]) -> NDArray[Any]:
        below, positives = np.cumsum(sums[:count], axis=0), sums[count:]
        total = positives.sum(axis=0) * below[-1]
        return np.stack([np.minimum(np.einsum("ij,ij->j", positives, below), total), total])

    return bootstrap.totals(
        np.concatenate([rows[~truth][order], rows[truth], rows[truth]]),
        np.concatenate([cuts.searchsorted(np.arange(len(ladder)), "right"), count + steps]),
        2 * count,
        np.repeat([1.0, 0.5], [len(ladder), len(steps)]),
        pairs,
    )


def average_precision(
    bootstrap: Bootstrap, rows: Rows, truth: NDArray[np.bool_], scores: NDArray[np.float64]
) -> Replicates:
    """The precision at each positive's score, averaged over the positives. Undefined without both classes."""
    if truth.all() or not truth.any():
        return np.full(bootstrap.samples + 1, np.nan)
    levels = np.unique(-scores[truth])
    count, level = len(levels), np.searchsorted(levels, -scores)
    reached = level < count

    def precision(sums: NDArray[Any]) -> NDArray[Any]:
        positives = sums[count:]
        found, flagged = np.cumsum(positives, axis=0), np.cumsum(sums[:count], axis=0)
        flagged += found
        return ratio(np.einsum("ij,ij->j", positives, found / np.maximum(flagged, 1, out=flagged)), found[-1])

    return bootstrap.totals(rows[reached], (level + count * truth)[reached], 2 * count, statistic=precision)


def _separation_bound(positives: int, negatives: int) -> float:
    """The lowest AUC at which these patients would separate perfectly one time in forty.

    It assumes proportional hazards, under which the next highest score is a positive's with odds of
    (positives left x AUC) to (negatives x (1 - AUC)).
    """
    left, low, high = np.arange(1, positives + 1), 0.0, 1.0
    for _ in range(40):
        area = (low + high) / 2
        chance = np.prod(left * area / (left * area + negatives * (1 - area)))
        low, high = (area, high) if chance < TAIL else (low, area)
    return low
