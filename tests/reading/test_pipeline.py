import dataclasses
import io
import subprocess
import sys

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lunglens
from lunglens.findings import LungLensError, Zone
from lunglens.imaging import load
from lunglens.imaging.geometry import Geometry
from lunglens.reading import ReadingError, failed, wording
from tests.reading.spotter import save_dicom, save_spotter, spotted


def test_the_default_model_reads_a_chest_and_refuses_a_leg(chest_film, leg_film):
    chest, leg = lunglens.read(chest_film), lunglens.read(leg_film)
    assert chest.outcome == "findings"
    assert chest.lungs.shape == chest.heatmap(chest.leading_finding).shape == (1955, 1841)
    assert 0.1 < chest.lungs.mean() < 0.6
    assert (leg.outcome, leg.reason.code) == ("not_analysed", "not_chest")


def test_every_kind_of_source_gives_the_same_reading(spotter, tmp_path):
    pixels = spotted()
    path, png = save_dicom(tmp_path / "a.dcm", pixels), io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG")
    sources = [path, str(path), path.read_bytes(), pydicom.dcmread(path), png.getvalue(), pixels, Image.open(png)]
    readings = [lunglens.read(source, model=spotter) for source in sources]
    assert np.ptp([reading.analysis.scores["pneumonia"] for reading in readings]) < 0.3
    assert {reading.film.zones for reading in readings} == {frozenset({Zone.RIGHT_LOWER})}
    assert [reading.file for reading in readings[:4]] == [str(path), str(path), "image", str(path)]


@pytest.mark.parametrize(
    ("tags", "code"),
    [
        ({"ViewPosition": "LL"}, "lateral"),
        ({"ViewPosition": "RL"}, "lateral"),
        ({"Modality": "CT"}, "modality"),
        ({"Modality": "MR"}, "modality"),
        ({"Modality": "US"}, "modality"),
    ],
)
def test_tags_refuse_a_film_that_the_pixels_would_pass(spotter, tmp_path, tags, code):
    reading = lunglens.read(save_dicom(tmp_path / "a.dcm", spotted(), **tags), model=spotter)
    assert (reading.outcome, reading.reason.code) == ("not_analysed", code)
    assert {(one.probability, one.call) for one in reading.findings.values()} == {(None, "not_assessed")}


def test_pixels_refuse_a_film_that_the_tags_would_pass(tmp_path):
    path = save_dicom(tmp_path / "a.dcm", spotted(), ViewPosition="PA", BodyPartExamined="CHEST")
    reading = lunglens.read(path, model=save_spotter(tmp_path / "m.lunglens", view=1))
    assert (reading.outcome, reading.reason.code, reading.leading_finding) == ("not_analysed", "lateral", None)
    for ask in (lambda: reading.lungs, lambda: reading.heatmap("pneumonia"), lambda: reading.lime("pneumonia")):
        with pytest.raises(ReadingError, match="not read"):
            ask()


@pytest.mark.parametrize(("part", "noted"), [("CHEST", False), ("THORAX", False), ("", False), ("SKULL", True)])
def test_a_wrong_body_part_tag_does_not_lose_the_reading(spotter, tmp_path, part, noted):
    reading = lunglens.read(save_dicom(tmp_path / "a.dcm", spotted(), BodyPartExamined=part), model=spotter)
    assert reading.outcome == "findings"
    assert (wording.ODD_BODY_PART in reading.notes) == noted


@pytest.mark.parametrize(("turns", "negative"), [(1, False), (2, False), (3, True), (0, True)])
def test_a_turned_or_negative_film_is_put_right_with_a_note_or_refused(chest_film, turns, negative):
    pixels = load(chest_film).preview(400)
    upright = lunglens.read(pixels)
    reading = lunglens.read(np.rot90(255 - pixels if negative else pixels, turns))
    if reading.outcome == "not_analysed":
        assert reading.reason.code in ("orientation", "not_chest", "lateral")
        return
    assert (wording.NEGATIVE_FILM in reading.notes) == negative
    assert any("turned" in note for note in reading.notes) == bool(turns)
    assert (np.rot90(reading.lungs, -turns) == upright.lungs).mean() > 0.98
    for zone, attention in upright.localisation("abnormal").zones.items():
        assert reading.localisation("abnormal").zones[zone].share == pytest.approx(attention.share, abs=0.15)


