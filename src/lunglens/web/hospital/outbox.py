"""Deciding what is sent where. It runs in the transaction that makes the result, so nothing can fall between."""

import hashlib
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models.functions import Least
from django.utils import timezone

from lunglens.findings import LungLensError
from lunglens.reading import Reading
from lunglens.web import cases
from lunglens.web.hospital.models import UNSENT, Delivery, Destination, Edition, Link, Lookup
from lunglens.web.hospital.state import work
from lunglens.web.models import Case, ReportVersion

ORIGINS = ("dicom:", "dicomweb:", "folder:")
"""How the origin of a film from the hospital's own systems starts."""

VITAL_SIGNS_WAIT = timedelta(seconds=5)
"""The longest that a first result waits for the health record."""

TYPING_WAIT = timedelta(seconds=30)
"""A result that new facts have changed waits this long, so that filling in a form sends one update."""


def on_reading(case: Case, reading: Reading, cause: str, **_: Any) -> None:
    destinations = list(Destination.objects.all())
    delay = TYPING_WAIT if cause == "patient" else timedelta()
    record = next((destination for destination in destinations if destination.gives_vital_signs), None)
    if record and cause == "read" and case.patient_id:
        new = Lookup.objects.get_or_create(case=case, defaults={"destination": record})[1]
        delay = VITAL_SIGNS_WAIT if new and not record.problem else delay
    # Once a clinician has signed, only signed reports go out.
    if destinations and not case.reports.exists():
        due = [destination for destination in destinations if _wants_preliminary(destination, case, reading)]
        if due and (edition := _preliminary(case, reading)):
            _queue(edition, due, delay)
    transaction.on_commit(work.ring)


def on_report(report: ReportVersion, **_: Any) -> None:
    if due := [destination for destination in Destination.objects.all() if _wants(destination, report.case)]:
        _queue(_signed(report), due)


def send_now(case: Case, destination: Destination) -> None:
    """Queue a case's latest result at someone's request, even if it has been sent before."""
    if Link.is_silent():
        raise LungLensError("Silent mode is on, so nothing is sent.")
    if not can_take(destination, case):
        raise LungLensError(f"{destination.name} cannot take this result.")
    with cases.locked(case):
        report = case.reports.first()
        edition = _signed(report) if report else _preliminary(case, cases.reading_of(case))
        _queue(edition or case.editions.latest("number"), [destination])


def retry(destination: Destination) -> None:
    """Start the attempts afresh, but remember that there was one, since it may have got through."""
    unsent = destination.deliveries.filter(UNSENT)
    unsent.update(state=Delivery.State.WAITING, attempts=Least("attempts", 1), due_at=timezone.now())
    transaction.on_commit(work.ring)


def ask_for_vital_signs(case: Case) -> None:
    record = Destination.objects.filter(gives_vital_signs=True).first()
    if record is None:
        raise LungLensError("No health record is set up to give vital signs.")
    cases.check_open(case)
    Lookup.objects.update_or_create(case=case, defaults={"destination": record, "waiting": True})
    transaction.on_commit(work.ring)


def hasten(case_id: int) -> None:
    """Stop waiting for more facts about the patient."""
    waiting = Delivery.objects.filter(edition__case=case_id, state=Delivery.State.WAITING, attempts=0)
    waiting.update(due_at=timezone.now())
    transaction.on_commit(work.ring)


def can_take(destination: Destination, case: Case) -> bool:
    """A result needs something to be filed under."""
    filed_under = case.patient_id if destination.kind == Destination.Kind.FHIR else case.study_uid
    return destination.sends_reports and bool(filed_under)


def _wants(destination: Destination, case: Case) -> bool:
    """Whoever holds a result always gets its corrections. In silent mode they are queued, and held."""
    if destination.deliveries.filter(edition__case=case).exists():
        return True
    is_ours = destination.sends_uploads or case.origin.startswith(ORIGINS)
    return is_ours and can_take(destination, case) and not Link.is_silent()


def _wants_preliminary(destination: Destination, case: Case, reading: Reading) -> bool:
    if destination.sends_preliminary and (reading.analysed or destination.sends_unread):
        return _wants(destination, case)
    return destination.deliveries.filter(edition__case=case).exists()


def _preliminary(case: Case, reading: Reading) -> Edition | None:
    """A new edition, unless the last says the same. A clinician's calls stay here until they are signed."""
    reading = reading.with_calls({}) if reading.overruled else reading
    calls = [(name, str(assessment.call)) for name, assessment in reading.findings.items()]
    facts = (reading.model.digest, str(reading.outcome), str(reading.severity.level), calls)
    gist = hashlib.sha256(ascii(facts).encode()).hexdigest()
    last = case.editions.defer("record").order_by("number").last()
    if last and last.gist == gist:
        return None
    return case.editions.create(number=last.number + 1 if last else 0, record=reading.to_record(), gist=gist)


def _signed(report: ReportVersion) -> Edition:
    defaults = {"number": report.case.editions.count(), "issued_at": report.signed_at}
    return Edition.objects.get_or_create(case=report.case, report=report, defaults=defaults)[0]


def _queue(edition: Edition, destinations: list[Destination], delay: timedelta = timedelta()) -> None:
    """Every signed version is sent. A preliminary result that has not left yet gives way to any later one."""
    stale = Delivery.objects.filter(UNSENT, edition__case=edition.case, edition__report=None)
    stale.filter(destination__in=destinations).update(state=Delivery.State.SUPERSEDED)
    fresh = {"state": Delivery.State.WAITING, "attempts": 0, "due_at": timezone.now() + delay, "problem": ""}
    for destination in destinations:
        Delivery.objects.update_or_create(edition=edition, destination=destination, defaults=fresh)
    transaction.on_commit(work.ring)
