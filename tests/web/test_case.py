import io
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image

from lunglens.imaging import Header, load
from lunglens.model import ModelFile
from lunglens.web import cases, intake, model_files, patients, queue
from lunglens.web.films import png
from lunglens.web.models import Case, Priority, Site
from tests.reading.spotter import save_spotter, spotted

HTMX = {"HX-Request": "true"}


def stamp(page):
    return re.search(r'name="seen" value="([^"]+)"', page)[1]


def test_the_page_shows_probability_evidence_and_what_was_not_assessed(browser, make_case):
    page = browser.get(make_case({"pneumonia": 0.91}).get_absolute_url()).text
    for words in ("91%", "AUC 0.93", "Not assessed", "Right lower<strong>Involved"):
        assert words in page
    assert "are not excluded" in browser.get(make_case().get_absolute_url()).text


@pytest.mark.parametrize("reason", ["lateral", "truncated"])
def test_an_unread_film_never_looks_normal(browser, make_case, reason):
    page = browser.get(make_case(reason=reason).get_absolute_url()).text
    assert "there is no result" in page
    assert "No findings" not in page


def test_vital_signs_change_severity_report_and_priority_at_once(browser, make_case):
    case = make_case({"pneumonia": 0.9})
    page = browser.post(f"/cases/{case.pk}/facts", {"spo2": "0.86", "temperature": "101.3 F", "age": "9 months"}).text
    assert "Severity: severe" in page
    assert "38.5" in page.partition('id="report-text"')[2]
    case.refresh_from_db()
    assert (case.priority, case.age) == (Priority.URGENT, 0.75)


def test_an_impossible_value_is_named_and_changes_nothing(browser, make_case):
    case = make_case(spo2=95)
    for typed, words in [({"spo2": "80", "heart_rate": "900"}, "Heart rate"), ({"notes": "x" * 100_001}, "100,000")]:
        page = browser.post(f"/cases/{case.pk}/facts", typed).text
        assert "Nothing was saved" in page
        assert words in page
    assert cases.reading_of(Case.objects.get()).patient.spo2 == 95


def test_an_old_form_keeps_what_someone_else_entered_and_can_clear_its_own(browser, make_case):
    case = make_case(blood_pressure="120/80", age=4.5)
    seen = stamp(browser.get(case.get_absolute_url()).text)
    cases.update_facts(case, {"spo2": 85, "danger_signs": ["cyanosis"]}, "health record")
    browser.post(
        f"/cases/{case.pk}/facts",
        {"seen": seen, "age": "4 years", "spo2": "", "blood_pressure": "", "heart_rate": "99"},
    )
    facts = Case.objects.get().result.facts
    assert facts == {"age": 4.5, "spo2": 85, "heart_rate": 99, "danger_signs": ["cyanosis"]}


def test_a_birth_date_gives_the_age_and_the_name_reaches_the_report(browser, make_case):
    case = make_case({"tuberculosis": 0.9})
    typed = {"patient_name": "Ada Okafor", "patient_id": "7", "birth_date": "2020-01-01", "study_date": "2024-06-01"}
    browser.post(f"/cases/{case.pk}/identity", typed)
    assert cases.reading_of(Case.objects.get()).findings["tuberculosis"].call == "not_assessed"
    assert "Ada Okafor" in browser.get(f"/cases/{case.pk}/report/print").text


def test_the_earlier_film_needs_the_same_id_name_and_birth_date(browser, make_case):
    def study(day, name="Okafor^Ada", born="1970-01-01", **more):
        return make_case(header=Header(patient_id="7", patient_name=name, birth_date=born, study_date=day), **more)

    now = study("2024-06-01", probabilities={"pneumonia": 0.9})
    earlier = study("2024-01-01", name="OKAFOR^ADA")
    study("2023-01-01"), study("2025-01-01"), study("2024-03-01", reason="lateral")
    study("2024-04-01", name="Other^Person"), study("2024-05-01", born="1980-01-01")
    assert patients.earlier_film(now, patients.other_films(now)) == earlier
    page = browser.get(now.get_absolute_url()).text
    assert f"/cases/{earlier.pk}/film.jpg" in page
    assert "Pneumonia: new" in page
    assert "new in the right lower" in browser.post(f"/cases/{now.pk}/chat", {"question": "Is it worse?"}).text


def test_chat_is_kept_and_limited(browser, make_case):
    case = make_case({"pneumonia": 0.9})
    assert "right lower" in browser.post(f"/cases/{case.pk}/chat", {"question": "Where is it?"}).text
    assert "Where is it?" in browser.get(case.get_absolute_url()).text
    response = browser.post(f"/cases/{case.pk}/chat", {"question": "x" * 4001}, headers=HTMX)
    assert (response.status_code, "4,000" in response.text, case.chat.count()) == (400, True, 1)


