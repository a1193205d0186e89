"""A model's results on every film of a data set."""

import math
from typing import Any

import pandas as pd

from lunglens.datasets import Dataset
from lunglens.imaging import ImageError, load
from lunglens.model import Context, Model

REFUSED_PROBABILITY = 0.5


def predict_dataset(model: Model, dataset: Dataset) -> pd.DataFrame:
    """One row per image: `refusal` ("" if read), `score_<class>` and `probability_<output>`."""
    rows = [_predict(model, film) for film in dataset.table.to_dict("records")]
    columns = ["refusal", *(f"score_{name}" for name in dict.fromkeys([*model.spec.classes, *model.outputs]))]
    table = pd.DataFrame(rows, dataset.table.index, [*columns, *(f"probability_{name}" for name in model.outputs)])
    table.loc[table["refusal"] != "", [f"probability_{name}" for name in model.outputs]] = REFUSED_PROBABILITY
    return table


def _predict(model: Model, film: dict[Any, Any]) -> dict[str, Any]:
    context = Context(None if math.isnan(film["age"]) else film["age"], film["sex"], film["view"], film["notes"])
    try:
        prediction = model.predict(load(film["image"]), context)
    except ImageError as error:
        return {"refusal": error.code}
    return {
        "refusal": prediction.refusal or "",
        **{f"score_{name}": score for name, score in prediction.scores.items()},
        **{f"probability_{name}": value for name, value in prediction.probabilities.items()},
    }
