"""When two patient ids name one person."""

import re
from enum import IntEnum

import pandas as pd

from lunglens.datasets.dataset import Dataset

# Every hospital has a patient 1, a P001 and a case_12.
_COUNTER = re.compile(
    r"(?:[a-z]?|pt|pat|pid|id|no|sub|subj|mrn|im|img|cxr|xr|tb|patient|person|subject|case|anon|anonymous|study"
    r"|participant|image|normal2im)(?:id|no)?0*(\d{0,9})"
)
_MAX_COUNTER_DIGITS = 5


class Rarity(IntEnum):
    """How likely an unrelated hospital is to use the same id."""

    COUNTER = 0
    NUMBER = 1
    """A record number. Two hospitals share a few by chance."""
    UNIQUE = 2


def plain_id(patient: str) -> str:
    """An id without what spreadsheets and typists change: letter case and leading zeros."""
    text = patient.casefold()
    return (text.lstrip("0") or "0") if text.isdigit() else text


def rarity(patient: str) -> Rarity:
    if counter := _COUNTER.fullmatch(re.sub(r"[\W_]+", "", patient.casefold())[:64]):
        return Rarity.NUMBER if len(counter[1]) > _MAX_COUNTER_DIGITS else Rarity.COUNTER
    return Rarity.UNIQUE


def patient_keys(dataset: Dataset, as_typed: bool = False) -> "pd.Series[str]":
    """Equal for the rows of one patient. An id that is a mere counter holds only within its source.

    `007` and `7` are one patient, which is the safe guess, unless the ids are taken `as_typed`.
    """
    table = dataset.table
    ids = table["patient"].map(str.casefold if as_typed else plain_id).astype(str)
    ids = ids.where(table["patient_known"], table["patient"])
    return ids.where(table["patient"].map(rarity) > Rarity.COUNTER, table["source"] + "\n" + ids)
