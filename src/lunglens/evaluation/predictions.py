"""A model's results on every film of a data set, from the same pipeline that reads films in the clinic."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from lunglens.clinical import PatientError, gather, parse_patient
from lunglens.datasets import Dataset
from lunglens.evaluation.places import measure_places
from lunglens.findings import Call
from lunglens.imaging import ImageError, load
from lunglens.model import Model
from lunglens.parallel import map_in_order
from lunglens.reading import Reading, failed
from lunglens.reading.pipeline import analyse

REFUSED_PROBABILITY = 0.5

Film = Mapping[Any, Any]
"""One row of a data set's table."""

Progress = Callable[[int, int], None]
"""Told how many films are done, and of how many."""


def predict_dataset(
    model: Model, dataset: Dataset, *, places: bool = False, progress: Progress | None = None
) -> pd.DataFrame:
    """One row for each row of `dataset.table`. A model loaded with `threads=1` is fastest, since films share the cores.

    - `outcome`; and `refusal` and `reason`, which are empty for a film that was read.
    - `score_<class>`: log odds before calibration. It means nothing, or is NaN, for a refused film.
    - `probability_<output>`: calibrated, even where a reading withholds it. It is 0.5 for a refused film.
    - `call_<output>`: what a reading shows.
    - With `places`: `dice`, `hit_<output>` and `extent_<output>`, where they apply.
    """

    def predict(film: Film) -> dict[str, Any]:
        reading = read_film(model, film)
        return _row(model, reading) | (measure_places(model, reading, film) if places else {})

    rows = []
    for row in map_in_order(predict, dataset.table.to_dict("records")):
        rows.append(row)
        if progress:
            progress(len(rows), len(dataset))
    text = ["outcome", "refusal", "reason", *(f"call_{name}" for name in model.outputs)]
    numbers = [f"probability_{name}" for name in model.outputs]
    numbers += [f"score_{name}" for name in dict.fromkeys([*model.spec.classes, *model.outputs])]
    if places:
        numbers += ["dice", *(f"{measure}_{name}" for measure in ("hit", "extent") for name in model.outputs)]
    table = pd.DataFrame(rows, dataset.table.index, [*text, *numbers])
    return table.astype(dict.fromkeys(text, str) | dict.fromkeys(numbers, float))


def read_film(model: Model, film: Film) -> Reading:
    """Read one row's image with that row's age, sex, view and notes. A fault in the model is raised, not counted."""
    try:
        age = None if math.isnan(film["age"]) else film["age"]
        patient = parse_patient({"age": age, "sex": film["sex"], "notes": film["notes"]})
        radiograph = load(film["image"])
    except ImageError as error:
        return failed(film["name"], error.code, error.message)
    except PatientError as error:
        return failed(film["name"], "patient", str(error))
    # Only a frontal view is passed on: a row that says "lateral" would answer for the view check that is being tested.
    if film["view"] in ("AP", "PA") and not radiograph.header.lateral:
        radiograph = replace(radiograph, header=replace(radiograph.header, view=film["view"]))
    return analyse(film["name"], radiograph, gather(None, patient, radiograph.header), model)


def _row(model: Model, reading: Reading) -> dict[str, Any]:
    reason, analysis, calls = reading.reason, reading.analysis, {**reading.findings, **reading.subtypes}
    row: dict[str, Any] = {
        "outcome": reading.outcome.value,
        "refusal": reason.code if reason else "",
        "reason": reason.message if reason else "",
    }
    for name in model.outputs:
        row[f"call_{name}"] = (calls[name].call if name in calls else Call.NOT_ASSESSED).value
        row[f"probability_{name}"] = analysis.probabilities[name] if analysis and not reason else REFUSED_PROBABILITY
    return row | {f"score_{name}": score for name, score in (analysis.scores if analysis else {}).items()}
