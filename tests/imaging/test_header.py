import warnings

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from lunglens.imaging import Header, ImageError, load, read_header, tags
from tests.imaging.films import dataset, dicom, film, saved, written

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value")

GREY = film()


def header(**attributes):
    picture = dataset(GREY, **attributes)
    found = read_header(written(picture))
    assert found == read_header(picture) == load(written(picture)).header
    return found


def test_every_field():
    assert header(
        PatientAge="054Y",
        PatientSex="F",
        ViewPosition="PA",
        BodyPartExamined="CHEST",
        PatientID="12",
        PatientName="Doe^Jane^^",
        PatientBirthDate="19700102",
        StudyDate="20240304",
        StudyInstanceUID="1.2.3",
        AccessionNumber="A1",
        PixelSpacing=[0, 0],
        ImagerPixelSpacing=[0.14, 0.15],
        PatientOrientation=["LP", "F"],
    ) == Header(
        54, "F", "PA", "CHEST", "CR", "12", "Doe^Jane", "1970-01-02", "2024-03-04", "1.2.3", "1.2.3.4", "A1",
        (0.14, 0.15), "LF",
    )  # fmt: skip


def test_blank_and_senseless_values_are_unknown():
    found = header(PatientAge="", PatientSex="O", ViewPosition="", PatientName="^", StudyDate="20241399")
    assert found == Header(modality="CR", instance_uid="1.2.3.4")


@pytest.mark.parametrize(
    ("stated", "born", "years"),
    [
        ("066Y", "", 66),
        ("66", "", 66),
        ("009M", "", 0.75),
        ("006W", "", 42 / 365.25),
        ("000D", "", 0),
        ("", "20140701", 10),
        ("000Y", "20240101", 0.5),
        ("000Y", "", None),
        ("412Y", "", None),
        ("", "19000101", None),
        ("", "20300101", None),
    ],
)
def test_age(stated, born, years):
    age = header(PatientAge=stated, PatientBirthDate=born, StudyDate="20240701").age
    assert age == (None if years is None else pytest.approx(years, abs=0.005))


def coded(meaning):
    item = Dataset()
    item.CodeMeaning = meaning
    return [item]


@pytest.mark.parametrize(
    ("attributes", "view", "lateral"),
    [
        ({}, None, False),
        ({"ViewPosition": "LL", "SeriesDescription": "Chest PA"}, "LL", True),
        ({"ViewPosition": "AP_SUPINE"}, "AP", False),
        ({"ViewCodeSequence": coded("postero-anterior")}, "PA", False),
        ({"ViewCodeSequence": coded("left lateral")}, "LATERAL", True),
        ({"SeriesDescription": "view: AP"}, "AP", False),
        ({"SeriesDescription": "Chest PA and Lat"}, None, False),
        ({"SeriesDescription": "Chest lateral decubitus"}, None, False),
    ],
)
def test_view(attributes, view, lateral):
    assert (header(**attributes).view, header(**attributes).lateral) == (view, lateral)


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Jürgen"),
        ("ISO_IR 192", "王^小東"),
        ("ISO_IR 144", "Иванов^Иван"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
    ],
)
def test_names_in_any_character_set(character_set, name):
    assert header(SpecificCharacterSet=character_set, PatientName=name).patient_name == name


def test_a_decimal_comma_is_understood():
    assert read_header(dicom(GREY, PixelSpacing=[0.14, 0.14]).replace(b"0.14", b"0,14")).pixel_spacing == (0.14, 0.14)


def test_header_needs_no_pixels(tmp_path):
    path = tmp_path / "film"
    path.write_bytes(dicom(GREY, PatientID="5")[:2000])
    assert read_header(path).patient_id == "5"
    assert read_header(saved(GREY, "PNG")) == read_header(GREY) == Header()
    with pytest.raises(ImageError, match="not a DICOM"):
        read_header(b"words")


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_a_long_header_with_a_nested_patient_and_an_icon(tmp_path, syntax):
    other = dataset(GREY[:16, :16], PatientID="other")
    picture = dataset(GREY, syntax, PatientID="5", ReferencedStudySequence=[other], IconImageSequence=[other])
    picture["IconImageSequence"].is_undefined_length = picture["ReferencedStudySequence"].is_undefined_length = True
    picture.private_block(0x0009, "maker", create=True).add_new(1, "OB", np.random.default_rng(0).bytes(100_000))
    (tmp_path / "film").write_bytes(written(picture))
    assert read_header(tmp_path / "film").patient_id == "5"
    assert load(tmp_path / "film").shape == GREY.shape


def test_the_walker_knows_the_dictionary():
    assert all(pydicom.datadict.keyword_for_tag(tag) == keyword for tag, (keyword, _) in tags.ATTRIBUTES.items())


def test_the_walker_agrees_with_pydicom_on_its_samples(chest_film):
    paths = [path for path in chest_film.parent.glob("*.dcm") if "too_short" not in path.name]
    assert len(paths) > 50
    for path in paths:
        with warnings.catch_warnings(action="ignore"):
            theirs = tags.from_dataset(pydicom.dcmread(path, force=True))
        ours = tags.parse(path.read_bytes())
        for keyword, kind in tags.ATTRIBUTES.values():
            if kind == "words":
                assert np.array_equal(ours.words(keyword), theirs.words(keyword)), (path.name, keyword)
            elif kind == "text":
                same_text = ours.text(keyword).replace(" ", "") == theirs.text(keyword).replace(" ", "")
                assert same_text, (path.name, keyword)
        assert bytes(ours.values["PixelData"]).startswith(theirs.values["PixelData"])


@pytest.mark.parametrize("years", [1, 5, 15, 18, 65])
def test_a_birthday_completes_the_year_and_its_eve_does_not(years):
    on, eve = (header(PatientBirthDate="19600302", StudyDate=f"{1960 + years}030{day}").age for day in (2, 1))
    assert int(on) == years > eve
