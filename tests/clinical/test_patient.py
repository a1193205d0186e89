import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.clinical import FIELD_LABELS, MAX_NOTES, Patient, PatientError, describe, gather, parse_patient
from lunglens.imaging import Header

TYPED = {
    "age": {"9m": 0.75, "9 months": 0.75, "009M": 0.75, "9/12": 0.75, "045Y": 45, "2y 6m": 2.5, "1,5": 1.5, "90+": 90},
    "temperature": {
        "38,5": 38.5,
        "101.3": 38.5,
        "101.3 °F": 38.5,
        "38.5ºC": 38.5,
        "38°5": 38.5,
        np.float32(38.3): 38.3,
    },
    "spo2": {"0.92": 92, 0.92: 92, "92 %": 92, "0,9": 90, 1: 100},
    "heart_rate": {"110 bpm": 110, np.int64(110): 110},
    "breathing_rate": {"32/min": 32, "": None, "n/a": None, float("nan"): None},
    "urea": {"42 mg/dL": 6.99},
    "white_cells": {"3,500": 3.5, "3,5": 3.5, "3.5 x10^9/L": 3.5},
    "platelets": {"250,000/µL": 250, "85": 85},
    "sex": {"f": "F", "Male": "M", "O": None},
    "hiv": {"reactive": True, "neg": False, "pending": None},
    "on_oxygen": {"2 L/min": True, "room air": False, "yes": True},
    "danger_signs": {"fits; cannot drink": ("unable to drink", "convulsions"), True: ("not specified",), "none": ()},
}


@pytest.mark.parametrize(("field", "typed", "value"), [(f, t, v) for f in TYPED for t, v in TYPED[f].items()])
def test_values_as_people_type_them(field, typed, value):
    assert getattr(parse_patient({field: typed}), field) == value


def test_one_value_may_fill_two_fields():
    assert Patient(blood_pressure="120 / 80 mmHg") == Patient(systolic=120, diastolic=80)
    assert Patient(spo2="88% on 2L") == Patient(spo2=88, on_oxygen=True)
    assert Patient(spo2="97 RA") == Patient(spo2=97, on_oxygen=False)


@pytest.mark.parametrize(
    ("field", "typed", "words"),
    [
        ("spo2", 101, "SpO2: '101' is not possible; expected 20 to 100 %"),
        ("spo2", "9", "not possible"),
        ("spo2", "92 high", "write it like"),
        ("age", -1, "not possible"),
        ("age", 150, "not possible"),
        ("age", "65M", "could be months or a man's age"),
        ("age", "adult", "write it like 45, 9 months"),
        ("temperature", 385, "not possible"),
        ("temperature", "38 F", "not possible"),
        ("heart_rate", float("inf"), "heart rate: 'inf' is not a number"),
        ("breathing_rate", True, "not a number"),
        ("blood_pressure", "80/120", "first number must be the higher"),
        ("blood_pressure", "12/8", "not possible"),
        ("sex", 1, "write M or F"),
        ("confusion", "maybe", "neither yes nor no"),
        ("danger_signs", "headache", "write yes, no, or any of"),
        ("notes", "x" * (MAX_NOTES + 1), "over the limit of 100,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_impossible_value_is_an_error_that_names_the_field(field, typed, words):
    with pytest.raises(PatientError, match=words) as raised:
        parse_patient({field: typed})
    assert pickle.loads(pickle.dumps(raised.value)).field == field


def test_a_misspelt_or_contradicted_field_is_an_error():
    with pytest.raises(PatientError, match="no field 'sp02'"):
        Patient(sp02=80)
    with pytest.raises(PatientError, match="two different values are given for oxygen use"):
        Patient(spo2="95% on air", on_oxygen=True)


def test_every_field_has_a_label():
    assert list(Patient.model_fields) == list(FIELD_LABELS)


@given(st.sampled_from([*FIELD_LABELS, "blood_pressure", "bun"]), st.text("0129.,/ -%mye°F", max_size=9) | st.floats())
def test_any_value_is_refused_or_survives_storage(field, typed):
    try:
        patient = parse_patient({field: typed})
    except PatientError as error:
        assert error.field == field
    else:
        assert Patient.model_validate_json(patient.model_dump_json()) == patient


@pytest.mark.parametrize("age", ["45 years", "23 months", "2 months", "8 weeks", "13 days", "1 day"])
def test_an_age_is_shown_as_it_was_typed(age):
    assert describe("age", Patient(age=age).age) == age


def test_options_outrank_the_table_then_the_header_then_the_notes():
    options = Patient(spo2=95, notes="30 year old man, sats 88%, RR 20, T 39")
    record = gather(options, Patient(spo2=91, age=60, breathing_rate=28), Header(age=70, sex="F"))
    assert {fact.field: (fact.text, fact.source) for fact in record.facts} == {
        "age": ("60 years", "table"),
        "sex": ("female", "header"),
        "temperature": ("39 °C", "notes"),
        "breathing_rate": ("28/min", "table"),
        "spo2": ("95%", "options"),
    }
    assert len(record.conflicts) == 6
    assert "Conflict in SpO2: 95% (options) was used, not 88% (notes)." in record.conflicts


@pytest.mark.parametrize(
    ("typed", "tagged", "conflict"),
    [(45, 45.7, False), (45, 46, False), (1, 1.8, False), (0.1, 0.9, True), (9, 0.75, True)],
)
def test_ages_conflict_only_when_they_really_differ(typed, tagged, conflict):
    assert bool(gather(Patient(age=typed), None, Header(age=tagged)).conflicts) is conflict


def test_danger_signs_and_notes_add_up():
    record = gather(Patient(danger_signs="yes", notes="grunting"), Patient(danger_signs="stridor", notes="RR 50"), None)
    assert (record.patient.danger_signs, record.patient.breathing_rate) == (("grunting", "stridor"), 50)
    assert record.conflicts == ()


def test_a_senseless_header_or_mixed_pressures_do_not_stop_a_reading():
    record = gather(Patient(systolic=70, notes="BP 120/80"), None, Header(age=400))
    assert (record.patient.age, record.patient.systolic, record.patient.diastolic) == (None, 70, None)
    assert "An impossible value for age (header) was not used." in record.conflicts


def test_nothing_known():
    assert gather(None, None, None).patient == gather(Patient(), None, Header()).patient == Patient()


@pytest.mark.parametrize(
    ("typed", "known"),
    [
        ({"hiv": "NR"}, {"hiv": False}),
        ({"tuberculosis_test": "MTB detected (low)"}, {"tuberculosis_test": "positive"}),
        ({"tuberculosis_test": "2+"}, {"tuberculosis_test": "positive"}),
        ({"breathing_rate": "32 cpm"}, {"breathing_rate": 32}),
        ({"spo2": "95% off oxygen"}, {"spo2": 95, "on_oxygen": False}),
        ({"on_oxygen": "28%"}, {"on_oxygen": True}),
    ],
)
def test_values_as_a_ward_or_a_laboratory_writes_them(typed, known):
    assert parse_patient(typed).known() == known


@pytest.mark.parametrize("saturation", ["65%", "88%", "88"])
def test_a_saturation_under_the_heading_oxygen_is_not_taken_for_a_mask(saturation):
    with pytest.raises(PatientError, match="a saturation goes in spo2"):
        parse_patient({"on_oxygen": saturation})
