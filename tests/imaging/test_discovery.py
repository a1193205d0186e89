import os
import pickle
import struct
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pydicom import uid

from lunglens.imaging import MAKER, ImageError, ImageSource, find_images, images_in_file, limits, load
from tests.imaging.films import dicom, film, refusal, saved, zipped

GREY = film()
PNG, DICOM = saved(GREY, "PNG"), dicom(GREY)
EXPORT = {
    "DICOMDIR": dicom(GREY, SOPClassUID=uid.MediaStorageDirectoryStorage),
    "README": b"Films of the ward",
    "Thumbs.db": b"\xd0\xcf\x11\xe0",
    "LOCKFILE": b"",
    "labels.csv": b"image,label",
    "BMI.txt": b"BMI of each patient, in kg per square metre",
    "labels.xlsx": zipped({"[Content_Types].xml": b"<x/>", "xl/media/image1.png": PNG}),
    "report.dcm": dicom(GREY, SOPClassUID=uid.ComprehensiveSRStorage),
    "result.dcm": dicom(GREY, Manufacturer=MAKER),
    "result.jpg": saved(GREY, "JPEG", comment=MAKER),
    "__MACOSX/a.png": PNG,
    ".thumbnails/a.png": PNG,
    "._b.png": b"\0\5\x16\7",
    "b.png": PNG,
    "a/IM0001": DICOM,
    "a/IM0002": DICOM[132:],
    "a/IM0003": b"",
    "a/IM0004": bytes(900),
    "a/cut.dcm": DICOM[:200],
    "a/page.jpg": b"<html>",
    "a/é 肺.txt": PNG,
    "inner.zip": zipped({"c.png": PNG, "notes.txt": b"words"}),
}
EXPECTED = [
    ("a/IM0001", "read"),
    ("a/IM0002", "read"),
    ("a/IM0003", "empty"),
    ("a/IM0004", "not_an_image"),
    ("a/cut.dcm", "truncated"),
    ("a/page.jpg", "not_an_image"),
    ("a/é 肺.txt", "read"),
    ("b.png", "read"),
    ("inner.zip/c.png", "read"),
]
posix = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


def lay_out(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def outcome(source):
    try:
        load(source)
    except ImageError as error:
        return error.code
    return "read"


def outcomes(root):
    return [(Path(source.name).relative_to(root).as_posix(), outcome(source)) for source in find_images([root])]


def in_zip(data):
    return list(images_in_file(ImageSource.from_bytes("a.zip", bytes(data))))


def test_a_folder_and_its_zip_give_the_same_outcomes_in_order(tmp_path):
    lay_out(tmp_path / "export", EXPORT)
    (tmp_path / "export.zip").write_bytes(zipped(EXPORT))
    assert outcomes(tmp_path / "export") == outcomes(tmp_path / "export.zip") == EXPECTED


def test_whatever_is_named_gets_an_outcome(tmp_path):
    lay_out(tmp_path, EXPORT)
    names = ["labels.csv", "labels.xlsx", "DICOMDIR", "result.dcm", "LOCKFILE", "missing", "b.png"]
    assert [outcome(source) for source in find_images(tmp_path / name for name in names)] == [
        *["not_an_image"] * 3, "own_output", "empty", "not_found", "read",
    ]  # fmt: skip


def test_search_is_lazy(tmp_path):
    lay_out(tmp_path, {"a/1.png": PNG, "b/1.png": PNG})
    found = find_images(tmp_path)
    next(found)
    lay_out(tmp_path, {"b/2.png": PNG})
    assert len(list(found)) == 2


def test_sources_work_in_other_threads_processes_and_folders(tmp_path, monkeypatch):
    files = {f"{index:02}.dcm": dicom(GREY, PatientID=str(index)) for index in range(12)}
    lay_out(tmp_path / "in", {"a.zip": zipped(files), "b.dcm": DICOM, "c.zip": zipped({"d.zip": zipped({"e": PNG})})})
    monkeypatch.chdir(tmp_path)
    sources = pickle.loads(pickle.dumps(list(find_images(["in"]))))
    monkeypatch.chdir(tmp_path / "in")
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(ImageSource.read, sources))
    assert contents == [*files.values(), DICOM, PNG]
    assert [source.size for source in sources] == [len(data) for data in contents]


