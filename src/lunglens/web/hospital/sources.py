"""Feeding the queue from the DICOM port, a DICOMweb server or a folder."""

import hashlib
from collections.abc import Collection
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from django.db import connection

from lunglens.exchange import dicomweb
from lunglens.exchange.folder import FolderWatch, is_whole
from lunglens.web import intake
from lunglens.web.hospital.channels import endpoint_of
from lunglens.web.hospital.models import Seen, Source
from lunglens.web.models import Site
from lunglens.web.sandbox import JobFailed, run_aside

_BURST = 20
"""After this many films in one look, the rest give way to films that arrive singly."""

_CHUNK = 900


class Ledger:
    """What one source has dealt with."""

    def __init__(self, source: Source) -> None:
        self._source = source.pk

    def unseen(self, keys: Collection[str]) -> set[str]:
        by_digest = {_digest(key): key for key in keys}
        digests = list(by_digest)
        for start in range(0, len(digests), _CHUNK):
            seen = Seen.objects.filter(source=self._source, digest__in=digests[start : start + _CHUNK])
            for digest in seen.values_list("digest", flat=True):
                del by_digest[digest]
        return set(by_digest.values())

    def add(self, keys: Collection[str]) -> None:
        rows = [Seen(source_id=self._source, digest=_digest(key)) for key in keys]
        Seen.objects.bulk_create(rows, _CHUNK, ignore_conflicts=True)


class Feed:
    """One source while the server runs."""

    def __init__(self, source: Source) -> None:
        self._ledger, self._taken = Ledger(source), 0
        self._origin = f"{source.kind}:{source.name}"
        self._watch = FolderWatch(Path(source.folder), self._ledger, self._keep, _is_whole)

    def look(self, source: Source) -> str:
        """Queue whatever is new. Returns what went wrong with any one film."""
        self._taken = 0
        if source.kind == Source.Kind.FOLDER:
            if source.polled_on is None:
                self._watch.pass_over(_start(source))
                Source.objects.filter(pk=source.pk).update(polled_on=date.today())
            return self._watch.scan()
        cursor = dicomweb.Cursor(source.polled_on, source.offsets)
        keep = partial(self._keep, name=f"From {source.name}")
        cursor, problem = dicomweb.poll(endpoint_of(source), cursor, self._ledger, keep, _start(source))
        Source.objects.filter(pk=source.pk).update(polled_on=cursor.day, offsets=cursor.offsets)
        return problem

    def _keep(self, data: bytes, name: str) -> None:
        self._taken += 1
        intake.accept(data, name, self._origin, backlog=self._taken > _BURST)


def keep_received(data: bytes, ae_title: str) -> None:
    """Called on an association's own thread, which ends without notice and so may not hold a connection."""
    try:
        intake.accept(data, f"From {ae_title}", f"dicom:{ae_title}")
    finally:
        connection.close()


def _start(source: Source) -> datetime:
    zone = ZoneInfo(Site.current().time_zone)
    return datetime.combine(source.since, time(), zone) if source.since else source.started_at.astimezone(zone)


def _is_whole(data: bytes) -> bool:
    """A file that crashes the decoder is let through, to fail alone in the worklist."""
    try:
        return run_aside(partial(is_whole, data))
    except JobFailed:
        return True


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
