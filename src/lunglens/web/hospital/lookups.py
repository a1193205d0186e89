"""Attaching vital signs from the health record to a case."""

from collections.abc import Mapping
from datetime import datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone
from pydicom.valuerep import TM

from lunglens.exchange.ehr import Ehr
from lunglens.exchange.errors import UnreachableError
from lunglens.exchange.vital_signs import VitalSign, fetch_vital_signs
from lunglens.findings import LungLensError
from lunglens.reading import Reading
from lunglens.web import cases
from lunglens.web.hospital import channels, contents, outbox
from lunglens.web.hospital.models import Destination, Lookup
from lunglens.web.models import Case, Result, Site

_TIMEOUT = (3.0, 15.0)
_PATIENCE = timedelta(hours=1)
"""How long after a film's arrival an outage of the health record is waited out."""


def look_up_due(destination: Destination) -> bool:
    """Answer the waiting requests, the newest first. Returns whether there were any."""
    waiting = list(destination.lookups.filter(waiting=True).select_related("case").order_by("-pk")[:10])
    if waiting:
        with Ehr(channels.endpoint_of(destination), destination.identifier_system, _TIMEOUT) as ehr:
            for lookup in waiting:
                try:
                    _answer(lookup, ehr)
                finally:
                    outbox.hasten(lookup.case_id)
        destination.note()
    return bool(waiting)


def _answer(lookup: Lookup, ehr: Ehr) -> None:
    case, signs = lookup.case, lookup.signs
    try:
        reading = cases.reading_of(case)
        found = fetch_vital_signs(ehr, reading.header, _taken(case, reading))
        signs = _attach(case, found, signs)
        message = "" if found else "The health record has no vital signs from within a day of the film."
    except LungLensError as error:
        if isinstance(error, UnreachableError) and timezone.now() - case.received_at < _PATIENCE:
            raise
        message = f"No vital signs were attached. {error}"
    Lookup.objects.filter(pk=lookup.pk).update(waiting=False, signs=signs, message=message)


def _attach(case: Case, found: Mapping[str, VitalSign], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """What a person has typed wins, even over a later measurement. Only values that came from here are replaced."""
    facts = Result.objects.filter(case=case).values_list("facts", flat=True).first() or {}
    typed = {name for name, value in facts.items() if name not in earlier or earlier[name][0] != value}
    fresh = {name: sign for name, sign in found.items() if name not in typed}
    changes = {name: None for name in earlier if name not in typed} | {name: sign.value for name, sign in fresh.items()}
    cases.update_facts(case, changes, "health record", overwrite=bool(earlier))
    return {name: [sign.value, sign.time.isoformat()] for name, sign in fresh.items()}


def _taken(case: Case, reading: Reading) -> datetime:
    """A film of today is dated by its arrival, which needs no trust in the modality's clock or time zone."""
    zone = ZoneInfo(Site.current().time_zone)
    arrived, day = case.received_at.astimezone(zone), reading.header.study_date
    if day in (None, arrived.date().isoformat()):
        return arrived
    try:
        hour = TM(getattr(contents.tags_of(case, reading), "StudyTime", ""))
    except ValueError:
        hour = None
    return datetime.combine(datetime.fromisoformat(str(day)), hour or time(12), zone)
