"""Editing, signing and printing a case's report, and the letters made from it."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_POST

from lunglens.web import audit, reports
from lunglens.web.middleware import POLICY
from lunglens.web.models import Consultant, Role
from lunglens.web.views.case import update
from lunglens.web.views.case_changes import acting
from lunglens.web.views.downloads import pdf_response
from lunglens.web.views.pictures import seen_case
from lunglens.web.views.submissions import valid

_RELOAD = {"HX-Refresh": "true"}


class SignForm(forms.Form):
    revision = forms.IntegerField()
    reason = forms.CharField(required=False)


class ReferralForm(forms.Form):
    consultant = forms.IntegerField(required=False)
    message = forms.CharField(max_length=2000, required=False)


@require_POST
def word(request: HttpRequest, number: int) -> HttpResponse:
    case = seen_case(request, number)
    reports.word(case)
    return update(request, case)


@require_POST
def edit(request: HttpRequest, number: int) -> HttpResponse:
    case, user = acting(request, number, Role.CLINICIAN)
    sections = {
        key.removeprefix("section-"): text for key, text in request.POST.dict().items() if key.startswith("section-")
    }
    reports.edit(case, sections, user, request.POST.get("stamp", ""))
    return update(request, case)


@require_POST
def sign(request: HttpRequest, number: int) -> HttpResponse:
    reports.sign(*acting(request, number, Role.CLINICIAN), **valid(SignForm(request.POST)))
    return HttpResponse(headers=_RELOAD)


@require_POST
def amend(request: HttpRequest, number: int) -> HttpResponse:
    reports.begin_amendment(*acting(request, number, Role.CLINICIAN))
    return HttpResponse(headers=_RELOAD)


@require_POST
def cancel_amendment(request: HttpRequest, number: int) -> HttpResponse:
    reports.cancel_amendment(*acting(request, number, Role.CLINICIAN))
    return HttpResponse(headers=_RELOAD)


@require_POST
def retract(request: HttpRequest, number: int) -> HttpResponse:
    reports.retract(*acting(request, number, Role.CLINICIAN), request.POST.get("reason", ""))
    return HttpResponse(headers=_RELOAD)


def pdf(request: HttpRequest, number: int, version: int | None = None) -> HttpResponse:
    return pdf_response(reports.pdf_of(seen_case(request, number, "the report"), version), f"report-{number}")


@xframe_options_sameorigin
def printable(request: HttpRequest, number: int) -> HttpResponse:
    """The case page loads this into a hidden frame, and prints that."""
    page = reports.current(seen_case(request, number, "the report"), picture=True).html
    policy = POLICY.replace("frame-ancestors 'none'", "frame-ancestors 'self'; style-src 'unsafe-inline'")
    return HttpResponse(page, headers={"Content-Security-Policy": policy})


def for_patient(request: HttpRequest, number: int) -> HttpResponse:
    report = reports.current(seen_case(request, number, "the report"), picture=True)
    return pdf_response(report.for_patient().pdf(), f"patient-copy-{number}")


@require_POST
def referral(request: HttpRequest, number: int) -> HttpResponse:
    (case, user), typed = acting(request, number, Role.CLINICIAN), valid(ReferralForm(request.POST))
    address = ""
    if typed["consultant"]:
        to = get_object_or_404(Consultant, pk=typed["consultant"])
        address = ", ".join(filter(None, [to.name, to.specialty, to.organisation, to.place]))
    letter = reports.current(case, picture=True).referral(to=address, message=typed["message"])
    audit.record(user, "wrote a referral letter", case)
    return pdf_response(letter.pdf(), f"referral-{number}")