def test_layers_and_the_full_film_have_the_films_proportions(browser, drain, films):
    case = intake.accept(films(), "a", "test").case
    drain()
    for part in ("film.jpg", "film.jpg?size=full", "lungs.png", "heat.png?finding=abnormal"):
        picture = Image.open(io.BytesIO(browser.get(f"/cases/{case.pk}/{part}").content))
        assert picture.size == (512, 512)
        assert picture.getbbox()
    assert browser.get(f"/cases/{case.pk}/heat.png?finding=aspergillosis").status_code == 400
    assert (
        browser.post(
            f"/cases/{case.pk}/crop", {"turns": 1, "tilt": 0, "left": 0, "top": 0, "right": 100, "bottom": 100}
        ).status_code
        == 409
    )


def test_a_photo_is_turned_and_cropped_and_its_original_kept(browser, drain, films, monkeypatch):
    monkeypatch.setattr(queue, "wait_for", lambda case, seconds: drain())
    film, photo, buffer = Image.fromarray(load(films()).pixels), Image.new("L", (1024, 640), 230), io.BytesIO()
    photo.paste(film, (0, 128))
    photo.rotate(90, expand=True).save(buffer, "PNG")
    case = intake.accept(buffer.getvalue(), "photo.png", "test").case
    drain()
    browser.post(f"/cases/{case.pk}/crop", {"turns": 1, "tilt": 0, "left": 0, "top": 20, "right": 50, "bottom": 100})
    reading = cases.reading_of(Case.objects.get(), image=True)
    assert reading.outcome == "findings"
    assert (reading.radiograph.pixels == load(film).pixels).all()
    assert case.original.read_bytes() == buffer.getvalue()


def test_a_site_reads_with_its_own_model_and_a_bad_file_changes_nothing(browser, drain, films, tmp_path):
    default = ModelFile.open()
    ModelFile(default.spec.model_copy(update={"name": "ward-7"}), default.parts).save(tmp_path / "own.lunglens")
    before = intake.accept(films(), "a", "dicom").case
    drain()
    for data, words in [((tmp_path / "own.lunglens").read_bytes(), "now read with ward-7"), (b"junk", "is unchanged")]:
        assert words in browser.post("/administration/model", {"file": SimpleUploadedFile("m", data)}, follow=True).text
    after = intake.accept(films(), "a", "dicom").case
    drain()
    assert [cases.reading_of(Case.objects.get(pk=one.pk)).model.name for one in (before, after)] == [
        default.spec.name,
        "ward-7",
    ]
    browser.post("/administration/model", {"model": "default"})
    assert Site.current().model_digest == default.digest


def test_deleting_a_patient_spares_another_who_shares_the_id(browser, make_case, administrator):
    headers = [Header(patient_id="7", patient_name=name, birth_date="1970-01-01") for name in ("A^B", "A^B", "C^D")]
    first, second, other = (make_case({"pneumonia": 0.9}, header=header) for header in headers)
    browser.post(f"/cases/{first.pk}/report/sign", {"revision": first.revision})
    ticked = re.findall(r'value="(\d+)" checked', browser.get(f"/cases/{first.pk}/delete").text)
    browser.post(f"/cases/{first.pk}/delete", {"case": ticked})
    assert list(Case.objects.all()) == [other]
    assert [case.folder.exists() for case in (first, second, other)] == [False, False, True]


def test_new_facts_change_a_fusion_models_result_even_after_the_site_has_moved_on(browser, drain, tmp_path):
    model_files.use_model(model_files.add_model([save_spotter(tmp_path / "m.lunglens", by_age=True).read_bytes()]))
    case = intake.accept(png(Image.fromarray(spotted(spots=()))), "a.png", "test").case
    drain()
    Site.objects.update(model_file="")
    assert Case.objects.get().outcome == "no_findings"
    response = browser.post(f"/cases/{case.pk}/facts", {"age": "110"})
    assert (Case.objects.get().outcome, response["HX-Trigger"]) == ("findings", "maps-changed")


def test_a_lost_model_file_fails_films_visibly_and_leaves_the_pages_open(browser, drain, films):
    Site.objects.filter(pk=Site.current().pk).update(model_file="lost.lunglens")
    intake.accept(films(), "a", "test")
    drain()
    assert cases.reading_of(Case.objects.get()).reason.code == "model"
    assert "model file is missing" in browser.get("/").text
    assert [browser.get(path).status_code for path in ("/status", "/administration/", "/health")] == [200, 200, 503]
