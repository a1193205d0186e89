"""Checks over every route, so that a new one is covered from the day it is added."""

import logging
import re

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver

from lunglens.imaging import Header
from lunglens.web import accounts, chat, reports
from lunglens.web.logs import WithoutPatientData
from lunglens.web.models import AuditEvent, Case, Consultant, Role, Site, User

OPEN = {"/health", "/login", "/register", "/api/docs", "/api/openapi.json"}
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
MARKUP = '"><img src=x onerror=alert(1)>{{7*7}}'


def routes(patterns=None, prefix="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def paths(case):
    return sorted({re.sub("<[^>]+>", str(case.pk), route.replace("<int:version>", "1")) for route in routes()})


@pytest.fixture
def signed(make_case, administrator):
    case = make_case(
        {"pneumonia": 0.9}, header=Header(patient_name="Secret^Name", patient_id="SECRET7"), notes="secret"
    )
    reports.sign(case, administrator, case.revision)
    return case


def test_nothing_of_a_patient_is_served_without_login(signed):
    assert len(paths(signed)) > 60
    for path in paths(signed):
        for method in METHODS:
            for headers in ({}, {"HX-Request": "true"}, {"Authorization": "Bearer ll_wrong"}):
                response = Client().generic(method, path, headers=headers)
                assert not response.streaming
                assert not re.search(b"(?i)secret(7|.{0,2}name)", response.content), path
                if response.status_code == 302:
                    assert response.url.startswith("/login?next=")
                elif path not in OPEN:
                    assert response.status_code in (401, 403, 404, 405), (method, path)
    assert Client().get("/api/readings").status_code == 401
    assert set(Client().get("/health").json()) == {"status"}


def test_a_login_does_not_open_the_api_and_a_token_does_not_open_the_pages(browser, api):
    assert browser.get("/api/readings").status_code == 401
    assert api.get("/").status_code == 302


def test_no_page_is_changed_without_its_form_token(signed, administrator):
    client = Client(enforce_csrf_checks=True)
    client.force_login(administrator)
    for path in paths(signed):
        if not path.startswith("/api/"):
            assert client.post(path).status_code == 403, path


def test_a_viewer_can_change_nothing_and_sees_no_administration(make_case, make_user):
    case, viewer = make_case({"pneumonia": 0.9}), make_user(role=Role.VIEWER)
    client = Client(headers={"Authorization": f"Bearer {accounts.issue_token(viewer, 'tests')}"})
    client.force_login(viewer)
    own = re.compile(r"/(account/.*|log(in|out)|register|health|status|worklist.csv|consultants/|api/.*|)$")
    looks = re.compile(r"/cases/\d+/(|wait|next|original|chat|report/(word|print)|(?!referral).*\.\w+)$")
    for path in paths(case):
        if not own.match(path) and not looks.match(path):
            assert client.post(path).status_code in (403, 405), path
        if path.startswith(("/administration", "/hospital")) and "/cases/" not in path:
            assert client.get(path).status_code in (403, 405), path
    body = {
        "revision": case.revision,
        "reason": "x",
        "finding": "pneumonia",
        "call": None,
        "present": True,
        "sections": {},
    }
    for part in ("calls", "confirmations", "report/sign", "report/amend", "report/retract"):
        assert client.post(f"/api/readings/{case.pk}/{part}", body, "application/json").status_code == 403
    assert client.patch(f"/api/readings/{case.pk}/patient", {"age": 3}, "application/json").status_code == 403
    assert Case.objects.get().revision == case.revision


def test_a_radiographer_enters_vital_signs_but_cannot_sign_or_dismiss_a_finding(client, make_case, make_user):
    case, limb = make_case({"pneumonia": 0.9}), make_case(reason="not_chest")
    client.force_login(make_user(role=Role.RADIOGRAPHER))
    assert client.post(f"/cases/{case.pk}/facts", {"spo2": "95"}).status_code == 200
    for part in ("report/sign", "call", "close"):
        assert client.post(f"/cases/{case.pk}/{part}").status_code == 403
    assert client.post(f"/cases/{limb.pk}/close").status_code == 302


def test_markup_stays_text_on_every_page(browser, make_case, administrator):
    User.objects.update(full_name=MARKUP)
    Site.objects.filter(pk=Site.current().pk).update(name=MARKUP, place=MARKUP)
    Consultant.objects.create(name=MARKUP, specialty=MARKUP, organisation=MARKUP, place=MARKUP, phone=MARKUP)
    header = Header(patient_name=MARKUP, patient_id=MARKUP, accession=MARKUP)
    case = make_case({"pneumonia": 0.9}, header=header, name=MARKUP, notes=f"</textarea>{MARKUP} cough")
    administrator.refresh_from_db()
    chat.ask(case, MARKUP, administrator)
    browser.post(f"/cases/{case.pk}/test", {"finding": "pneumonia", "result": "present", "method": MARKUP})
    reports.edit(case, {"conclusion": f"</textarea>{MARKUP}"}, administrator)
    reports.sign(case, administrator, case.revision)
    reports.retract(case, administrator, MARKUP)
    shown = 0
    for path in paths(case):
        response = browser.get(path, {"search": MARKUP, "username": MARKUP})
        assert response.status_code < 500 or path == "/health", path
        if response["Content-Type"].startswith("text/html") and response.status_code == 200:
            assert "<img src=x" not in response.text, path
            assert "default-src 'self'" in response["Content-Security-Policy"]
            assert not re.search(r'(src|href)="(https?:)?//', response.text), path
            shown += "&lt;img src=x" in response.text
        assert response["Cache-Control"] == "no-store"
    assert shown > 10
    assert not AuditEvent.objects.filter(detail__contains="<img").exists()


def test_an_unknown_host_name_is_refused(browser):
    assert browser.get("/", headers={"Host": "rebound.invalid"}).status_code == 400


def test_a_logged_exception_does_not_quote_its_message():
    name = "Okafor"
    try:
        raise ValueError(name)
    except ValueError as error:
        record = logging.LogRecord("x", logging.ERROR, "", 0, "It failed", (), (ValueError, error, error.__traceback__))
    line = WithoutPatientData().format(record)
    assert "ValueError" in line
    assert name not in line
