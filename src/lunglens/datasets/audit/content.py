"""Images, labels and notes that are not what they should be."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from lunglens.datasets.audit.results import Problem, singly
from lunglens.datasets.dataset import Dataset
from lunglens.datasets.films import Survey
from lunglens.datasets.sheet import count
from lunglens.datasets.shortcuts import Shortcut
from lunglens.findings import Finding, display_name

SURELY_PRESENT = 0.97
SURELY_CLEAR = 0.02

# Disease itself shows a little in a thumbnail, so that baseline must do better before it is a sign of trouble.
_SHORTCUTS = {
    "thumbnail": (0.9, "an 8x8 thumbnail"),
    "border": (0.8, "the image's border"),
    "metadata": (0.8, "metadata"),
    "notes": (0.8, "the words of the notes"),
    "stripped_notes": (0.9, "the notes without their giveaways"),
}


def check_images(dataset: Dataset, films: Survey) -> Iterator[Problem]:
    for reason in sorted(set(films.errors.values())):
        rows = sorted(row for row, error in films.errors.items() if error == reason)
        yield Problem("unreadable", f"{count(len(rows), 'image')} cannot be read. {reason}", singly(rows))
    declared = np.flatnonzero(dataset.table["kind"] != "frontal")
    if len(declared):
        message = f"{count(len(declared), 'image')} marked as lateral or not of the chest."
        yield Problem("not_frontal", message, singly(declared))
    if found := sorted(set(films.refusals) - set(declared.tolist())):
        message = f"{count(len(found), 'image')} that the model takes for no frontal chest film, though not marked so."
        yield Problem("not_frontal", message, singly(found))


def check_labels(dataset: Dataset, films: Survey) -> Iterator[Problem]:
    table = dataset.table
    labels = table[list(dataset.findings)]
    ill = (labels == 1).any(axis=1).to_numpy()
    if Finding.ABNORMAL in labels and len(rows := np.flatnonzero(ill & (labels[Finding.ABNORMAL] == 0))):
        yield Problem(
            "conflicting_labels", f"{count(len(rows), 'image')} both normal and with a finding.", singly(rows)
        )
    frontal = (table["kind"] == "frontal").to_numpy()
    if dataset.findings and len(rows := np.flatnonzero(frontal & labels.isna().all(axis=1).to_numpy())):
        yield Problem("unlabelled", f"{count(len(rows), 'frontal image')} without any label.", singly(rows))
    if not films.probabilities:
        return
    # A model tells ill from well more surely than one disease from another, so only that is held against a label.
    doubt = np.zeros(len(table))
    for finding in set(dataset.findings) & set(films.probabilities) - {Finding.COVID19}:
        denied = frontal & ~ill & (labels[finding] == 0).to_numpy()
        doubt = np.fmax(doubt, films.probabilities[finding] * denied)
    if len(rows := _ranked(doubt, SURELY_PRESENT)):
        message = f"{count(len(rows), 'image')} labelled negative in which the model is sure of a finding. Review them."
        yield Problem("suspect_labels", message, singly(rows))
    clear = 1 - films.probabilities[Finding.ABNORMAL]
    if len(rows := _ranked(clear * (ill & frontal), 1 - SURELY_CLEAR)):
        message = f"{count(len(rows), 'image')} labelled positive in which the model sees nothing. Review them."
        yield Problem("suspect_labels", message, singly(rows))


def check_notes(dataset: Dataset, stripped: "pd.Series[str]") -> Iterator[Problem]:
    notes = dataset.table["notes"]
    if len(rows := np.flatnonzero(stripped != notes)):
        message = (
            f"{len(rows):,} of {count(int((notes != '').sum()), 'note')} name a diagnosis, report a test for one or "
            "describe the film, and so give the label away. LungLens removes those sentences before a model sees them."
        )
        yield Problem("giveaway_notes", message, singly(rows))


def check_shortcuts(shortcuts: Iterable[Shortcut]) -> Iterator[Problem]:
    """One problem for each finding that some baseline predicts well, and better than luck would."""
    strong: dict[str, list[str]] = {}
    for shortcut in shortcuts:
        limit, words = _SHORTCUTS[shortcut.kind]
        if shortcut.auc >= limit and shortcut.low > 0.5:
            strong.setdefault(shortcut.finding, []).append(f"{words} (AUC {shortcut.auc:.2f})")
    for finding, ways in strong.items():
        message = f"Shortcut: {display_name(finding)} can be told without reading the lungs, from {', or '.join(ways)}."
        yield Problem("shortcut", message)


def _ranked(scores: np.ndarray, floor: float) -> np.ndarray:
    rows = np.flatnonzero(scores >= floor)
    return rows[np.argsort(-scores[rows], kind="stable")]
