from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.exchange import ehr as ehr_module
from lunglens.exchange.ehr import Ehr, NoMatchError, names_agree
from lunglens.exchange.endpoint import Endpoint
from lunglens.exchange.errors import ExchangeError, UnreachableError
from lunglens.exchange.vital_signs import fetch_vital_signs, nearest_vital_signs
from lunglens.imaging import Header
from tests.exchange.fhir_server import FhirServer, measurement, observation, patient

ADA = Header(patient_id="MRN-1042", patient_name="OKAFOR^ADA", birth_date="1980-02-14")
TAKEN = datetime(2024, 3, 1, 9, 30, tzinfo=UTC)
HOUR = timedelta(hours=1)


def fetch(server, header=ADA, system="", **login):
    with Ehr(Endpoint(server.url, **login), system) as ehr:
        return {name: sign.value for name, sign in fetch_vital_signs(ehr, header, TAKEN).items()}


def values(*observations):
    return {name: sign.value for name, sign in nearest_vital_signs(observations, "Patient/p1", TAKEN).items()}


def test_signs_come_from_every_page_in_our_units(fhir):
    pressure = observation("85354-9", 0, "", TAKEN - HOUR)
    del pressure["valueQuantity"]
    pressure["component"] = [measurement("8480-6", 16, "kPa"), measurement("8462-4", 80, "mm[Hg]")]
    fhir.resources += [
        observation("8867-4", 70, "/min", TAKEN - 20 * HOUR),
        observation("8867-4", 150, "/min", TAKEN, subject="someone-else"),
        observation("8310-5", 101.3, "[degF]", TAKEN - HOUR),
        observation("9279-1", 30, "/min", TAKEN - 72 * HOUR),
        observation("59408-5", 0.91, "1", TAKEN + HOUR),
        observation("3151-8", 2, "L/min", TAKEN + HOUR),
        pressure,
        observation("8867-4", 112, "{beats}/min", TAKEN - HOUR),
    ]
    expected = {"temperature": 38.5, "heart_rate": 112, "spo2": 91, "systolic": 120, "diastolic": 80, "on_oxygen": True}
    assert fetch(fhir) == expected
    assert sum("Observation" in path for _, path in fhir.requests) == 3


@pytest.mark.parametrize(
    "change",
    [
        {"status": "entered-in-error"},
        {"subject": {"reference": "Patient/xp1"}},
        {"effectiveDateTime": "2024"},
        {"effectiveDateTime": "2024-02-20T09:30:00Z"},
        {"valueQuantity": {"value": 38.5}},
        {"valueQuantity": {"value": 38.5, "code": "kg"}},
        {"valueQuantity": {"value": 0, "code": "Cel"}},
        {"valueQuantity": {"value": 35, "code": "Cel", "comparator": "<"}},
        {"code": {"coding": [{"system": "urn:local", "code": "8310-5"}]}},
    ],
    ids=str,
)
def test_a_doubtful_value_is_left_out(change):
    good = observation("8310-5", 38.5, "Cel", TAKEN)
    assert values(good) == {"temperature": 38.5}
    assert values(good | change) == {}


@given(st.integers(340, 420))
def test_every_unit_gives_the_same_temperature(tenths):
    celsius = tenths / 10
    for value, unit in [(celsius, "Cel"), (celsius * 1.8 + 32, "[degF]"), (celsius + 273.15, "K")]:
        assert values(observation("8310-5", value, unit, TAKEN)) == {"temperature": celsius}


@pytest.mark.parametrize(
    ("others", "header", "message"),
    [
        ([patient("p2")], ADA, "Several patients"),
        ([patient("p2", given=["Obi"]), patient("p3", given=["Eze"]), patient("p4")], ADA, "Several patients"),
        ([], replace(ADA, patient_name="OKAFOR^OBI"), "another name or birth date"),
        ([], replace(ADA, birth_date="1980-02-15"), "another name or birth date"),
        ([], replace(ADA, birth_date=None), "lacks"),
        ([], replace(ADA, patient_id="MRN-1"), "No patient"),
        ([], replace(ADA, patient_id="x,MRN-1042"), "No patient"),
    ],
)
def test_nothing_is_fetched_on_a_doubtful_match(fhir, others, header, message):
    fhir.resources += [*others, observation("8867-4", 112, "/min", TAKEN)]
    with pytest.raises(NoMatchError, match=message):
        fetch(fhir, header)
    assert not any("Observation" in path for _, path in fhir.requests)


def test_the_identifier_system_and_odd_characters(fhir):
    odd = "a|b,c&d=e $"
    fhir.resources += [
        patient("p2", odd),
        patient("p3", odd, system="urn:other"),
        observation("8867-4", 9e1, "/min", TAKEN, "p2"),
    ]
    assert fetch(fhir, replace(ADA, patient_id=odd), "urn:mrn") == {"heart_rate": 90}


@pytest.mark.parametrize(
    ("written", "recorded", "agree"),
    [
        ("MULLER^ZOE", {"family": "Müller", "given": ["Zoë", "Anna"]}, True),
        ("Ada Okafor", {"family": "Okafor", "given": ["Ada"]}, True),
        ("OBRIEN^SEAN^^MR", {"text": "Seán O'Brien"}, True),
        ("Yamada^Tarou=山田^太郎", {"text": "山田太郎"}, True),
        ("Sukarno", {"family": "Sukarno"}, True),
        ("Okafor", {"family": "Okafor", "given": ["Ada"]}, False),
        ("Okafor^Baby A", {"family": "Okafor", "given": ["Baby", "B"]}, False),
        ("शर्मा^राम", {"family": "शर्मा", "given": ["रमा"]}, False),
        ("^", {}, False),
    ],
)
def test_names(written, recorded, agree):
    assert names_agree(written, recorded) is agree


def test_a_link_to_another_server_is_not_followed_there(fhir):
    fhir.resources += [observation("8867-4", 60 + number, "/min", TAKEN - (5 - number) * HOUR) for number in range(5)]
    with FhirServer() as other:
        fhir.link_base, fhir.token = other.url, "secret"
        assert fetch(fhir, secret="secret") == {"heart_rate": 64}
        assert other.requests == []


def test_endless_pages_are_refused(fhir, monkeypatch):
    monkeypatch.setattr(ehr_module, "MAX_PAGES", 2)
    fhir.resources += [observation("8867-4", 60, "/min", TAKEN)] * 5
    with pytest.raises(ExchangeError, match="limit of 2 pages"):
        fetch(fhir)


@pytest.mark.parametrize(
    ("status", "kind", "message"),
    [
        (401, UnreachableError, "refused the user name"),
        (503, UnreachableError, "not available"),
        (307, UnreachableError, "redirects"),
        (400, ExchangeError, "HTTP 400"),
        (200, ExchangeError, "not in the expected format"),
    ],
)
def test_a_fault_is_named_without_the_patient(fhir, status, kind, message):
    fhir.status = status
    with pytest.raises(kind, match=message) as caught:
        fetch(fhir)
    assert "1042" not in str(caught.value) and caught.value.__cause__ is None
    assert len(fhir.requests) == 1


def test_the_check_tries_the_version_and_the_login(fhir):
    fhir.token = "secret"
    Ehr(Endpoint(fhir.url, secret="secret")).check()
    with pytest.raises(UnreachableError, match="HTTP 401"):
        Ehr(Endpoint(fhir.url, secret="wrong")).check()
    fhir.version = "3.0.2"
    with pytest.raises(ExchangeError, match="needs R4"):
        Ehr(Endpoint(fhir.url, secret="secret")).check()
