import json
from dataclasses import replace
from datetime import UTC, datetime
from io import BytesIO

import highdicom
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread
from pypdf import PdfReader

from lunglens.exchange import Edition, dicom_results, encode
from lunglens.exchange.instance import short
from lunglens.exchange.selection import is_film
from lunglens.findings import Call
from lunglens.reading import read
from lunglens.reporting import Signature, Status, report
from tests.exchange.fhir_server import schema_errors
from tests.exchange.support import PATIENT, as_bytes, dicom_reading, film_dataset, iod_errors, run
from tests.reading.synthetic import OUTPUTS, film, make_reading

ILL = {"pneumonia": 0.91, "tuberculosis": 0.3}
NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
SPARSE = dict.fromkeys([*PATIENT, "StudyDate", "StudyTime", "AccessionNumber", "Modality"])
SLOPPY = {
    "PatientBirthDate": "1980-02-14",
    "PatientSex": "Female",
    "StudyDate": "0",
    "StudyTime": "09:30:00",
    "PixelSpacing": [0, 0],
    "PatientOrientation": ["LEFT", "DOWN"],
}
NAMES = {
    "chinese": ("GB18030", "Wang^XiaoDong=王^小东"),
    "japanese": (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
    "korean": (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동"),
    "russian": ("ISO_IR 144", "Иванов^Иван"),
    "arabic": ("ISO_IR 127", "قباني^لنزار"),
    "amharic": ("ISO_IR 192", "ተስፋዬ^አበበ"),
    "latin": ("ISO_IR 100", "Müller^Zoë"),
}


def results_of(reading, *arguments, **revision):
    """As another program gets them: written, and read again."""
    made = dicom_results(reading, report(reading).revised(**revision), *arguments)
    return {kind: dcmread(BytesIO(encode(dataset))) for kind, dataset in made.items()}


def assert_valid(results, folder):
    for kind, dataset in results.items():
        dataset.save_as(folder / kind)
        assert iod_errors(folder / kind) == [], kind
    dump = run("dsrdump", "+Pl", "+Pc", folder / "sr")
    assert dump.returncode == 0, dump.stderr
    assert not [line for line in dump.stderr.splitlines() if line.startswith(("E:", "F:"))]
    return dump.stdout


def groups_of(document):
    content = highdicom.sr.srread(BytesIO(encode(document))).content
    return {group.finding_type.meaning: group for group in content.get_image_measurement_groups()[1:]}, content


@pytest.mark.parametrize(
    "tags", [{}, SPARSE, SLOPPY, {"PatientOrientation": ["L", "F"]}], ids=["plain", "sparse", "sloppy", "oriented"]
)
def test_all_four_are_valid_and_in_the_films_study(tags, tmp_path):
    source = film_dataset(**tags)
    results = results_of(dicom_reading(source, ILL))
    assert set(results) == {"sr", "seg", "sc", "pdf"}
    assert "Pneumonia" in assert_valid(results, tmp_path)
    for dataset in results.values():
        assert (dataset.StudyInstanceUID, dataset.PatientID) == (source.StudyInstanceUID, source.get("PatientID", ""))
        assert dataset.Manufacturer == "LungLens"
        assert dataset.ContributingEquipmentSequence[0].ManufacturerModelName == "drawn"
        assert not is_film(encode(dataset))
    assert len({source.SeriesInstanceUID, *(dataset.SeriesInstanceUID for dataset in results.values())}) == 5
    assert (results["sr"].VerificationFlag, results["sr"].PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")


@pytest.mark.parametrize(("character_set", "name"), NAMES.values(), ids=NAMES)
def test_names_survive_in_their_own_character_set(character_set, name, tmp_path):
    results = results_of(dicom_reading(film_dataset(SpecificCharacterSet=character_set, PatientName=name), ILL))
    assert_valid(results, tmp_path)
    assert {str(dataset.PatientName) for dataset in results.values()} == {name}
    assert results["sc"].SpecificCharacterSet == character_set


@pytest.mark.parametrize(("script", "signer"), [("russian", "Dr Nguyễn"), ("japanese", "Dr 37°")])
def test_text_that_outgrows_the_films_character_set_moves_to_utf8(script, signer, tmp_path):
    character_set, name = NAMES[script]
    reading = dicom_reading(film_dataset(SpecificCharacterSet=character_set, PatientName=name), ILL)
    results = results_of(reading, status=Status.FINAL, signature=Signature(signer, NOON))
    assert signer in assert_valid(results, tmp_path)
    assert (results["sr"].SpecificCharacterSet, results["sr"].PatientName) == ("ISO_IR 192", name)


def test_the_real_film_and_model(chest_film, tmp_path):
    results = results_of(read(chest_film))
    assert_valid(results, tmp_path)
    source = dcmread(chest_film, stop_before_pixels=True)
    assert (results["seg"].Rows, results["seg"].Columns) == (source.Rows, source.Columns)


def test_another_library_reads_the_findings_back():
    reading = dicom_reading(film_dataset(), ILL, ["left_upper"])
    groups, content = groups_of(results_of(reading)["sr"])
    calls = {name: group.get_qualitative_evaluations()[0].value.meaning for name, group in groups.items()}
    assert calls == {
        "Abnormal": "Positive",
        "Pneumonia": "Positive",
        "Pulmonary tuberculosis": "Indeterminate",
        "COVID-19": "Not assessed",
        "Aspergillosis": "Not assessed",
    }
    assert groups["Pneumonia"].get_measurements()[0].value == 0.91
    assert groups["COVID-19"].get_measurements() == []
    (site,) = groups["Pneumonia"].finding_sites
    assert (site.value.meaning, site.laterality.meaning) == ("Upper zone of lung", "Left")
    for region in content.get_planar_roi_measurement_groups():
        x, y = region.roi.value[:4].mean(axis=0)
        assert (x / 400, y / 480) == pytest.approx((0.71, 0.25), abs=0.05)


@pytest.mark.parametrize("shape", [(480, 400), (333, 517), (2101, 1733)])
def test_masks_lie_on_the_films_own_pixels(shape):
    source = film_dataset(film(shape))
    reading = dicom_reading(source, {"pneumonia": 0.9}, ["left_upper"])
    masks = highdicom.seg.segread(BytesIO(encode(results_of(reading)["seg"])))
    pixels = masks.get_pixels_by_source_instance([source.SOPInstanceUID])[0]
    (number,) = masks.get_segment_numbers(segment_label="Pneumonia (positive)")
    assert (pixels[..., 0] != reading.lungs).mean() < (0.003 if max(shape) > 1024 else 1e-9)
    assert np.argwhere(pixels[..., number - 1]).mean(axis=0) / shape == pytest.approx((0.25, 0.71), abs=0.05)


def test_the_pdf_is_the_report():
    document = results_of(dicom_reading(film_dataset(), ILL))["pdf"]
    pdf = document.EncapsulatedDocument[: document.EncapsulatedDocumentLength]
    assert "Okafor" in PdfReader(BytesIO(pdf)).pages[0].extract_text()


@pytest.mark.parametrize("shape", [(480, 400), (160, 130)])
def test_a_png_gets_a_study_of_its_own_with_masks_on_the_capture(shape, tmp_path):
    results = results_of(make_reading(ILL, shape=shape))
    assert_valid(results, tmp_path)
    assert len({dataset.StudyInstanceUID for dataset in results.values()}) == 1
    masks, capture = results["seg"], results["sc"]
    referenced = masks.ReferencedSeriesSequence[0].ReferencedInstanceSequence[0]
    assert referenced.ReferencedSOPInstanceUID == capture.SOPInstanceUID
    assert (masks.Rows, masks.Columns) == (capture.Rows, capture.Columns)
    other = results_of(make_reading(ILL, ["left_upper"], shape=shape))
    assert other["sr"].StudyInstanceUID != results["sr"].StudyInstanceUID


@pytest.mark.parametrize("reason", ["lateral", "truncated"])
def test_a_film_that_was_not_read_says_so_and_has_no_finding(reason, tmp_path):
    source = film_dataset()
    results = results_of(dicom_reading(source, reason=reason))
    assert set(results) == {"sr", "sc", "pdf"}
    dump = assert_valid(results, tmp_path)
    assert "not a normal result" in dump and "could not be used" in dump
    assert "Negative" not in dump and "Probability" not in dump
    for dataset in results.values():
        assert "NOT ANALYSED" in dataset.SeriesDescription
        assert dataset.StudyInstanceUID == source.StudyInstanceUID


@pytest.mark.parametrize("data", [b"no image", as_bytes(film_dataset())[:-5000]], ids=["text", "cut"])
def test_a_file_that_cannot_be_decoded(data, tmp_path):
    assert "Failed" in assert_valid(results_of(read(data)), tmp_path)


def test_a_clear_film_names_what_is_not_excluded(tmp_path):
    results = results_of(dicom_reading(film_dataset()))
    assert "pneumothorax" in assert_valid(results, tmp_path)
    assert [segment.SegmentLabel for segment in results["seg"].SegmentSequence] == ["Lungs"]


def test_uids_change_only_with_the_content():
    source = film_dataset()

    def uids(reading):
        return {dataset.SOPInstanceUID for dataset in results_of(reading).values()}

    first = uids(dicom_reading(source, ILL))
    assert first == uids(dicom_reading(source, ILL))
    assert not first & uids(dicom_reading(source, ILL, spo2=85))
    assert not first & uids(dicom_reading(film_dataset(SOPInstanceUID=source.SOPInstanceUID), ILL))


def test_an_edition_is_the_same_bytes_each_time():
    reading, edition = dicom_reading(film_dataset(), ILL), Edition("a", NOON)
    first, second = (dicom_results(reading, report(reading), edition, pdf=b"%PDF") for _ in range(2))
    assert [encode(dataset) for dataset in first.values()] == [encode(dataset) for dataset in second.values()]


def test_a_signed_report_carries_the_clinicians_calls_and_names_its_predecessor(tmp_path):
    reading = dicom_reading(film_dataset(), ILL)
    first = results_of(reading, Edition("a"))
    overruled = reading.with_calls({"pneumonia": Call.NEGATIVE, "aspergillosis": Call.POSITIVE})
    signature = Signature("Dr A\\B ^=" + "é" * 80, NOON)
    revision = {"status": Status.FINAL, "signature": signature, "sections": {"conclusion": "Fungal\tball.\x1b\nRefer."}}
    signed = results_of(overruled, Edition("b", NOON, 1, "a", "St Luke's"), **revision)
    assert "Fungal ball" in assert_valid(signed, tmp_path)
    document = signed["sr"]
    assert (document.VerificationFlag, document.PreliminaryFlag) == ("VERIFIED", "FINAL")
    earlier = document.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert earlier.ReferencedSOPInstanceUID == first["sr"].SOPInstanceUID
    groups, _ = groups_of(document)
    assert groups["Pneumonia"].get_qualitative_evaluations()[0].value.meaning == "Negative"
    assert groups["Aspergillosis"].get_qualitative_evaluations()[0].value.meaning == "Positive"
    assert not any("Pneumonia" in segment.SegmentLabel for segment in signed["seg"].SegmentSequence)
    assert signed["sc"].SeriesNumber > first["sr"].SeriesNumber


def test_a_retraction_withdraws_every_finding(tmp_path):
    revision = {"status": Status.RETRACTED, "signature": Signature("Dr Rao", NOON), "remark": "Wrong patient."}
    results = results_of(dicom_reading(film_dataset(), ILL), Edition("c", NOON, 2, "b"), **revision)
    dump = assert_valid(results, tmp_path)
    assert "Wrong patient." in dump and "neumonia" not in dump
    assert ["RETRACTED" in dataset.SeriesDescription for dataset in results.values()] == [True] * 3
    red, _, blue = np.moveaxis(results["sc"].pixel_array, 2, 0)
    assert np.array_equal(red, blue)


def test_a_finding_that_the_site_taught_gets_a_local_code(tmp_path):
    name = "pleural_effusion_or_empyema"
    reading = dicom_reading(film_dataset(), {name: 0.8}, outputs=OUTPUTS | {name: OUTPUTS["pneumonia"]})
    reading = replace(reading, model=replace(reading.model, name="Modèle\\" * 20))
    assert '99LUNGLENS,"Pleural effusion or empyema"' in assert_valid(results_of(reading), tmp_path)


@given(st.text())
def test_any_text_fits_a_short_value(text):
    value = short(text)
    assert len(value.encode()) <= 64 and not set(value) & set("\\\n\r\t\0\x1b")


def test_the_command_writes_the_files(run_cli, chest_film, tmp_path):
    assert run_cli("read", chest_film, "--dicom", "--fhir", "--out", tmp_path).returncode == 0
    files = sorted(tmp_path.rglob("*.dcm"))
    assert sorted(dcmread(path).Modality for path in files) == ["DOC", "OT", "SEG", "SR"]
    assert [iod_errors(path) for path in files] == [[]] * 4
    (bundle,) = tmp_path.rglob("*fhir*.json")
    assert schema_errors(json.loads(bundle.read_text(encoding="utf-8"))) == []
