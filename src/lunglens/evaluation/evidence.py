"""Labels beside probabilities, and the evidence that a model file carries."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lunglens.datasets import Dataset
from lunglens.datasets.patients import patient_keys
from lunglens.evaluation.predictions import REFUSED_PROBABILITY
from lunglens.evaluation.ranking import auc_interval
from lunglens.model import Evidence
from lunglens.model.calibration import sigmoid

_KINDS = {"bacteria": "bacterial", "virus": "viral", "fungus": "fungal"}


def labels_of(dataset: Dataset, finding: str) -> NDArray[np.float64]:
    """1, 0 or NaN for each film. A subtype such as `bacterial` is labelled by the column `pathogen`."""
    table = dataset.table
    if finding in dataset.findings:
        return table[finding].to_numpy(np.float64)
    pathogens, wanted = table["pathogen"].str.casefold().replace(_KINDS), finding.removesuffix("_pneumonia")
    if (pathogens == wanted).any():
        # A named organism says nothing here of its kind: Streptococcus must not count against `bacterial`.
        known = pathogens.isin(list(_KINDS.values())) if wanted in _KINDS.values() else pathogens != ""
        return np.where(known, pathogens == wanted, np.nan)
    return np.full(len(table), np.nan)


def probabilities_of(predictions: pd.DataFrame, finding: str) -> NDArray[np.float64]:
    """Each film's probability, which is uncalibrated for a class that the model does not report."""
    if f"probability_{finding}" in predictions:
        return predictions[f"probability_{finding}"].to_numpy(np.float64)
    return np.where(predictions["refusal"] == "", sigmoid(predictions[f"score_{finding}"]), REFUSED_PROBABILITY)


def measure_evidence(dataset: Dataset, predictions: pd.DataFrame, finding: str) -> tuple[Evidence, ...]:
    """The AUC in each source and split that has both classes. Pass only films that the model was not trained on."""
    films = dataset.table[["source", "split", "age"]].assign(
        patient=patient_keys(dataset),
        label=labels_of(dataset, finding),
        probability=probabilities_of(predictions, finding),
    )
    evidence = []
    for (source, split), group in films.dropna(subset="label").groupby(["source", "split"]):
        area, ages = auc_interval(group["label"], group["probability"], group["patient"]), group["age"].dropna()
        if area.value is None or area.low is None or area.high is None:
            continue
        evidence.append(
            Evidence(
                auc=area.value,
                low=area.low,
                high=area.high,
                source=str(source),
                split=str(split),
                positives=int(group["label"].sum()),
                negatives=int((group["label"] == 0).sum()),
                ages=(ages.min(), ages.max()) if len(ages) else None,
            )
        )
    return tuple(evidence)
