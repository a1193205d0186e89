from collections import Counter
from itertools import pairwise

import pytest
from django.db import transaction
from django.utils import timezone

from lunglens.exchange.errors import UnreachableError
from lunglens.findings import Call, LungLensError
from lunglens.web import cases, patients
from lunglens.web.hospital import outbox, sending
from lunglens.web.hospital.models import Delivery, Destination, Edition, Link
from tests.exchange.fhir_server import patient
from tests.exchange.support import as_bytes, film_dataset, iod_errors


def states():
    return [(one.edition.label, one.state) for one in Delivery.objects.order_by("id")]


def flush(destination):
    """Send whatever waits, without waiting for its time."""
    destination.refresh_from_db()
    Delivery.objects.update(due_at=timezone.now())
    while sending.send_due(destination):
        pass


@pytest.mark.parametrize("kind", ["store", "stow"])
def test_a_reports_whole_life_reaches_the_pacs(pacs, add_pacs, arrive, sign, kind, tmp_path):
    source, destination = film_dataset(StudyID="S1"), add_pacs(pacs, kind)
    pacs.upload(as_bytes(source))
    case = arrive(source)
    flush(destination)
    cases.overrule(case, "pneumonia", Call.NEGATIVE, sign.clinician)
    for action in ("sign", "amend", "retract"):
        sign(case, action)
    flush(destination)

    assert len(pacs.get("/studies")) == 1
    made = sorted((one for one in pacs.datasets() if "Manufacturer" in one), key=lambda one: one.SeriesNumber)
    versions = Counter(one.SeriesDescription.partition("(")[2][:-1] for one in made)
    assert list(versions.items()) == [("preliminary", 4), ("signed", 4), ("amended", 4), ("RETRACTED", 3)]
    documents = [one for one in made if one.Modality == "SR"]
    for earlier, later in pairwise(documents):
        series = later.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0]
        assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == earlier.SOPInstanceUID
        assert later.VerifyingObserverSequence[0].VerifyingObserverName.family_name == "Dr Amina"
    signed_pdf = [one for one in made if one.Modality == "DOC"][1]
    assert signed_pdf.EncapsulatedDocument.rstrip(b"\0") == bytes(case.reports.get(number=1).pdf)
    for dataset in made:
        dataset.save_as(tmp_path / "object")
        assert (dataset.StudyID, iod_errors(tmp_path / "object")) == ("S1", [])

    outbox.send_now(case, destination)
    flush(destination)
    assert pacs.count() == 16


@pytest.mark.parametrize("kind", ["store", "stow"])
def test_results_wait_out_an_outage(pacs, add_pacs, arrive, kind):
    destination = add_pacs(pacs, kind, objects_sent=["sc", "sr"])
    pacs.stop(gently=False)
    arrive()
    arrive(reason="truncated")
    for _ in range(5):
        with pytest.raises(UnreachableError) as caught:
            flush(destination)
        destination.note(str(caught.value))
    assert max(Delivery.objects.values_list("attempts", flat=True)) <= 1
    pacs.start()
    flush(destination)
    assert (states(), pacs.count(), destination.problem) == ([("Preliminary", "sent")] * 2, 4, "")


@pytest.mark.parametrize("kind", ["store", "stow"])
def test_an_attempt_that_was_cut_off_is_finished_with_no_repeat(pacs, add_pacs, arrive, kind):
    destination = add_pacs(pacs, kind, objects_sent=["sc", "pdf"])
    arrive()
    flush(destination)
    Delivery.objects.update(state="waiting", sent_at=None)
    Destination.objects.update(objects_sent=["sc", "pdf", "seg", "sr"])
    flush(destination)
    assert (len(pacs.arrivals()), pacs.count()) == (4, 4)


