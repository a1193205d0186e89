"""From a data set's labels to what a network is asked to predict, and how often each film is drawn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from lunglens.datasets import Dataset
from lunglens.evaluation import labels_of
from lunglens.findings import Finding
from lunglens.training.recipe import Labels, Sampling, TrainingError

_ENOUGH_TO_CONTRAST = 10
_WEAK_WEIGHT = 0.3
_WEAK_ABNORMAL = 0.9


@dataclass(frozen=True)
class Task:
    """The columns of a network's output. `side_tasks` follow the `classes` in training and are not exported."""

    classes: tuple[str, ...]
    side_tasks: tuple[str, ...] = ()
    exclusive: bool = False
    anatomy: bool = False
    """Whether the data can teach the lung masks and the view check."""

    @property
    def opacity_columns(self) -> list[int]:
        """The classes that any consolidation makes true."""
        return [self.classes.index(name) for name in (Finding.ABNORMAL, Finding.PNEUMONIA) if name in self.classes]

    def normal(self, labels: Tensor) -> Tensor:
        """Which rows of `labels` are known to be normal films."""
        absent = labels[:, : len(self.classes)] == 0
        return absent[:, self.classes.index(Finding.ABNORMAL)] if Finding.ABNORMAL in self.classes else absent.all(1)


@dataclass(frozen=True)
class Targets:
    """Arrays with a row for each film of the data set."""

    task: Task
    labels: NDArray[np.float32]
    """1, 0 or NaN for each class and side task."""
    weights: NDArray[np.float32]
    """How much each label counts; 0 where it is unknown or could only teach the source."""
    chances: NDArray[np.float64]
    """The probability of drawing each film; 0 outside `train`."""


def make_targets(dataset: Dataset, settings: Labels, sampling: Sampling) -> Targets:
    table = dataset.table
    train, frontal = (table["split"] == "train").to_numpy(), (table["kind"] == "frontal").to_numpy()
    exclusive = settings.task == "classes"
    labels = _class_labels(dataset) if exclusive else _finding_labels(dataset, settings)
    if settings.only:
        labels = labels.loc[:, labels.columns.isin(["normal", *settings.only])]
    labels = labels.where(frontal & ((labels.sum(axis=1) == 1) | (not exclusive)), axis=0)
    labels = labels.loc[:, (labels[train] == 1).any() & (labels[train] == 0).any()]
    if exclusive and labels.shape[1] < 2:
        raise TrainingError("This recipe needs two or more classes, each with training films that show nothing else.")
    if labels.shape[1] == 0:
        raise TrainingError("No finding has both positive and negative frontal films in the training split.")
    if exclusive:
        labels = labels.where(labels.sum(axis=1) == 1, axis=0)
    weak = _weak_labels(table, settings.weak)
    styles = set(table.loc[train & (table["mask"] != ""), "mask_style"])
    anatomy = {"with_heart", "without_heart"} <= styles and {"lateral", "not_chest"} <= set(table.loc[train, "kind"])
    task = Task(tuple(labels.columns), tuple(weak.columns), exclusive, anatomy)

    counted = labels.notna()
    if settings.within_source and not exclusive:
        counted &= labels.apply(lambda column: _contrasting(column, table["source"], train))
    weights = pd.concat([counted.astype(float), weak.notna() * _WEAK_WEIGHT], axis=1)
    if Finding.ABNORMAL in labels and not exclusive:
        likely = labels["abnormal"].isna() & (weak.reindex(columns=settings.weak_abnormal) == 1).any(axis=1)
        labels.loc[likely, "abnormal"], weights.loc[likely, "abnormal"] = _WEAK_ABNORMAL, _WEAK_WEIGHT

    taught = (weights.iloc[:, : len(task.classes)] > 0).any(axis=1) | (table["boxes"].map(len) > 0)
    chances = np.where(train, np.where(frontal, np.where(taught, 1.0, sampling.unlabelled), float(anatomy)), 0.0)
    all_labels = pd.concat([labels, weak], axis=1).to_numpy(np.float32)
    all_weights = weights.to_numpy(np.float32, copy=True)
    if sampling.balanced:
        groups = pd.concat([table[["source", "kind"]], labels], axis=1)[train].fillna(-1)
        sizes = groups.groupby(list(groups.columns))["source"].transform("size").to_numpy()
        # Softmax classes are drawn equally; findings by the root of their number, as many small groups would overfit.
        chances[train] /= sizes if exclusive else np.sqrt(sizes)
        if not exclusive:
            strata = table["source"].to_numpy() if settings.within_source else np.zeros(len(table))
            _balance(all_weights[:, : len(task.classes)], all_labels, chances, strata)
    return Targets(task, all_labels, all_weights, chances / chances.sum())


def _class_labels(dataset: Dataset) -> pd.DataFrame:
    table = dataset.table
    if dataset.classes:
        return pd.DataFrame({name: (table["class"] == name).astype(float) for name in dataset.classes})
    diseases = table[[name for name in dataset.findings if name != Finding.ABNORMAL] or ["abnormal"]] == 1
    if {"covid19", "pneumonia"} <= set(diseases):
        diseases["pneumonia"] &= ~diseases["covid19"]
    normal = (
        table["abnormal"] == 0 if "abnormal" in dataset.findings else (table[list(dataset.findings)] == 0).all(axis=1)
    )
    return pd.concat([normal.rename("normal"), diseases], axis=1).astype(float)


def _finding_labels(dataset: Dataset, settings: Labels) -> pd.DataFrame:
    subtypes = {name: labels_of(dataset, name) for name in settings.subtypes}
    labels = dataset.table[list(dataset.findings)]
    if Finding.ABNORMAL in labels and ((labels["abnormal"] != 1) | ((labels == 1).sum(axis=1) > 1)).all():
        # Data whose only abnormalities are its named findings would teach `abnormal` to clear a tumour.
        labels = labels.drop(columns="abnormal")
    return labels.assign(**subtypes).astype(float)


def _weak_labels(table: pd.DataFrame, words: tuple[str, ...]) -> pd.DataFrame:
    """A word that is absent from a film's `source_label` counts as 0 only in sources that use the word."""
    said = table["source_label"].str.split("|")
    columns = {}
    for word in words:
        present = pd.Series([word in entry for entry in said], table.index)
        if present.any():
            columns[word] = present.astype(float).where(present.groupby(table["source"]).transform("any"))
    return pd.DataFrame(columns, table.index)


def _contrasting(labels: pd.Series, sources: pd.Series, train: NDArray[np.bool_]) -> pd.Series:
    """Rows of the sources that have the finding and lack it. With no such source, every row."""
    fewer = pd.concat([(labels[train] == value).groupby(sources[train]).sum() for value in (0, 1)], axis=1).min(axis=1)
    return sources.isin(fewer.index[fewer >= min(_ENOUGH_TO_CONTRAST, fewer.max())]) | bool(fewer.max() == 0)


def _balance(
    weights: NDArray[np.float32], labels: NDArray[np.float32], chances: NDArray[np.float64], strata: NDArray[np.generic]
) -> None:
    """Make the positives and the negatives of each stratum count equally, so that the stratum predicts nothing."""
    for stratum in np.unique(strata):
        for column in range(weights.shape[1]):
            sides = [(strata == stratum) & side for side in (labels[:, column] > 0.5, labels[:, column] < 0.5)]
            masses = [float(chances[side] @ weights[side, column]) for side in sides]
            if min(masses) > 0:
                for side, mass in zip(sides, masses, strict=True):
                    weights[side, column] *= sum(masses) / 2 / mass
