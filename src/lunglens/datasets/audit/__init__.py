"""Checking a data set for whatever would make a result on it look better than it is."""

from lunglens.datasets.audit.results import Audit, Problem
from lunglens.datasets.audit.run import audit

__all__ = ["Audit", "Problem", "audit"]
