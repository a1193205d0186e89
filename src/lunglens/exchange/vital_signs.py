"""A patient's recent vital signs, from FHIR Observations to the fields of `clinical.Patient`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from lunglens.clinical import PatientError, parse_patient
from lunglens.exchange.codes import LOINC
from lunglens.exchange.ehr import Ehr, Query, Resource
from lunglens.exchange.endpoint import explained
from lunglens.imaging import Header

WINDOW = timedelta(hours=24)
"""Vital signs count as the film's when they were taken this close to it."""

_Units = Mapping[str, Callable[[float], float]]


def _spelt(spellings: str, convert: Callable[[float], float] = float) -> _Units:
    return dict.fromkeys(spellings.split(), convert)


# UCUM codes, and what servers write for a unit that they have not coded; in lower case and without spaces.
_DEGREES = {
    **_spelt("cel c °c degc celsius"),
    **_spelt("[degf] f °f degf fahrenheit", lambda value: (value - 32) / 1.8),
    **_spelt("k", lambda value: value - 273.15),
}
_RATE = {
    **_spelt("/min 1/min min-1 bpm {beats}/min {beat}/min beats/min beats/minute"),
    **_spelt("{breaths}/min {breath}/min breaths/min breaths/minute"),
    **_spelt("/s 1/s hz", lambda value: value * 60),
}
_PERCENT = {**_spelt("% percent"), **_spelt("1", lambda value: value * 100)}
_PRESSURE = {**_spelt("mm[hg] mmhg"), **_spelt("kpa", lambda value: value * 7.50062)}
_FLOW = _spelt("l/min")

_SIGNS: Mapping[str, tuple[str, _Units]] = {
    "8310-5": ("temperature", _DEGREES),
    "8331-1": ("temperature", _DEGREES),
    "8867-4": ("heart_rate", _RATE),
    "9279-1": ("breathing_rate", _RATE),
    "2708-6": ("spo2", _PERCENT),
    "59408-5": ("spo2", _PERCENT),
    "8480-6": ("systolic", _PRESSURE),
    "8462-4": ("diastolic", _PRESSURE),
    "3151-8": ("on_oxygen", _FLOW),
}
_BOUNDS = (("ge", -WINDOW), ("le", WINDOW))
_PANELS = ("85354-9", "55284-4")
_VALID = ("final", "amended", "corrected", "preliminary")


@dataclass(frozen=True)
class VitalSign:
    """A value in the units of `clinical.Patient`, and when it was measured."""

    value: float | bool
    time: datetime


def fetch_vital_signs(ehr: Ehr, header: Header, taken: datetime) -> dict[str, VitalSign]:
    """The vital signs of the film's patient from around the time it was `taken`. Raises unless the match is certain."""
    patient = ehr.find_patient(header)
    parameters: Query = {
        "patient": patient,
        "code": ",".join(f"{LOINC}|{code}" for code in (*_SIGNS, *_PANELS)),
        "date": [f"{prefix}{(taken + shift).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" for prefix, shift in _BOUNDS],
        "_count": "200",
    }
    with explained(ehr.endpoint):
        return nearest_vital_signs(ehr.search("Observation", parameters), patient, taken)


def nearest_vital_signs(observations: Iterable[Resource], patient: str, taken: datetime) -> dict[str, VitalSign]:
    """For each sign, the value measured nearest to the film. One that cannot be understood for certain is left out."""
    nearest: dict[str, VitalSign] = {}
    for observation in observations:
        subject = observation.get("subject", {}).get("reference", "").partition("/_history")[0]
        time = _time_of(observation, taken)
        if not f"/{subject}".endswith(f"/{patient}") or observation.get("status") not in _VALID:
            continue
        if time is None or abs(time - taken) > WINDOW:
            continue
        for field, value in _values(observation):
            if field not in nearest or abs(time - taken) < abs(nearest[field].time - taken):
                nearest[field] = VitalSign(value, time)
    return nearest


def _time_of(observation: Resource, taken: datetime) -> datetime | None:
    period = observation.get("effectivePeriod", {})
    text = observation.get("effectiveDateTime") or observation.get("effectiveInstant")
    try:
        time = datetime.fromisoformat(text or period.get("end") or period.get("start") or "")
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=taken.tzinfo)


def _values(observation: Resource) -> Iterator[tuple[str, float | bool]]:
    for part in (observation, *observation.get("component", ())):
        codes = [
            coding.get("code") for coding in part.get("code", {}).get("coding", ()) if coding.get("system") == LOINC
        ]
        sign = next((_SIGNS[code] for code in codes if code in _SIGNS), None)
        quantity = part.get("valueQuantity", {})
        if sign is None or "comparator" in quantity or not isinstance(quantity.get("value"), int | float):
            continue
        field, units = sign
        convert = units.get(str(quantity.get("code") or quantity.get("unit")).lower().replace(" ", ""))
        if convert is None:
            continue
        value = quantity["value"] > 0 if field == "on_oxygen" else round(convert(quantity["value"]), 1)
        try:
            yield field, getattr(parse_patient({field: value}), field)
        except PatientError:
            continue
