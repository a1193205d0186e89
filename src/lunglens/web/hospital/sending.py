"""Emptying one destination's share of the outbox."""

import logging
import threading
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from lunglens.exchange.errors import ExchangeError, UnreachableError
from lunglens.findings import LungLensError
from lunglens.web import audit
from lunglens.web.hospital import channels
from lunglens.web.hospital.models import UNSENT, Delivery, Destination, Link

MAX_ATTEMPTS = 30
"""How often one result may be refused, which takes about a day. An outage uses up no attempts."""

_BATCH = 25
_log = logging.getLogger(__name__)


def send_due(destination: Destination, stopping: threading.Event | None = None) -> bool:
    """Send a batch over one connection. Returns whether there was any. Raises `UnreachableError` in an outage."""
    if _next(destination) is None:
        return False
    if destination.problem and destination.kind != Destination.Kind.STORE:
        _probe(destination)
    with channels.connect(destination) as send:
        for _ in range(_BATCH):
            if (stopping and stopping.is_set()) or (delivery := _next(destination)) is None:
                break
            _attempt(delivery, send)
            destination.note()
    return True


def _next(destination: Destination) -> Delivery | None:
    """Asked before every delivery, so that silent mode, a deletion or a later edition takes effect at once."""
    due = destination.deliveries.filter(UNSENT).filter(state=Delivery.State.WAITING, due_at__lte=timezone.now())
    delivery = due.order_by("id").first()
    return None if delivery is None or Link.is_silent() else delivery


def _probe(destination: Destination) -> None:
    """HTTP shows an outage only once a result has been made and posted. An account may lack the right to search."""
    try:
        channels.check(destination)
    except UnreachableError:
        raise
    except ExchangeError:
        pass


def _attempt(delivery: Delivery, send: channels.Send) -> None:
    row = Delivery.objects.filter(pk=delivery.pk)
    # Counted first, so that a later edition knows that this one may have arrived even if the power fails now.
    delivery.attempts += 1
    row.update(attempts=delivery.attempts)
    try:
        remark = send(delivery)
    except UnreachableError as error:
        # A result that makes the other side drop the connection every time must not hold up the rest.
        row.update(problem=str(error), due_at=timezone.now() + _pause(delivery.attempts - 3))
        raise
    except Exception as error:
        if not isinstance(error, LungLensError):
            _log.exception("A result could not be made for sending")
        problem = str(error) if isinstance(error, LungLensError) else f"It could not be made ({type(error).__name__})."
        state = Delivery.State.FAILED if delivery.attempts >= MAX_ATTEMPTS else Delivery.State.WAITING
        row.filter(UNSENT).update(state=state, problem=problem, due_at=timezone.now() + _pause(delivery.attempts))
        return
    edition, destination = delivery.edition, delivery.destination
    with transaction.atomic():
        row.update(state=Delivery.State.SENT, sent_at=timezone.now(), problem=remark)
        # An earlier version that arrived now would overwrite this one in the health record.
        overtaken = destination.deliveries.filter(
            UNSENT, edition__case=edition.case, edition__number__lt=edition.number
        )
        overtaken.update(state=Delivery.State.SUPERSEDED)
        audit.record("hospital link", "sent a result", edition.case, f"{edition.label}, to {destination.name}")


def _pause(attempts: int) -> timedelta:
    return timedelta(seconds=min(5 * 2 ** min(attempts, 10), 3600) if attempts > 0 else 0)
