"""Measuring a model on labelled films, and refitting it to a site."""

from lunglens.evaluation.bootstrap import Interval
from lunglens.evaluation.evidence import labels_of, measure_evidence
from lunglens.evaluation.predictions import predict_dataset
from lunglens.evaluation.ranking import auc_interval

__all__ = ["Interval", "auc_interval", "labels_of", "measure_evidence", "predict_dataset"]
