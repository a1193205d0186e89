"""Labelled sets of films: loading them, auditing them and splitting them."""

from lunglens.datasets.dataset import SPLITS, Dataset, DatasetError
from lunglens.datasets.loading import load_dataset

__all__ = ["SPLITS", "Dataset", "DatasetError", "load_dataset"]
