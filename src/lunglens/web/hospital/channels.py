"""The three ways to a destination: checking it, and sending it an edition."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from lunglens.exchange import dicomweb, dimse
from lunglens.exchange.ehr import Ehr
from lunglens.exchange.endpoint import Endpoint
from lunglens.exchange.errors import ExchangeError
from lunglens.exchange.kinds import KINDS
from lunglens.web.hospital import contents
from lunglens.web.hospital.models import Connection, Delivery, Destination

Send = Callable[[Delivery], str]
"""Returns a remark if part of the result had to be left out."""


def endpoint_of(connection: Connection) -> Endpoint:
    return Endpoint(connection.url, connection.username, connection.secret)


def check(destination: Destination) -> str:
    """Try a destination without sending it anything about a patient. Raises, or returns a remark."""
    if destination.kind == Destination.Kind.STORE:
        return _left_out(destination, dimse.echo(_peer_of(destination)))
    if destination.kind == Destination.Kind.STOW:
        dicomweb.check(endpoint_of(destination))
    else:
        with Ehr(endpoint_of(destination)) as ehr:
            ehr.check()
    return ""


def connect(destination: Destination) -> AbstractContextManager[Send]:
    return _to_record(destination) if destination.kind == Destination.Kind.FHIR else _to_pacs(destination)


@contextmanager
def _to_pacs(destination: Destination) -> Iterator[Send]:
    by_dimse = destination.kind == Destination.Kind.STORE
    peer, endpoint = _peer_of(destination), endpoint_of(destination)
    with dimse.open_store(peer) if by_dimse else dicomweb.open_store(endpoint) as (store, accepted):

        def send(delivery: Delivery) -> str:
            objects = contents.dicom_objects(delivery, [kind for kind in accepted if kind in destination.objects_sent])
            if not objects:
                raise ExchangeError(f"{destination.address} accepts no object that could carry this result.")
            if delivery.attempts > 1:
                # An attempt that was cut off may have got through, in whole or in part.
                held = dimse.held(peer, objects) if by_dimse else dicomweb.held(endpoint, objects)
                objects = [dataset for dataset in objects if dataset.SOPInstanceUID not in held]
            if objects:
                store(objects)
            return _left_out(destination, accepted)

        yield send


@contextmanager
def _to_record(destination: Destination) -> Iterator[Send]:
    with Ehr(endpoint_of(destination), destination.identifier_system) as ehr:

        def send(delivery: Delivery) -> str:
            ehr.send(contents.fhir_bundle(delivery, ehr.find_patient))
            return ""

        yield send


def _peer_of(destination: Destination) -> dimse.Peer:
    return dimse.Peer(destination.host, destination.port, destination.ae_title, destination.calling_ae_title)


def _left_out(destination: Destination, accepted: list[str]) -> str:
    refused = [KINDS[kind].label for kind in destination.objects_sent if kind not in accepted]
    return f"The PACS does not accept the {' or the '.join(refused)}." if refused else ""
