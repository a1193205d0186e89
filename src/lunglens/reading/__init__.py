"""`Reading`, and the pipeline that makes one or many."""

from lunglens.reading.batch import read_many
from lunglens.reading.parts import ModelIdentity, ReadingError, Reason
from lunglens.reading.pipeline import failed, load_model, read
from lunglens.reading.reading import Reading

__all__ = [
    "ModelIdentity",
    "Reading",
    "ReadingError",
    "Reason",
    "failed",
    "load_model",
    "read",
    "read_many",
]
