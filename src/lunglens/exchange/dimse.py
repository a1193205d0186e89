"""Sending results by C-STORE."""

import logging
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pydicom import Dataset
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from lunglens.exchange.errors import ExchangeError, UnreachableError
from lunglens.exchange.kinds import KINDS

MAX_PDU_BYTES = 1 << 20

_FIND = UID("1.2.840.10008.5.1.4.1.2.2.1")
_DUPLICATE = 0x0111

Store = Callable[[Sequence[Dataset]], None]
"""Stores objects in a PACS, or raises."""

# pynetdicom describes every message for its log, identifiers included. Faults are reported by exceptions instead.
_config.LOG_HANDLER_LEVEL = "none"
logging.getLogger("pynetdicom").propagate = False


@dataclass(frozen=True)
class Peer:
    """A PACS, and the AE title by which it knows LungLens."""

    host: str
    port: int
    ae_title: str
    calling_ae_title: str = "LUNGLENS"

    def __str__(self) -> str:
        return f"{self.ae_title} at {self.host}:{self.port}"


def echo(peer: Peer) -> list[str]:
    """Check a PACS with C-ECHO, and return the kinds of result that it accepts."""
    with _associate(peer, [Verification, *(kind.sop_class for kind in KINDS.values())]) as association:
        if Verification in _accepted(association) and association.send_c_echo().get("Status") != 0:
            raise UnreachableError(f"{peer} did not answer C-ECHO.")
        return _kinds(association)


@contextmanager
def open_store(peer: Peer) -> Iterator[tuple[Store, list[str]]]:
    """One association: a function that stores on it, and the kinds of result that the PACS accepts."""
    with _associate(peer, [kind.sop_class for kind in KINDS.values()]) as association:

        def store(datasets: Sequence[Dataset]) -> None:
            for dataset in datasets:
                status = association.send_c_store(dataset).get("Status") if association.is_established else None
                if status is None:
                    raise UnreachableError(f"{peer} broke off the connection.")
                if status != _DUPLICATE and code_to_category(status) not in (STATUS_SUCCESS, STATUS_WARNING):
                    raise ExchangeError(f"{peer} refused the {dataset.Modality} object with status {status:04X}.")

        yield store, _kinds(association)


def held(peer: Peer, datasets: Sequence[Dataset]) -> set[str]:
    """The UIDs of those objects that the PACS says it has. One that takes no C-FIND from us says so of none."""
    found = set()
    with suppress(UnreachableError), _associate(peer, [_FIND]) as association:
        for dataset in datasets:
            query = Dataset()
            query.QueryRetrieveLevel = "IMAGE"
            for level in ("Study", "Series", "SOP"):
                query.add(dataset[f"{level}InstanceUID"])
            answers = association.send_c_find(query, _FIND) if association.is_established else ()
            found |= {match.get("SOPInstanceUID") for _, match in answers if match}
    return found


def send_at_once(event: Event) -> None:
    """Without this, TCP holds back the end of each message for about 40 ms."""
    event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[union-attr]


@contextmanager
def _associate(peer: Peer, classes: Iterable[str]) -> Iterator[Association]:
    entity = AE(peer.calling_ae_title)
    entity.connection_timeout, entity.acse_timeout, entity.dimse_timeout = 5, 15, 60
    for sop_class in classes:
        entity.add_requested_context(sop_class, [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
    try:
        association = entity.associate(
            peer.host, peer.port, ae_title=peer.ae_title, evt_handlers=[(evt.EVT_CONN_OPEN, send_at_once)]
        )
    except (OSError, UnicodeError) as error:
        raise UnreachableError(f"The host {peer.host} cannot be found.") from error
    if association.is_rejected:
        raise UnreachableError(
            f"{peer} rejected the connection. Check its AE title, and that it allows {peer.calling_ae_title} to send."
        )
    if not association.is_established:
        reason = "accepts none of the result types" if association.rejected_contexts else "does not answer"
        raise UnreachableError(f"{peer} {reason}.")
    try:
        yield association
    finally:
        association.release()


def _accepted(association: Association) -> set[UID | None]:
    return {context.abstract_syntax for context in association.accepted_contexts}


def _kinds(association: Association) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.sop_class in _accepted(association)]
