"""A model refitted to one site."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from lunglens.datasets import Dataset, fingerprint, survey
from lunglens.datasets.labels import class_name
from lunglens.datasets.patients import patient_keys
from lunglens.datasets.sheet import Sheet, count
from lunglens.evaluation.bootstrap import Interval
from lunglens.evaluation.calls import evidence_limit, replay
from lunglens.evaluation.evidence import labels_of
from lunglens.evaluation.independence import trained_rows, with_fingerprints
from lunglens.evaluation.predictions import Progress, predict_dataset
from lunglens.evaluation.refitting import (
    BiasedSampleError,
    CalibrationError,
    Refit,
    draw_sample,
    judge,
    per_hundred_patients,
    refit,
)
from lunglens.evaluation.results import labelled_outputs
from lunglens.evaluation.selection import select_splits
from lunglens.evaluation.sheets import percent, title_of
from lunglens.evaluation.study import ModelSource
from lunglens.findings import Finding, Outcome, display_name
from lunglens.model import Model, ModelFile, Output
from lunglens.model.archive import FINGERPRINTS
from lunglens.reading import load_model

_FITTING_SPLITS = (("val",), ("train", ""))
SUFFIX = " (calibrated)"


@dataclass(frozen=True, eq=False)
class SiteCalibration:
    """`file.save(path)` writes the new model. `unchanged` gives the reason for each finding that was left alone."""

    file: ModelFile
    sensitivity: float
    findings: Mapping[str, Refit]
    unchanged: Mapping[str, str]
    referrals_before: Interval
    """Patients in 100 with any finding flagged."""
    referrals_after: Interval
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "sensitivity": self.sensitivity,
            "findings": {
                name: asdict(one) | {"output": one.output.model_dump(mode="json")}
                for name, one in self.findings.items()
            },
            "unchanged": dict(self.unchanged),
            "referrals_per_100": {"before": asdict(self.referrals_before), "after": asdict(self.referrals_after)},
            "notes": list(self.notes),
        }

    def sheets(self) -> list[Sheet]:
        tables = []
        for name, one in self.findings.items():
            effects = one.before, one.after
            rows = [
                ["Referrals per 100 patients", *(effect.referrals_per_100.text(".0f") for effect in effects)],
                ["Sensitivity", *(percent(effect.sensitivity) for effect in effects)],
                ["Specificity", *(percent(effect.specificity) for effect in effects)],
                ["Sensitivity of positive calls", *(percent(effect.positive_sensitivity) for effect in effects)],
                ["Specificity of positive calls", *(percent(effect.positive_specificity) for effect in effects)],
                ["Calibration error", *(effect.calibration_error.text() for effect in effects)],
                ["Uncertain from", *(f"{effect.uncertain_from:.3g}" for effect in effects)],
                ["Positive from", *(f"{effect.positive_from:.3g}" for effect in effects)],
            ]
            counts = f"{one.positives} films with it, {one.negatives} without, {one.untested} untested"
            tables.append(Sheet(title_of(name), ["", "Before", "After"], rows, f"{counts}. AUC {one.auc.text()}."))
        overall = ["Referrals per 100 patients", self.referrals_before.text(".0f"), self.referrals_after.text(".0f")]
        return [*tables, Sheet("Any finding", ["", "Before", "After"], [overall])]


def calibrate(
    dataset: Dataset,
    model: ModelSource = None,
    *,
    sensitivity: float = 0.9,
    findings: Sequence[str] = (),
    splits: Sequence[str] = (),
    all_tested: bool = False,
    progress: Progress | None = None,
) -> SiteCalibration:
    """Refit the `findings` given, or else each that has enough cases. A blank label means that no test was done.

    `all_tested` vouches that patients were tested whatever the model said. Raises `CalibrationError`.
    """
    if not 0.5 <= sensitivity < 1:
        raise CalibrationError("The sensitivity must be at least 50% and below 100%.")
    network = load_model(model, threads=1)
    chosen = select_splits(dataset, splits, _FITTING_SPLITS)
    names, unchanged = _findings_to_fit(network, chosen, [class_name(name) for name in findings])
    fresh = _without_training_films(network, chosen)
    predictions = predict_dataset(network, fresh, progress=progress)
    read = (predictions["refusal"] == "").to_numpy()
    left_out = {
        "in other splits": len(dataset) - len(chosen),
        "repeating a film or patient that the model was trained on": len(chosen) - len(fresh),
        "refused or unreadable": int((~read).sum()),
    }
    notes = (*dataset.notes, *(f"Left out {count(n, 'image')} {why}." for why, n in left_out.items() if n))

    samples, outputs, fatal = {}, dict(network.outputs), False
    for name in sorted(names, key=lambda name: outputs[name].within is not None):
        try:
            sample = draw_sample(fresh, predictions, name, outputs[name], sensitivity, all_tested)
            outputs[name], samples[name] = refit(sample, outputs), sample
        except CalibrationError as error:
            unchanged[name] = str(error)
            # Testing that followed one finding's flags has chosen the patients for the other findings too.
            fatal |= bool(findings) or isinstance(error, BiasedSampleError)
    if fatal or not samples:
        reasons = (f"{title_of(name)}: {reason}" for name, reason in unchanged.items())
        raise CalibrationError("\n".join(["No model was written.", *reasons, *notes]))

    refits = {name: judge(sample, network.outputs, outputs) for name, sample in samples.items()}
    for name, output in outputs.items():
        if name in refits and (limit := evidence_limit(name, output)):
            notes += (f"{title_of(name)}: readings will not use the new thresholds. {limit}",)
        if name not in refits and output.within and output.within in refits:
            notes += (f"{title_of(name)} lies within {display_name(output.within)}, so its calls can change too.",)
    used = read & np.logical_or.reduce([~np.isnan(labels_of(fresh, name)) for name in refits])
    return SiteCalibration(
        file=_new_file(network.file, {name: outputs[name] for name in refits}, fresh.select(used)),
        sensitivity=sensitivity,
        findings=refits,
        unchanged=unchanged,
        referrals_before=_referrals(network.outputs, fresh.select(read), predictions[read]),
        referrals_after=_referrals(outputs, fresh.select(read), predictions[read]),
        notes=notes,
    )


def _findings_to_fit(model: Model, dataset: Dataset, wanted: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    reported = [name for name, output in model.outputs.items() if output.parent is None]
    labelled = [name for name in reported if name in labelled_outputs(model, dataset)]
    borrowed = "it is borrowed from the default model, and keeps that model's calibration."
    for name in wanted:
        if name not in reported:
            raise CalibrationError(f"The model has no finding named {name!r}. Choose from: {', '.join(reported)}.")
        if name not in labelled:
            raise CalibrationError(f"The data has no labels for {name}.")
        if name not in model.spec.outputs:
            raise CalibrationError(f"{title_of(name)} cannot be calibrated: {borrowed}")
    if not (own := [name for name in dict.fromkeys(wanted) or labelled if name in model.spec.outputs]):
        choices = ", ".join(name for name in reported if name in model.spec.outputs)
        raise CalibrationError(f"The data has no labels for the model's own findings: {choices}.")
    unchanged = {name: borrowed for name in labelled if name not in model.spec.outputs and not wanted}
    if not wanted and Finding.ABNORMAL in own and len(own) > 1:
        named = np.any([labels_of(dataset, name) == 1 for name in own if name != Finding.ABNORMAL], axis=0)
        if not ((labels_of(dataset, Finding.ABNORMAL) == 1) & ~named).any():
            own.remove(Finding.ABNORMAL)
            unchanged[Finding.ABNORMAL.value] = (
                "no film has an abnormality besides the other findings, so a threshold fitted here could clear a "
                "tumour. To refit it all the same, pass --finding abnormal."
            )
    return own, unchanged


def _without_training_films(model: Model, dataset: Dataset) -> Dataset:
    """Films of an earlier calibration may return: the network never saw them, and its scores are refitted afresh."""
    if FINGERPRINTS not in model.file.parts:
        raise CalibrationError("The model file holds no fingerprints, so the films that it was trained on are unknown.")
    return dataset.select(~trained_rows(model.file, dataset, survey(dataset)))


def _new_file(file: ModelFile, outputs: Mapping[str, Output], used: Dataset) -> ModelFile:
    parts = with_fingerprints(file.parts, fingerprint(used), calibration=True)
    changes = {"name": file.spec.name.removesuffix(SUFFIX) + SUFFIX, "outputs": {**file.spec.outputs, **outputs}}
    return ModelFile(file.spec.model_copy(update=changes), parts)


def _referrals(outputs: Mapping[str, Output], dataset: Dataset, predictions: pd.DataFrame) -> Interval:
    outcomes = replay(outputs, predictions, dataset.table["age"])["outcome"]
    return per_hundred_patients((outcomes != Outcome.NO_FINDINGS.value).to_numpy(), patient_keys(dataset))
