"""Refitting one finding's probabilities and thresholds to a site's results."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from lunglens.datasets import Dataset
from lunglens.datasets.patients import patient_keys
from lunglens.datasets.sheet import count
from lunglens.evaluation.bootstrap import Bootstrap, Interval, Rows
from lunglens.evaluation.calls import NEGATIVE, UNCERTAIN, replay, shown_bands
from lunglens.evaluation.evidence import labels_of, measure_evidence
from lunglens.evaluation.metrics import measure
from lunglens.evaluation.ranking import auc
from lunglens.evaluation.verification import (
    CLEARED,
    FLAGGED,
    FLAGGED_OTHERWISE,
    MIN_PATIENTS,
    Verification,
    patients_needed,
    repeats,
)
from lunglens.findings import Call, Finding, LungLensError, Outcome, display_name
from lunglens.model import Calibration, Output
from lunglens.model.calibration import calibrated, fit_calibration, fit_thresholds, threshold_for_sensitivity
from lunglens.model.prediction import TUBERCULOSIS_MIN_AGE

SITE_SPLIT = "calibration"
"""The `split` of the evidence that a site adds."""

_POSITIVE_SPECIFICITY = (0.9, 0.99)
_CONTROLS_TO_LOWER = 100
# A threshold is one film's own probability, and another machine may round that film to the other side.
_MARGIN = 1e-6


class CalibrationError(LungLensError):
    """A sample cannot support a calibration. The message says what would."""


class BiasedSampleError(CalibrationError):
    """The patients who were tested were chosen by the model's own result."""


@dataclass(frozen=True)
class Effect:
    """What one calibration does at the site. A tested film counts for the untested ones like it."""

    uncertain_from: float
    positive_from: float
    sensitivity: Interval
    specificity: Interval
    calibration_error: Interval
    referrals_per_100: Interval
    """Patients with a flagged film, among all whose film was read."""
    positive_sensitivity: Interval
    positive_specificity: Interval


@dataclass(frozen=True)
class Refit:
    output: Output
    positives: int
    negatives: int
    untested: int
    auc: Interval
    before: Effect
    after: Effect


@dataclass(frozen=True, eq=False)
class Sample:
    """The films that can speak for one finding. `rows` repeats each tested film for the untested ones like it."""

    finding: str
    dataset: Dataset
    predictions: pd.DataFrame
    labels: NDArray[np.float64]
    rows: Rows
    bootstrap: Bootstrap
    auc: Interval
    target: float
    """The share of these cases to flag, so that the next ones reach the sensitivity."""


def draw_sample(
    dataset: Dataset, predictions: pd.DataFrame, finding: str, old: Output, sensitivity: float, all_tested: bool
) -> Sample:
    """The films that were read, of the ages at which the finding is assessed. Raises if they cannot support a fit."""
    usable = (predictions["refusal"] == "").to_numpy() & _within_ages(dataset, finding, old)
    # A source with no result at all is not a sample of this site's testing.
    sources = dataset.table["source"]
    usable &= sources.isin(sources[~np.isnan(labels_of(dataset, finding))]).to_numpy()
    dataset, predictions = dataset.select(usable), predictions[usable].reset_index(drop=True)
    labels, scores = labels_of(dataset, finding), predictions[f"score_{finding}"].to_numpy(np.float64)
    tested, truth, strata = ~np.isnan(labels), labels == 1, _strata(predictions, finding, old)

    patients = patient_keys(dataset)
    with_it, without = patients[truth].nunique(), patients[labels == 0].nunique()
    verification = Verification.of(strata, tested)
    # A model that never showed this finding cannot have steered who was tested for it.
    shown = (predictions[f"call_{finding}"] != Call.NOT_ASSESSED.value).any()
    positives = np.bincount(strata[truth], minlength=3)
    bias = verification.shortfall(positives, sensitivity, all_tested or not shown) if with_it and without else None
    if with_it < patients_needed(sensitivity) or without < MIN_PATIENTS:
        raise CalibrationError(
            f"too few cases: {count(with_it, 'patient')} with it and {without} without. A sensitivity of "
            f"{sensitivity * 100:g}% needs at least {patients_needed(sensitivity)} with it and {MIN_PATIENTS} without."
            + (f" Also, {bias}" if bias else "")
        )
    if bias:
        raise BiasedSampleError(bias)

    order = np.lexsort((scores, truth))
    order = order[tested[order]]
    rows = np.repeat(order, repeats(verification.weights[strata[order]]))
    bootstrap = Bootstrap(patients)
    area = auc(bootstrap, rows, truth[rows], predictions[f"probability_{finding}"].to_numpy(np.float64)[rows])
    if (area.low or 0) <= 0.5:
        raise CalibrationError(
            f"the model is no better than chance here (AUC {area.text()}), and no threshold can mend that. "
            "Check the labels, or train a model on this site's films."
        )
    # A threshold that just meets the target on these cases falls short on the next ones, so one more case, of the
    # heaviest weight, is counted as missed.
    target = min(1.0, sensitivity * (1 + verification.weights.max() / truth[rows].sum()))
    return Sample(finding, dataset, predictions, labels, rows, bootstrap, area, target)


