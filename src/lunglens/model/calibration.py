"""From scores to probabilities and thresholds."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lunglens.model.spec import Calibration, Thresholds

_SCORE_LIMIT = 30.0


def sigmoid(scores: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(1 / (1 + np.exp(-np.clip(np.asarray(scores, np.float64), -_SCORE_LIMIT, _SCORE_LIMIT))))


def log_odds(logits: NDArray[np.floating], activation: str) -> NDArray[np.float64]:
    """Each class's log odds against the rest, from a network's logits (images by classes)."""
    scores = np.asarray(logits, np.float64)
    if activation == "sigmoid":
        return scores
    others = np.where(np.eye(scores.shape[1], dtype=bool), -np.inf, scores[:, None, :])
    return np.asarray(scores - np.logaddexp.reduce(others, axis=2))


def calibrated(scores: ArrayLike, calibration: Calibration) -> NDArray[np.float64]:
    return sigmoid(calibration.slope * np.asarray(scores, np.float64) + calibration.intercept)


def uncalibrated(probability: float, calibration: Calibration) -> float:
    """The score that a probability came from."""
    bounded = np.clip(probability, *sigmoid([-_SCORE_LIMIT, _SCORE_LIMIT]))
    return float((np.log(bounded / (1 - bounded)) - calibration.intercept) / calibration.slope)


def fit_calibration(scores: ArrayLike, labels: ArrayLike) -> Calibration:
    """Platt scaling. Its softened targets keep the slope finite when the classes separate perfectly."""
    values, truth = np.asarray(scores, np.float64), np.asarray(labels, bool)
    positives, negatives = truth.sum(), (~truth).sum()
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    design = np.stack([values, np.ones_like(values)], axis=1)
    weights = np.zeros(2)
    for _ in range(100):
        fitted = sigmoid(design @ weights)
        hessian = (design.T * (fitted * (1 - fitted))) @ design + 1e-6 * np.eye(2)
        step = np.linalg.solve(hessian, design.T @ (fitted - targets))
        weights -= step / max(1.0, np.abs(design @ step).max() / 4)
        if np.abs(step).max() < 1e-9:
            break
    if weights[0] < 1e-3:
        # A score that runs against the labels is noise, and reversing it would pass the noise off as skill.
        weights = np.array([1e-3, np.log(targets.mean() / (1 - targets.mean()))])
    return Calibration(slope=weights[0], intercept=weights[1], prevalence=truth.mean())


def threshold_for_sensitivity(positives: ArrayLike, sensitivity: float) -> float:
    """The highest threshold that flags at least this share of the probabilities given."""
    ranked = np.sort(np.asarray(positives, np.float64))
    return float(ranked[min(int((1 - sensitivity) * len(ranked) + 1e-9), len(ranked) - 1)])


def fit_thresholds(flag: float, positive: float) -> Thresholds:
    """Join the point that a sensitivity asks for with the point from which a call may be positive."""
    # Where the classes barely overlap, a specificity is reached among the negatives; start no lower than the flag.
    positive = max(positive, min(flag, 0.5))
    return Thresholds(uncertain=min(flag, positive), positive=positive)
