import io
import json
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lunglens.imaging import limits
from lunglens.web import queue, uploads
from lunglens.web.models import Case, User


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(queue, "wait_for", lambda case, seconds: None)


def send(browser, files):
    parts = [SimpleUploadedFile("part", data) for data in files.values()]
    return browser.post("/upload", {"files": parts, "paths": json.dumps(list(files))}, headers={"HX-Request": "true"})


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def names():
    return sorted(Case.objects.values_list("file_name", flat=True))


@pytest.mark.parametrize("in_memory", [True, False])
def test_files_folders_and_zips_are_taken_by_content(browser, films, settings, in_memory, data_dir):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 1 << 25 if in_memory else 0
    archive = zipped(
        {"ward/IM1": films(1), "__MACOSX/ward/._IM1": b"junk", "../../up.dcm": films(2), "read.txt": b"hi"}
    )
    files = {"a.zip": archive, "cd/IM3": films(3), "cd/Thumbs.db": b"junk", "cd/._IM3": b"junk", "letter.txt": b"hi"}
    assert send(browser, files).json() == {"accepted": 4, "repeated": 0, "problems": [], "case": None}
    assert {"a.zip/ward/IM1", "cd/IM3", "letter.txt"} < set(names())
    assert not list(data_dir.parent.rglob("up.dcm"))


def test_one_film_leads_to_its_case_and_a_repeat_to_the_same(browser, films):
    first, second = (send(browser, {"a.dcm": films()}).json() for _ in range(2))
    assert first["case"] == second["case"] == Case.objects.get().get_absolute_url()
    assert second["repeated"] == 1
    assert "Not read yet" in browser.get(first["case"]).text


def test_odd_names_and_tags_are_stored(browser, films):
    send(browser, {"x\0\n\ud800" + "é" * 300: films(PatientID="a\tb")})
    assert (len(Case.objects.get().file_name), Case.objects.get().patient_id) == (255, "a b")


def test_more_than_500_images_are_refused_whole(browser):
    response = send(browser, {"a.zip": zipped({f"{index}.dcm": b"%d" % index for index in range(501)})})
    assert (response.status_code, response.text, names()) == (413, uploads.LIMIT, [])
    assert send(browser, {f"{index}.dcm": b"x" for index in range(501)}).status_code == 400


def test_an_archive_counts_unpacked(browser, films, monkeypatch):
    assert uploads.MAX_BYTES == 4 * 2**30
    monkeypatch.setattr(uploads, "MAX_BYTES", len(films()) * 3 // 2)
    assert send(browser, {"a.zip": zipped({"1.dcm": films(1), "2.dcm": films(2)})}).status_code == 413
    assert names() == []


def test_a_file_past_the_limit_is_named_and_the_rest_are_taken(browser, films, monkeypatch, api):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    large = films() + bytes(2**20)
    reply = send(browser, {"large.dcm": large, "small.dcm": films()}).json()
    assert reply["problems"] == ["large.dcm: The file is larger than the limit of 1 MiB."]
    assert api.post("/api/readings", {"file": SimpleUploadedFile("large.dcm", large)}).status_code == 413
    assert names() == ["small.dcm"]


def test_the_rate_limit_allows_a_burst_of_500_then_120_a_minute(api, administrator, make_user, monkeypatch):
    clock = [1e9]
    monkeypatch.setattr(uploads.time, "time", lambda: clock[0])
    uploads._charge(administrator, 500)
    response = api.post("/api/readings", {"file": SimpleUploadedFile("a.dcm", b"x")})
    assert (response.status_code, response["Retry-After"], names()) == (429, "1", [])
    uploads._charge(make_user(), 1)
    clock[0] += 60
    uploads._charge(administrator, 120)
    with pytest.raises(uploads.TooFast):
        uploads._charge(User.objects.get(username="chief"), 1)
