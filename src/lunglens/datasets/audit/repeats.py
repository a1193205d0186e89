"""Films and patients that occur more than once."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lunglens.datasets.audit.results import Problem, Rows
from lunglens.datasets.dataset import SPLITS, Dataset
from lunglens.datasets.likeness import Likeness
from lunglens.datasets.patients import patient_keys, plain_id
from lunglens.datasets.sheet import count


def find_leaks(dataset: Dataset, likeness: Likeness) -> Iterator[Problem]:
    table = dataset.table
    names, splits, patients = (table[column].tolist() for column in ("name", "split", "patient"))

    def places(rows: Rows) -> str:
        example = {splits[row]: names[row] for row in reversed(rows)}
        return " and ".join(f"{split} ({example[split]})" for split in SPLITS if split in example)

    for rows in _disagreeing(likeness.groups, table["split"]):
        yield Problem("duplicate", f"One film is in {places(rows)}.", (rows,))
    for rows in _disagreeing(patient_keys(dataset, as_typed=True).where(table["patient_known"]), table["split"]):
        yield Problem("patient", f"Patient {patients[rows[0]]} is in {places(rows)}.", (rows,))


def check_copies(dataset: Dataset, likeness: Likeness) -> Iterator[Problem]:
    table, groups = dataset.table, likeness.groups
    if copies := _disagreeing(groups, pd.Series(np.arange(len(table)))):
        spare = sum(len(rows) - 1 for rows in copies)
        message = f"{count(len(copies), 'film')} with duplicates: {count(spare, 'image')} could be dropped."
        yield Problem("duplicates", message, copies)
    if shared := _disagreeing(groups, table["source"]):
        message = f"{count(len(shared), 'film')} in more than one source, so these sources are not independent."
        yield Problem("duplicates_across_sources", message, shared)
    labels = [*dataset.findings, *(["class"] if dataset.classes else [])]
    if conflicts := sorted({rows for label in labels for rows in _disagreeing(groups, table[label])}):
        message = f"{count(len(conflicts), 'film')} with copies that carry different labels."
        yield Problem("conflicting_labels", message, tuple(conflicts))


def check_identities(dataset: Dataset, likeness: Likeness) -> Iterator[Problem]:
    """Rows that may be one person, though their ids do not say so, and ids that may be two people."""
    table = dataset.table
    keys = patient_keys(dataset, as_typed=True).where(table["patient_known"])
    people, splits = keys.fillna(table["patient"]).to_numpy(), table["split"].to_numpy()
    first, second = likeness.lookalikes.T
    apart = (splits[first] != splits[second]) & (splits[first] != "") & (splits[second] != "")
    if len(pairs := likeness.lookalikes[apart & (people[first] != people[second])]):
        message = (
            f"{count(len(pairs), 'pair')} of images in different splits with the same ribs and vessels. "
            "Each is probably two films of one person, or a heavily edited copy."
        )
        yield Problem("lookalikes", message, tuple(map(tuple, pairs.tolist())))
    plain = table["patient"].map(plain_id).where(table["patient_known"])
    if doubtful := sorted(set(_disagreeing(plain, table["split"])) & set(_disagreeing(plain, keys))):
        message = (
            f"{count(len(doubtful), 'patient id')} in two splits under another source or with other leading zeros. "
            "They are taken for different people; if they are not, they leak."
        )
        yield Problem("similar_ids", message, tuple(doubtful))
    if mixed := _disagreeing(keys, table["sex"]):
        yield Problem("mixed_sex", f"{count(len(mixed), 'patient')} recorded as both male and female.", mixed)


def _disagreeing(keys: ArrayLike, values: pd.Series) -> tuple[Rows, ...]:
    """The rows of each key that has two or more values, blanks aside."""
    frame = pd.DataFrame({"key": np.asarray(keys), "value": values.where(values != "").to_numpy()})
    frame = frame[frame.groupby("key")["value"].transform("nunique") > 1]
    positions = frame.index.to_numpy()
    return tuple(sorted(tuple(positions[rows].tolist()) for rows in frame.groupby("key").indices.values()))