def test_a_reports_whole_life_reaches_the_health_record(fhir, record, arrive, sign):
    case = arrive()
    fhir.lose_answers = 1
    with pytest.raises(UnreachableError):
        flush(record)
    seen = []
    for action in (None, "sign", "amend", "retract"):
        if action:
            sign(case, action)
        flush(record)
        seen += [(one["status"], one["subject"]["reference"]) for one in fhir.all("DiagnosticReport")]
    assert seen == [(status, "Patient/p1") for status in ("preliminary", "final", "amended", "entered-in-error")]
    assert len(fhir.all("Observation")) == 5


def test_a_refused_result_holds_up_no_other_and_is_given_up_in_plain_view(fhir, record, arrive, monkeypatch):
    monkeypatch.setattr(sending, "MAX_ATTEMPTS", 2)
    arrive(film_dataset(PatientID="new"))
    arrive()
    flush(record)
    assert [state for _, state in states()] == ["waiting", "sent"]
    flush(record)
    assert Delivery.objects.get(state="failed").problem == "No patient in the health record has this ID."
    fhir.resources.append(patient("p2", "new"))
    outbox.retry(record)
    flush(record)
    assert len(fhir.all("DiagnosticReport")) == 2


def test_an_earlier_version_never_lands_on_a_later_one(fhir, record, arrive, sign):
    case = arrive()
    sign(case)
    fhir.status = 500
    flush(record)
    fhir.status = None
    sign(case, "retract")
    sending.send_due(record)
    outbox.retry(record)
    flush(record)
    assert states() == [("Preliminary", "superseded"), ("Signed", "superseded"), ("Retracted", "sent")]
    assert fhir.all("DiagnosticReport")[0]["status"] == "entered-in-error"


def test_silent_mode_sends_nothing_then_or_later_but_keeps_corrections(fhir, record, arrive, sign):
    before = arrive()
    flush(record)
    Link.objects.create(pk=1, silent=True)
    fhir.requests.clear()
    during = arrive()
    sign(during)
    sign(before)
    flush(record)
    assert fhir.requests == [] and during.outcome == "findings"
    with pytest.raises(LungLensError, match="Silent mode"):
        outbox.send_now(during, record)
    Link.objects.update(silent=False)
    flush(record)
    assert [one["status"] for one in fhir.all("DiagnosticReport")] == ["final"]


@pytest.mark.parametrize(
    ("choices", "film", "queued"),
    [
        ({}, {"origin": "folder:Scanner"}, 1),
        ({}, {"origin": "upload"}, 0),
        ({"sends_uploads": True}, {"origin": "upload"}, 1),
        ({}, {"reason": "not_chest"}, 1),
        ({"sends_unread": False}, {"reason": "not_chest"}, 0),
        ({"sends_preliminary": False}, {}, 0),
        ({}, {"source": film_dataset(StudyInstanceUID=None)}, 0),
    ],
)
def test_what_is_queued(add_pacs, arrive, choices, film, queued):
    add_pacs(**choices)
    arrive(**film)
    assert Delivery.objects.count() == queued


def test_a_destination_for_signed_reports_gets_only_those(add_pacs, arrive, sign):
    add_pacs(sends_preliminary=False)
    sign(arrive())
    assert states() == [("Signed", "waiting")]


def test_new_facts_are_sent_only_when_they_change_the_result(add_pacs, arrive, sign):
    add_pacs()
    case = arrive()
    cases.update_facts(case, {"notes": "Seen on the ward."}, "nurse")
    assert len(states()) == 1
    cases.overrule(case, "pneumonia", Call.NEGATIVE, sign.clinician)
    cases.update_facts(case, {"spo2": 84}, "nurse")
    assert states() == [("Preliminary", "superseded"), ("Preliminary", "waiting")]
    record = Edition.objects.latest("number").record
    assert (record["severity"]["level"], record["overruled"]) == ("severe", {})


def test_the_outbox_shares_the_fate_of_the_reading_and_of_the_patient(add_pacs, arrive):
    add_pacs()
    with pytest.raises(OSError), transaction.atomic():
        arrive()
        raise OSError
    assert states() == []
    patients.delete_cases([arrive()], "chief")
    assert (Edition.objects.count(), states()) == (0, [])
