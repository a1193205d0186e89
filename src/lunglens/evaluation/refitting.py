"""Refitting one finding's probabilities and thresholds to a site's results."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lunglens.datasets import Dataset
from lunglens.datasets.patients import patient_keys
from lunglens.evaluation.bootstrap import Bootstrap, Interval
from lunglens.evaluation.evidence import labels_of, measure_evidence
from lunglens.evaluation.metrics import Metrics, measure
from lunglens.evaluation.verification import (
    CLEARED,
    FLAGGED,
    FLAGGED_OTHERWISE,
    MIN_PATIENTS,
    Verification,
    patients_needed,
    repeats,
)
from lunglens.findings import Call, Finding, LungLensError, Outcome
from lunglens.model import Output
from lunglens.model.calibration import calibrated, fit_calibration, fit_thresholds
from lunglens.model.prediction import TUBERCULOSIS_MIN_AGE

SITE_SPLIT = "calibration"
"""The `split` of the evidence that a site adds."""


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


@dataclass(frozen=True)
class Refit:
    output: Output
    positives: int
    negatives: int
    untested: int
    auc: Interval
    before: Effect
    after: Effect


def refit(
    dataset: Dataset, predictions: pd.DataFrame, finding: str, old: Output, sensitivity: float, all_tested: bool
) -> Refit:
    """Fit to the films that were read, of the ages at which the finding is assessed."""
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
            f"too few cases: {with_it} patients with it and {without} without. A sensitivity of {sensitivity * 100:g}% "
            f"needs at least {patients_needed(sensitivity)} with it and {MIN_PATIENTS} without."
            + (f" Also, {bias}" if bias else "")
        )
    if bias:
        raise BiasedSampleError(bias)

    order = np.lexsort((scores, truth))
    order = order[tested[order]]
    rows = np.repeat(order, repeats(verification.weights[strata[order]]))
    calibration = fit_calibration(scores[rows], truth[rows])
    # A threshold that just meets the target on these cases falls short on the next ones, so one more case, of the
    # heaviest weight, is counted as missed.
    target = min(1.0, sensitivity * (1 + verification.weights.max() / truth[rows].sum()))
    thresholds = fit_thresholds(calibrated(scores[rows], calibration), truth[rows], target)
    new = old.model_copy(update={"calibration": calibration, "thresholds": thresholds})

    bootstrap = Bootstrap(patients)
    before, after = (
        measure(bootstrap, rows, truth[rows], calibrated(scores[rows], output.calibration), output.thresholds)[0]
        for output in (old, new)
    )
    if (before.auc.low or 0) <= 0.5:
        raise CalibrationError(
            f"the model is no better than chance here (AUC {before.auc.text()}), and no threshold can mend that. "
            "Check the labels, or train a model on this site's films."
        )
    return Refit(
        output=_with_evidence(new, dataset, predictions, finding),
        positives=int(truth.sum()),
        negatives=int((labels == 0).sum()),
        untested=int((~tested).sum()),
        auc=before.auc,
        before=_effect(old, before, scores, patients),
        after=_effect(new, after, scores, patients),
    )


def per_hundred_patients(flagged: NDArray[np.bool_], patients: "pd.Series[str]") -> Interval:
    """How many patients in 100 have at least one flagged film."""
    referred = pd.Series(flagged).groupby(patients.to_numpy()).any()
    share = Bootstrap(referred.index).share(np.arange(len(referred)), referred.to_numpy(np.float64))
    return Interval(*(None if end is None else 100 * end for end in (share.value, share.low, share.high)))


def _effect(output: Output, figures: Metrics, scores: NDArray[np.float64], patients: "pd.Series[str]") -> Effect:
    flagged = calibrated(scores, output.calibration) >= output.thresholds.uncertain
    return Effect(
        uncertain_from=output.thresholds.uncertain,
        positive_from=output.thresholds.positive,
        sensitivity=figures.flagged.sensitivity,
        specificity=figures.flagged.specificity,
        calibration_error=figures.calibration_error,
        referrals_per_100=per_hundred_patients(flagged, patients),
    )


def _strata(predictions: pd.DataFrame, finding: str, output: Output) -> NDArray[np.intp]:
    flagged = predictions[f"probability_{finding}"] >= output.thresholds.uncertain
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
