"""DICOMweb: sending results by STOW-RS, and finding new films by QIDO-RS and WADO-RS."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from io import BytesIO
from itertools import chain
from typing import Any

from dicomweb_client import DICOMwebClient
from pydicom import Dataset
from pydicom.errors import InvalidDicomError
from requests import PreparedRequest
from requests.adapters import HTTPAdapter

from lunglens.exchange.dimse import Store
from lunglens.exchange.endpoint import TIMEOUT, Endpoint, explained, new_session
from lunglens.exchange.errors import ExchangeError, UnreachableError
from lunglens.exchange.kinds import KINDS
from lunglens.exchange.ledger import Ledger
from lunglens.exchange.selection import is_film

PAGE = 200
MODALITIES = ("CR", "DX")

_STUDY, _SERIES, _INSTANCE, _DATE, _TIME = "0020000D", "0020000E", "00080018", "00080020", "00080030"

# Its log lines hold UIDs and queries.
logging.getLogger("dicomweb_client").propagate = False
logging.getLogger("dicomweb_client").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Cursor:
    """How far polling has come. With the ledger, it is all that must outlive the process."""

    day: date | None = None
    """The day of the last poll; None before the first."""
    offsets: Mapping[str, int] = field(default_factory=dict)
    """For each modality, where the walk through the whole archive stands."""


@dataclass(frozen=True)
class _Listed:
    study: str
    series: str
    instance: str
    taken: str


def check(endpoint: Endpoint) -> None:
    """Raise unless the server answers a search."""
    with _connect(endpoint) as client, explained(endpoint):
        client.search_for_studies(limit=1)


@contextmanager
def open_store(endpoint: Endpoint) -> Iterator[tuple[Store, list[str]]]:
    """A function that stores by STOW-RS, and the kinds of result to offer, which is all of them."""
    with _connect(endpoint) as client:

        def store(datasets: Sequence[Dataset]) -> None:
            with explained(endpoint):
                receipt = client.store_instances(datasets)
            # A login page also answers 200, so only the receipt proves that anything was stored.
            stored = {item.get("ReferencedSOPInstanceUID") for item in receipt.get("ReferencedSOPSequence", ())}
            if missing := [dataset.Modality for dataset in datasets if dataset.SOPInstanceUID not in stored]:
                raise ExchangeError(f"{endpoint} did not confirm that it stored: {', '.join(missing)}.")

        yield store, list(KINDS)


def held(endpoint: Endpoint, datasets: Sequence[Dataset]) -> set[str]:
    """The UIDs of those objects that the server says it has. One that lets us search nothing says so of none."""
    found = set()
    with suppress(ExchangeError), _connect(endpoint) as client, explained(endpoint):
        for dataset in datasets:
            entries = client.search_for_instances(dataset.StudyInstanceUID, dataset.SeriesInstanceUID)
            found |= {_listed(entry).instance for entry in entries}
    return found


def poll(
    endpoint: Endpoint, cursor: Cursor, ledger: Ledger, keep: Callable[[bytes], object], start: datetime
) -> tuple[Cursor, str]:
    """Fetch the films that are new since the last poll. Returns the next cursor, and what went wrong with any film.

    The first poll passes over what the archive holds from before `start`, in the modalities' local time.

    DICOMweb cannot list by time of arrival. So each poll looks at the latest study dates, and also at one page of a
    walk through the whole archive, which finds films that arrive late or from a modality whose clock is wrong.
    """
    today, offsets, problem = date.today(), dict(cursor.offsets), ""
    with _connect(endpoint) as client:
        for modality in MODALITIES:
            if cursor.day is None:
                for page in _pages(endpoint, client, {"Modality": modality}):
                    ledger.add([film.instance for film in page if film.taken < f"{start:%Y%m%d%H%M%S}"])
            since = min(cursor.day or start.date(), today) - timedelta(days=1)
            recent = _pages(endpoint, client, {"Modality": modality, "StudyDate": f"{since:%Y%m%d}-"})
            walked, offsets[modality] = _walk(endpoint, client, modality, offsets.get(modality, 0))
            for page in chain(recent, [walked]):
                problem = _fetch_unseen(endpoint, client, page, ledger, keep) or problem
    return Cursor(today, offsets), problem


def _walk(endpoint: Endpoint, client: DICOMwebClient, modality: str, offset: int) -> tuple[list[_Listed], int]:
    walked: list[_Listed] = []
    for page in _pages(endpoint, client, {"Modality": modality}, offset):
        walked += page
        if len(walked) >= PAGE:
            return walked, offset + len(walked)
    return walked, 0


def _pages(
    endpoint: Endpoint, client: DICOMwebClient, filters: dict[str, str], offset: int = 0
) -> Iterator[list[_Listed]]:
    """A server may cut a page short, so only an empty one ends the list, or a repeat if it ignores the offset."""
    previous: list[_Listed] = []
    while True:
        with explained(endpoint):
            fields = [_STUDY, _SERIES, _DATE, _TIME]
            found = client.search_for_instances(limit=PAGE, offset=offset, fields=fields, search_filters=dict(filters))
            page = [_listed(entry) for entry in found]
        if not page or page == previous:
            return
        yield page
        previous, offset = page, offset + len(page)


def _listed(entry: Mapping[str, Any]) -> _Listed:
    study, series, instance, day, time = (
        str((entry.get(tag, {}).get("Value") or [""])[0]) for tag in (_STUDY, _SERIES, _INSTANCE, _DATE, _TIME)
    )
    return _Listed(study, series, instance, day and day + time.ljust(6, "0"))


def _fetch_unseen(
    endpoint: Endpoint, client: DICOMwebClient, page: list[_Listed], ledger: Ledger, keep: Callable[[bytes], object]
) -> str:
    problem = ""
    films = {film.instance: film for film in page}
    for key in sorted(ledger.unseen(films), key=lambda key: films[key].taken):
        film, buffer = films[key], BytesIO()
        try:
            with explained(endpoint):
                as_stored = (("application/dicom", "*"),)
                client.retrieve_instance(film.study, film.series, film.instance, as_stored).save_as(buffer)
        except UnreachableError:
            raise
        except (ExchangeError, InvalidDicomError, EOFError, OSError) as error:
            # It stays unseen and is tried again, while the films behind it go ahead.
            cause = error if isinstance(error, ExchangeError) else "It is damaged."
            problem = f"A film could not be fetched. {cause}"
            continue
        if is_film(buffer.getvalue()):
            keep(buffer.getvalue())
        ledger.add([key])
    return problem


class _StandardSearches(HTTPAdapter):
    """Asks for DICOM JSON alone. The client names plain JSON too, at which Orthanc logs an error for every search."""

    def add_headers(self, request: PreparedRequest, **_: object) -> None:
        if request.headers.get("Accept") == "application/dicom+json, application/json":
            request.headers["Accept"] = "application/dicom+json"


@contextmanager
def _connect(endpoint: Endpoint) -> Iterator[DICOMwebClient]:
    with new_session(endpoint) as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, _StandardSearches())
        client = DICOMwebClient(str(endpoint), session, chunk_size=2**30, permissive_uid=True, timeout=TIMEOUT)
        client.set_http_retry_params(retry=False)
        yield client
