"""Adding a finding to a finished model from a few examples. It needs no PyTorch."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize

from lunglens.datasets import Dataset, fingerprint, survey
from lunglens.datasets.splits import deal, inseparable
from lunglens.evaluation import labels_of, measure_evidence
from lunglens.evaluation.independence import with_fingerprints
from lunglens.imaging import ImageError, load
from lunglens.model import Context, Model, ModelFile
from lunglens.model.calibration import calibrated, sigmoid
from lunglens.model.spec import LinearHead
from lunglens.model.taught import peak_cells, peak_score, taught_map
from lunglens.parallel import map_in_order
from lunglens.training.operating import fit_output
from lunglens.training.recipe import OperatingPoint, TrainingError

MIN_EXAMPLES = 20
MAX_EXAMPLES = 5000
_FOLDS = 5
_PENALTY = 100.0


@dataclass(frozen=True)
class Lesson:
    file: ModelFile
    left_out: int
    """Films that could not be read or that the model refused."""


def teach(model: Model, dataset: Dataset, finding: str, sensitivity: float = 0.95) -> Lesson:
    """The model with one more finding. Its calibration and evidence come from cross-validation by patient.

    Films whose split is `test` or `external` are not used.
    """
    if finding in model.spec.classes or finding in model.outputs:
        raise TrainingError(f"The model already has {finding}. To fit it to your site, use `lunglens calibrate`.")
    if model.spec.activation != "sigmoid" or "maps" not in model.graphs.outputs:
        raise TrainingError("Only a model with a map for each finding, such as the default, can be taught another.")
    if finding not in dataset.findings:
        raise TrainingError(f"The data has no labels for {finding}. It has {', '.join(dataset.findings) or 'none'}.")
    given = dataset.select(dataset.table[finding].notna() & ~dataset.table["split"].isin(["test", "external"]))
    _require_examples(given, finding)
    found = list(map_in_order(lambda path: _features(model, path), given.table["image"]))
    used = given.select(np.array([one is not None for one in found]))
    _require_examples(used, finding)
    features, labels = np.stack([one for one in found if one is not None]), labels_of(used, finding)

    films = survey(used)
    folds = deal(inseparable(used, films), labels.astype(np.intp), np.full(_FOLDS, 1 / _FOLDS), 0)
    scores = np.zeros(len(labels))
    for held in (folds == fold for fold in np.unique(folds)):
        if len(set(labels[~held])) < 2:
            raise TrainingError("The examples are copies of too few films, or of too few patients, to cross-validate.")
        scores[held] = peak_score(taught_map(features[held], _fit_head(features[~held], labels[~held])))
    output = fit_output(used, scores, labels, OperatingPoint(sensitivity=sensitivity))
    predictions = pd.DataFrame({"refusal": "", f"probability_{finding}": calibrated(scores, output.calibration)})
    evidence = measure_evidence(replace(used, table=used.table.assign(split="cross-validation")), predictions, finding)

    spec = model.spec
    changes = {
        "classes": (*spec.classes, finding),
        "outputs": spec.outputs | {finding: output.model_copy(update={"evidence": evidence})},
        "taught": spec.taught | {finding: _fit_head(features, labels)},
    }
    parts = with_fingerprints(model.file.parts, fingerprint(used, films))
    return Lesson(ModelFile(spec.model_copy(update=changes), parts), len(given) - len(used))


def _require_examples(dataset: Dataset, finding: str) -> None:
    ill, well = (int((dataset.table[finding] == label).sum()) for label in (1, 0))
    if min(ill, well) < MIN_EXAMPLES:
        raise TrainingError(
            f"Teaching needs at least {MIN_EXAMPLES} usable films with {finding} and {MIN_EXAMPLES} without, from "
            f"the same hospital. The data has {ill} and {well}."
        )
    if len(dataset) > MAX_EXAMPLES:
        raise TrainingError(f"Teaching takes up to {MAX_EXAMPLES:,} films. With more, use `lunglens train`.")


def _features(model: Model, path: str) -> NDArray[np.float32] | None:
    try:
        radiograph = load(path)
    except ImageError:
        return None
    prediction = model.predict(radiograph)
    if prediction.refusal:
        return None
    frame = model.frame(radiograph, prediction.geometry)
    features: NDArray[np.float32] = model.graphs.run(frame[None], [Context()], ["features"])["features"][0]
    return features


def _fit_head(features: NDArray[np.float32], labels: NDArray[np.float64]) -> LinearHead:
    """Ridge logistic regression on the mean of each film's strongest cells, with the classes counting equally."""
    cells = features.reshape(*features.shape[:2], -1).transpose(0, 2, 1)
    centre, spread = cells.mean((0, 1)), cells.std((0, 1)) + 1e-3
    cells = np.ascontiguousarray((cells - centre) / spread)
    counts = np.where(labels == 1, 0.5 / labels.mean(), 0.5 / (1 - labels.mean()))

    def loss(parameters: NDArray[np.float64], peaks: bool) -> tuple[float, NDArray[np.float64]]:
        weights, bias = parameters[:-1], parameters[-1]
        chosen = cells
        if peaks:
            chosen = np.take_along_axis(cells, peak_cells(cells @ weights.astype(np.float32))[..., None], 1)
        pooled = chosen.mean(1)
        scores = pooled @ weights + bias
        errors = counts * (sigmoid(scores) - labels)
        value = counts @ (np.logaddexp(0, scores) - labels * scores) + _PENALTY * weights @ weights / 2
        return float(value), np.append(errors @ pooled + _PENALTY * weights, errors.sum())

    # Which cells are strongest depends on the weights, so the mean of all cells gives the first ones.
    parameters = np.zeros(cells.shape[2] + 1)
    for peaks in (False, True):
        parameters = minimize(loss, parameters, (peaks,), "L-BFGS-B", jac=True, options={"maxiter": 60}).x
    weights = parameters[:-1] / spread
    return LinearHead(weights=tuple(weights.tolist()), bias=float(parameters[-1] - weights @ centre))
