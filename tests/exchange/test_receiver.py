import errno
import threading
from io import BytesIO

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE

from benchmarks.orthanc import storescu
from lunglens.exchange import receiver as receiver_module
from lunglens.exchange.errors import ExchangeError
from lunglens.exchange.receiver import Receiver, Sender, is_allowed, listening_address
from lunglens.imaging import TRANSFER_SYNTAXES, load
from tests.exchange.support import as_bytes, film_dataset, need, run


@pytest.fixture
def port():
    need("storescu")
    kept = []
    receiver = Receiver(lambda data, _: kept.append(data))
    receiver.number, receiver.kept = receiver.listen(0), kept
    yield receiver
    receiver.close()


@pytest.fixture
def send(tmp_path):
    def send(number, *datasets, options=()):
        paths = [tmp_path / f"{index}.dcm" for index in range(len(datasets))]
        for path, dataset in zip(paths, datasets, strict=True):
            path.write_bytes(as_bytes(dataset))
        process = storescu(number, paths, "--verbose", *options)
        return process.communicate()[0]

    return send


@pytest.mark.parametrize(
    ("senders", "address", "title", "allowed"),
    [
        ([], "127.0.0.1", "ANY", True),
        ([], "192.0.2.7", "ANY", False),
        ([Sender("192.0.2.7")], "192.0.2.7", "ANY", True),
        ([Sender("192.0.2.7")], "127.0.0.1", "ANY", False),
        ([Sender("192.0.2.0/24", "pacs")], "192.0.2.9", "PACS ", True),
        ([Sender("192.0.2.0/24", "PACS")], "192.0.2.9", "OTHER", False),
        ([Sender("192.0.2.7", "PACS"), Sender("192.0.2.8", "CR")], "192.0.2.8", "PACS", False),
    ],
)
def test_who_may_send(senders, address, title, allowed):
    assert is_allowed(senders, address, title) is allowed


def test_the_port_stays_on_loopback_until_another_machine_is_allowed():
    assert listening_address([]) == listening_address([Sender("127.0.0.1")]) == "127.0.0.1"
    assert listening_address([Sender("192.0.2.7")]) == "0.0.0.0"


def test_echo_and_store(port, send):
    assert run("echoscu", "127.0.0.1", port.number).returncode == 0
    source = film_dataset()
    assert "Store Response (Success)" in send(port.number, source)
    assert [dcmread(BytesIO(data)).PixelData for data in port.kept] == [source.PixelData]


def test_a_stranger_is_turned_away_and_named(port, send):
    port.senders = [Sender("127.0.0.1", "PACS")]
    assert "Calling AE Title Not Recognized" in send(port.number, film_dataset())
    assert port.kept == [] and "STORESCU at 127.0.0.1" in port.problem
    assert "Success" in send(port.number, film_dataset(), options=["--aetitle", "PACS"])
    port.senders = [Sender("127.0.0.2")]
    assert "Success" not in send(port.number, film_dataset())
    assert len(port.kept) == 1 and "Turned away 127.0.0.1" in port.problem


def test_every_syntax_that_is_decoded_is_accepted(port):
    entity = AE()
    for syntax in (*TRANSFER_SYNTAXES, uid.MPEG2MPML):
        entity.add_requested_context(uid.DigitalXRayImageStorageForPresentation, syntax)
    association = entity.associate("127.0.0.1", port.number)
    accepted = {context.transfer_syntax[0] for context in association.accepted_contexts}
    association.release()
    assert accepted == set(TRANSFER_SYNTAXES)


@pytest.mark.parametrize(("tool", "option"), [("dcmcjpeg", "-xs"), ("dcmcjpls", "-xt"), ("dcmcrle", "-xr")])
def test_compressed_films_arrive_as_they_are(port, tmp_path, tool, option):
    source = film_dataset()
    (tmp_path / "plain").write_bytes(as_bytes(source))
    run(tool, tmp_path / "plain", tmp_path / "packed")
    storescu(port.number, [tmp_path / "packed"], option, "--combine").communicate()
    assert dcmread(BytesIO(port.kept[0])).file_meta.TransferSyntaxUID.is_compressed
    assert (load(port.kept[0]).pixels == load(as_bytes(source)).pixels).all()


def test_own_results_and_other_objects_are_acknowledged_and_dropped(port, send):
    capture = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
    others = [{"SOPClassUID": uid.CTImageStorage}, capture | {"Modality": "US"}, capture | {"Manufacturer": "LungLens"}]
    log = send(port.number, *(film_dataset(**tags) for tags in [*others, capture]))
    assert (log.count("Store Response (Success)"), port.skipped, len(port.kept)) == (4, 3, 1)


def test_a_film_that_cannot_be_kept_is_not_acknowledged(send):
    def keep(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    receiver = Receiver(keep)
    log = send(receiver.listen(0), film_dataset())
    receiver.close()
    assert "OutOfResources" in log and "No space left" in receiver.problem


def test_an_object_past_the_limit_is_cut_off(port, send, monkeypatch):
    monkeypatch.setattr(receiver_module, "MAX_FILE_BYTES", 300_000)
    assert send(port.number, film_dataset(), film_dataset()).count("Success)") == 2
    monkeypatch.setattr(receiver_module, "MAX_FILE_BYTES", 100_000)
    assert "Success)" not in send(port.number, film_dataset())
    assert len(port.kept) == 2 and "larger than the limit" in port.problem


def test_sixteen_associations_are_served_at_once(tmp_path):
    need("storescu")
    together = threading.Barrier(16, timeout=60)
    receiver = Receiver(lambda *_: together.wait())
    (tmp_path / "film").write_bytes(as_bytes(film_dataset()))
    number = receiver.listen(0)
    senders = [storescu(number, [tmp_path / "film"], "--verbose") for _ in range(16)]
    logs = [sender.communicate()[0] for sender in senders]
    receiver.close()
    assert all("Store Response (Success)" in log for log in logs)


def test_a_busy_port_is_a_plain_error(port):
    with pytest.raises(ExchangeError, match=f"port {port.number} cannot be opened"):
        Receiver(print).listen(port.number)
