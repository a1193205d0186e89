"""Receiving films by C-STORE."""

import ipaddress
import logging
import socketserver
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydicom.uid import UID
from pynetdicom import AE, build_context, evt
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import Verification, uid_to_service_class  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from lunglens.exchange.dimse import MAX_PDU_BYTES, send_at_once
from lunglens.exchange.errors import ExchangeError
from lunglens.exchange.selection import RADIOGRAPH_CLASSES, is_film
from lunglens.imaging import TRANSFER_SYNTAXES
from lunglens.imaging.limits import MAX_FILE_BYTES

MAX_ASSOCIATIONS = 64

_SUCCESS, _OUT_OF_RESOURCES = 0x0000, 0xA700
_CALLER_NOT_RECOGNISED = (1, 1, 3)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sender:
    """A machine or network that may send. An AE title narrows it further; it is no proof of identity on its own."""

    network: str
    ae_title: str = ""


def is_allowed(senders: Sequence[Sender], address: str, ae_title: str) -> bool:
    """Whether a caller may send. With no sender named, only this machine may."""
    caller = ipaddress.ip_address(address)
    if not senders:
        return caller.is_loopback
    return any(
        caller in ipaddress.ip_network(sender.network, strict=False)
        and sender.ae_title.upper() in ("", ae_title.strip().upper())
        for sender in senders
    )


def listening_address(senders: Sequence[Sender]) -> str:
    """The port opens to the network only once a sender on another machine is allowed."""
    local = all(ipaddress.ip_network(sender.network, strict=False).is_loopback for sender in senders)
    return "127.0.0.1" if local else "0.0.0.0"


class _Server(ThreadedAssociationServer):
    # The default of 5 drops connections when several senders start together.
    request_queue_size = MAX_ASSOCIATIONS

    def __init__(self, *arguments: Any, knows: Callable[[str], bool], **options: Any) -> None:
        self._knows = knows
        super().__init__(*arguments, **options)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """A stranger's connection is closed before any of its bytes are parsed."""
        return self._knows(client_address[0])

    def service_actions(self) -> None:
        """pynetdicom forces a garbage collection here, which would stall every thread of the workstation."""


class Receiver:
    """A storage service. `keep(data, ae_title)` gets each film, and must return only when it is safe on disk.

    `senders` may be replaced while it runs.
    """

    def __init__(self, keep: Callable[[bytes, str], object], senders: Sequence[Sender] = ()) -> None:
        self.senders = senders
        self.skipped = 0
        """How many objects were acknowledged and dropped, as LungLens's own or as no radiograph."""
        self.problem = ""
        """The last caller or film that was turned away."""
        self._keep = keep
        self._entity = AE()
        self._entity.maximum_associations = MAX_ASSOCIATIONS
        self._entity.maximum_pdu_size = MAX_PDU_BYTES
        self._entity.add_supported_context(Verification)
        self._server: ThreadedAssociationServer | None = None

    def listen(self, port: int) -> int:
        """Start listening, or move to the address that the present senders need. Returns the port."""
        address = listening_address(self.senders)
        if self._server and self._server.server_address[0] != address:
            self._stop_accepting()
        if not self._server:
            handlers: list[evt.EventHandlerType] = [(evt.EVT_REQUESTED, self._admit), (evt.EVT_CONN_OPEN, send_at_once)]
            try:
                self._server = self._entity.make_server(
                    (address, port), evt_handlers=handlers, server_class=_Server, knows=self._knows
                )
            except OSError as error:
                raise ExchangeError(f"The DICOM port {port} cannot be opened: {error.strerror}.") from error
            threading.Thread(target=self._server.serve_forever, args=(0.1,), name="dicom", daemon=True).start()
        return int(self._server.server_address[1])

    def close(self) -> None:
        """Stop at once. A sender that is cut off has no acknowledgement, and sends again."""
        self._stop_accepting()
        self._entity.shutdown()

    def _stop_accepting(self) -> None:
        if server := self._server:
            self._server = None
            socketserver.BaseServer.shutdown(server)
            server.server_close()

    def _knows(self, address: str) -> bool:
        known = is_allowed([Sender(sender.network) for sender in self.senders], address, "")
        if not known:
            self.problem = f"Turned away {address}, which is not an allowed sender."
        return known

    def _admit(self, event: Event) -> None:
        association = event.assoc
        request, address = association.requestor.primitive, association.requestor.address
        assert request is not None
        if not is_allowed(self.senders, address, request.calling_ae_title):
            self.problem = f"Turned away {request.calling_ae_title} at {address}, which is not an allowed sender."
            association.acse.send_reject(*_CALLER_NOT_RECOGNISED)
            association.kill()
            return
        # Bound only here, so that a fault above leaves the caller with nothing but C-ECHO.
        association.acceptor.supported_contexts = _acceptable(request.presentation_context_definition_list)
        received = [0]
        association.bind(evt.EVT_DATA_RECV, self._count, [received])
        association.bind(evt.EVT_C_STORE, self._store, [received])

    def _count(self, event: Event, received: list[int]) -> None:
        received[0] += len(event.data)
        if received[0] > MAX_FILE_BYTES:
            self.problem = f"Cut off an object larger than the limit of {MAX_FILE_BYTES // 2**20} MiB."
            event.assoc.abort()

    def _store(self, event: Event, received: list[int]) -> int:
        received[0] = 0
        try:
            if event.context.abstract_syntax in RADIOGRAPH_CLASSES and is_film(data := event.encoded_dataset()):
                self._keep(data, event.assoc.requestor.ae_title)
            else:
                self.skipped += 1
        except Exception as error:  # Whatever went wrong, the sender must keep the film and try again.
            self.problem = f"A film could not be stored ({getattr(error, 'strerror', None) or type(error).__name__})."
            _log.error(self.problem)
            return _OUT_OF_RESOURCES
        return _SUCCESS


def _acceptable(proposed: Sequence[PresentationContext]) -> list[PresentationContext]:
    """Every storage class, so that a router's whole study goes through, in the syntaxes that the sender prefers."""
    syntaxes: dict[UID, list[UID]] = {}
    for context in proposed:
        kind = context.abstract_syntax
        if kind and (kind == Verification or uid_to_service_class(kind) is StorageServiceClass):
            usable = [s for s in context.transfer_syntax if s in TRANSFER_SYNTAXES or kind not in RADIOGRAPH_CLASSES]
            syntaxes.setdefault(kind, []).extend(usable)
    return [build_context(kind, list(dict.fromkeys(usable))) for kind, usable in syntaxes.items() if usable]
