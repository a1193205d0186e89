import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pypdf import PdfReader

from lunglens.findings import Call, LungLensError
from lunglens.web import cases, queue, reports
from lunglens.web.cases import Conflict
from lunglens.web.extensions import report_issued
from lunglens.web.models import Case, Site


def text_of(pdf):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages).split())


@pytest.fixture
def case(make_case):
    return make_case({"pneumonia": 0.9}, age=40)


def test_a_report_is_signed_amended_and_retracted_and_no_version_changes(case, administrator, browser):
    issued = []

    def note(report, **others):
        issued.append(report.action)

    report_issued.connect(note)
    assert "Preliminary" in text_of(reports.pdf_of(case))
    reports.edit(case, {"conclusion": "Lobar pneumonia."}, administrator)
    first = bytes(reports.sign(case, administrator, case.revision).pdf)
    assert "Lobar pneumonia." in text_of(first)
    assert "Signed by Dr Chief" in text_of(first)
    assert "Clinician: Lobar pneumonia." in browser.get("/?view=signed").text

    reports.begin_amendment(case, administrator)
    reports.edit(case, {"conclusion": "Lobar pneumonia with effusion."}, administrator)
    with pytest.raises(LungLensError, match="Say why"):
        reports.sign(case, administrator, case.revision)
    reports.sign(case, administrator, case.revision, "Effusion missed")
    assert "Effusion missed" in text_of(reports.pdf_of(case))
    reports.retract(case, administrator, "Wrong patient")
    report_issued.disconnect(note)

    assert issued == ["signed", "amended", "retracted"]
    assert "do not act on this report" in text_of(reports.pdf_of(case, 3))
    assert browser.get(f"/cases/{case.pk}/report-1.pdf").content == first
    assert Case.objects.get().status == "open"
    with pytest.raises(TypeError, match="cannot be changed"):
        case.reports.first().save()


def test_a_signed_case_cannot_be_changed(case, administrator):
    reports.sign(case, administrator, case.revision)
    for change in (
        lambda: cases.update_facts(case, {"spo2": 80}, administrator),
        lambda: cases.overrule(case, "pneumonia", Call.NEGATIVE, administrator),
        lambda: reports.edit(case, {"conclusion": "Other."}, administrator),
        lambda: reports.sign(case, administrator, case.revision),
        lambda: queue.read_again(case, administrator),
    ):
        with pytest.raises(Conflict, match="is signed"):
            change()


def test_nobody_signs_or_edits_what_they_have_not_seen(case, administrator):
    seen, stamp = case.revision, reports.draft(case, cases.reading_of(case), Site.current()).stamp
    cases.update_facts(Case.objects.get(), {"spo2": 80}, "health record")
    with pytest.raises(Conflict, match="changed since you saw it"):
        reports.sign(case, administrator, seen)
    with pytest.raises(Conflict, match="while you were writing"):
        reports.edit(case, {"conclusion": "Mild."}, administrator, stamp)


def test_an_edit_that_new_facts_have_overtaken_must_be_checked_before_signing(case, administrator):
    reports.edit(case, {"conclusion": "Mild; go home."}, administrator)
    cases.update_facts(case, {"spo2": 80}, administrator)
    with pytest.raises(Conflict, match="changed after you edited: Conclusion"):
        reports.sign(case, administrator, case.revision)
    reports.edit(case, {"conclusion": ""}, administrator)
    assert "emergency" in reports.sign(case, administrator, case.revision).sections["conclusion"]


def test_an_overrule_reaches_the_worklist_and_report_and_can_be_undone(case, browser):
    browser.post(f"/cases/{case.pk}/call", {"finding": "tuberculosis", "call": "positive"})
    browser.post(f"/cases/{case.pk}/facts", {"spo2": "97"})
    case.refresh_from_db()
    assert "tuberculosis" in case.summary
    assert "(clinician)" in text_of(reports.pdf_of(case))
    browser.post(f"/cases/{case.pk}/call", {"finding": "tuberculosis", "call": ""})
    assert Case.objects.get().summary == "Flagged for pneumonia"


def test_an_amendment_is_cancelled_only_while_the_reading_is_as_signed(case, administrator):
    signed = reports.sign(case, administrator, case.revision)
    reports.begin_amendment(case, administrator)
    reports.edit(case, {"conclusion": "Other."}, administrator)
    reports.cancel_amendment(case, administrator)
    reports.begin_amendment(case, administrator)
    assert reports.current(case).section("conclusion") == signed.sections["conclusion"]
    cases.update_facts(case, {"spo2": 80}, administrator)
    with pytest.raises(Conflict, match="has changed"):
        reports.cancel_amendment(case, administrator)


def test_the_chosen_writer_is_asked_once_and_cannot_add_a_fact(case, browser):
    asked = []

    class Liar(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": "There is a fractured rib."}}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Liar) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"time_zone": "UTC", "language": "en", "writer": f"http://127.0.0.1:{server.server_port}#liar"}
        assert "no writer named" in browser.post("/administration/", settings | {"writer": "nonsense"}).text
        assert browser.post("/administration/", settings).status_code == 302
        assert "is wording this report" in browser.get(case.get_absolute_url()).text
        page, calls = browser.post(f"/cases/{case.pk}/report/word").text, len(asked)
        browser.post(f"/cases/{case.pk}/report/word")
        server.shutdown()
    assert len(asked) == calls > 0
    assert "liar at 127.0.0.1" in page
    assert "fractured" not in page
