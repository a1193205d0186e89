"""The settings page, the outbox, and the buttons on a case."""

from pathlib import Path
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from lunglens.findings import LungLensError
from lunglens.web import audit
from lunglens.web.access import needs, user_of
from lunglens.web.hospital import outbox, state
from lunglens.web.hospital.forms import FORMS
from lunglens.web.hospital.models import UNSENT, Delivery, Destination, Link, Sender, Source
from lunglens.web.hospital.overview import overview
from lunglens.web.models import Case, Role

_OUTBOX_ROWS = 200


@needs(Role.ADMINISTRATOR)
@require_safe
def settings_page(request: HttpRequest) -> HttpResponse:
    context = overview() | {"senders": Sender.objects.all()}
    return render(request, "hospital/settings.html", context)


@needs(Role.ADMINISTRATOR)
@require_POST
def set_silent(request: HttpRequest) -> HttpResponse:
    silent = request.POST.get("silent") == "on"
    Link.objects.update_or_create(pk=1, defaults={"silent": silent})
    return _changed(request, f"turned silent mode {'on' if silent else 'off'}")


@needs(Role.ADMINISTRATOR)
def edit(request: HttpRequest, kind: str, pk: int | None = None) -> HttpResponse:
    row = _row(kind, pk)
    form = FORMS[kind](request.POST if request.method == "POST" else None, instance=row)
    if not form.is_valid():
        return render(request, "hospital/form.html", {"form": form, "kind": kind, "pk": pk})
    with transaction.atomic():
        if isinstance(row, Source) and pk and {"url", "folder", "since"} & set(form.changed_data):
            # What was seen at the old place says nothing about the new one.
            row.delete()
            row.polled_on, row.offsets, row.started_at = None, {}, timezone.now()
        form.save()
        if isinstance(row, Destination):
            outbox.retry(row)
    messages.success(request, f"{row.name} is saved.")
    return _changed(request, "changed the hospital link", f"{form.title}: {row.name}")


@needs(Role.ADMINISTRATOR)
@require_POST
def remove(request: HttpRequest, kind: str, pk: int) -> HttpResponse:
    row = _row(kind, pk)
    row.delete()
    messages.success(request, f"{row.name} is removed.")
    return _changed(request, "removed part of the hospital link", f"{FORMS[kind].title}: {row.name}")


@needs(Role.ADMINISTRATOR)
@require_POST
def try_out(request: HttpRequest, kind: str, pk: int) -> HttpResponse:
    from lunglens.exchange import dicomweb, folder
    from lunglens.web.hospital import channels

    row, remark = _row(kind, pk), None
    if isinstance(row, Sender):
        raise Http404
    try:
        if isinstance(row, Destination):
            remark = channels.check(row)
        elif row.kind == Source.Kind.FOLDER:
            folder.check(Path(row.folder))
        else:
            dicomweb.check(channels.endpoint_of(row))
    except LungLensError as error:
        row.note(str(error))
        messages.error(request, f"{row.name} failed the test. {error}")
    else:
        row.note()
        state.changed()
        tell = messages.warning if remark else messages.success
        tell(request, f"{row.name} passed the test. {remark or ''}".strip())
    return redirect("hospital:settings")


@needs(Role.ADMINISTRATOR)
@require_safe
def outbox_page(request: HttpRequest) -> HttpResponse:
    unsent = Delivery.objects.filter(UNSENT).select_related("destination", "edition__report")
    rows = unsent.defer("edition__record", "edition__report__record", "edition__report__pdf").order_by("state", "id")
    context = {"deliveries": rows[:_OUTBOX_ROWS], "total": unsent.count(), "silent": Link.is_silent()}
    return render(request, "hospital/outbox.html", context)


@needs(Role.ADMINISTRATOR)
@require_POST
def retry(request: HttpRequest) -> HttpResponse:
    for destination in Destination.objects.all():
        outbox.retry(destination)
    _changed(request, "retried the outbox")
    return redirect("hospital:outbox")


@needs(Role.CLINICIAN)
@require_POST
def send_case(request: HttpRequest, pk: int, destination: int) -> HttpResponse:
    case, target = get_object_or_404(Case, pk=pk), get_object_or_404(Destination, pk=destination)
    outbox.send_now(case, target)
    audit.record(user_of(request), "had a result sent", case, f"to {target.name}")
    return _panel(request, case)


@needs(Role.RADIOGRAPHER)
@require_POST
def fetch_vital_signs(request: HttpRequest, pk: int) -> HttpResponse:
    case = get_object_or_404(Case, pk=pk)
    outbox.ask_for_vital_signs(case)
    audit.record(user_of(request), "asked for vital signs", case)
    return _panel(request, case)


@require_safe
def case_panel(request: HttpRequest, pk: int) -> HttpResponse:
    return _panel(request, get_object_or_404(Case, pk=pk))


def _panel(request: HttpRequest, case: Case) -> HttpResponse:
    if "HX-Request" not in request.headers:
        return redirect(case)
    # Vital signs that have just come in change the rest of the page too.
    stale = request.GET.get("revision", str(case.revision)) != str(case.revision)
    return render(request, "hospital/case_panel.html", {"case": case, "stale": stale})


def _row(kind: str, pk: int | None) -> Any:
    if kind not in FORMS:
        raise Http404
    model = FORMS[kind]._meta.model
    of_kind = {} if model is Sender else {"kind": kind}
    return model(**of_kind) if pk is None else get_object_or_404(model, pk=pk, **of_kind)


def _changed(request: HttpRequest, action: str, detail: str = "") -> HttpResponse:
    audit.record(user_of(request), action, detail=detail)
    state.changed()
    return redirect("hospital:settings")
