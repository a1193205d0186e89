"""The pages of the consultants' directory."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from lunglens.findings import LungLensError
from lunglens.web import audit, consultants
from lunglens.web.access import user_of
from lunglens.web.models import Consultant, Role
from lunglens.web.views.paging import page_of
from lunglens.web.views.submissions import posted

_MAX_TABLE_BYTES = 10 << 20


def show(request: HttpRequest) -> HttpResponse:
    return render(request, "workstation/consultants.html", page_of(request, Consultant.objects.all()))


def edit(request: HttpRequest, number: int | None = None) -> HttpResponse:
    user = user_of(request, Role.CLINICIAN)
    consultant = Consultant() if number is None else get_object_or_404(Consultant, pk=number)
    form = consultants.ConsultantForm(posted(request), instance=consultant)
    if number is not None and "remove" in request.POST:
        consultant.delete()
    elif form.is_valid():
        form.save()
    else:
        return render(request, "workstation/consultant.html", {"form": form})
    audit.record(user, "changed the directory", detail=consultant.name)
    return redirect("consultants")


@require_POST
def import_table(request: HttpRequest) -> HttpResponse:
    user, file = user_of(request, Role.CLINICIAN), request.FILES.get("table")
    try:
        if file is None or (file.size or 0) > _MAX_TABLE_BYTES:
            raise LungLensError(f"Choose a table of at most {_MAX_TABLE_BYTES >> 20} MiB.")
        count = consultants.import_directory(file.read(), file.name or "The table")
    except LungLensError as error:
        messages.error(request, f"Nothing was imported. {error}")
    else:
        audit.record(user, "imported a directory", detail=f"{count} rows")
        messages.success(request, f"Consultants imported: {count}.")
    return redirect("consultants")
