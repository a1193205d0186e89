import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.evaluation import CalibrationError
from lunglens.evaluation.calls import replay
from lunglens.evaluation.refitting import BiasedSampleError, draw_sample, judge, per_hundred_patients, refit
from lunglens.evaluation.verification import patients_needed, repeats
from lunglens.model import Thresholds
from lunglens.model.calibration import calibrated
from tests.evaluation.clinic import OUTPUT, imagined

FLAG = np.log(0.2 / 0.8)


def population(count, seed=0, prevalence=0.25):
    """The old threshold flags about 75% of cases and 15% of the others."""
    random = np.random.default_rng(seed)
    labels = (random.random(count) < prevalence).astype(float)
    return labels, random.normal(2.55 * labels - 2.95, 1.5)


def fitted(labels, scores, sensitivity=0.9, all_tested=False, finding="pneumonia", **columns):
    sample = draw_sample(*imagined(labels, scores, finding, **columns), finding, OUTPUT, sensitivity, all_tested)
    return judge(sample, {finding: OUTPUT}, {finding: refit(sample, {finding: OUTPUT})})


def true_sensitivity(output):
    labels, scores = population(40_000, seed=99)
    return (calibrated(scores[labels == 1], output.calibration) >= output.thresholds.uncertain).mean()


@pytest.mark.parametrize("target", [0.8, 0.9, 0.95])
def test_the_threshold_reaches_the_sensitivity_and_the_referrals_follow(target):
    labels, scores = population(1200)
    result = fitted(labels, scores, target)
    probabilities = calibrated(scores, result.output.calibration)
    flagged = probabilities >= result.output.thresholds.uncertain
    assert target <= flagged[labels == 1].mean() == result.after.sensitivity.value < target + 0.01
    assert result.after.referrals_per_100.value == pytest.approx(100 * flagged.mean())
    assert result.before.referrals_per_100.value == pytest.approx(100 * (scores >= FLAG).mean())
    assert probabilities.mean() == pytest.approx(labels.mean(), abs=0.005)
    assert result.after.calibration_error.value < result.before.calibration_error.value


def test_small_samples_reach_the_sensitivity_on_new_patients_on_average():
    reached = [true_sensitivity(fitted(*population(110, seed, 0.45)).output) for seed in range(12)]
    assert np.mean(reached) > 0.89


def test_too_few_cases_are_refused_with_the_number_needed():
    with pytest.raises(CalibrationError, match=r"too few cases: 10 patients with it and 50 without.*at least 30 with"):
        fitted(np.r_[np.ones(10), np.zeros(50)], np.r_[np.ones(10), np.full(50, -3.0)])
    with pytest.raises(CalibrationError, match="99% needs at least 99 with it"):
        fitted(*population(200), sensitivity=0.99)


def test_cases_are_counted_as_patients_and_not_as_films():
    labels, scores = population(400)
    with pytest.raises(CalibrationError, match="too few cases"):
        fitted(labels, scores, patient=[f"p{n % 20}" for n in range(400)])


@pytest.mark.parametrize("keep_untested", [True, False])
def test_a_sample_of_nearly_only_flagged_films_is_refused(keep_untested):
    labels, scores = population(1000)
    tested = (scores >= FLAG) | (np.arange(1000) % 100 == 0)
    kept = tested | keep_untested
    with pytest.raises(BiasedSampleError, match=r"nearly only flagged.*Test at least \d+ unflagged"):
        fitted(np.where(tested, labels, np.nan)[kept], scores[kept])


def test_a_site_where_nearly_everything_is_flagged_can_vouch_for_its_sample():
    labels, scores = population(400)
    with pytest.raises(BiasedSampleError, match="--all-tested"):
        fitted(labels, scores + 6)
    result = fitted(labels, scores + 6, all_tested=True)
    assert result.before.referrals_per_100.value > 95 > 65 > result.after.referrals_per_100.value


def test_untested_films_correct_for_testing_the_flagged_more_often():
    labels, scores = population(4000)
    tested = (scores >= FLAG) | (np.arange(4000) % 5 == 0)
    corrected, naive = fitted(np.where(tested, labels, np.nan), scores), fitted(labels[tested], scores[tested])
    assert true_sensitivity(naive.output) < 0.8 < 0.87 < true_sensitivity(corrected.output)
    assert corrected.output.calibration.prevalence == pytest.approx(0.25, abs=0.02)
    assert corrected.untested == (~tested).sum()


