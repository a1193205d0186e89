"""When two patient ids name one person."""

import re

import pandas as pd

from lunglens.datasets.dataset import Dataset

# Every hospital has a patient 1, a P001 and a case_12.
_COUNTER = re.compile(r"(?:[a-z]{0,3}|patient|person|subject|case|anon|anonymous|study|participant|image)\d{0,6}")


def plain_id(patient: str) -> str:
    """An id without what spreadsheets and typists change: letter case, spaces at the ends, leading zeros."""
    text = patient.strip().casefold()
    return (text.lstrip("0") or "0") if text.isdigit() else text


def is_distinctive(patient: str) -> bool:
    """Whether an unrelated hospital is unlikely to use the same id."""
    return not _COUNTER.fullmatch(re.sub(r"[\W_]+", "", plain_id(patient)))


def patient_keys(dataset: Dataset) -> "pd.Series[str]":
    """Equal for the rows of one patient. An id that is a mere counter holds only within its source."""
    table = dataset.table
    ids = table["patient"].where(~table["patient_known"], table["patient"].map(plain_id))
    return ids.where(table["patient"].map(is_distinctive).astype(bool), table["source"] + "\n" + ids)
