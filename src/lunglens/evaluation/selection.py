"""Choosing the splits to work on."""

from collections.abc import Sequence

from lunglens.datasets import Dataset, DatasetError
from lunglens.datasets.labels import split_name

EVERYTHING = "all"


def select_splits(dataset: Dataset, wanted: Sequence[str], defaults: Sequence[Sequence[str]]) -> Dataset:
    """The splits that are wanted; or else the first group of `defaults` that has any films; or else everything."""
    column = dataset.table["split"]
    present = set(column)
    names = [name.strip() for text in wanted for name in text.split(",")]
    if not present:
        raise DatasetError("The data has no images.")
    if EVERYTHING in map(str.casefold, names):
        return dataset.select(column.notna())
    for name in names:
        if split_name(name) not in present:
            choices = ", ".join([*sorted(present - {""}), EVERYTHING])
            raise DatasetError(f"The data has no split named {name!r}. Choose from: {choices}.")
    fallback = next((group for group in defaults if present.intersection(group)), present)
    return dataset.select(column.isin(list(map(split_name, names)) or list(fallback)))
