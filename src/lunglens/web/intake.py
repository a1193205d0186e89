"""The one way in for an image. Once `accept` returns, the image will get a reading whatever happens next."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db import IntegrityError, OperationalError, transaction

from lunglens.findings import LungLensError
from lunglens.imaging import Header, ImageError, limits, read_header
from lunglens.web import audit, cases, files, patients, queue
from lunglens.web.models import Case, Result, Site, User

RESERVE_BYTES = 200 << 20
"""Left free, so that the database can still record results, failures and signatures."""

_PASSING_FAULTS = ("storage", "interrupted", "timed_out", "model")
_TAGS = ("patient_id", "patient_name", "birth_date", "study_date", "study_uid", "instance_uid", "accession")


class Refused(LungLensError):
    """An upload is past a limit."""

    status = 413


class StorageError(LungLensError):
    """An image could not be made safe on disk, and was not accepted."""

    status = 507


@dataclass(frozen=True)
class Accepted:
    case: Case
    created: bool


def accept(
    data: bytes,
    name: str,
    origin: str,
    backlog: bool = False,
    user: User | None = None,
    facts: Mapping[str, Any] | None = None,
) -> Accepted:
    """Store an image and queue it, or find the case that it already has. Do not call this inside a transaction."""
    if len(data) > limits.MAX_FILE_BYTES:
        raise Refused(f"The file is larger than the limit of {limits.MAX_FILE_BYTES >> 20} MiB.")
    header = header_of(data)
    # A PACS may send one instance in several encodings. A person's file is known by its bytes alone, because
    # anonymisers and converters give different films one UID.
    by_tags = header.instance_uid and user is None
    image = [header.instance_uid, header.study_uid, header.patient_id] if by_tags else hashlib.sha256(data).hexdigest()
    key = _key(image, facts)
    try:
        if known := Case.objects.filter(key=key).first():
            _take_second_copy(known, data, user or origin)
            return Accepted(known, created=False)
        case = Case(key=key, uploaded_by=user, backlog=backlog)
        patients.label(case, file_name=name[-255:], origin=origin, **{tag: getattr(header, tag) for tag in _TAGS})
        with files.settling(case):
            _save(case, data)
            with transaction.atomic():
                case.save()
                Result.objects.create(case=case, facts=dict(facts or {}))
                audit.record(user or case.origin, "added the film", case)
    except IntegrityError:
        return Accepted(Case.objects.get(key=key), created=False)
    except (OSError, OperationalError) as error:
        cause = error.strerror if isinstance(error, OSError) else "the database cannot be written"
        raise StorageError(f"The image was not accepted: {cause}.") from error
    queue.arrivals.ring()
    return Accepted(case, created=True)


def _save(case: Case, data: bytes) -> None:
    if shutil.disk_usage(settings.DATA_DIR).free < len(data) + RESERVE_BYTES:
        raise StorageError("The disk is full, so the image was not accepted. Free some space and send it again.")
    files.save_original(case, data)


def _take_second_copy(case: Case, data: bytes, sender: User | str) -> None:
    """People send a film again when it failed, and the first copy may have been cut short."""
    if case.outcome not in ("", "failed"):
        return
    with cases.locked(case):
        if case.status != Case.Status.OPEN or case.reports.exists():
            return
        if case.state != Case.State.DONE:
            is_news = len(data) > case.original.stat().st_size and not case.outcome
        else:
            is_news = case.outcome == "failed" and (
                case.result.record["reason"]["code"] in _PASSING_FAULTS or data != case.original.read_bytes()
            )
        if is_news:
            _save(case, data)
            queue.read_again(case, sender)


def _key(image: object, facts: Mapping[str, Any] | None) -> str:
    return hashlib.sha256(
        json.dumps([image, Site.current().model_digest, facts or {}], sort_keys=True).encode()
    ).hexdigest()


def header_of(data: bytes) -> Header:
    try:
        return read_header(data)
    except ImageError:
        return Header()  # The worker meets the same fault, and the case then shows it.
