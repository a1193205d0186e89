import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve
from statsmodels.stats.contingency_tables import mcnemar as reference_mcnemar
from statsmodels.stats.proportion import proportion_confint

from lunglens.evaluation import auc_interval
from lunglens.evaluation.bootstrap import UNDEFINED, Bootstrap, Interval
from lunglens.evaluation.comparison import Contestant, compare, mcnemar
from lunglens.evaluation.curves import net_benefit, reliability
from lunglens.evaluation.metrics import measure
from lunglens.evaluation.ranking import average_precision, ranked_pairs
from lunglens.model import Thresholds

CUTS = Thresholds(uncertain=0.25, positive=0.5)
probability = st.one_of(st.sampled_from([0.0, 0.1, 0.25, 0.5, 1.0]), st.floats(0, 1))
films = st.lists(st.tuples(st.booleans(), probability), min_size=2, max_size=60).filter(
    lambda rows: len({label for label, _ in rows}) == 2
)


def measured(truth, probabilities, patients=None, samples=50):
    rows = np.arange(len(truth))
    bootstrap = Bootstrap(rows if patients is None else patients, samples)
    return measure(bootstrap, rows, np.array(truth, bool), np.array(probabilities, float), CUTS)[0]


def sample(count, seed=0):
    random = np.random.default_rng(seed)
    truth = random.random(count) < 0.4
    return truth, 1 / (1 + np.exp(1 - 2 * truth - random.normal(0, 1.3, count)))


@given(films)
def test_every_figure_agrees_with_scikit_learn(rows):
    truth, scores = map(np.array, zip(*rows, strict=True))
    figures, everyone = measured(truth, scores), np.arange(len(rows))
    assert figures.auc.value == pytest.approx(reference.roc_auc_score(truth, scores))
    assert figures.brier.value == pytest.approx(reference.brier_score_loss(truth, scores))
    precision = average_precision(Bootstrap(everyone, 0), everyone, truth, scores)[0]
    assert precision == pytest.approx(reference.average_precision_score(truth, scores))

    observed, stated = calibration_curve(truth, scores, n_bins=10)
    ours = reliability(truth, scores)
    assert np.allclose(ours[:2], [stated, observed])
    assert figures.calibration_error.value == pytest.approx(np.average(abs(observed - stated), weights=ours[2]))

    for point in (figures.flagged, figures.positive):
        called = scores >= point.threshold
        counts = [point.true_negatives, point.false_positives, point.false_negatives, point.true_positives]
        assert counts == reference.confusion_matrix(truth, called).ravel().tolist()
        (npv, ppv), (specificity, sensitivity), (_, f1), _ = reference.precision_recall_fscore_support(
            truth, called, zero_division=np.nan
        )
        expected = [reference.accuracy_score(truth, called), sensitivity, specificity, ppv, npv, f1]
        got = [point.accuracy, point.sensitivity, point.specificity, point.ppv, point.npv, point.f1]
        assert np.allclose(np.array([one.value for one in got], float), expected, equal_nan=True)
        assert all(one.low <= one.value <= one.high for one in got if one.low is not None)


