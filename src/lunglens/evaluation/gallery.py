"""Films with their heat maps: a model's worst errors, and several models on the same film."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from lunglens.datasets import Dataset, page
from lunglens.evaluation.calls import POSITIVE, shown_bands
from lunglens.evaluation.evidence import labels_of, probabilities_of
from lunglens.evaluation.predictions import read_film
from lunglens.evaluation.study import Trial
from lunglens.findings import Call

_EACH_KIND = 4
_SIDE = 224


def worst_errors(trial: Trial, dataset: Dataset, finding: str) -> Iterator[Markup]:
    """The least likely films that have the finding and are not called positive, then the likeliest false alarms."""
    labels, probabilities = labels_of(dataset, finding), probabilities_of(trial.predictions, finding)
    called = shown_bands(trial.predictions, finding) == POSITIVE
    order = np.argsort(probabilities, kind="stable")
    order = order[_has_map(trial, finding)[order]]
    missed, alarms = order[((labels == 1) & ~called)[order]], order[((labels == 0) & called)[order]][::-1]
    for kind, rows in (("Missed", missed), ("False alarm", alarms)):
        if len(rows):
            yield page.row(_picture(trial, dataset, finding, row, kind) for row in rows[:_EACH_KIND])


def same_film(trials: Sequence[Trial], dataset: Dataset, finding: str) -> Iterator[Markup]:
    """Every model on one film with the finding. It is the median one by score, so that no model is flattered."""
    usable = np.logical_and.reduce([labels_of(dataset, finding) == 1, *(_has_map(trial, finding) for trial in trials)])
    if len(rows := np.flatnonzero(usable)):
        mean = np.mean([probabilities_of(trial.predictions, finding)[rows] for trial in trials], axis=0)
        row = rows[np.argsort(mean, kind="stable")[len(rows) // 2]]
        yield page.row(_picture(trial, dataset, finding, row, trial.name) for trial in trials)


def _has_map(trial: Trial, finding: str) -> NDArray[np.bool_]:
    return np.asarray(trial.predictions[f"call_{finding}"] != Call.NOT_ASSESSED.value)


def _picture(trial: Trial, dataset: Dataset, finding: str, row: int, label: str) -> Markup:
    film = dataset.table.iloc[row].to_dict()
    probability = probabilities_of(trial.predictions, finding)[row]
    overlay = read_film(trial.model, film).overlay(finding, _SIDE)
    call = trial.predictions[f"call_{finding}"].iloc[row]
    # The folder too, since class folders often repeat their file names.
    return page.picture(overlay, f"{label}, {probability:.2f} ({call}): {'/'.join(film['name'].split('/')[-2:])}")
