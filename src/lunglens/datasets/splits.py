"""Dividing a data set so that no patient and no film is on two sides, and every side has the same mix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lunglens.datasets.dataset import Dataset, DatasetError
from lunglens.datasets.films import Survey, survey
from lunglens.datasets.likeness import Likeness, connect, find_likeness
from lunglens.datasets.likeness.thumbnails import Indices
from lunglens.datasets.patients import patient_keys

_PARTS = ("train", "val", "test")
_MAX_LOOKALIKE_SHARE = 0.1
_COMMON = 0.05


def assign_splits(
    dataset: Dataset,
    fractions: Sequence[float] = (0.7, 0.15, 0.15),
    seed: int = 0,
    *,
    keep: bool = True,
    films: Survey | None = None,
) -> Dataset:
    """Give every row a split: train, val or test, in these proportions.

    With `keep`, rows that have a split stay in it, and a row that shares a patient or a film with one of them joins
    it. Without, only `external` rows stay.
    """
    if len(fractions) != len(_PARTS) or not (min(fractions) >= 0 and abs(sum(fractions) - 1) < 0.011):
        raise DatasetError("Give three fractions, for train, val and test, that add up to 1.")
    split = dataset.table["split"]
    split = split if keep else split.where(split == "external", "")
    if (split == "").any():
        groups = inseparable(dataset, films)
        # Of a group's splits the most protected wins, so that a new row never carries a test patient into training.
        order = ("", *_PARTS, "external")
        joined = split.map(order.index).groupby(groups).transform("max").to_numpy(int, copy=True)
        free = joined == 0
        wanted = np.flatnonzero(fractions)
        _require_groups(groups, len(wanted), "splits")
        joined[free] = 1 + wanted[deal(groups[free], strata(dataset)[free], np.array(fractions)[wanted], seed)]
        split = split.where(split != "", np.array(order)[joined])
    return replace(dataset, table=dataset.table.assign(split=split))


def k_folds(dataset: Dataset, k: int = 5, seed: int = 0, *, films: Survey | None = None) -> list[Dataset]:
    """`k` versions of the data set. In each, one fold is `test`, some of the rest is `val`, and `external` stays."""
    if k < 2:
        raise DatasetError("Cross-validation needs at least 2 folds.")
    groups = inseparable(dataset, films)
    inside = ~np.isin(groups, groups[dataset.table["split"] == "external"])
    _require_groups(groups[inside], k, "folds")
    folds = np.full(len(dataset), -1)
    folds[inside] = deal(groups[inside], strata(dataset)[inside], np.full(k, 1 / k), seed)
    return [
        _hold_out(dataset, groups, np.where(inside, np.where(folds == n, "test", ""), "external"), seed)
        for n in range(k)
    ]


def leave_one_source_out(dataset: Dataset, seed: int = 0, *, films: Survey | None = None) -> dict[str, Dataset]:
    """For each source, a version of the data set in which it is `test`, and the others are `train` and `val`.

    Rows of other sources that share a patient or a film with it are left out of that version.
    """
    table = dataset.table
    external = (table["split"] == "external").to_numpy()
    sources = testable_sources(dataset)
    groups = inseparable(dataset, films)
    versions = {}
    for source in sources:
        fixed = np.where(external, "external", np.where(table["source"] == source, "test", ""))
        kept = (fixed != "") | ~np.isin(groups, groups[fixed != ""])
        versions[source] = _hold_out(dataset.select(kept), groups[kept], fixed[kept], seed)
    return versions


def testable_sources(dataset: Dataset) -> list[str]:
    """The sources that `leave_one_source_out` tests on."""
    sources = sorted(set(dataset.table["source"][dataset.table["split"] != "external"]))
    if len(sources) < 2:
        raise DatasetError("Leaving one source out needs at least 2 sources. Name each row's in a `source` column.")
    return sources


def inseparable(dataset: Dataset, films: Survey | None = None, likeness: Likeness | None = None) -> Indices:
    """A group for each row. Rows share one if a patient, a copy of a film or a look-alike film links them."""
    likeness = likeness or find_likeness((films or survey(dataset)).thumbnails)
    patients = pd.factorize(patient_keys(dataset))[0]
    first_of_patient = np.unique(patients, return_index=True)[1][patients]
    certain = connect(likeness.groups, np.stack([np.arange(len(patients)), first_of_patient], 1))
    careful = connect(certain, likeness.lookalikes)
    # Images that all look alike, such as those of a phantom, would chain into one group that cannot be split.
    limit = max(2 * np.bincount(certain).max(), _MAX_LOOKALIKE_SHARE * len(dataset))
    return careful if np.bincount(careful).max() <= limit else certain


def strata(dataset: Dataset) -> Indices:
    """A number for each combination of source, kind of image and labels."""
    columns = ["source", "kind", *dataset.findings, *(["class"] if dataset.classes else [])]
    return np.asarray(dataset.table.groupby(columns, dropna=False).ngroup(), np.intp)


def deal(groups: Indices, strata: Indices, shares: NDArray[np.floating], seed: int) -> Indices:
    """Each row's part. Whole groups, the largest first, go to the part that most lacks what they hold."""
    if not len(groups):
        return np.empty(0, np.intp)
    groups = np.unique(groups, return_inverse=True)[1]
    cells, counts = np.unique(np.stack([groups, strata], 1), axis=0, return_counts=True)
    starts = np.searchsorted(cells[:, 0], np.arange(groups.max() + 2))
    sizes, common = np.bincount(groups), np.bincount(strata) >= _COMMON * len(strata)
    held, filled = np.zeros((len(common), len(shares))), np.zeros(len(shares))
    waiting, parts = np.bincount(cells[:, 1]), np.empty(len(sizes), np.intp)
    for dealt, group in enumerate(np.lexsort([np.random.default_rng(seed).random(len(sizes)), -sizes])):
        kinds, amounts = cells[starts[group] : starts[group + 1], 1], counts[starts[group] : starts[group + 1]]
        have = held[kinds]
        lack = amounts @ ((have.sum(1) + amounts)[:, None] * shares - have) / sizes[group]
        # The overall sizes count too, or many rare strata would all round towards the largest part.
        lack += 0.3 * ((filled.sum() + sizes[group]) * shares - filled)
        # The last groups of all, or of a common stratum, go to any part that would otherwise have none.
        last = common[kinds] & (waiting[kinds] == (have == 0).sum(1))
        needy = filled == 0 if len(sizes) - dealt <= (filled == 0).sum() else (have[last] == 0).any(0)
        part = parts[group] = (np.where(needy, lack, -np.inf) if needy.any() else lack).argmax()
        held[kinds, part] += amounts
        filled[part] += sizes[group]
        waiting[kinds] -= 1
    return parts[groups]


def _hold_out(dataset: Dataset, groups: Indices, fixed: NDArray[np.str_], seed: int) -> Dataset:
    split, free = fixed.astype(object), fixed == ""
    split[free] = np.array(_PARTS)[deal(groups[free], strata(dataset)[free], np.array([0.85, 0.15]), seed)]
    return replace(dataset, table=dataset.table.assign(split=pd.Series(split, dataset.table.index, str)))


def _require_groups(groups: Indices, needed: int, what: str) -> None:
    if (count := len(np.unique(groups))) < needed:
        raise DatasetError(
            f"{needed} {what} need at least {needed} separate patients, and the data has {count}. "
            "Images that share a patient id, or are copies of one film, count as one."
        )
