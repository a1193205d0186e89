import io
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pypdf
import pytest
from hypothesis import given, settings

from benchmarks.report_cases import case
from lunglens.findings import Zone
from lunglens.imaging import Header
from lunglens.reporting import Signature, report
from lunglens.reporting.pdf import _prints
from tests.reading.synthetic import make_reading
from tests.reporting.strategies import readings


def pages(document):
    return pypdf.PdfReader(io.BytesIO(document.pdf())).pages


def squeezed(text):
    return "".join(text.split()).replace("\u200b", "")


def printed(document):
    return squeezed("".join(page.extract_text() for page in pages(document)))


@settings(max_examples=10)
@given(readings(image=True))
def test_a_report_is_one_page_that_holds_every_word(reading):
    written = report(reading)
    (page,) = pages(written)
    assert all(squeezed(section.text) in squeezed(page.extract_text()) for section in written.sections)


@pytest.mark.parametrize("language", ["en", "es"])
def test_the_sickest_patient_still_fits_one_page(language):
    signs = ("hiv", "cough", "haemoptysis", "confusion", "earlier_tuberculosis", "immunocompromised", "pregnant")
    vitals = {"temperature": 34.5, "heart_rate": 140, "breathing_rate": 36, "spo2": 82, "blood_pressure": "80/40"}
    header = Header(patient_name="Okoro^Ada", patient_id="12", birth_date="1950-01-01", study_date="2026-01-01")
    chances = {"pneumonia": 0.9, "tuberculosis": 0.8}
    reading = make_reading(chances, list(Zone), header=header, age=76, urea=12, **vitals, **dict.fromkeys(signs, True))
    assert len(pages(report(reading, language=language))) == 1


def test_the_overlay_is_grey_and_a_reading_without_its_film_still_prints():
    (picture,) = pages(report(case("pneumonia")))[0].images
    assert picture.image.mode == "L"
    assert not pages(report(make_reading({"pneumonia": 0.9}, image=False)))[0].images


def test_typst_markup_in_user_text_is_printed_as_typed():
    hostile = '#panic("x") $x^2$ *b* _i_ ] \\ " // c <l> @r -- #read("page.typ")'
    written = report(case("clear"), details={"Ward": hostile}).revised(
        {"findings": hostile}, "amended", Signature(hostile, datetime(2026, 1, 1)), hostile
    )
    assert printed(written).count(squeezed(hostile)) == 4
    assert printed(written.referral(hostile, hostile)).count(squeezed(hostile)) == 6


@pytest.mark.parametrize("name", ["Иванов", "Nguyễn", "王小明", "김민준", "ሰላም", "สมชาย"])
def test_a_name_in_any_script_is_printed(name):
    if not _prints(name, True) and os.environ.get("CI") != "true":
        pytest.skip("needs the Noto fonts (fonts-noto-core, fonts-noto-cjk)")
    assert name in printed(report(make_reading(header=Header(patient_name=name), image=False)))


def test_a_character_that_no_font_has_is_spelt_out():
    assert "A[U+0378]é" in printed(report(case("clear"), details={"Ward": "A\u0378é"}))


def test_long_text_runs_on_instead_of_being_cut():
    text = " ".join(f"word{number}" for number in range(2000)) + " " + "x" * 300
    written = report(case("pneumonia")).revised({"findings": text})
    assert len(pages(written)) > 1
    assert all(word in printed(written) for word in ("word0", "word1999", "x" * 90, "Conclusion"))


def test_a_retracted_report_is_stamped():
    assert "RETRACTED" in printed(report(case("pneumonia")).revised(status="retracted"))


def test_threads_do_not_mix_patients():
    names = [f"Patient{number}x" for number in range(6)]
    reports = [report(case("clear"), details={"Patient": name}) for name in names]
    with ThreadPoolExecutor(3) as pool:
        assert all(name in text for name, text in zip(names, pool.map(printed, reports), strict=True))
