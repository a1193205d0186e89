import hashlib
import zipfile

import pytest
from django.core import serializers
from django.core.management import call_command

from lunglens.imaging import Header
from lunglens.web import backup, cases, chat, intake, patients, reports
from lunglens.web.hospital.models import Delivery, Destination
from lunglens.web.models import AuditEvent, Case, Consultant, Site, User

pytestmark = pytest.mark.django_db(transaction=True)


def contents(data_dir):
    models = [model for model in backup._models() if model not in (AuditEvent, Site)]
    tables = {model.__name__: serializers.serialize("python", model.objects.order_by("pk")) for model in models}
    files = (path for path in data_dir.rglob("*") if path.is_file())
    return tables, {path.relative_to(data_dir): hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.fixture
def archive(make_case, administrator, api, tmp_path, data_dir):
    Destination.objects.create(name="Never called", kind="fhir", url="http://127.0.0.1:1", sends_uploads=True)
    case = make_case({"pneumonia": 0.9}, header=Header(patient_id="7"), notes="Fièvre\u2028咳")
    chat.ask(case, "Where?\u2028Why?", administrator)
    cases.record_test(case, "pneumonia", True, "CT", administrator)
    reports.sign(case, administrator, case.revision)
    Consultant.objects.create(name="Dr Koch", specialty="Chest")
    deleted = make_case()
    intake.accept(b"waiting", "a", "test")
    patients.delete_cases([deleted, intake.accept(b"last", "b", "test").case], "test")
    (data_dir / "models").mkdir()
    (data_dir / "models" / "own.lunglens").write_bytes(b"weights")
    assert backup.make_backup(tmp_path / "backup.zip", "test") == 2
    return tmp_path / "backup.zip"


def start_afresh(settings, tmp_path):
    call_command("flush", interactive=False, verbosity=0)
    settings.DATA_DIR = tmp_path / "new"
    settings.DATA_DIR.mkdir()


def test_a_backup_restores_whole(archive, data_dir, settings, tmp_path):
    before, events, key = contents(data_dir), AuditEvent.objects.count(), Site.current().pseudonym_key
    used = set(AuditEvent.objects.values_list("case_number", flat=True))
    start_afresh(settings, tmp_path)
    assert backup.restore_backup(archive) == 2
    assert contents(settings.DATA_DIR) == before
    assert Delivery.objects.exists()
    assert (AuditEvent.objects.count(), Site.current().pseudonym_key) == (events + 1, key)
    assert intake.accept(b"new", "c", "test").case.pk > max(filter(None, used))


def test_nothing_is_overwritten(archive):
    with pytest.raises(backup.BackupError, match="in use"):
        backup.restore_backup(archive)
    with pytest.raises(backup.BackupError, match="exists already"):
        backup.make_backup(archive, "test")


def test_a_damaged_backup_restores_nothing(archive, settings, tmp_path):
    member = next(one for one in zipfile.ZipFile(archive).infolist() if one.filename.endswith("preview.jpg"))
    data = bytearray(archive.read_bytes())
    data[member.header_offset + 500] ^= 255
    start_afresh(settings, tmp_path)
    for damaged in (data, data[:-100]):
        archive.write_bytes(damaged)
        with pytest.raises(backup.BackupError, match="damaged"):
            backup.restore_backup(archive)
        assert not (User.objects.exists() or list(settings.DATA_DIR.iterdir()))


def test_a_missing_film_fails_the_backup_rather_than_leaving_a_hole(archive, tmp_path):
    Case.objects.first().original.unlink()
    with pytest.raises(backup.BackupError, match="not made"):
        backup.make_backup(tmp_path / "second.zip", "test")
    assert not list(tmp_path.glob("second*"))


def test_the_page_gives_the_same_backup(archive, browser, tmp_path):
    (tmp_path / "page.zip").write_bytes(b"".join(browser.post("/administration/backup").streaming_content))
    assert zipfile.ZipFile(tmp_path / "page.zip").namelist() == zipfile.ZipFile(archive).namelist()
