import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from lunglens.model.calibration import calibrated, fit_calibration, log_odds, sigmoid, threshold_for_sensitivity


def test_it_recovers_a_known_distortion():
    random = np.random.default_rng(0)
    scores = random.normal(0, 6, 20_000)
    labels = random.random(len(scores)) < sigmoid(0.4 * scores - 1)
    fitted = fit_calibration(scores, labels)
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.4, -1), abs=0.05)
    assert fitted.prevalence == labels.mean()


def test_perfect_separation_does_not_give_certainty():
    scores = np.array([-9.0, -8, -7, 7, 8, 9])
    probabilities = calibrated(scores, fit_calibration(scores, scores > 0))
    assert 0.1 < probabilities.min() < 0.5 < probabilities.max() < 0.9


def test_a_reversed_score_gives_the_prevalence():
    scores = np.linspace(-3, 3, 200)
    assert calibrated(scores, fit_calibration(scores, scores < -1.5)) == pytest.approx(0.25, abs=0.02)


def test_softmax_log_odds_give_the_softmax_back():
    logits = np.random.default_rng(0).normal(0, 4, (20, 4))
    assert sigmoid(log_odds(logits, "softmax")) == pytest.approx(softmax(logits, axis=1))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=60), st.floats(0.05, 1))
def test_the_threshold_is_the_highest_that_reaches_the_sensitivity(values, sensitivity):
    values = np.array(values)
    threshold = threshold_for_sensitivity(values, sensitivity)
    assert (values >= threshold).mean() >= sensitivity - 1e-6
    assert (values > threshold).mean() < sensitivity
