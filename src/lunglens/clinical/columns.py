"""What each column of a table of patients holds, going by its heading."""

from typing import NamedTuple

from lunglens.clinical.fields import FIELD_LABELS, INPUTS
from lunglens.tables import Table, TableError, normalise_column

_IDENTITY = {
    "file": (
        "file filename filepath path image imagename imagefile imagefilename imagepath imageid imageindex film xray"
    ),
    "instance_uid": "instanceuid sopinstanceuid",
    "study_uid": "studyuid studyinstanceuid",
    "accession": "accession accessionnumber accessionno",
    "patient_id": "patientid patientno patientnumber mrn hospitalnumber hospitalno hospitalid",
    "patient_name": "patientname fullname",
    "birth_date": "birthdate dateofbirth dob patientbirthdate",
    "study_date": "studydate examdate xraydate filmdate date",
}
# These may as well be a serial number or a pseudonym, so they count only when nothing better is there.
_LAST_RESORT_IDS = ("patient", "id")
_FACTS = {
    "age": "patientage",
    "sex": "gender patientsex patientgender",
    "temperature": "temp t bodytemperature",
    "heart_rate": "hr pulse pulserate pr",
    "breathing_rate": "rr resp resps resprate respiratoryrate respirationrate respiration respirations",
    "spo2": "sp02 sao2 sat sats saturation o2sat o2sats sato2 o2saturation oxygensaturation oxygensat pulseox",
    "on_oxygen": "oxygen o2 ono2 supplementaloxygen oxygentherapy",
    "blood_pressure": "bp",
    "systolic": "sbp sys systolicbp bpsystolic systolicbloodpressure",
    "diastolic": "dbp dia diastolicbp bpdiastolic diastolicbloodpressure",
    "urea": "bloodurea serumurea",
    "bun": "bloodureanitrogen",
    "white_cells": "wbc wcc wbccount leukocytes",
    "platelets": "plt",
    "confusion": "confused newconfusion",
    "danger_signs": "dangersign generaldangersigns",
    "chest_indrawing": "indrawing",
    "ventilated": "intubated",
    "breathless": "dyspnoea dyspnea sob shortnessofbreath",
    "haemoptysis": "hemoptysis",
    "hiv": "hivstatus hivpositive hivtest hivresult",
    "immunocompromised": "immunosuppressed",
    "earlier_tuberculosis": (
        "earliertb previoustb priortb pasttb tbhistory historyoftb previoustuberculosis priortuberculosis"
    ),
    "tuberculosis_test": "tbtest xpert genexpert xpertresult",
    "covid_test": "covidpcr sarscov2",
    "notes": (
        "note clinicalnotes history clinicalhistory clinicaldetails "
        "indication symptoms complaint comment comments remarks"
    ),
}
_UNITS = {
    **dict.fromkeys(("percent", "pct", "bpm", "min", "permin", "breathsmin", "beatsmin", "mmhg", "yn", "yesno"), ""),
    **dict.fromkeys(("mf", "109l", "x109l", "breathsperminute", "beatsperminute"), ""),
    **dict.fromkeys(("years", "year", "yrs", "yr", "y"), "years"),
    **dict.fromkeys(("months", "month", "mths", "mo", "m"), "months"),
    **dict.fromkeys(("weeks", "wks"), "weeks"),
    **dict.fromkeys(("c", "oc", "degc", "celsius"), "C"),
    **dict.fromkeys(("f", "of", "degf", "fahrenheit"), "F"),
    **dict.fromkeys(("onair", "roomair", "onroomair", "ra"), "on air"),
    "days": "days",
    "mmoll": "mmol/L",
    "mgdl": "mg/dL",
    "lmin": "L",
}


def _squeezed(name: str) -> str:
    return normalise_column(name).replace("_", "")


_IDENTITY_OF = {word: key for key, words in _IDENTITY.items() for word in words.split()}
_FACT_OF = {
    **{name.replace("_", ""): name for name in INPUTS},
    **{"".join(filter(str.isalnum, label.lower())): name for name, label in FIELD_LABELS.items()},
    **{word: name for name, words in _FACTS.items() for word in words.split()},
}
EXPECTED = (*_IDENTITY, *_IDENTITY_OF, *_FACT_OF, *sorted(INPUTS), "file_name", "accession_number")


class Columns(NamedTuple):
    """`identity` maps each kind of key to its column; `facts` maps each column to an input and its unit."""

    identity: dict[str, str]
    facts: dict[str, tuple[str, str]]
    ignored: tuple[str, ...]


def identify_columns(table: Table) -> Columns:
    """Raises `TableError` unless some column ties rows to films and another says something about the patient."""
    identity: dict[str, str] = {}
    facts = {}
    for column in table.columns:
        if key := _IDENTITY_OF.get(_squeezed(column)):
            identity.setdefault(key, column)
        elif fact := _fact(column):
            facts[column] = fact
    if identity.keys() <= {"patient_name", "birth_date", "study_date"}:
        fallback = next((column for column in _LAST_RESORT_IDS if column in table.columns), None)
        if fallback is None:
            raise TableError(f"{table.name} needs a column named file, accession or patient_id. {_has(table)}")
        identity["patient_id"] = fallback
    if "name" in table.columns and "file" not in identity:
        identity.setdefault("patient_name", "name")
    if not facts and "birth_date" not in identity:
        raise TableError(f"{table.name} has no column such as age, spo2, breathing_rate or notes. {_has(table)}")
    used = {*identity.values(), *facts}
    ignored = [header for column, header in zip(table.columns, table.headers, strict=True) if column not in used]
    # Years come before months, which then add to them.
    ordered = dict(sorted(facts.items(), key=lambda item: item[1][1] in ("months", "weeks", "days")))
    return Columns(identity, ordered, tuple(filter(None, ignored)))


def _fact(column: str) -> tuple[str, str] | None:
    words = column.split("_")
    for cut in range(len(words), 0, -1):
        name, unit = "".join(words[:cut]), "".join(words[cut:]).removeprefix("in")
        if name in _FACT_OF and (not unit or unit in _UNITS):
            return _FACT_OF[name], _UNITS.get(unit, "")
    return None


def _has(table: Table) -> str:
    return f"Its headings are {', '.join(map(repr, table.headers[:20]))}."
