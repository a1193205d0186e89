"""Figures for data whose classes exclude one another, as most papers report them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lunglens.datasets.labels import is_control
from lunglens.evaluation.bootstrap import Bootstrap, Interval, Replicates, Rows, ratio
from lunglens.evaluation.evidence import probabilities_of
from lunglens.evaluation.predictions import REFUSED_PROBABILITY
from lunglens.evaluation.ranking import ranked_pairs, ranking_interval
from lunglens.model import Model

REFUSED = "(refused)"


@dataclass(frozen=True)
class ClassMetrics:
    """One class against the rest."""

    images: int
    sensitivity: Interval
    ppv: Interval
    f1: Interval
    auc: Interval


@dataclass(frozen=True)
class ClassResult:
    """`confusion` counts films by true class, then by the likeliest class. A refused film counts as wrong."""

    accuracy: Interval
    balanced_accuracy: Interval
    macro_f1: Interval
    auc_one_vs_rest: Interval
    auc_one_vs_one: Interval
    by_class: Mapping[str, ClassMetrics]
    by_pair: Mapping[str, Interval]
    confusion: Mapping[str, Mapping[str, int]]


def class_probabilities(model: Model, predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame | None:
    """A column for each class that the model can choose, or None if one of `classes` is beyond it."""
    exclusive = model.spec.activation == "softmax"
    # A softmax model may choose a class that this data lacks, and that is an error to be counted.
    names = list(dict.fromkeys([*classes, *(model.spec.classes if exclusive else ())]))
    controls = [name for name in names if is_control(name)]
    diseases = [name for name in names if name not in controls]
    if len(controls) > 1 or not diseases or not all(f"score_{name}" in predictions for name in diseases):
        return None
    table = pd.DataFrame({name: probabilities_of(predictions, name) for name in diseases})
    for name in set(diseases) & set(model.outputs):
        if (parent := model.outputs[name].parent) is not None:
            table[name] *= probabilities_of(predictions, parent)
    for name in controls:
        table[name] = (1 - (table.sum(axis=1) if exclusive else table.max(axis=1))).clip(lower=0)
    for name in set(diseases) & set(model.outputs):
        # Beside a class for COVID-19, the class pneumonia means any other pneumonia.
        if (outer := model.outputs[name].within) in diseases:
            table[outer] = (table[outer] - table[name]).clip(lower=0)
    table.loc[predictions["refusal"].to_numpy() != ""] = REFUSED_PROBABILITY
    return table


def likeliest_class(model: Model, probabilities: pd.DataFrame, predictions: pd.DataFrame) -> "pd.Series[str]":
    """Where findings coexist, a film is normal exactly when no disease reaches its positive threshold.

    A disease that lies within another is never the likelier, so it takes the film when both are reached.
    """
    diseases = {name: out for name, out in model.outputs.items() if name in probabilities and not out.parent}
    others = [name for name in probabilities.columns if name not in diseases]

    def reached(name: str) -> NDArray[np.bool_]:
        return probabilities_of(predictions, name) >= model.outputs[name].thresholds.positive

    if model.spec.activation == "sigmoid" and len(others) == 1 and is_control(others[0]):
        probabilities = probabilities.assign(**{others[0]: -0.5})
        for name, output in diseases.items():
            outer = output.within or name
            rank = probabilities_of(predictions, outer) + (1e-9 if output.within else 0)
            probabilities[name] = np.where(reached(name) & reached(outer), rank, -1)
    return probabilities.idxmax(axis=1).astype(str).where(predictions["refusal"].to_numpy() == "", REFUSED)


def measure_classes(
    bootstrap: Bootstrap, truth: "pd.Series[str]", chosen: "pd.Series[str]", probabilities: pd.DataFrame
) -> ClassResult:
    """Measure the films that have a class, of which there must be at least two kinds."""
    rows = np.flatnonzero(truth != "")
    classes = sorted(set(truth.iloc[rows]))
    columns = [*classes, *sorted(set(chosen.iloc[rows]) - set(classes))]
    actual, called = (pd.Index(columns).get_indexer(pd.Index(values)) for values in (truth, chosen))
    cells = bootstrap.totals(rows, (actual * len(columns) + called)[rows], len(classes) * len(columns))
    matrix = cells.reshape(len(classes), len(columns), -1)
    right, held, named = np.diagonal(matrix).T, matrix.sum(axis=1), matrix.sum(axis=0)[: len(classes)]
    recall, precision, f1 = ratio(right, held), ratio(right, named), ratio(2 * right, held + named)

    def area(index: int, among: Rows) -> Replicates:
        scores = probabilities[classes[index]].to_numpy(np.float64)
        return ratio(*ranked_pairs(bootstrap, among, actual[among] == index, scores[among]))

    def interval(areas: Replicates, index: int, among: Rows) -> Interval:
        return ranking_interval(bootstrap, among, actual[among] == index, areas)

    against_rest = [area(index, rows) for index in range(len(classes))]
    pairs = {pair: np.flatnonzero(np.isin(actual, pair)) for pair in combinations(range(len(classes)), 2)}
    # Hand and Till's measure: each class of the pair takes its turn as the positive one.
    against_one = {(a, b): (area(a, among) + area(b, among)) / 2 for (a, b), among in pairs.items()}
    rarest = int(held[:, 0].argmin())
    return ClassResult(
        accuracy=bootstrap.share_interval(ratio(right.sum(axis=0), held.sum(axis=0)), rows),
        balanced_accuracy=bootstrap.share_interval(recall.mean(axis=0), rows),
        macro_f1=bootstrap.share_interval(f1.mean(axis=0), rows),
        auc_one_vs_rest=interval(np.mean(against_rest, axis=0), rarest, rows),
        auc_one_vs_one=interval(np.mean(list(against_one.values()), axis=0), rarest, rows),
        by_class={
            name: ClassMetrics(
                images=int(held[index, 0]),
                sensitivity=bootstrap.share_interval(recall[index], rows[actual[rows] == index]),
                ppv=bootstrap.share_interval(precision[index], rows[called[rows] == index]),
                f1=bootstrap.share_interval(f1[index], rows[actual[rows] == index]),
                auc=interval(against_rest[index], index, rows),
            )
            for index, name in enumerate(classes)
        },
        by_pair={
            f"{classes[a]} and {classes[b]}": interval(areas, a, pairs[a, b]) for (a, b), areas in against_one.items()
        },
        confusion={
            name: dict(zip(columns, map(int, matrix[index, :, 0]), strict=True)) for index, name in enumerate(classes)
        },
    )
