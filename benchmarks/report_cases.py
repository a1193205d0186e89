"""The drawn readings that the chat questions and the paraphrases in `sentences/` are about."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from lunglens.reading import Reading
from lunglens.reading.wording import REFUSALS
from tests.reading.synthetic import make_reading

SENTENCES = Path(__file__).with_name("sentences")


@cache
def case(name: str) -> Reading:
    vitals = {"temperature": 38.5, "heart_rate": 110, "breathing_rate": 24, "spo2": 92, "blood_pressure": "120/80"}
    normal = {"temperature": 36.8, "heart_rate": 72, "breathing_rate": 16, "spo2": 98, "blood_pressure": "124/78"}
    options = {
        "pneumonia": {
            "probabilities": {"abnormal": 0.97, "pneumonia": 0.91, "tuberculosis": 0.04},
            **{"age": 67, "sex": "m", "confusion": False, **vitals},
        },
        "tuberculosis": {
            "probabilities": {"abnormal": 0.93, "tuberculosis": 0.84, "pneumonia": 0.35},
            **{"zones": ["left_upper"], "age": 34, "sex": "f"},
        },
        "clear": {"probabilities": {"abnormal": 0.05, "pneumonia": 0.03}, "zones": [], "age": 45, "sex": "m", **normal},
        "refused": {"reason": "lateral", "age": 58, "spo2": 85},
        "child": {
            "probabilities": {"pneumonia": 0.96},
            **{"zones": ["right_lower", "left_lower"], "age": "9m", "sex": "f", "breathing_rate": 62, "spo2": 88},
        },
    }
    reading = make_reading(**options[name])
    reason = reading.reason and replace(reading.reason, message=REFUSALS["lateral"])
    return replace(reading, model=replace(reading.model, name="example"), reason=reason)


def rows(file: str) -> list[list[str]]:
    """The fields of each line of a file in `sentences/`."""
    lines = (SENTENCES / file).read_text(encoding="utf-8").splitlines()
    return [line.split(" | ") for line in lines if line and not line.startswith("#")]