def test_each_resample_is_what_scikit_learn_gives_for_the_patients_drawn():
    truth, scores = sample(150)
    scores, rows = scores.round(2), np.arange(150)
    bootstrap = Bootstrap(rows // 3, samples=70)
    draws = bootstrap.totals(rows, rows, 150)
    assert (draws[0::3] == draws[1::3]).all() and (draws.sum(axis=0) == 150).all()
    ordered, pairs = ranked_pairs(bootstrap, rows, truth, scores)
    precision = average_precision(bootstrap, rows, truth, scores)
    for number in (1, 2, 64, 70):
        drawn = np.repeat(rows, draws[:, number].astype(int))
        assert ordered[number] / pairs[number] == pytest.approx(reference.roc_auc_score(truth[drawn], scores[drawn]))
        assert precision[number] == pytest.approx(reference.average_precision_score(truth[drawn], scores[drawn]), 1e-5)


def test_a_share_has_the_interval_that_statsmodels_gives():
    sensitivity = measured(*(drawn := sample(1500)), samples=2000).positive.sensitivity
    truth, scores = drawn
    expected = proportion_confint((scores[truth] >= 0.5).sum(), truth.sum(), method="wilson")
    assert (sensitivity.low, sensitivity.high) == pytest.approx(expected, abs=0.005)


def test_repeating_a_patients_film_does_not_narrow_the_interval():
    truth, scores = sample(60)
    once = auc_interval(truth, scores, np.arange(60))
    repeated = auc_interval(np.repeat(truth, 8), np.repeat(scores, 8), np.repeat(np.arange(60), 8))
    assert vars(repeated) == pytest.approx(vars(once))


def test_an_interval_depends_on_the_seed_and_not_on_the_order_of_rows():
    (truth, scores), names = sample(80), np.array([f"p{n}" for n in range(80)])
    assert auc_interval(truth, scores, names) == auc_interval(truth[::-1], scores[::-1], names[::-1])
    assert auc_interval(truth, scores, names) != auc_interval(truth, scores, names, seed=1)


def test_a_perfect_result_on_few_patients_keeps_a_wide_interval():
    figures = measured([0] * 10 + [1] * 10, [0.1] * 10 + [0.9] * 10)
    assert figures.positive.sensitivity.low == pytest.approx(proportion_confint(10, 10, method="beta")[0])
    assert 0.8 < figures.auc.low < 0.9
    assert auc_interval([0, 0, 1, 1], [1, 2, 3, 4], list("abcd")).low < 0.5
    assert auc_interval([1, 1, 0, 0], [1, 2, 3, 4], list("abcd")).high > 0.5


def test_one_control_or_one_case_is_no_evidence():
    area = auc_interval([0] + [1] * 120, [5.5, *range(120)], range(121))
    assert area.value == 0.95 and area.low < 0.6
    assert auc_interval([0] * 120 + [1], range(121), range(121)).low < 0.6


def test_what_cannot_be_computed_is_undefined():
    figures = measured([1, 1, 1], [0.1, 0.2, 0.1])
    assert figures.auc == figures.positive.specificity == figures.positive.ppv == UNDEFINED
    assert figures.auc.text() == "undefined"
    assert figures.positive.sensitivity.value == 0
    assert auc_interval([], [], []) == UNDEFINED
    assert Interval(0.5, 0.25, 0.75).text(".0%") == "50% (25% to 75%)"


def test_unknown_labels_are_left_out_and_senseless_ones_refused():
    assert auc_interval([0, 1, np.nan], [0.1, 0.9, 0.0], list("abc")).value == 1
    with pytest.raises(ValueError, match="0, 1 or NaN"):
        auc_interval([0, 2], [0.1, 0.9], list("ab"))
    with pytest.raises(ValueError, match="same length"):
        auc_interval([0, 1], [0.1], list("ab"))


@given(st.integers(0, 400), st.integers(0, 400))
def test_mcnemar_agrees_with_statsmodels(wins, losses):
    assert mcnemar(wins, losses) == pytest.approx(reference_mcnemar([[5, wins], [losses, 5]], exact=True).pvalue)


def test_a_paired_difference_is_tighter_than_either_interval():
    truth, scores = sample(300)
    worse = np.clip(scores + np.random.default_rng(1).normal(0, 0.1, 300), 0, 1)
    rows, labels = np.arange(300), truth.astype(float)
    bootstrap = Bootstrap(rows)
    first, second = (Contestant.on_finding("m", bootstrap, labels, values, 0.5) for values in (scores, worse))
    result, alone = compare(bootstrap, rows, "pneumonia", first, second), auc_interval(truth, scores, rows)
    gap = result.auc_difference
    assert gap.value == pytest.approx(reference.roc_auc_score(truth, scores) - reference.roc_auc_score(truth, worse))
    assert gap.high - gap.low < (alone.high - alone.low) / 2
    assert result.only_first_right == (((scores >= 0.5) == truth) & ((worse >= 0.5) != truth)).sum()
    assert result.accuracy_difference.value == pytest.approx((result.only_first_right - result.only_second_right) / 300)


def test_net_benefit_weighs_false_alarms_by_the_odds():
    truth, scores = np.array([True, True, False, False]), np.array([0.9, 0.2, 0.3, 0.1])
    assert net_benefit(truth, scores, np.array([0.2, 0.5])) == pytest.approx([(2 - 0.25) / 4, 1 / 4])
