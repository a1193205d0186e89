from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from lunglens.exchange.errors import UnreachableError
from lunglens.web import cases
from lunglens.web.hospital import lookups, outbox, sending
from lunglens.web.hospital.models import Delivery, Lookup
from lunglens.web.models import Case
from tests.exchange.fhir_server import observation, patient
from tests.exchange.support import film_dataset

TAKEN = datetime(2024, 3, 1, 9, 30, tzinfo=UTC)


@pytest.fixture
def record(record, fhir):
    record.gives_vital_signs = True
    record.save()
    fhir.resources += [
        observation("59408-5", 86, "%", TAKEN),
        observation("59408-5", 97, "%", TAKEN + timedelta(hours=3)),
        observation("8310-5", 102.2, "[degF]", TAKEN),
    ]
    return record


def facts_of(case):
    return Case.objects.get(pk=case.pk).result.facts


def test_the_first_result_goes_out_with_the_vital_signs(fhir, record, arrive):
    case = arrive()
    assert Delivery.objects.get().due_at > case.read_at + timedelta(seconds=4)
    lookups.look_up_due(record)
    sending.send_due(record)
    case.refresh_from_db()
    assert (facts_of(case), case.severity) == ({"spo2": 86, "temperature": 39}, "severe")
    assert "severe" in fhir.all("DiagnosticReport")[0]["conclusion"].lower()
    assert [method for method, _ in fhir.requests].count("POST") == 1


def test_a_film_of_today_is_dated_by_its_arrival(fhir, record, arrive):
    fhir.resources.append(observation("8867-4", 120, "/min", timezone.now()))
    case = arrive(film_dataset(StudyDate=f"{timezone.now():%Y%m%d}"))
    lookups.look_up_due(record)
    assert facts_of(case) == {"heart_rate": 120}


def test_what_a_person_typed_is_never_replaced(fhir, record, arrive):
    case = arrive()
    cases.update_facts(case, {"spo2": 93}, "nurse")
    lookups.look_up_due(record)
    assert facts_of(case) == {"spo2": 93, "temperature": 39}
    fhir.resources[-1] = observation("8310-5", 37, "Cel", TAKEN)
    outbox.ask_for_vital_signs(case)
    lookups.look_up_due(record)
    assert facts_of(case) == {"spo2": 93, "temperature": 37}


def test_an_ambiguous_match_attaches_nothing_and_says_why(fhir, record, arrive, browser):
    fhir.resources.append(patient("p2"))
    case = arrive()
    lookups.look_up_due(record)
    assert facts_of(case) == {}
    assert "Several patients" in browser.get(case.get_absolute_url()).text


def test_an_outage_delays_no_result_and_is_made_up_for(fhir, record, arrive):
    fhir.status = 503
    case = arrive()
    with pytest.raises(UnreachableError):
        lookups.look_up_due(record)
    assert Delivery.objects.get().due_at <= timezone.now() and Lookup.objects.get().waiting
    fhir.status = None
    lookups.look_up_due(record)
    assert facts_of(case)["spo2"] == 86
