"""The job queue, which is the cases' own rows. A job whose lease runs out, because its server died, is done again."""

import threading
import time
import uuid
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from lunglens.reading import Reading
from lunglens.web import audit, cases
from lunglens.web.models import Case, User

LEASE = timedelta(seconds=15)


class Bell:
    """Wakes threads at once. A waiter notes `rung` before it looks for work, and so misses no ring."""

    def __init__(self) -> None:
        self.rung = 0
        self._condition = threading.Condition()

    def ring(self) -> None:
        with self._condition:
            self.rung += 1
            self._condition.notify_all()

    def wait(self, since: int, seconds: float) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self.rung != since, seconds)


arrivals, completions = Bell(), Bell()
_waiters = threading.BoundedSemaphore(6)


def claim() -> Case | None:
    """Lease the next case, if one waits."""
    abandoned = Case.objects.filter(state=Case.State.READING, lease_until__lt=timezone.now())
    if abandoned.exists():
        abandoned.update(state=Case.State.QUEUED, lease=None)
    waiting = Case.objects.filter(state=Case.State.QUEUED).order_by("backlog", "id")
    if not waiting.exists():
        return None
    with transaction.atomic():
        case = waiting.select_for_update(skip_locked=True).first()
        if case is not None:
            case.state, case.lease, case.lease_until = Case.State.READING, uuid.uuid4(), timezone.now() + LEASE
            case.attempts += 1
            case.save()
    return case


def _leased(case: Case) -> QuerySet[Case]:
    return Case.objects.filter(pk=case.pk, lease=case.lease)


def renew(case: Case) -> None:
    _leased(case).update(lease_until=timezone.now() + LEASE)


def release(case: Case) -> None:
    """Hand a job back, through no fault of its film."""
    _leased(case).update(state=Case.State.QUEUED, lease=None, attempts=case.attempts - 1)
    arrivals.ring()


def finish(claimed: Case, reading: Reading, model_file: str) -> None:
    """Store a job's reading, unless the job has passed to another worker or the case is gone."""
    with transaction.atomic():
        case = _leased(claimed).select_for_update().first()
        if case is not None and case.revision == claimed.revision:
            case.state, case.lease, case.lease_until, case.read_at = Case.State.DONE, None, None, timezone.now()
            case.result.model_file = model_file
            cases.store(case, reading, "read")
        elif case is not None:
            release(claimed)  # Facts about the patient came in meanwhile.
    completions.ring()


def read_again(case: Case, user: User | str, framing: Mapping[str, Any] | None = None) -> None:
    """Queue a case once more, for the current model, and perhaps turned and cropped."""
    with cases.locked(case):
        cases.check_open(case)
        if framing is not None:
            if case.instance_uid:
                raise cases.Conflict("A DICOM film cannot be cropped, because its results must lie on the original.")
            case.result.framing = dict(framing)
            case.result.save()
        case.state, case.lease, case.attempts, case.backlog = Case.State.QUEUED, None, 0, False
        case.revision += 1
        case.save()
        audit.record(user, "had the film read again" if framing is None else "cropped the film", case)
        transaction.on_commit(arrivals.ring)


def wait_for(case: Case, seconds: float) -> None:
    """Bring `case` up to date once it has been read, or after `seconds`. Only a few requests may wait at a time."""
    if not _waiters.acquire(blocking=False):
        return
    try:
        deadline, rung = time.monotonic() + seconds, completions.rung
        pending = Case.objects.filter(pk=case.pk).exclude(state=Case.State.DONE)
        while pending.exists() and time.monotonic() < deadline:
            # The short wait covers a worker in another server, whose bell is not heard here.
            completions.wait(rung, min(0.5, deadline - time.monotonic()))
            rung = completions.rung
    finally:
        _waiters.release()
    try:
        case.refresh_from_db()
    except Case.DoesNotExist:
        raise cases.Conflict("This case has been deleted.") from None
