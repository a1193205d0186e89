"""A trained network's calibration, thresholds and evidence, taken through the exported file as a clinic runs it."""

import sys
from pathlib import Path

from lunglens.datasets import Dataset, overlap
from lunglens.evaluation import labels_of, measure_evidence, predict_dataset
from lunglens.findings import Finding
from lunglens.model import Model, ModelFile, Output
from lunglens.model.archive import FINGERPRINTS
from lunglens.training.operating import fit_output
from lunglens.training.recipe import OperatingPoint, Recipe


def validate(draft: ModelFile, recipe: Recipe, dataset: Dataset, scratch: Path) -> ModelFile:
    """Fit on `val`; measure on `test` and `external`, or on `val` when there are neither."""
    frontal = dataset.table["kind"] == "frontal"
    validation = dataset.select(frontal & (dataset.table["split"] == "val"))
    draft.save(scratch)
    predictions = predict_dataset(Model(scratch, threads=1), validation)
    read = predictions["refusal"] == ""
    scores = {name: predictions[f"score_{name}"].where(read).to_numpy(float) for name in draft.spec.outputs}
    outputs = {}
    for name in scores:
        point = recipe.thresholds.get(name, OperatingPoint())
        output = fit_output(validation, scores[name], labels_of(validation, name), point, scores.get(point.rival or ""))
        limits = {"within": point.within if point.within in scores else None, "withheld": point.withheld}
        outputs[name] = output.model_copy(update=limits)
    _with_outputs(draft, outputs).save(scratch)

    held_out = frontal & dataset.table["split"].isin(["test", "external"])
    tested = dataset.select(held_out) if held_out.any() else validation
    predictions = predict_dataset(Model(scratch, threads=1), tested)
    scratch.unlink()
    # Copies of training films, and training patients, would flatter the evidence.
    fresh = ~overlap(tested, draft.parts[FINGERPRINTS]).rows
    if not fresh.all():
        print(f"{(~fresh).sum()} films repeat a training film or patient, and count as no evidence.", file=sys.stderr)
    for name, output in outputs.items():
        counted = fresh
        if name == Finding.COVID19:
            # Telling COVID-19 from clear lungs is only finding pneumonia.
            counted = fresh & ((labels_of(tested, name) == 1) | (labels_of(tested, Finding.PNEUMONIA) != 0))
        evidence = measure_evidence(tested.select(counted), predictions[counted].reset_index(drop=True), name)
        subtype = recipe.labels.subtypes.get(name)
        outputs[name] = output.model_copy(update={"evidence": evidence, **(subtype.model_dump() if subtype else {})})
    return _with_outputs(draft, outputs)


def _with_outputs(file: ModelFile, outputs: dict[str, Output]) -> ModelFile:
    return ModelFile(file.spec.model_copy(update={"outputs": dict(outputs)}), file.parts)
