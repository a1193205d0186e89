"""Measuring a model on labelled films, and refitting it to a site."""

from lunglens.evaluation.bootstrap import Interval
from lunglens.evaluation.evidence import labels_of, measure_evidence
from lunglens.evaluation.predictions import predict_dataset
from lunglens.evaluation.ranking import auc_interval
from lunglens.evaluation.refitting import CalibrationError
from lunglens.evaluation.site_calibration import SiteCalibration, calibrate
from lunglens.evaluation.study import Evaluation, evaluate

__all__ = [
    "CalibrationError",
    "Evaluation",
    "Interval",
    "SiteCalibration",
    "auc_interval",
    "calibrate",
    "evaluate",
    "labels_of",
    "measure_evidence",
    "predict_dataset",
]
