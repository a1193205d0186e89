import numpy as np
import pytest

import lunglens
from lunglens.explain.lime import Occluder, fit_weights
from lunglens.findings import LungLensError, Zone
from tests.reading.spotter import save_spotter, spotted
from tests.reading.synthetic import lungs


def test_the_weights_of_an_additive_score_are_recovered():
    truth = np.random.default_rng(1).normal(size=30)
    weights, fit = fit_weights(lambda kept: float(truth @ kept) + 3, 30, 500, seed=0)
    np.testing.assert_allclose(weights, truth, atol=0.1)
    assert fit > 0.99


def test_a_constant_score_explains_nothing():
    weights, fit = fit_weights(lambda kept: 2.0, 30, 101, seed=0)
    assert np.abs(weights).max() < 1e-9 and fit == 0


@pytest.mark.parametrize("samples", [99, 20_001])
def test_a_senseless_number_of_samples_is_refused(samples):
    with pytest.raises(LungLensError, match="100 to 20,000 samples"):
        fit_weights(lambda kept: 0.0, 30, samples, seed=0)


def test_hiding_changes_only_the_hidden_regions_and_clears_the_lung():
    frame = spotted((224, 224))
    occluder = Occluder.of(frame, lungs())
    lesion = occluder.regions[168, 65]
    shown = occluder.show(np.arange(occluder.count) != lesion)
    assert 30 <= occluder.count <= 49
    np.testing.assert_array_equal(shown[occluder.regions != lesion], frame[occluder.regions != lesion])
    assert frame[168, 65] == 255 and shown[168, 65] < 80


def test_lime_is_seeded_and_finds_a_planted_lesion(tmp_path):
    model = save_spotter(tmp_path / "m.lunglens")
    reading = lunglens.read(spotted((300, 500), [(0.71, 0.25)]), model=model)
    first, again, other = (reading.lime("pneumonia", 100, seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.weights, again.weights)
    assert not np.array_equal(first.weights, other.weights)
    row, column = np.unravel_index(first.heatmap().argmax(), (300, 500))
    assert abs(row / 300 - 0.25) < 0.11 and abs(column / 500 - 0.71) < 0.11
    assert reading.localisation(first).involved == {Zone.LEFT_UPPER}


def test_deleting_the_top_regions_of_a_real_film_lowers_the_score_more_than_random_ones(chest_film):
    from benchmarks.explanations import deletion_drops

    reading = lunglens.read(chest_film)
    top, random = deletion_drops(reading, reading.leading_finding, samples=200)
    assert top > max(random, 0)
