import csv
import io
import re
import zipfile
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from lunglens.datasets import load_dataset
from lunglens.imaging import Header
from lunglens.web import cases, intake, patients, reports, status, worklist
from lunglens.web.models import Case


def listed(browser, **filters):
    return [int(number) for number in re.findall(r'id="case-(\d+)"', browser.get("/", filters).text)]


def test_the_ill_come_first_and_the_unread_before_the_clear(browser, make_case):
    ill_and_clear, clear = make_case(spo2=85), make_case()
    failed, flagged = make_case(reason="truncated"), make_case({"tuberculosis": 0.9})
    waiting = intake.accept(b"x", "a", "test").case
    assert listed(browser) == [case.pk for case in (ill_and_clear, flagged, failed, waiting, clear)]
    assert listed(browser, view="unread") == [failed.pk]
    assert listed(browser, finding="tuberculosis") == [flagged.pk]
    assert "Reading: 1 to go" in browser.get("/", headers={"HX-Request": "true"}).text
    assert browser.get(f"/cases/{failed.pk}/next").url == clear.get_absolute_url()


def test_search_ignores_case_accents_and_order_and_finds_signed_cases(browser, make_case, administrator):
    case, other = make_case(header=Header(patient_name="MÜLLER^José", patient_id="A_17")), make_case(name="a417.png")
    reports.sign(case, administrator, case.revision)
    assert listed(browser) == [other.pk]
    for search in ("jose muller", "Müller, José", "a_17", f"#{case.pk}"):
        assert listed(browser, search=search) == [case.pk]
    assert listed(browser, search="%") == []


def test_dates_and_pages(browser, make_case):
    Case.objects.bulk_create(Case(key=str(index)) for index in range(51))
    Case.objects.filter(key="0").update(received_at=timezone.now() - timedelta(days=9))
    assert (len(listed(browser)), len(listed(browser, page=2))) == (50, 1)
    assert len(listed(browser, until=timezone.localdate() - timedelta(days=2), since="0001-01-01")) == 1


@pytest.mark.parametrize("view", ["open", "urgent", "untested"])
def test_the_lists_are_read_off_an_index_without_sorting(db, view):
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET LOCAL enable_sort = off")
    plan = worklist.select(view)[:50].explain()
    assert "case_" in plan
    assert not re.search("TEMP B-TREE|Sort", plan)


def test_the_export_keeps_formulas_as_text(browser, make_case):
    make_case(header=Header(patient_name="=cmd|'/c calc'!A1", patient_id="@SUM(A1)"), name="+1+1.png", age=40)
    text = b"".join(browser.get("/worklist.csv").streaming_content).decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert [row[column][0] for column in ("patient_name", "patient_id", "file_name")] == ["'"] * 3
    assert (row["outcome"], float(row["age"])) == ("no_findings", 40)


def test_a_flagged_patient_awaits_a_test_until_each_finding_has_one(browser, make_case, administrator):
    case, _ = make_case({"tuberculosis": 0.9, "pneumonia": 0.8}), make_case()
    reports.sign(case, administrator, case.revision)
    for finding in ("pneumonia", "tuberculosis"):
        assert listed(browser, view="untested") == [case.pk]
        browser.post(f"/cases/{case.pk}/test", {"finding": finding, "result": "absent", "method": "Culture"})
    assert listed(browser, view="untested") == []
    browser.post(f"/cases/{case.pk}/test", {"finding": "tuberculosis"})
    assert listed(browser, view="untested") == [case.pk]


def test_confirmed_cases_load_as_a_data_set_with_blanks_for_the_untested(browser, make_case, administrator, tmp_path):
    header = Header(patient_name="Okafor^Ada", patient_id="HOSP123")
    tested, _ = (make_case({"tuberculosis": 0.9}, header=header, notes="Okafor coughs", age=40) for _ in range(2))
    make_case(), make_case(reason="lateral")
    cases.record_test(tested, "tuberculosis", True, "Culture", administrator)
    cases.record_test(tested, "covid19", False, "PCR", administrator)
    data = b"".join(browser.get("/administration/confirmed.zip").streaming_content)
    zipfile.ZipFile(io.BytesIO(data)).extractall(tmp_path / "export")
    manifest = tmp_path / "export" / "manifest.csv"
    assert not re.search("Okafor|HOSP123", manifest.read_text(encoding="utf-8"))
    table = load_dataset(manifest).table
    assert table["tuberculosis"].fillna(-1).tolist() == [1, -1, -1]
    assert table["covid19"].fillna(-1).tolist() == [0, -1, -1]
    assert table["patient"][0] == table["patient"][1] != table["patient"][2]
    assert len(list(manifest.parent.glob("images/*"))) == 3


def test_the_flag_rate_leaves_out_films_that_were_not_read(browser, make_case):
    make_case({"pneumonia": 0.9}), make_case(), make_case(reason="lateral")
    Case.objects.filter(pk=make_case().pk).update(received_at=timezone.now() - timedelta(weeks=1))
    assert [(week.read, week.percent) for week in status.flag_rate()[-2:]] == [(1, 0), (2, 50)]
    assert "1 of 2." in browser.get("/status").text


@given(st.text(st.characters(), max_size=300))
def test_any_tag_becomes_text_that_a_database_holds(text):
    case = Case()
    patients.label(case, patient_name=text, patient_id=text)
    assert len(case.patient_id) <= 128
    assert b"\0" not in (case.title + case.search_text).encode()
