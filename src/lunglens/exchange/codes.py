"""The coded terms that DICOM and FHIR results share."""

import hashlib
from dataclasses import dataclass

from lunglens.findings import Call, Finding, Outcome, Zone, display_name

LOINC = "http://loinc.org"
OWN_SCHEME = "99LUNGLENS"
SYSTEMS = {
    "SCT": "http://snomed.info/sct",
    "LN": LOINC,
    "DCM": "http://dicom.nema.org/resources/ontology/DCM",
    OWN_SCHEME: "urn:lunglens:code",
}
"""FHIR's name for each DICOM coding scheme."""


@dataclass(frozen=True)
class Term:
    code: str
    scheme: str
    meaning: str


IMAGING_REPORT = Term("18748-4", "LN", "Diagnostic Imaging Report")
LUNG = Term("39607008", "SCT", "Lung")
PROBABILITY = Term("122157", "DCM", "Probability")
SITE = Term("363698007", "SCT", "Finding Site")
RESULT = Term("result", OWN_SCHEME, "Result")
OUTCOME = Term("outcome", OWN_SCHEME, "Outcome")
SEVERITY = Term("246112005", "SCT", "Severity")

CALLS = {
    Call.POSITIVE: Term("10828004", "SCT", "Positive"),
    Call.UNCERTAIN: Term("82334004", "SCT", "Indeterminate"),
    Call.NEGATIVE: Term("260385009", "SCT", "Negative"),
    Call.NOT_ASSESSED: Term("not_assessed", OWN_SCHEME, "Not assessed"),
}
OUTCOMES = {outcome: Term(outcome.value, OWN_SCHEME, outcome.replace("_", " ").capitalize()) for outcome in Outcome}
SEVERITIES = {
    "mild": Term("255604002", "SCT", "Mild"),
    "moderate": Term("6736007", "SCT", "Moderate"),
    "severe": Term("24484000", "SCT", "Severe"),
    "unknown": Term("261665006", "SCT", "Unknown"),
}

_FINDINGS: dict[str, Term] = {
    Finding.ABNORMAL: Term("263654008", "SCT", "Abnormal"),
    Finding.PNEUMONIA: Term("233604007", "SCT", "Pneumonia"),
    Finding.TUBERCULOSIS: Term("154283005", "SCT", "Pulmonary tuberculosis"),
    Finding.COVID19: Term("840539006", "SCT", "COVID-19"),
    Finding.ASPERGILLOSIS: Term("65553006", "SCT", "Aspergillosis"),
}
_LEVELS = {
    "upper": Term("281392002", "SCT", "Upper zone of lung"),
    "middle": Term("281393007", "SCT", "Middle zone of lung"),
    "lower": Term("281394001", "SCT", "Lower zone of lung"),
}
_SIDES = {"right": Term("24028007", "SCT", "Right"), "left": Term("7771000", "SCT", "Left")}


def finding_term(finding: str) -> Term:
    """A finding that a site has taught its model gets a local code, which DICOM limits to 16 characters."""
    if finding in _FINDINGS:
        return _FINDINGS[finding]
    fits = len(finding) <= 16 and finding.isascii() and finding.isidentifier()
    code = finding if fits else hashlib.sha256(finding.encode()).hexdigest()[:16]
    return Term(code, OWN_SCHEME, display_name(finding).capitalize())


def zone_terms(zone: Zone) -> tuple[Term, Term]:
    """The level and the side."""
    return _LEVELS[zone.level], _SIDES[zone.side]
