"""What is known about the patient."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from lunglens.clinical.fields import FIELD_LABELS, INPUTS, read_input
from lunglens.clinical.signs import DangerSign
from lunglens.findings import LungLensError
from lunglens.tables.cells import quoted


class PatientError(LungLensError):
    """A fact about the patient that is impossible or not understood. `field` names it as it was passed."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(field, cause)
        self.field = field
        self.cause = cause

    def __str__(self) -> str:
        label = "SpO2" if self.field == "spo2" else self.field.replace("_", " ")
        return f"{label}: {self.cause}"


class Frozen(BaseModel):
    """The base of this package's records. Their validators are built on first use, to keep imports quick."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Patient(Frozen):
    """None always means "not known", never "no".

    Values may be given as people type them ("9 months", "101.3 F", "38,5", "yes"), and `blood_pressure` and `bun`
    are accepted too. They are kept in years, °C, breaths or beats a minute, percent, mmHg, mmol/L and 10⁹/L.
    """

    age: float | None = None
    sex: Literal["M", "F"] | None = None
    temperature: float | None = None
    heart_rate: float | None = None
    breathing_rate: float | None = None
    spo2: float | None = None
    on_oxygen: bool | None = None
    systolic: float | None = None
    diastolic: float | None = None
    urea: float | None = None
    white_cells: float | None = None
    platelets: float | None = None
    pf_ratio: float | None = None
    confusion: bool | None = None
    danger_signs: tuple[DangerSign, ...] | None = None
    chest_indrawing: bool | None = None
    ventilated: bool | None = None
    vasopressors: bool | None = None
    cough: bool | None = None
    breathless: bool | None = None
    fever: bool | None = None
    weight_loss: bool | None = None
    night_sweats: bool | None = None
    haemoptysis: bool | None = None
    symptom_weeks: float | None = None
    hiv: bool | None = None
    immunocompromised: bool | None = None
    earlier_tuberculosis: bool | None = None
    tuberculosis_test: Literal["positive", "negative"] | None = None
    covid_test: Literal["positive", "negative"] | None = None
    pregnant: bool | None = None
    penicillin_allergy: bool | None = None
    notes: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, typed: object) -> object:
        if not isinstance(typed, Mapping):
            return typed
        fields: dict[str, Any] = {}
        for name, value in typed.items():
            if name not in INPUTS:
                known = ", ".join(sorted(INPUTS))
                raise PatientError("patient", f"there is no field {quoted(str(name))}; the fields are {known}")
            try:
                add_fields(fields, read_input(name, value))
            except ValueError as error:
                raise PatientError(name, str(error)) from None
        return fields

    def known(self) -> dict[str, Any]:
        """The fields that have a value."""
        return {name: value for name, value in vars(self).items() if value is not None}


def add_fields(fields: dict[str, Any], more: Mapping[str, Any]) -> None:
    """Add to one patient's fields, raising ValueError if they then contradict one another."""
    for name, value in more.items():
        if fields.setdefault(name, value) != value:
            raise ValueError(f"two different values are given for {FIELD_LABELS[name]}")
    if "systolic" in fields and fields.get("diastolic", 0) >= fields["systolic"]:
        raise ValueError(f"{fields['systolic']:g}/{fields['diastolic']:g} is not possible; systolic must be the higher")


def parse_patient(typed: Mapping[str, object]) -> Patient:
    """A patient from options or a form. Blank values are unknown; a bad one raises `PatientError`."""
    return Patient.model_validate(dict(typed))
