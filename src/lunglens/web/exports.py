"""Cases as files to take away: the worklist as a table, and confirmed cases as a data set. Both are streamed."""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from lunglens.findings import Finding
from lunglens.reading import Reading
from lunglens.tables import csv_writer
from lunglens.web.models import Case, Confirmation, Site

_WORKLIST = (
    *("id", "received_at", "patient_name", "patient_id", "birth_date", "accession", "file_name"),
    *("age", "sex", "outcome", "summary", "conclusion", "severity", "status", "awaits_test"),
)


def worklist_table(cases: QuerySet[Case]) -> Iterator[str]:
    zone, buffer = timezone.get_current_timezone(), io.StringIO(newline="")

    def chunks() -> Iterator[str]:
        writer, rows = csv_writer(buffer), cases.values_list(*_WORKLIST).iterator(1000)
        writer.writerow(["case", *_WORKLIST[1:]])
        while True:
            for number, received, *cells, awaits_test in islice(rows, 1000):
                when = f"{received.astimezone(zone):%Y-%m-%d %H:%M}"
                writer.writerow([number, when, *cells, "yes" if awaits_test else "no"])
            if not buffer.tell():
                return
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()

    return chunks()


class _Outflow(io.RawIOBase):
    """Where a zip is written that is sent as it grows."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self.parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self.parts = self.parts, []
        return b"".join(parts)


def confirmed_cases(cases: QuerySet[Case], notes: bool) -> Iterator[bytes]:
    """A zip of `manifest.csv` and each frontal film that was read, without its tags.

    Only tests give labels. Untested films stay in, with blank ones, so that a study can see who was never tested.
    """
    site, outflow, table = Site.current(), _Outflow(), io.StringIO(newline="")
    tested = Confirmation.objects.values_list("finding", flat=True).distinct()
    findings = list(dict.fromkeys([*map(str, Finding), *sorted(tested)]))
    writer = csv_writer(table)
    writer.writerow(
        ["image", "source", "patient", "split", "kind", *findings, "age", "sex", "view", "notes", "temperature", "spo2"]
    )
    read = cases.filter(state=Case.State.DONE, outcome__in=["findings", "uncertain", "no_findings"])
    with zipfile.ZipFile(outflow, "w") as archive:
        for case in read.order_by("id").select_related("result").prefetch_related("confirmations").iterator(100):
            reading, image = Reading.from_record(case.result.record), f"images/{case.pk}.jpg"
            labels, patient = {test.finding: int(test.present) for test in case.confirmations.all()}, reading.patient
            archive.writestr(image, case.preview.read_bytes())
            writer.writerow(
                [
                    *(image, site.name or "workstation", _pseudonym(case, site), "", "frontal"),
                    *map(labels.get, findings),
                    *(patient.age, patient.sex, reading.header.view, patient.notes if notes else ""),
                    *(patient.temperature, patient.spo2),
                ]
            )
            yield outflow.take()
        archive.writestr("manifest.csv", table.getvalue().encode(errors="replace"), zipfile.ZIP_DEFLATED)
    yield outflow.take()


def _pseudonym(case: Case, site: Site) -> str:
    """By ID alone: joining two people who share one is harmless, and parting one person would leak across splits."""
    identity = case.patient_id or case.patient_name or case.study_uid or case.uuid.hex
    return "p" + hashlib.blake2s(identity.encode(), key=site.pseudonym_key.bytes, digest_size=8).hexdigest()
