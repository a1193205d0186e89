import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.clinical import MAX_NOTES, Patient, PatientRecord, gather, parse_patient

LINES = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
CASES = [tuple(part.strip() for part in line.split("=>")) for line in LINES if not line.startswith("#")]


def facts(notes, **typed):
    known = gather(Patient(notes=notes, **typed)).patient.known()
    return {field: value for field, value in known.items() if field != "notes" and field not in typed}


@pytest.mark.parametrize(("notes", "expected"), CASES)
def test_notes_give_what_they_assert_and_no_more(notes, expected):
    assert facts(notes) == parse_patient(dict(pair.split("=") for pair in expected.split())).known()


def test_each_fact_is_shown_with_its_phrase():
    record = gather(Patient(notes="Seen in clinic. Denies any fever. O/E RR32, sats 88% on 2L"))
    assert {fact.field: (fact.source, fact.phrase) for fact in record.facts} == {
        "fever": ("notes", "Denies any fever"),
        "breathing_rate": ("notes", "RR32"),
        "spo2": ("notes", "sats 88% on 2L"),
        "on_oxygen": ("notes", "sats 88% on 2L"),
    }


def test_a_heading_covers_its_list_and_no_more():
    notes = "Family history:\r\n- TB in 2010\r\n- HIV\r\nRR 32\r\n\r\nReturn if:\r\n* confusion\r\nObs: sats 88%"
    assert facts(notes) == {"breathing_rate": 32, "spo2": 88}


def test_the_worse_of_two_values_is_used_and_the_other_is_shown():
    record = gather(Patient(notes="SpO2 96%. Repeat sats 88%."))
    assert record.patient.spo2 == 88
    assert record.conflicts == ("Conflict in SpO2: 88% (notes) was used, not 96% (notes).",)


def test_an_impossible_value_in_notes_is_reported_and_not_used():
    record = gather(Patient(notes="RR 320, sats 91%"))
    assert (record.patient.breathing_rate, record.patient.spo2) == (None, 91)
    assert record.conflicts == ("An impossible value for breathing rate (notes) was not used.",)


def test_lethargy_is_a_danger_sign_in_a_small_child_and_tiredness_in_an_adult():
    assert facts("lethargy", age=2) == facts("lethargy") == {"danger_signs": ("lethargy",)}
    assert facts("lethargy", age=40) == {}


@pytest.mark.parametrize("filler", ["no ", "1", " ", "sats ", "RR 20 to ", "cough, ", "a", "9/", "\n"])
def test_the_end_of_the_longest_notes_is_read(filler):
    notes = (filler * MAX_NOTES)[: MAX_NOTES - 20] + ". SpO2 85%"
    assert facts(notes)["spo2"] == 85


WORDS = sorted({word for notes, _ in CASES for word in notes.split()})


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=40).map(" ".join))
def test_any_notes_give_a_record_that_can_be_stored(notes):
    record = gather(Patient(notes=notes))
    assert PatientRecord.model_validate_json(record.model_dump_json()) == record
    assert all(fact.phrase for fact in record.facts)


@given(st.sampled_from(CASES), st.sampled_from(CASES))
def test_no_earlier_sentence_hides_a_low_saturation(first, second):
    assert facts(f"{first[0].rstrip('.')}. {second[0].rstrip('.')}. Sats 71%")["spo2"] == 71


def test_real_notes_agree_with_the_ages_recorded_beside_them(data_folder):
    with (data_folder / "manifest.csv").open(encoding="utf-8") as stream:
        rows = {row["notes"]: row for row in csv.DictReader(stream) if row["source"] == "cohen" and row["age"]}
    pairs = [(facts(notes).get("age"), float(row["age"])) for notes, row in rows.items()]
    agree = [abs(noted - recorded) <= 1 for noted, recorded in pairs if noted is not None]
    assert len(agree) >= 30
    assert sum(agree) / len(agree) >= 0.9


def test_wrapped_lines_and_answers_under_their_labels():
    notes = "On arrival in the department she looked tired, and her sats were\n88% on air.\nRR:\n32\nHaemoptysis:\nNo"
    assert facts(notes) == {"spo2": 88, "on_oxygen": False, "breathing_rate": 32, "haemoptysis": False}
    assert facts("no wheeze\nconfusion") == {"confusion": True}


def test_a_value_that_was_set_aside_is_shown():
    record = gather(Patient(notes="SpO2 was 85% last week"))
    assert record.patient.spo2 is None
    assert record.conflicts[0].startswith("The notes give SpO2 as 85%, which seemed past")
