"""The patient, how ill they are, and what to do next."""

from lunglens.clinical.fields import FIELD_LABELS, describe
from lunglens.clinical.film import FilmFacts
from lunglens.clinical.guidance import Guidance, advise
from lunglens.clinical.patient import Patient, PatientError, parse_patient
from lunglens.clinical.patient_table import PatientTable
from lunglens.clinical.record import Fact, PatientRecord, gather
from lunglens.clinical.rulebook import Level, RulesError, Urgency, rulebook
from lunglens.clinical.severity import Score, Severity, grade
from lunglens.clinical.signs import DangerSign
from lunglens.clinical.templates import wording
from lunglens.clinical.values import MAX_NOTES

__all__ = [
    "FIELD_LABELS",
    "MAX_NOTES",
    "DangerSign",
    "Fact",
    "FilmFacts",
    "Guidance",
    "Level",
    "Patient",
    "PatientError",
    "PatientRecord",
    "PatientTable",
    "RulesError",
    "Score",
    "Severity",
    "Urgency",
    "advise",
    "describe",
    "gather",
    "grade",
    "parse_patient",
    "rulebook",
    "wording",
]
