"""The link while `lunglens serve` runs. Each source and destination has a thread, so that none waits for another.

The DICOM libraries are imported by the parts that need them, so a site with no link never loads them.
"""

import logging
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from django.db import Error, close_old_connections, connection

from lunglens.findings import LungLensError
from lunglens.web.extensions import ServeOptions
from lunglens.web.hospital import state
from lunglens.web.hospital.models import Connection, Destination, Sender, Source
from lunglens.web.queue import Bell

_Row = TypeVar("_Row", bound=Connection)
_IDLE_SECONDS = 1.0
_LONGEST_RETRY = 10.0
_LONGEST_REST = 60.0
_log = logging.getLogger(__name__)


@contextmanager
def running(options: ServeOptions) -> Iterator[None]:
    stopping = threading.Event()
    port = None
    if options.dicom_port is not None:
        from lunglens.exchange.receiver import Receiver
        from lunglens.web.hospital.sources import keep_received

        port = Receiver(keep_received, _senders())
        state.ports.append((port.listen(options.dicom_port), port))
    supervisor = threading.Thread(target=_supervise, args=(stopping,), name="lunglens-hospital", daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        state.changed()
        supervisor.join(5)
        state.ports.clear()
        if port:
            port.close()


def _senders() -> list[Any]:
    from lunglens.exchange import receiver

    return [receiver.Sender(sender.network, sender.ae_title) for sender in Sender.objects.all()]


def _supervise(stopping: threading.Event) -> None:
    """Keep the port and the threads in step with the settings."""
    lanes: dict[tuple[type[Connection], int], threading.Thread] = {}
    while not stopping.is_set():
        rung = state.settings.rung
        with suppress(Error):
            close_old_connections()
            for number, port in state.ports:
                port.senders = _senders()
                try:
                    port.listen(number)
                except LungLensError as error:
                    port.problem = str(error)
            lanes = {key: thread for key, thread in lanes.items() if thread.is_alive()}
            for row in (*Source.objects.all(), *Destination.objects.all()):
                if (key := (type(row), row.pk)) not in lanes:
                    lane = _feed if isinstance(row, Source) else _deliver
                    lanes[key] = threading.Thread(target=lane, args=(row, stopping), name="lunglens-link", daemon=True)
                    lanes[key].start()
        state.settings.wait(rung, _IDLE_SECONDS)
    for thread in lanes.values():
        thread.join(2)
    connection.close()


def _feed(first: Source, stopping: threading.Event) -> None:
    from lunglens.web.hospital.sources import Feed

    feed = Feed(first)

    def turn(source: Source) -> float:
        started = time.monotonic()
        source.note(feed.look(source))
        # A large folder or a slow archive is left in peace for most of the time.
        return max(source.interval, min(5 * (time.monotonic() - started), _LONGEST_REST))

    _run(first, turn, state.settings, stopping)


def _deliver(first: Destination, stopping: threading.Event) -> None:
    from lunglens.web.hospital import contents, lookups, sending

    if first.sends_reports:
        with suppress(Exception):  # The first real result meets the same fault, and reports it.
            contents.warm_up()

    def turn(destination: Destination) -> float:
        busy = lookups.look_up_due(destination)
        return 0 if sending.send_due(destination, stopping) or busy else _IDLE_SECONDS

    _run(first, turn, state.work, stopping)


def _run(row: _Row, turn: Callable[[_Row], float], bell: Bell, stopping: threading.Event) -> None:
    """Take turns until the row is deleted. Each turn says how many seconds to wait, unless the bell rings first."""
    failures = 0
    while not stopping.is_set():
        rung, changes = bell.rung, state.settings.rung
        try:
            close_old_connections()
            current = type(row)._default_manager.filter(pk=row.pk).first()
            if current is None:
                break
            row = current
            with _sole_use(row) as ours:
                pause, failures = turn(row) if ours else _IDLE_SECONDS, 0
        except Exception as error:  # A lane that ended would leave results unsent with nobody the wiser.
            known = isinstance(error, LungLensError)
            if not known and not failures:
                _log.exception("The hospital link met a fault, and will keep trying")
            with suppress(Error):
                row.note(str(error) if known else f"An unexpected {type(error).__name__} occurred. See the log.")
            failures += 1
            # New work must not cut this pause short, but a corrected setting does.
            state.settings.wait(changes, min(2 ** min(failures - 1, 10), _LONGEST_RETRY))
        else:
            bell.wait(rung, pause)
    connection.close()


@contextmanager
def _sole_use(row: Connection) -> Iterator[bool]:
    """Several servers may share a PostgreSQL database. Its lock, unlike a lease, ends with a server that dies."""
    if connection.vendor != "postgresql":
        yield True
        return
    key = [zlib.crc32(row._meta.label.encode()) << 24 | row.pk]
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(%s)", key)
        (ours,) = cursor.fetchone()
        try:
            yield ours
        finally:
            if ours:
                cursor.execute("SELECT pg_advisory_unlock(%s)", key)