def test_an_image_in_an_inner_zip_travels_without_the_others(tmp_path):
    inner = zipped({"a.png": PNG, "b.png": b"", "notes.txt": os.urandom(10**6)})
    lay_out(tmp_path, {"outer.zip": zipped({"inner.zip": inner})})
    image, empty = map(pickle.dumps, find_images(tmp_path))
    assert len(image) + len(empty) < len(PNG) + 2000
    assert pickle.loads(image).read() == PNG
    assert refusal(pickle.loads(empty)).code == "empty"


@posix
def test_links_are_followed_once_and_pipes_are_passed_over(tmp_path):
    lay_out(tmp_path, {"in/a.png": PNG, "elsewhere/b.png": PNG})
    root = tmp_path / "in"
    for name, target in {"back": root, "more": tmp_path / "elsewhere", "gone.png": "none", "me.png": "me.png"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.png")
    assert outcomes(root) == [
        ("a.png", "read"),
        ("gone.png", "not_found"),
        ("me.png", "unreadable"),
        ("more/b.png", "read"),
    ]


@posix
def test_a_named_pipe_is_read_whole(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        pool.submit((tmp_path / "pipe").write_bytes, DICOM)
        assert outcomes(tmp_path / "pipe") == [(".", "read")]


def test_an_unreadable_folder_is_reported_and_the_rest_is_read(tmp_path, monkeypatch):
    lay_out(tmp_path, {"locked/a.png": PNG, "open/b.png": PNG})
    scan = os.scandir

    # File modes would not stop an administrator, and do not exist on Windows.
    def guarded(path):
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scan(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert outcomes(tmp_path) == [("locked", "unreadable"), ("open/b.png", "read")]


def test_damaged_zips():
    whole = zipped({"a.png": PNG, "b.png": PNG}, zipfile.ZIP_STORED)
    assert [outcome(source) for source in in_zip(whole[:-100])] == ["damaged"]
    flipped = bytearray(whole)
    flipped[9000] ^= 1
    assert [outcome(source) for source in in_zip(flipped)] == ["damaged", "read"]


def test_zips_that_must_be_unpacked_first():
    locked = bytearray(zipped({"a.png": PNG, "notes.txt": b"words"}))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    assert ["password" in refusal(source).message for source in in_zip(locked)] == [True]
    assert ["Deflate" in refusal(source).message for source in in_zip(zipped({"a": PNG}, zipfile.ZIP_BZIP2))] == [True]


def test_zip_bombs():
    bomb = zipped({"a.dcm": DICOM + bytes(40 * 2**20), "b.png": PNG})
    assert [outcome(source) for source in in_zip(bomb)] == ["too_large", "read"]

    understated = bytearray(bomb)
    struct.pack_into("<I", understated, understated.index(b"PK\1\2") + 24, len(DICOM))
    assert outcome(in_zip(understated)[0]) == "damaged"

    one = zipped({"a.png": PNG})
    start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    overlapping = (
        one[:start] + one[start:end] * 9 + struct.pack("<4s4xHHII2x", b"PK\5\6", 9, 9, 9 * (end - start), start)
    )
    assert [outcome(source) for source in in_zip(overlapping)] == ["damaged"]


def test_nested_zips_have_a_depth_and_share_one_allowance():
    data = PNG
    for depth in range(1, limits.MAX_ZIP_DEPTH + 2):
        data = zipped({"inner": data})
        assert [outcome(source) for source in in_zip(data)] == [
            "read" if depth <= limits.MAX_ZIP_DEPTH else "too_large"
        ]

    # Each layer alone is within the limit.
    innermost = zipped({"a.png": PNG[:300] + bytes(10_000)}, zipfile.ZIP_STORED)
    data = zipped({"middle.zip": zipped({f"{index}.zip": innermost for index in range(100)})})
    assert {outcome(source) for source in in_zip(data)} == {"too_large"}


def test_member_names_are_distinct_and_stay_inside():
    names = [source.name for source in in_zip(zipped({"../../x.png": PNG, "/x.png": PNG, "ward\\y.png": PNG}))]
    assert names == ["a.zip/ward/y.png", "a.zip/x.png", "a.zip/x.png (2)"]
