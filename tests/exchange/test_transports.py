"""C-STORE and DICOMweb against a real Orthanc."""

from datetime import date, datetime, timedelta
from io import BytesIO

import pytest
from pydicom import dcmread

from benchmarks.orthanc import Orthanc
from lunglens.exchange import dicom_results, dicomweb, dimse
from lunglens.exchange.endpoint import Endpoint
from lunglens.exchange.errors import ExchangeError, UnreachableError
from lunglens.reporting import report
from tests.exchange.support import MemoryLedger, as_bytes, dicom_reading, film_dataset, need


def results_for(source):
    reading = dicom_reading(source, {"pneumonia": 0.9})
    return list(dicom_results(reading, report(reading)).values())


def openers(pacs):
    peer, endpoint = dimse.Peer("127.0.0.1", pacs.port, "ORTHANC"), Endpoint(pacs.dicomweb)
    return [lambda: dimse.open_store(peer), lambda: dicomweb.open_store(endpoint)]


def test_both_transports_file_results_in_the_study_once_and_report_an_outage(pacs):
    for number, opener in enumerate(openers(pacs), start=1):
        source = film_dataset(SpecificCharacterSet="ISO_IR 144", PatientName="Иванов^Иван")
        pacs.upload(as_bytes(source))
        with opener() as (store, kinds):
            store(results_for(source))
            store(results_for(source))
        assert (len(kinds), len(pacs.get("/studies")), pacs.count()) == (4, number, 5 * number)
    assert {str(dataset.PatientName) for dataset in pacs.datasets()} == {"Иванов^Иван"}
    pacs.stop(gently=False)
    for opener in openers(pacs):
        with pytest.raises(UnreachableError, match="does not answer"), opener() as (store, _):
            store(results_for(source))


def test_refusals_and_logins(tmp_path):
    need("Orthanc")
    (tmp_path / "no.lua").write_text("function ReceivedInstanceFilter() error('full') end", encoding="utf-8")
    options = {"AuthenticationEnabled": True, "RegisteredUsers": {"lens": "pässword"}, "DicomCheckCalledAet": True}
    with Orthanc(tmp_path, LuaScripts=[str(tmp_path / "no.lua")], **options) as pacs:
        peer = dimse.Peer("127.0.0.1", pacs.port, "ORTHANC")
        assert dimse.echo(peer) == ["sc", "pdf", "seg", "sr"]
        with (
            pytest.raises(ExchangeError, match="refused the OT object with status"),
            dimse.open_store(peer) as (store, _),
        ):
            store(results_for(film_dataset()))
        with pytest.raises(UnreachableError, match="Check its AE title"):
            dimse.echo(dimse.Peer("127.0.0.1", pacs.port, "WRONG"))
        dicomweb.check(Endpoint(pacs.dicomweb, "lens", "pässword"))
        with pytest.raises(UnreachableError, match="HTTP 401"):
            dicomweb.check(Endpoint(pacs.dicomweb, "lens", "wrong"))
        with pytest.raises(ExchangeError):
            dicomweb.check(Endpoint(pacs.url, "lens", "pässword"))


def test_polling_takes_each_new_film_once_and_backfills_only_when_asked(pacs, monkeypatch):
    monkeypatch.setattr(dicomweb, "PAGE", 2)
    now, today = datetime.now(), f"{date.today():%Y%m%d}"

    def add(day, **tags):
        source = film_dataset(StudyDate=day, StudyTime="000000", **tags)
        pacs.upload(as_bytes(source))
        return source.SOPInstanceUID

    def poll(cursor, ledger, start, times=1):
        kept = []
        for _ in range(times):
            cursor, problem = dicomweb.poll(Endpoint(pacs.dicomweb), cursor, ledger, kept.append, start)
            assert problem == ""
        return cursor, sorted(dcmread(BytesIO(data)).SOPInstanceUID for data in kept)

    last_week = f"{now - timedelta(days=7):%Y%m%d}"
    old = [add(day) for day in ("20100101", "", last_week, today, today)]
    assert poll(dicomweb.Cursor(), MemoryLedger(), now - timedelta(days=30))[1] == sorted(old[2:])

    ledger = MemoryLedger()
    cursor, kept = poll(dicomweb.Cursor(), ledger, now)
    assert kept == []
    new = [add(today), add(today), add(today, Modality="DX")]
    add(today, Modality="CT")
    add(today, Manufacturer="LungLens")
    cursor, kept = poll(cursor, ledger, now)
    assert kept == sorted(new)
    wrong_clock = [add("19990101"), add("")]
    cursor, kept = poll(cursor, ledger, now, times=12)
    assert kept == sorted(wrong_clock)


def test_a_film_that_could_not_be_kept_is_fetched_again(pacs):
    def full(_):
        raise OSError

    ledger, kept, start = MemoryLedger(), [], datetime(2000, 1, 1)
    pacs.upload(as_bytes(film_dataset()))
    with pytest.raises(OSError):
        dicomweb.poll(Endpoint(pacs.dicomweb), dicomweb.Cursor(), ledger, full, start)
    dicomweb.poll(Endpoint(pacs.dicomweb), dicomweb.Cursor(), ledger, kept.append, start)
    assert len(kept) == 1


def test_a_search_leaves_no_error_in_the_log_of_the_pacs(tmp_path):
    need("Orthanc")
    with Orthanc(tmp_path) as pacs:
        dicomweb.check(Endpoint(pacs.dicomweb))
        pacs.stop()
    assert "Unsupported return MIME type" not in (tmp_path / "log").read_text(encoding="utf-8")
