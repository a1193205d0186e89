"""What a delivery carries, made afresh from its frozen edition at each attempt."""

from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Q, QuerySet
from pydicom import Dataset, dcmread

from lunglens import exchange
from lunglens.imaging import Header
from lunglens.reading import Reading, failed
from lunglens.reporting import Report, report
from lunglens.web import cases, reports
from lunglens.web.hospital.models import Delivery, Edition
from lunglens.web.models import Case, Site


def dicom_objects(delivery: Delivery, kinds: Collection[str]) -> list[Dataset]:
    edition, site = delivery.edition, Site.current()
    reading, written, pdf = _result(edition, site)
    earlier = _earlier(delivery).last()
    issue = exchange.Edition(
        edition.key.hex, _issued(edition, site), edition.number, earlier.key.hex if earlier else "", site.name
    )
    source = tags_of(edition.case, reading)
    return list(exchange.dicom_results(reading, written, issue, kinds=kinds, source=source, pdf=pdf).values())


def fhir_bundle(delivery: Delivery, find_patient: Callable[[Header], str]) -> dict[str, Any]:
    edition, site = delivery.edition, Site.current()
    reading, written, pdf = _result(edition, site)
    patient, issued = find_patient(reading.header), _issued(edition, site)
    before = map(_reading, _earlier(delivery))
    withdrawn = sorted({name for old in before for name in (*old.findings, *old.subtypes)})
    key = edition.case.uuid.hex
    return exchange.fhir_bundle(reading, written, key=key, patient=patient, issued=issued, pdf=pdf, withdrawn=withdrawn)


def warm_up() -> None:
    """Pay for the imports and the fonts before a patient waits on them."""
    reading = failed("", "empty", "The file is empty.")
    exchange.dicom_results(reading, report(reading))


def tags_of(case: Case, reading: Reading) -> Dataset | None:
    """The film's own header. Without it, the few facts in the reading serve."""
    if reading.reason is None or reading.reason.code != "too_large":
        with suppress(Exception):  # pydicom raises many unrelated errors on damaged headers.
            header = dcmread(case.original, stop_before_pixels=True, force=True)
            return header if header.get("StudyInstanceUID") else None
    return None


def _result(edition: Edition, site: Site) -> tuple[Reading, Report, bytes | None]:
    """Overlays are drawn on the stored preview, so no film is decoded a second time."""
    reading = cases.with_preview(edition.case, _reading(edition))
    if edition.report:
        return reading, reports.as_signed(edition.report, reading), bytes(edition.report.pdf)
    details = {"Hospital": site.name} if site.name else {}
    return reading, report(reading, language=site.language, details=details), None


def _reading(edition: Edition) -> Reading:
    return Reading.from_record(edition.report.record if edition.report else edition.record)


def _earlier(delivery: Delivery) -> QuerySet[Edition]:
    """The editions of this case that the destination holds, or may hold."""
    tried = Delivery.objects.filter(Q(sent_at__isnull=False) | Q(attempts__gt=0), destination=delivery.destination_id)
    edition = delivery.edition
    held = tried.filter(edition__case=edition.case_id, edition__number__lt=edition.number).values("edition")
    return Edition.objects.filter(pk__in=held).order_by("number")


def _issued(edition: Edition, site: Site) -> datetime:
    return edition.issued_at.astimezone(ZoneInfo(site.time_zone))
