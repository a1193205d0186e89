"""What a user can do to a case, apart from its report."""

from datetime import date
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from lunglens.clinical import PatientError
from lunglens.findings import Call
from lunglens.web import cases, chat, patients, queue
from lunglens.web.access import user_of
from lunglens.web.models import Case, Priority, Role, User
from lunglens.web.views import vitals
from lunglens.web.views.case import update
from lunglens.web.views.pictures import seen_case
from lunglens.web.views.submissions import posted, valid

_EDGES = ("left", "top", "right", "bottom")


class IdentityForm(forms.Form):
    patient_name = forms.CharField(label="Name", max_length=255, required=False)
    patient_id = forms.CharField(label="ID", max_length=128, required=False)
    birth_date = forms.DateField(label="Born", required=False)
    study_date = forms.DateField(label="Film taken", required=False)


class CallForm(forms.Form):
    finding = forms.CharField(max_length=80)
    call = forms.TypedChoiceField(
        choices=[(call, call) for call in Call], coerce=Call, empty_value=None, required=False
    )


class ResultForm(forms.Form):
    finding = forms.CharField(max_length=80)
    result = forms.ChoiceField(choices=[(word, word) for word in ("present", "absent")], required=False)
    method = forms.CharField(max_length=150, required=False)


class FramingForm(forms.Form):
    turns = forms.IntegerField(min_value=0, max_value=3, initial=0, widget=forms.HiddenInput)
    tilt = forms.FloatField(label="Tilt, °", min_value=-45, max_value=45, initial=0)
    left = forms.FloatField(label="Left, %", min_value=0, max_value=100, initial=0)
    top = forms.FloatField(label="Top, %", min_value=0, max_value=100, initial=0)
    right = forms.FloatField(label="Right, %", min_value=0, max_value=100, initial=100)
    bottom = forms.FloatField(label="Bottom, %", min_value=0, max_value=100, initial=100)

    def clean(self) -> dict[str, Any]:
        left, top, right, bottom = (self.cleaned_data.get(edge, 0) for edge in _EDGES)
        if not self.errors and min(right - left, bottom - top) < 5:
            raise forms.ValidationError("The box is too small. Drag it round the whole chest.")
        return self.cleaned_data


def acting(request: HttpRequest, number: int, role: Role) -> tuple[Case, User]:
    user = user_of(request, role)
    return get_object_or_404(Case, pk=number), user


@require_POST
def set_facts(request: HttpRequest, number: int) -> HttpResponse:
    case, user = acting(request, number, Role.RADIOGRAPHER)
    try:
        cases.update_facts(case, vitals.changes(request.POST), user)
    except PatientError as error:
        return render(request, "workstation/case_vitals_state.html", {"fault": error})
    response = update(request, case, seen=vitals.stamp_of(vitals.typed_values(request.POST)))
    if case.result.record["model"]["uses_context"]:
        response["HX-Trigger"] = "maps-changed"
    return response


@require_POST
def identify(request: HttpRequest, number: int) -> HttpResponse:
    case, user = acting(request, number, Role.RADIOGRAPHER)
    typed = valid(IdentityForm(request.POST))
    born: date | None = typed["birth_date"]
    if born:
        # A child's film must not be graded as an adult's because the age was typed in only one place.
        days = ((typed["study_date"] or timezone.localdate(case.received_at)) - born).days
        cases.update_facts(case, {"age": days / 365.25}, user)
    patients.identify(case, user, **{name: str(value or "") for name, value in typed.items()})
    return HttpResponse(headers={"HX-Refresh": "true"})


@require_POST
def overrule(request: HttpRequest, number: int) -> HttpResponse:
    case, user = acting(request, number, Role.CLINICIAN)
    cases.overrule(case, user=user, **valid(CallForm(request.POST)))
    return update(request, case)


@require_POST
def record_test(request: HttpRequest, number: int) -> HttpResponse:
    (case, user), typed = acting(request, number, Role.CLINICIAN), valid(ResultForm(request.POST))
    cases.record_test(
        case, typed["finding"], {"present": True, "absent": False}.get(typed["result"]), typed["method"], user
    )
    return update(request, case)


@require_POST
def ask(request: HttpRequest, number: int) -> HttpResponse:
    turn = chat.ask(seen_case(request, number), request.POST.get("question", ""), user_of(request))
    return render(request, "workstation/case_turn.html", {"turn": turn})


@require_POST
def set_closed(request: HttpRequest, number: int, closed: bool) -> HttpResponse:
    """A radiographer may clear away a film that was not read, unless its patient is ill."""
    case, _ = acting(request, number, Role.RADIOGRAPHER)
    cases.set_closed(
        case, closed, user_of(request, Role.RADIOGRAPHER if case.priority == Priority.UNREAD else Role.CLINICIAN)
    )
    return redirect("worklist") if closed else redirect(case)


@require_POST
def read_again(request: HttpRequest, number: int) -> HttpResponse:
    case, user = acting(request, number, Role.RADIOGRAPHER)
    queue.read_again(case, user)
    queue.wait_for(case, 2)
    return redirect(case)


def crop(request: HttpRequest, number: int) -> HttpResponse:
    user, case = user_of(request, Role.RADIOGRAPHER), seen_case(request, number)
    now = case.result.framing
    form = FramingForm(
        posted(request),
        initial=now | {edge: round(100 * at) for edge, at in zip(_EDGES, now.get("box", ()), strict=False)},
    )
    if not form.is_valid():
        return render(request, "workstation/crop.html", {"case": case, "form": form})
    typed = form.cleaned_data
    queue.read_again(
        case, user, {"turns": typed["turns"], "tilt": typed["tilt"], "box": [typed[edge] / 100 for edge in _EDGES]}
    )
    queue.wait_for(case, 2)
    return redirect(case)
