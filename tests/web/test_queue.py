import os
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from django.db import connection
from django.utils import timezone

from lunglens.web import cases, files, intake, patients, queue, status, workers
from lunglens.web import films as tasks
from lunglens.web.extensions import reading_stored
from lunglens.web.models import Case, Priority
from lunglens.web.sandbox import JobFailed, Sandbox
from tests.reading.synthetic import make_reading
from tests.web.poison import crash_on_poison

pytestmark = pytest.mark.django_db


def outcomes():
    return dict(Case.objects.values_list("file_name", "outcome"))


def test_each_kind_of_file_gets_its_outcome(drain, chest_film, leg_film):
    for name, data in {"chest": chest_film.read_bytes(), "leg": leg_film.read_bytes(), "text": b"hello"}.items():
        intake.accept(data, name, "test")
    drain()
    assert outcomes() == {"chest": "findings", "leg": "not_analysed", "text": "failed"}
    chest = Case.objects.get(file_name="chest")
    assert chest.original.read_bytes() == chest_film.read_bytes()
    assert cases.reading_of(chest, image=True).radiograph.shape == (1955, 1841)


def test_a_file_that_crashes_the_reader_fails_alone_and_visibly(drain, films, browser, monkeypatch):
    monkeypatch.setattr(tasks, "read_film", crash_on_poison)
    for index, name in enumerate(["before.dcm", "poison.dcm", "after.dcm"]):
        intake.accept(films(index), name, "test", facts={"spo2": 80.0} if index == 1 else None)
    drain()
    assert outcomes() == {"before.dcm": "findings", "poison.dcm": "failed", "after.dcm": "findings"}
    assert Case.objects.get(outcome="failed").priority == Priority.URGENT
    assert "crashed the reader" in browser.get("/").text


def test_a_call_that_hangs_is_stopped():
    sandbox = Sandbox(timeout=0.1)
    with pytest.raises(JobFailed, match="stopped after"):
        sandbox.call(partial(time.sleep, 60))
    assert sandbox.process is None


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_fails_that_job_alone_and_sending_it_again_mends_it(drain, films, browser):
    unlucky = intake.accept(films(1), "unlucky", "test").case
    intake.accept(films(2), "next", "test")
    unlucky.preview.with_suffix(".partial").symlink_to("/dev/full")
    drain()
    assert outcomes() == {"unlucky": "failed", "next": "findings"}
    assert "No space left" in browser.get("/").text
    intake.accept(films(1), "unlucky", "test")
    drain()
    assert outcomes() == {"unlucky": "findings", "next": "findings"}


def test_a_nearly_full_disk_refuses_new_films_and_says_so(films, monkeypatch, data_dir):
    monkeypatch.setattr(intake, "RESERVE_BYTES", shutil.disk_usage(data_dir).total)
    monkeypatch.setattr(status, "RESERVE_BYTES", intake.RESERVE_BYTES)
    with pytest.raises(intake.StorageError, match="disk is full"):
        intake.accept(films(), "a", "test")
    assert not Case.objects.exists()
    assert not [path for path in data_dir.rglob("*") if path.is_file()]
    assert "disk is full" in status.faults()[0]


def test_an_instance_has_one_case_unless_a_person_sends_other_bytes(films, administrator):
    first = intake.accept(films(1, StationName="LONGER"), "a", "dicom")
    assert first.created
    assert intake.accept(films(1, StationName="B"), "b", "dicom") == intake.Accepted(first.case, created=False)
    sent = [intake.accept(films(1, StationName=name), "c", "upload", user=administrator).created for name in "XYX"]
    assert sent == [True, True, False]


@pytest.mark.parametrize("read_between", [True, False])
def test_a_film_cut_short_and_sent_again_whole_is_read(drain, films, read_between):
    intake.accept(films()[:-5000], "a", "dicom")
    if read_between:
        drain()
        assert outcomes() == {"a": "failed"}
    intake.accept(films(), "a", "dicom")
    drain()
    assert outcomes() == {"a": "findings"}


def test_a_single_film_goes_ahead_of_a_backlog():
    for name in ("old", "older"):
        intake.accept(name.encode(), name, "test", backlog=True)
    intake.accept(b"ill", "ill", "test")
    assert [queue.claim().file_name for _ in range(3)] == ["ill", "old", "older"]
    assert queue.claim() is None


def test_a_lost_lease_passes_on_and_only_its_new_holder_stores():
    stored = []

    def note(cause, **others):
        stored.append(cause)

    reading_stored.connect(note)
    intake.accept(b"x", "a", "test")
    dead = queue.claim()
    Case.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    alive = queue.claim()
    queue.finish(dead, make_reading(), "")
    queue.finish(alive, make_reading({"pneumonia": 0.9}), "")
    queue.finish(dead, make_reading(), "")
    reading_stored.disconnect(note)
    assert (outcomes(), stored) == ({"a": "findings"}, ["read"])


def test_vital_signs_that_come_while_a_film_is_read_are_not_lost(drain, films):
    case = intake.accept(films(), "a", "test").case
    claimed = queue.claim()
    cases.update_facts(case, {"spo2": 80}, "health record")
    queue.finish(claimed, make_reading(), "")
    drain()
    assert Case.objects.get().severity == "severe"


def test_a_film_that_keeps_bringing_the_server_down_is_given_up(drain, films):
    intake.accept(films(), "a", "test")
    Case.objects.update(attempts=workers.MAX_ATTEMPTS)
    drain()
    assert cases.reading_of(Case.objects.get()).reason.code == "interrupted"


def test_the_sweep_removes_only_what_a_kill_left_without_a_case(data_dir):
    kept, lost = intake.accept(b"x", "a", "test").case, Case()
    files.save_original(lost, b"y")
    for case in (kept, lost):
        marker = data_dir / "unsettled" / case.uuid.hex
        marker.touch()
        os.utime(marker, (0, 0))
    files.sweep()
    assert (kept.original.exists(), lost.folder.exists()) == (True, False)


def in_thread(function, *arguments):
    try:
        return function(*arguments)
    finally:
        connection.close()


@pytest.mark.django_db(transaction=True)
def test_threads_never_share_an_instance_or_a_job():
    with ThreadPoolExecutor(8) as pool:
        sent = list(pool.map(lambda n: in_thread(intake.accept, b"%d" % (n // 4), "a", "test"), range(32)))
        claimed = [case.pk for case in pool.map(lambda _: in_thread(queue.claim), range(12)) if case]
    assert sum(one.created for one in sent) == Case.objects.count() == 8
    assert len(claimed) == len(set(claimed)) == 8
    assert len(list(sent[0].case.folder.parents[1].glob("*/*"))) == 8


def test_a_waiting_worker_is_woken_by_an_arrival():
    waiter = threading.Thread(target=queue.arrivals.wait, args=(queue.arrivals.rung, 3600), daemon=True)
    waiter.start()
    intake.accept(b"x", "a", "test")
    waiter.join(60)
    assert not waiter.is_alive()


@pytest.mark.django_db(transaction=True)
def test_a_deleted_patient_leaves_no_trace_in_the_database_file(drain, films):
    case = intake.accept(films(PatientName="Zzyzx^Quux"), "a", "test").case
    drain()
    patients.delete_cases([case], "test")
    assert not case.folder.exists()
    if isinstance(connection.connection, sqlite3.Connection):
        database = Path(connection.settings_dict["NAME"])
        assert not [
            path
            for path in database.parent.glob(f"{database.name}*")
            if path.suffix != ".sqlite3-shm" and b"Zzyzx" in path.read_bytes()
        ]
