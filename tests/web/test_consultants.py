import io

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lunglens.tables import TableError
from lunglens.web.consultants import import_directory, rank
from lunglens.web.models import Consultant
from tests.web.test_reports import text_of

DIRECTORY = [
    Consultant(name="skin", specialty="Dermatology", place="Gulu"),
    Consultant(name="chest far", specialty="Pulmonology", place="Kampala", ages="adults"),
    Consultant(name="chest slow", specialty="Chest physician", place="Gulu", wait_days=30),
    Consultant(name="chest quick", specialty="Respiratory medicine", place="GULU", wait_days=2, ages="adults"),
    Consultant(name="chest away", specialty="Respiratory", place="Gulu", available=False),
    Consultant(name="tb", specialty="TB clinic", place="Lira"),
    Consultant(name="child", specialty="Pediatric pulmonology", place="Lira", ages="children"),
]
ROWS = [
    ["Doctor", "Speciality", "Age group", "Town", "Phone", "Available", "Wait (days)"],
    ["Dr Peña", "Chest", "Adults", "León", "007", "No", "3"],
]


def ranked(specialty, age):
    return [match.consultant.name for match in rank(DIRECTORY, specialty, age, "Gulu")]


def test_ranking_by_specialty_age_place_and_availability():
    assert ranked("respiratory medicine", 50)[:4] == ["chest quick", "chest slow", "chest far", "tb"]
    assert ranked("the tuberculosis clinic", 50)[:2] == ["tb", "chest quick"]
    assert ranked("paediatrics", 3)[0] == "child"
    assert ranked("respiratory medicine", 3)[:2] == ["chest slow", "child"]
    assert rank(DIRECTORY[4:5], "respiratory medicine", 50, "")[0].cautions == ("Not taking referrals",)


def workbook():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [["Referral list"], *ROWS]:
        book.active.append(row)
    book.save(buffer)
    return buffer.getvalue()


def delimited(mark, encoding):
    return "\r\n".join(map(mark.join, ROWS)).encode(encoding)


@pytest.mark.parametrize(
    "data",
    [delimited(",", "utf-8-sig"), delimited(";", "utf-8"), delimited("\t", "utf-16"), workbook()],
    ids=["csv", "semicolons", "unicode text", "xlsx"],
)
def test_a_directory_imports_as_people_save_it_and_twice_adds_nobody(db, data):
    for _ in range(2):
        import_directory(data, "list")
    fields = Consultant.objects.values_list("name", "ages", "place", "phone", "available", "wait_days")
    assert list(fields) == [("Dr Peña", "adults", "León", "007", False, 3)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name,town\nA,B", "needs the columns"),
        ("name,specialty,available\nA,B,yes\nC,D,perhaps", "row 3, column 'available'"),
        ("name,specialty\nA,B\n,D", "row 3"),
    ],
)
def test_a_bad_table_is_named_and_imports_nothing(db, text, words):
    with pytest.raises(TableError, match=words):
        import_directory(text.encode(), "list")
    assert not Consultant.objects.exists()


def test_the_directory_starts_empty_and_leads_to_a_letter(browser, make_case):
    assert "The directory is empty" in browser.get("/consultants/").text
    browser.post("/consultants/import", {"table": SimpleUploadedFile("a.csv", b"name,specialty\nDr Skin,Dermatology")})
    browser.post("/consultants/new", {"name": "Dr Koch", "specialty": "Tuberculosis", "ages": "all", "available": "on"})
    case, koch = make_case({"tuberculosis": 0.9}, age=40), Consultant.objects.get(name="Dr Koch")
    assert f'value="{koch.pk}" checked' in browser.get(case.get_absolute_url()).text
    letter = text_of(
        browser.post(
            f"/cases/{case.pk}/referral.pdf", {"consultant": koch.pk, "message": "Three weeks of cough."}
        ).content
    )
    assert "Dr Koch, Tuberculosis" in letter
    assert "Three weeks of cough." in letter


def test_a_consultant_without_an_organisation_has_no_stray_separator(browser, make_case):
    import_directory(b"name,specialty,place,phone\nDr Koch,chest,Kisumu,555", "a.csv")
    assert ">Kisumu · 555<" in browser.get(make_case().get_absolute_url()).text
