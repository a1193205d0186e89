"""How well the labels can be guessed without reading the lungs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from lunglens.datasets.dataset import Dataset
from lunglens.datasets.films import OVERVIEW, Survey, survey
from lunglens.datasets.likeness.thumbnails import Indices
from lunglens.datasets.patients import patient_keys
from lunglens.datasets.splits import deal

MIN_CASES = 5
"""A baseline needs this many patients with the finding, and as many without."""

_FOLDS = 5
_MAX_ROWS = 20_000
_RING = OVERVIEW // 10
_MAX_CATEGORIES = 30
_MAX_WORDS = 400

_View = Callable[[Indices], ArrayLike]
"""What a baseline sees of the rows at these positions."""


@dataclass(frozen=True)
class Shortcut:
    """The cross-validated result of a linear model that saw only one `kind` of thing.

    That is a `thumbnail` of 8 by 8 pixels, the `border` (the outer tenth of each side), or `metadata` (source, age,
    sex, view, the image's size and its file type). `low` is a one-sided 99.9% lower bound of the AUC.
    """

    finding: str
    kind: str
    auc: float
    low: float
    accuracy: float
    positives: int
    negatives: int


def shortcut_baselines(
    dataset: Dataset,
    films: Survey | None = None,
    rows: NDArray[np.bool_] | None = None,
    *,
    groups: Indices | None = None,
) -> tuple[Shortcut, ...]:
    """Three baselines for each finding that has enough cases among `rows`, which default to the frontal films.

    Folds are by patient, or by `groups`. Past 20,000 rows, a seeded sample is used.
    """
    films = films or survey(dataset)
    table = dataset.table
    usable = np.asarray(table["kind"] == "frontal" if rows is None else rows) & films.readable
    border = np.pad(np.zeros((OVERVIEW - 2 * _RING,) * 2, bool), _RING, constant_values=True)
    views: dict[str, _View] = {
        "thumbnail": lambda at: [
            np.asarray(Image.fromarray(o).resize((8, 8), Image.Resampling.BOX)) for o in films.overviews[at, 0]
        ],
        "border": lambda at: films.overviews[at][..., border],
        "metadata": lambda at: _metadata(table.iloc[at], films.shapes[at]),
    }
    return _baselines(dataset, usable, groups, views)


def note_baselines(dataset: Dataset, stripped: "pd.Series[str]", groups: Indices) -> tuple[Shortcut, ...]:
    """The same for the words of the `notes`, and of the `stripped_notes`, among the rows that have a note."""
    from sklearn.feature_extraction.text import CountVectorizer

    def words(texts: "pd.Series[str]") -> _View:
        counter = CountVectorizer(max_features=_MAX_WORDS, binary=True, dtype=np.uint8)
        # The added word keeps the vocabulary from being empty.
        return lambda at: counter.fit_transform(texts.iloc[at] + " note").toarray()

    notes = dataset.table["notes"]
    return _baselines(
        dataset, (notes != "").to_numpy(), groups, {"notes": words(notes), "stripped_notes": words(stripped)}
    )


def _baselines(
    dataset: Dataset, usable: NDArray[np.bool_], groups: Indices | None, views: dict[str, _View]
) -> tuple[Shortcut, ...]:
    table = dataset.table
    groups = pd.factorize(patient_keys(dataset))[0] if groups is None else groups
    shortcuts = []
    for finding in dataset.findings:
        sides = [np.flatnonzero(usable & (table[finding] == value).to_numpy()) for value in (1, 0)]
        if min(len(np.unique(groups[side])) for side in sides) < MIN_CASES:
            continue
        room = max(_MAX_ROWS // 2, _MAX_ROWS - min(map(len, sides)))
        chosen = np.sort(np.concatenate([np.random.default_rng(0).permutation(side)[:room] for side in sides]))
        labels = table[finding].to_numpy()[chosen].astype(np.intp)
        folds = deal(groups[chosen], labels, np.full(_FOLDS, 1 / _FOLDS), 0)
        for kind, view in views.items():
            scores = _cross_validate(np.asarray(view(chosen), np.float64).reshape(len(chosen), -1), labels, folds)
            shortcuts.append(_summarise(finding, kind, labels, scores, groups[chosen]))
    return tuple(shortcuts)


def _metadata(table: pd.DataFrame, shapes: NDArray[np.int32]) -> NDArray[np.float64]:
    words = table[["source", "sex", "view"]].assign(
        suffix=table["image"].str.extract(r"\.(\w{1,5})$", expand=False).str.lower(),
        age_band=(table["age"] // 10).astype(str),
        size=[f"{rows}x{columns}" for rows, columns in shapes],
    )
    common = words.apply(lambda column: column.where(column.isin(column.value_counts().index[:_MAX_CATEGORIES])))
    sides = np.log(shapes)
    ages = table["age"].fillna(table["age"].mean()).fillna(0).to_numpy(float)
    return np.column_stack([pd.get_dummies(common).to_numpy(float), ages, sides, sides[:, 0] - sides[:, 1]])


def _cross_validate(features: NDArray[np.float64], labels: Indices, folds: Indices) -> NDArray[np.float64]:
    """Log odds for each row, from a model that did not see it."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    scores = np.zeros(len(labels))
    for fold in np.unique(folds):
        held = folds == fold
        if len(np.unique(labels[~held])) < 2:
            continue
        # With few films, one telling corner would drown among a hundred pixels that say nothing.
        keep = min(features.shape[1], max(3, int((~held).sum()) // 8))
        model = make_pipeline(StandardScaler(), SelectKBest(k=keep), LogisticRegression(solver="newton-cholesky"))
        with warnings.catch_warnings():
            # Constant features are expected, and a rough fit is enough.
            for category in (ConvergenceWarning, UserWarning, RuntimeWarning):
                warnings.simplefilter("ignore", category)
            scores[held] = model.fit(features[~held], labels[~held]).decision_function(features[held])
    return scores


def _summarise(finding: str, kind: str, labels: Indices, scores: NDArray[np.float64], groups: Indices) -> Shortcut:
    from sklearn.metrics import roc_auc_score

    auc = float(roc_auc_score(labels, scores))
    ill, well = (len(np.unique(groups[labels == value])) for value in (1, 0))
    # The standard error that the AUC of useless scores would have, counting patients and not films.
    error = ((ill + well + 1) / (12 * ill * well)) ** 0.5
    accuracy, positives = float(((scores > 0) == labels).mean()), int(labels.sum())
    return Shortcut(finding, kind, auc, max(auc - 3.09 * error, 0), accuracy, positives, len(labels) - positives)
