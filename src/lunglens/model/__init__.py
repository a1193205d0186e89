"""The model file, and running it."""

from lunglens.model.archive import DEFAULT_MODEL, ModelError, ModelFile
from lunglens.model.prediction import Assessment, Prediction, outcome_of, threshold_call
from lunglens.model.preprocessing import Context
from lunglens.model.runner import Model, default_model
from lunglens.model.spec import Calibration, Evidence, ModelSpec, Output, Preprocessing, Rival, Thresholds

__all__ = [
    "DEFAULT_MODEL",
    "Assessment",
    "Calibration",
    "Context",
    "Evidence",
    "Model",
    "ModelError",
    "ModelFile",
    "ModelSpec",
    "Output",
    "Prediction",
    "Preprocessing",
    "Rival",
    "Thresholds",
    "default_model",
    "outcome_of",
    "threshold_call",
]