def refit(sample: Sample, outputs: Mapping[str, Output]) -> Output:
    """The finding's new output. `outputs` are the model's, with any that this one lies within refitted already."""
    finding, rows, old = sample.finding, sample.rows, outputs[sample.finding]
    truth = sample.labels[rows] == 1
    calibration = fit_calibration(sample.predictions[f"score_{finding}"].to_numpy(np.float64)[rows], truth)
    new = old.model_copy(update={"calibration": calibration})
    read = _read_with(sample, {**outputs, finding: new})
    probabilities = read[f"probability_{finding}"].to_numpy(np.float64)[rows]
    if old.within:
        free = shown_bands(read, old.within)[rows] != NEGATIVE
        if (reach := free[truth].mean()) < sample.target:
            outer = display_name(old.within)
            raise CalibrationError(
                f"it is flagged only where {outer} is, which is in {reach:.0%} of these cases, and the target needs "
                f"{sample.target:.0%}. Ask for a lower sensitivity, or refit {outer} to a higher one first."
            )
        probabilities = probabilities * free
    # Whatever the target allows, a film that more likely than not has the finding is never cleared.
    flag = min(threshold_for_sensitivity(probabilities[truth], sample.target) * (1 - _MARGIN), 0.5)
    thresholds = fit_thresholds(flag, _positive_point(sample, old, calibration, probabilities[~truth]))
    new = new.model_copy(update={"thresholds": thresholds})
    return _with_evidence(new, sample.dataset, read, finding)


def judge(sample: Sample, before: Mapping[str, Output], after: Mapping[str, Output]) -> Refit:
    """What readings show with each file. That needs all of its outputs, since one finding can change another's call."""
    return Refit(
        output=after[sample.finding],
        positives=int((sample.labels == 1).sum()),
        negatives=int((sample.labels == 0).sum()),
        untested=int(np.isnan(sample.labels).sum()),
        auc=sample.auc,
        before=_effect(sample, before),
        after=_effect(sample, after),
    )


def per_hundred_patients(flagged: NDArray[np.bool_], patients: "pd.Series[str]") -> Interval:
    """How many patients in 100 have at least one flagged film."""
    referred = pd.Series(flagged).groupby(patients.to_numpy()).any()
    share = Bootstrap(referred.index).share(np.arange(len(referred)), referred.to_numpy(np.float64))
    return Interval(*(None if end is None else 100 * end for end in (share.value, share.low, share.high)))


def _positive_point(sample: Sample, old: Output, calibration: Calibration, negatives: NDArray[np.float64]) -> float:
    """The score from which the model called positive, moved only if it is too lax or needlessly strict here.

    Even odds would tie the call to the prevalence: never given where cases are rare, and cheap where they abound.
    """
    point = old.thresholds.positive
    if calibration != old.calibration:
        point = float(calibrated((logit(point) - old.calibration.intercept) / old.calibration.slope, calibration))
    lax, strict = (-threshold_for_sensitivity(-negatives, share) * (1 + _MARGIN) for share in _POSITIVE_SPECIFICITY)
    if sample.bootstrap.count_patients(np.flatnonzero(sample.labels == 0)) >= _CONTROLS_TO_LOWER:
        point = min(point, max(strict, 0.5))
    return min(max(point, lax), 1.0)


def _read_with(sample: Sample, outputs: Mapping[str, Output]) -> pd.DataFrame:
    return replay(outputs, sample.predictions, sample.dataset.table["age"])


def _effect(sample: Sample, outputs: Mapping[str, Output]) -> Effect:
    read, rows, cuts = _read_with(sample, outputs), sample.rows, outputs[sample.finding].thresholds
    calls, probabilities = shown_bands(read, sample.finding), read[f"probability_{sample.finding}"].to_numpy(np.float64)
    figures, _ = measure(sample.bootstrap, rows, sample.labels[rows] == 1, probabilities[rows], cuts, calls[rows])
    return Effect(
        uncertain_from=cuts.uncertain,
        positive_from=cuts.positive,
        sensitivity=figures.flagged.sensitivity,
        specificity=figures.flagged.specificity,
        calibration_error=figures.calibration_error,
        referrals_per_100=per_hundred_patients(calls >= UNCERTAIN, patient_keys(sample.dataset)),
        positive_sensitivity=figures.positive.sensitivity,
        positive_specificity=figures.positive.specificity,
    )


def _strata(predictions: pd.DataFrame, finding: str, output: Output) -> NDArray[np.intp]:
    flagged = predictions[f"probability_{finding}"] >= output.thresholds.uncertain
    flagged &= shown_bands(predictions, finding) != NEGATIVE
    cleared = predictions["outcome"] == Outcome.NO_FINDINGS.value
    return np.select([flagged, cleared], [FLAGGED, CLEARED], FLAGGED_OTHERWISE)


def _within_ages(dataset: Dataset, finding: str, output: Output) -> NDArray[np.bool_]:
    ages = dataset.table["age"].to_numpy(np.float64)
    youngest = max(output.min_age or 0, TUBERCULOSIS_MIN_AGE if finding == Finding.TUBERCULOSIS else 0)
    return np.asarray(~((ages < youngest) | (ages > (np.inf if output.max_age is None else output.max_age))))


def _with_evidence(output: Output, dataset: Dataset, predictions: pd.DataFrame, finding: str) -> Output:
    """The fit cannot change a ranking, so the AUC on the same films is fair evidence."""
    rows = np.ones(len(dataset), bool)
    if finding == Finding.COVID19:
        # Telling COVID-19 from clear lungs must not unlock a call that claims to tell it from other pneumonia.
        rows = (labels_of(dataset, finding) == 1) | (labels_of(dataset, Finding.PNEUMONIA) == 1)
    site = dataset.select(rows)
    site.table["split"] = SITE_SPLIT
    added = measure_evidence(site, predictions[rows], finding)
    sources = {one.source for one in added}
    kept = [one for one in output.evidence if one.split != SITE_SPLIT or one.source not in sources]
    return output.model_copy(update={"evidence": (*kept, *added)})
