import numpy as np
import pandas as pd
import pytest

from lunglens.datasets import Dataset
from lunglens.model.calibration import calibrated
from lunglens.training.operating import fit_output
from lunglens.training.recipe import OperatingPoint

# Source, tuberculosis, pneumonia, and the mean score of each.
GROUPS = [
    ("clinic", 1, np.nan, 3, 0),
    ("clinic", 0, 0, -3, -3),
    ("ward", 1, np.nan, 1, 0),
    ("ward", 0, 0, -1, -3),
    ("ward", 0, 1, 2, 4),
]


@pytest.fixture(params=range(3))
def films(request):
    table = pd.DataFrame(GROUPS * 200, columns=["source", "tuberculosis", "pneumonia", "own", "other"])
    table[["own", "other"]] += np.random.default_rng(request.param).normal(size=(len(table), 2))
    return table


def fitted(films, **point):
    dataset = Dataset(films, ("tuberculosis", "pneumonia"))
    own, labels, other = (films[name].to_numpy(float) for name in ("own", "tuberculosis", "other"))
    output = fit_output(dataset, own, labels, OperatingPoint(**point), other)
    return output, pd.Series(calibrated(own, output.calibration))


def test_the_worst_source_reaches_the_sensitivity_and_the_specificity(films):
    output, probabilities = fitted(films, sensitivity=0.9, specificity=0.8)
    flagged = (probabilities >= output.thresholds.uncertain)[films["tuberculosis"] == 1]
    spared = (probabilities < output.thresholds.positive)[films["tuberculosis"] == 0]
    assert flagged.groupby(films["source"]).mean().min() == pytest.approx(0.9, abs=0.01)
    assert spared.groupby(films["source"]).mean().min() == pytest.approx(0.8, abs=0.01)


def test_a_rivals_films_set_the_margin_and_no_longer_raise_the_threshold(films):
    alone, _ = fitted(films, specificity=0.9)
    output, _ = fitted(films, specificity=0.9, rival="pneumonia")
    held = films["own"] - films["other"] < output.rival.margin
    assert held[films["pneumonia"] == 1].mean() == pytest.approx(0.9, abs=0.01)
    assert output.thresholds.positive < alone.thresholds.positive - 0.2
