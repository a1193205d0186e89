"""Labelled sets of films: loading them, auditing them and splitting them."""

from lunglens.datasets.dataset import SPLITS, Dataset, DatasetError
from lunglens.datasets.export import write_manifest
from lunglens.datasets.films import Survey, survey
from lunglens.datasets.fingerprints import Overlap, fingerprint, overlap
from lunglens.datasets.loading import load_dataset
from lunglens.datasets.shortcuts import Shortcut, shortcut_baselines
from lunglens.datasets.splits import assign_splits, k_folds, leave_one_source_out

__all__ = [
    "SPLITS",
    "Dataset",
    "DatasetError",
    "Overlap",
    "Shortcut",
    "Survey",
    "assign_splits",
    "fingerprint",
    "k_folds",
    "leave_one_source_out",
    "load_dataset",
    "overlap",
    "shortcut_baselines",
    "survey",
    "write_manifest",
]
