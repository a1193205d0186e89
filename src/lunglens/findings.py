"""The vocabulary that every other package shares."""

from enum import StrEnum


class LungLensError(Exception):
    """A fault in what the user supplied. The message names the cause and is shown without a traceback."""


class Finding(StrEnum):
    """The findings that every reading lists. A model file may add its own, so findings are keyed by `str`."""

    ABNORMAL = "abnormal"
    PNEUMONIA = "pneumonia"
    TUBERCULOSIS = "tuberculosis"
    COVID19 = "covid19"
    ASPERGILLOSIS = "aspergillosis"


def display_name(finding: str) -> str:
    """The finding as it is written within a sentence."""
    names = {"abnormal": "abnormality", "covid19": "COVID-19"}
    return names.get(finding, finding.replace("_", " "))


class Call(StrEnum):
    """What a model concludes about one finding."""

    POSITIVE = "positive"
    UNCERTAIN = "uncertain"
    NEGATIVE = "negative"
    NOT_ASSESSED = "not_assessed"

    @property
    def flagged(self) -> bool:
        return self in (Call.POSITIVE, Call.UNCERTAIN)


class Outcome(StrEnum):
    """What became of one image."""

    FINDINGS = "findings"
    UNCERTAIN = "uncertain"
    NO_FINDINGS = "no_findings"
    NOT_ANALYSED = "not_analysed"
    FAILED = "failed"


class Zone(StrEnum):
    """A third of one lung, named by the patient's side."""

    RIGHT_UPPER = "right_upper"
    RIGHT_MIDDLE = "right_middle"
    RIGHT_LOWER = "right_lower"
    LEFT_UPPER = "left_upper"
    LEFT_MIDDLE = "left_middle"
    LEFT_LOWER = "left_lower"

    @property
    def side(self) -> str:
        return self.partition("_")[0]

    @property
    def level(self) -> str:
        return self.partition("_")[2]
