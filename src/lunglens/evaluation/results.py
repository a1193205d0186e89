"""Every statistic of one model, from its predictions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lunglens.datasets import Dataset
from lunglens.evaluation.bootstrap import Bootstrap, Interval
from lunglens.evaluation.breakdown import Breakdown, Groups, break_down, rows_by
from lunglens.evaluation.calls import shown_bands
from lunglens.evaluation.classes import ClassResult, class_probabilities, likeliest_class, measure_classes
from lunglens.evaluation.evidence import labels_of, probabilities_of
from lunglens.findings import Finding, Outcome
from lunglens.model import Model

ALL_SOURCES = "(all)"


@dataclass(frozen=True)
class Average:
    """The mean of a value, or the share of a yes-or-no, over some images."""

    images: int
    mean: Interval


@dataclass(frozen=True)
class RefusedImage:
    image: str
    kind: str
    code: str
    message: str


@dataclass(frozen=True)
class Results:
    findings: Mapping[str, Breakdown]
    classes: ClassResult | None
    calls: Mapping[str, Mapping[str, Mapping[str, int]]]
    """What readings show, once evidence and age limit them: by finding, then `present` or `absent`, then call."""
    no_findings: Mapping[str, Average]
    """The share of films with the outcome `no_findings`: among those with each finding, and among `normal` ones."""
    refusal_rates: Mapping[str, Average]
    """By kind of image: `frontal`, `lateral` and `not_chest`."""
    refused: tuple[RefusedImage, ...]
    lung_dice: Mapping[str, Average]
    """By source."""
    heat_map_hits: Mapping[str, Mapping[str, Average]]
    """The share of peaks that lie in a box: by finding, then source."""


def labelled_outputs(model: Model, dataset: Dataset) -> dict[str, NDArray[np.float64]]:
    """The labels of each of the model's outputs that has any."""
    labels = {name: labels_of(dataset, name) for name in model.outputs}
    return {name: values for name, values in labels.items() if not np.isnan(values).all()}


def chosen_classes(
    model: Model, dataset: Dataset, predictions: pd.DataFrame
) -> "tuple[pd.Series[str], pd.DataFrame] | None":
    """Each film's likeliest class and its probabilities, if the data has classes that the model can tell apart."""
    classes = sorted(set(dataset.table["class"]) - {""}) if dataset.classes else []
    probabilities = class_probabilities(model, predictions, classes) if len(classes) > 1 else None
    return None if probabilities is None else (likeliest_class(model, probabilities, predictions), probabilities)


def compute_results(
    model: Model, dataset: Dataset, predictions: pd.DataFrame, bootstrap: Bootstrap, subgroups: Mapping[str, Groups]
) -> Results:
    """`predictions` comes from `predict_dataset` with `places`."""
    table, labels = dataset.table, labelled_outputs(model, dataset)
    sources = rows_by(table["source"])
    refused = predictions["refusal"].to_numpy() != ""
    cleared = predictions["outcome"].to_numpy() == Outcome.NO_FINDINGS.value
    cases = {name: values == 1 for name, values in labels.items() if model.outputs[name].parent is None}
    cases["normal"] = labels_of(dataset, Finding.ABNORMAL) == 0
    choice = chosen_classes(model, dataset, predictions)

    def by_source(column: str, share: bool) -> dict[str, Average]:
        groups = {ALL_SOURCES: np.arange(len(table)), **sources}
        averages = average_by(bootstrap, predictions[column].to_numpy(np.float64), groups, share)
        return {name: value for name, value in averages.items() if name != ALL_SOURCES or len(averages) > 2}

    return Results(
        findings={
            name: break_down(
                bootstrap,
                values,
                probabilities_of(predictions, name),
                model.outputs[name].thresholds,
                shown_bands(predictions, name),
                sources,
                subgroups,
            )
            for name, values in labels.items()
        },
        classes=measure_classes(bootstrap, table["class"], *choice) if choice else None,
        calls={name: _count_calls(values, predictions, name) for name, values in labels.items()},
        no_findings=average_by(bootstrap, cleared * 1.0, {name: np.flatnonzero(rows) for name, rows in cases.items()}),
        refusal_rates=average_by(bootstrap, refused * 1.0, rows_by(table["kind"])),
        refused=tuple(
            map(
                RefusedImage,
                *(c[refused] for c in (table["name"], table["kind"], predictions["refusal"], predictions["reason"])),
            )
        ),
        lung_dice=by_source("dice", share=False),
        heat_map_hits={name: hits for name in labels if (hits := by_source(f"hit_{name}", share=True))},
    )


def average_by(
    bootstrap: Bootstrap, values: NDArray[np.float64], groups: Groups, share: bool = True
) -> dict[str, Average]:
    """The mean in each group that has a value. NaN is no value."""
    averages = {}
    for name, members in groups.items():
        if len(rows := members[~np.isnan(values[members])]):
            means = bootstrap.mean(rows, values[rows])
            averages[name] = Average(len(rows), bootstrap.share_interval(means, rows) if share else Interval.of(means))
    return averages


def _count_calls(labels: NDArray[np.float64], predictions: pd.DataFrame, finding: str) -> dict[str, dict[str, int]]:
    calls = predictions[f"call_{finding}"].where(predictions["refusal"] == "", "refused")
    return {
        truth: {str(call): int(count) for call, count in calls[labels == label].value_counts().items()}
        for truth, label in (("present", 1), ("absent", 0))
    }
