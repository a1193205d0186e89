"""The calls that readings show, as numbers to count, and what they would be under another calibration."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lunglens.findings import Call
from lunglens.model import Output, Thresholds, outcome_of
from lunglens.model.prediction import assess_findings, probabilities_of

WITHHELD, NEGATIVE, UNCERTAIN, POSITIVE = range(-1, 3)
Bands = NDArray[np.intp]
"""One of those four for each film."""

_BANDS = {Call.NOT_ASSESSED: WITHHELD, Call.NEGATIVE: NEGATIVE, Call.UNCERTAIN: UNCERTAIN, Call.POSITIVE: POSITIVE}


def shown_bands(predictions: pd.DataFrame, finding: str) -> Bands:
    """A refused film is neither cleared nor confirmed, so it counts as uncertain wherever the thresholds lie."""
    bands = predictions[f"call_{finding}"].map({call.value: band for call, band in _BANDS.items()})
    return np.where(predictions["refusal"] == "", bands, UNCERTAIN).astype(np.intp)


def threshold_bands(probabilities: NDArray[np.float64], cuts: Thresholds) -> Bands:
    """What the thresholds alone give, before age, evidence or another finding has its say."""
    return (probabilities >= cuts.uncertain).astype(np.intp) + (probabilities >= cuts.positive)


def evidence_limit(finding: str, output: Output) -> str | None:
    """Why readings ignore this output's thresholds, if they do."""
    return assess_findings({finding: 0.0}, {finding: output.model_copy(update={"parent": None})}, None)[finding].note


def replay(outputs: Mapping[str, Output], predictions: pd.DataFrame, ages: "pd.Series[float]") -> pd.DataFrame:
    """The `predictions` of films that were read, as a model file with these `outputs` would give them."""
    findings = [name for name, output in outputs.items() if output.parent is None]
    rows = []
    for scores, age in zip(predictions[[f"score_{name}" for name in outputs]].to_numpy(), ages, strict=True):
        probabilities = probabilities_of(dict(zip(outputs, scores, strict=True)), outputs)
        assessed = assess_findings(probabilities, outputs, None if np.isnan(age) else age)
        rows.append(
            {"outcome": outcome_of(assessed.values()).value}
            | {f"probability_{name}": probabilities[name] for name in findings}
            | {f"call_{name}": assessed[name].call.value for name in findings}
        )
    return predictions.assign(**pd.DataFrame(rows, predictions.index))
