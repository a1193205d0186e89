import gc
import tracemalloc
import zipfile

import pytest
from PIL import Image

import lunglens
from lunglens.imaging import find_images
from lunglens.reading import ReadingError, wording
from lunglens.reading.batch import show_one_patient
from tests.reading.spotter import save_dicom, spotted


def test_folders_zips_and_arrays_are_read_in_order_past_a_bad_file(spotter, tmp_path):
    (folder := tmp_path / "films").mkdir()
    Image.fromarray(spotted()).save(folder / "a.png")
    (folder / "b.png").write_bytes((folder / "a.png").read_bytes()[:400])
    Image.fromarray(spotted(spots=())).save(folder / "c.png")
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.write(folder / "a.png", "d.png")
    readings = list(lunglens.read_many([folder, tmp_path / "more.zip", spotted()], model=spotter))
    assert [reading.outcome for reading in readings] == ["findings", "failed", "no_findings", "findings", "findings"]
    assert [reading.file[-5:] for reading in readings] == ["a.png", "b.png", "c.png", "d.png", "image"]
    assert readings[3].overlay().size == (400, 480)


def test_kept_readings_hold_no_pixels(spotter, tmp_path):
    paths = [save_dicom(tmp_path / "a.dcm", spotted((1000, 1000)))] * 10
    list(lunglens.read_many(paths[:1], model=spotter))
    tracemalloc.start()
    readings = list(lunglens.read_many(paths, model=spotter))
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held / len(readings) < 60_000
    assert readings[0].radiograph.shape == (1000, 1000)


def test_a_heat_map_is_never_drawn_on_a_file_that_was_replaced(spotter, tmp_path):
    path = save_dicom(tmp_path / "a.dcm", spotted())
    [light], [whole] = (list(lunglens.read_many(path, model=spotter, keep_images=keep)) for keep in (False, True))
    save_dicom(path, spotted(spots=()))
    with pytest.raises(ReadingError, match="has changed"):
        light.overlay()
    path.unlink()
    with pytest.raises(ReadingError, match="no longer"):
        light.overlay()
    assert whole.overlay().size == (400, 480)


def test_a_table_gives_each_film_its_patient(spotter, tmp_path):
    paths = [save_dicom(tmp_path / f"{name}.dcm", spotted()) for name in "abc"]
    (tmp_path / "patients.csv").write_text("file,age,spo2\na.dcm,40,85\nb.dcm,50,92\n", encoding="utf-8")
    readings = list(lunglens.read_many(paths, model=spotter, patients=tmp_path / "patients.csv"))
    assert [reading.severity.level for reading in readings] == ["severe", "moderate", "unknown"]
    assert [wording.NO_TABLE_ROW in reading.notes for reading in readings] == [False, False, True]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ({"PatientID": "17"}, {"PatientID": "17"}, True),
        ({"PatientID": "17"}, {"PatientID": "18"}, False),
        ({"PatientID": "17", "PatientName": "A^B"}, {"PatientID": "17", "PatientName": "C^D"}, False),
        ({"PatientID": "Anonymous"}, {"PatientID": "Anonymous"}, False),
        ({"PatientID": "0000"}, {"PatientID": "0000"}, False),
        ({}, {}, False),
        ({"StudyInstanceUID": "1.2.3"}, {"StudyInstanceUID": "1.2.3"}, True),
    ],
)
def test_only_headers_that_agree_show_one_patient(tmp_path, first, second, same):
    save_dicom(tmp_path / "a.dcm", spotted(), **first)
    save_dicom(tmp_path / "b.dcm", spotted(), **second)
    assert show_one_patient(find_images([tmp_path])) == same