def test_a_thin_sample_of_the_unflagged_is_refused_and_the_number_asked_for_is_enough():
    labels, scores = population(3000, prevalence=0.02)
    scores -= 1.5 * (1 - labels)
    unflagged = np.flatnonzero(scores < FLAG)

    def with_tests(count):
        known = labels.copy()
        known[unflagged[count:]] = np.nan
        return fitted(known, scores)

    with pytest.raises(BiasedSampleError, match=r"only 40 of \d+ unflagged films") as refusal:
        with_tests(40)
    needed = int(str(refusal.value).split("at least ")[1].split(",")[0])
    assert with_tests(needed).after.sensitivity.value >= 0.9


def test_a_model_at_chance_is_not_calibrated():
    with pytest.raises(CalibrationError, match="no better than chance"):
        fitted(np.arange(300) % 2, np.linspace(-5, 2, 300))


def test_children_do_not_set_the_tuberculosis_threshold():
    labels, scores = population(600)
    ages = np.where(np.arange(600) < 100, 4.0, 40.0)
    result = fitted(labels, scores, finding="tuberculosis", age=ages)
    assert result.positives + result.negatives == 500
    assert result.output.evidence[-1].ages == (40, 40)


def test_covid19_gains_evidence_only_against_other_pneumonia():
    labels, scores = population(400)
    assert fitted(labels, scores, finding="covid19", pneumonia=labels).output.evidence == OUTPUT.evidence
    assert len(fitted(labels, scores, finding="covid19", pneumonia=np.ones(400)).output.evidence) == 2


@pytest.mark.parametrize("prevalence", [0.02, 0.25, 0.6])
def test_the_same_films_are_called_positive_whatever_the_prevalence(prevalence):
    labels, scores = population(2500, prevalence=prevalence)
    old = {"pneumonia": OUTPUT.model_copy(update={"thresholds": Thresholds(uncertain=0.2, positive=0.35)})}
    sample = draw_sample(*imagined(labels, scores), "pneumonia", old["pneumonia"], 0.9, False)
    result = judge(sample, old, {"pneumonia": refit(sample, old)})
    assert result.after.positive_sensitivity == result.before.positive_sensitivity
    assert result.after.positive_specificity == result.before.positive_specificity
    assert result.after.sensitivity.value >= 0.9 and result.after.uncertain_from <= 0.5


def test_the_positive_threshold_moves_where_every_score_has_shifted():
    labels, scores = population(1000)
    high, low = (fitted(labels, scores + shift, all_tested=True) for shift in (4, -4))
    assert high.before.positive_specificity.value < 0.5 < 0.9 <= high.after.positive_specificity.value
    assert low.before.positive_sensitivity.value < 0.05 < 0.2 < low.after.positive_sensitivity.value
    assert low.after.positive_specificity.value >= 0.99
    labels, scores = population(130, prevalence=0.4)
    few = fitted(labels, scores - 4, all_tested=True)
    assert few.negatives < 100 and few.after.positive_sensitivity == few.before.positive_sensitivity


def covid_sample(hidden):
    """The `hidden` share of the cases is not flagged for pneumonia, however high their score for COVID-19."""
    labels, scores = population(1000)
    outputs = {"pneumonia": OUTPUT, "covid19": OUTPUT.model_copy(update={"within": "pneumonia"})}
    dataset, predictions = imagined(labels, scores, "covid19")
    predictions["score_pneumonia"] = np.where(np.arange(1000) % 100 < 100 * hidden, -2.0, 3.0)
    predictions = replay(outputs, predictions, dataset.table["age"])
    return draw_sample(dataset, predictions, "covid19", outputs["covid19"], 0.9, False), outputs


def test_a_finding_within_another_reaches_the_sensitivity_in_readings():
    sample, outputs = covid_sample(0.05)
    new = outputs | {"covid19": refit(sample, outputs)}
    calls = replay(new, sample.predictions, sample.dataset.table["age"])["call_covid19"]
    reached = (calls[sample.labels == 1] != "negative").mean()
    assert 0.9 <= reached == judge(sample, outputs, new).after.sensitivity.value < 0.91


def test_a_sensitivity_that_the_outer_finding_rules_out_is_refused():
    with pytest.raises(CalibrationError, match=r"flagged only where pneumonia is, which is in [67]\d% of these cases"):
        refit(*covid_sample(0.3))


def test_a_patient_with_several_films_is_referred_once():
    patients = imagined(np.ones(4), np.ones(4), patient=list("aaab"))[0].table["patient"]
    assert per_hundred_patients(np.array([True, True, False, False]), patients).value == 50


@given(st.lists(st.floats(1, 20), min_size=1, max_size=50))
def test_whole_copies_follow_the_weights(weights):
    copies = repeats(np.array(weights))
    assert copies.min() >= 1 and abs(np.cumsum(copies) - np.cumsum(weights)).max() <= 0.5 + 1e-9


def test_a_higher_sensitivity_needs_more_cases():
    assert [patients_needed(share) for share in (0.9, 0.98, 0.99)] == [30, 49, 99]