def test_a_corrected_film_names_the_upright_zone_and_draws_where_it_is_displayed(spotter, monkeypatch):
    upright = spotted()
    prediction = spotter.predict(load(upright))
    shown = np.rot90(255 - upright, -1)
    geometry = Geometry(shown.shape, turns=1, inverted=True)
    monkeypatch.setattr(spotter, "predict", lambda *arguments: dataclasses.replace(prediction, geometry=geometry))
    reading = lunglens.read(shown, model=spotter)
    assert reading.notes == (wording.NEGATIVE_FILM, wording.TURNED_FILM.format(degrees=90))
    assert reading.localisation("pneumonia").involved == {Zone.RIGHT_LOWER}
    assert (shown[reading.heatmap("pneumonia") > 0.9] == 0).mean() > 0.95


@given(st.binary(max_size=300))
def test_any_bytes_give_a_failed_reading_in_which_danger_signs_count(spotter, data):
    reading = lunglens.read(data, model=spotter, spo2=85)
    assert (reading.outcome, reading.severity.level, reading.radiograph) == ("failed", "severe", None)
    assert reading.reason.message


def test_a_cut_file_keeps_the_age_in_its_header(spotter, tmp_path):
    data = save_dicom(tmp_path / "a.dcm", spotted(), PatientAge="003W").read_bytes()
    reading = lunglens.read(data[: len(data) // 2], model=spotter)
    assert reading.outcome == "failed"
    assert reading.patient.age == pytest.approx(21 / 365, abs=0.005)


def test_an_unforeseen_error_is_a_failure_that_quotes_nothing(spotter, monkeypatch):
    def predict(*arguments):
        raise KeyError("Doe^Jane")

    monkeypatch.setattr(spotter, "predict", predict)
    reading = lunglens.read(spotted(), model=spotter, spo2=85)
    assert (reading.outcome, reading.reason.code, reading.severity.level) == ("failed", "error", "severe")
    assert "KeyError" in reading.reason.message and "Doe" not in reading.reason.message


def test_a_failure_needs_no_model():
    reading = failed("a.dcm", "crashed", "The decoder crashed.", lunglens.Patient(spo2=80))
    assert (reading.outcome, reading.severity.level) == ("failed", "severe")


def test_opacity_in_both_lungs_raises_the_severity(spotter):
    well = {"age": 30, "breathing_rate": 16, "spo2": 98, "blood_pressure": "120/80"}
    one = lunglens.read(spotted(), model=spotter, **well)
    both = lunglens.read(spotted(spots=[(0.29, 0.75), (0.71, 0.75)]), model=spotter, **well)
    assert (one.severity.level, both.severity.level) == ("mild", "moderate")


def test_single_facts_win_over_the_patient_and_the_header(spotter, tmp_path):
    path = save_dicom(tmp_path / "a.dcm", spotted(), PatientAge="040Y")
    reading = lunglens.read(path, model=spotter, patient=lunglens.Patient(age=50, spo2=97), age="9m")
    assert (reading.patient.age, reading.patient.spo2) == (pytest.approx(0.75, abs=0.02), 97)
    assert reading.record.conflicts
    assert reading.findings["tuberculosis"].call == "not_assessed"
    with pytest.raises(ReadingError, match="not assessed"):
        reading.heatmap("tuberculosis")


@pytest.mark.parametrize(("facts", "words"), [({"spo2": 140}, "(?i)spo2"), ({"spoo2": 90}, "spoo2")])
def test_a_wrong_patient_fact_raises(spotter, facts, words):
    with pytest.raises(LungLensError, match=words):
        lunglens.read(spotted(), model=spotter, **facts)


def test_a_model_file_is_opened_again_once_it_is_replaced(tmp_path):
    path = save_spotter(tmp_path / "m.lunglens")
    first, second = (lunglens.read(spotted(), model=path) for _ in range(2))
    assert first.model.loaded is second.model.loaded
    save_spotter(path, view=2)
    assert lunglens.read(spotted(), model=path).outcome == "not_analysed"


def test_a_reading_cannot_be_changed(spotter):
    reading = lunglens.read(spotted(), model=spotter)
    with pytest.raises(dataclasses.FrozenInstanceError):
        reading.outcome = "no_findings"
    with pytest.raises(TypeError):
        reading.findings["pneumonia"] = None


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, lunglens; print(*sorted({'numpy', 'pydantic', 'onnxruntime'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_every_public_name_resolves():
    assert all(callable(getattr(lunglens, name)) for name in lunglens.__all__)
    assert not hasattr(lunglens, "diagnose")
