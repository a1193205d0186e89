"""The administrator's pages: the site and its model, its data, and the audit trail."""

import tempfile
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from lunglens.findings import LungLensError
from lunglens.reporting import get_writer, languages
from lunglens.web import audit, backup, exports, model_files, patients, worklist
from lunglens.web.access import needs, user_of
from lunglens.web.models import AuditEvent, Confirmation, Role, Site
from lunglens.web.views.downloads import attachment, dated
from lunglens.web.views.paging import page_of
from lunglens.web.views.pictures import seen_case
from lunglens.web.views.submissions import posted, valid
from lunglens.web.views.worklist import chosen_filters

_LANGUAGE_NAMES = {"en": "English", "es": "Español"}


class SiteForm(forms.ModelForm):  # type: ignore[type-arg]
    time_zone = forms.ChoiceField(choices=lambda: [(zone, zone) for zone in sorted(available_timezones() | {"UTC"})])
    language = forms.ChoiceField(
        label="Language of reports", choices=lambda: [(code, _LANGUAGE_NAMES.get(code, code)) for code in languages()]
    )

    class Meta:
        model = Site
        fields = ["name", "place", "time_zone", "language", "writer"]
        labels = {"name": "Hospital or clinic", "place": "Town or district", "writer": "Writer of reports and chat"}
        widgets = {"writer": forms.TextInput({"list": "writers", "placeholder": "built-in"})}
        help_texts = {
            "name": "Printed on reports.",
            "place": "Consultants in the same place rank higher.",
            "writer": "built-in, gpt-neo, a Hugging Face model or its folder, or the address of an OpenAI-compatible "
            "server, which is then sent each reading's facts. A named model is downloaded once, when you save.",
        }

    def clean_writer(self) -> str:
        name = str(self.cleaned_data["writer"])
        try:
            return name if get_writer(name) else ""
        except LungLensError as error:
            raise forms.ValidationError(str(error)) from error
        except ModuleNotFoundError as error:
            raise forms.ValidationError('In the LungLens folder, run pip install ".[llm]", then restart.') from error


class AuditFilters(forms.Form):
    username = forms.CharField(max_length=150, required=False)
    case_number = forms.IntegerField(label="Case", min_value=1, max_value=2**62, required=False)


def site(request: HttpRequest) -> HttpResponse:
    user = user_of(request, Role.ADMINISTRATOR)
    form = SiteForm(posted(request), instance=Site.current())
    if form.is_valid():
        form.instance.save(update_fields=SiteForm.Meta.fields)
        audit.record(user, "changed the site's settings", detail=", ".join(form.changed_data))
        messages.success(request, "The settings are saved.")
        return redirect("site")
    context = {"form": form, "models": model_files.stored_models(), "in_use": form.instance.model_file}
    return render(request, "workstation/site.html", context)


@require_POST
def choose_model(request: HttpRequest) -> HttpResponse:
    user, file = user_of(request, Role.ADMINISTRATOR), request.FILES.get("file")
    try:
        stored = {model.file or "default": model for model in model_files.stored_models()}
        model = model_files.add_model(file.chunks()) if file else stored.get(request.POST.get("model", ""))
        if model is None:
            raise LungLensError("Choose a model file.")
        model_files.use_model(model)
    except LungLensError as error:
        messages.error(request, f"The model is unchanged. {error}")
    else:
        audit.record(user, "chose a model", detail=f"{model.digest[:12]} {model.spec.name}")
        messages.success(request, f"Films are now read with {model.spec.name}. Earlier readings stay as they were.")
    return redirect("site")


@needs(Role.ADMINISTRATOR)
def data(request: HttpRequest) -> HttpResponse:
    context = {"site": Site.current(), "tested": Confirmation.objects.values("case").distinct().count()}
    if search := chosen_filters(request).get("search"):
        audit.saw(user_of(request), "the worklist")
        context |= {"search": search, "found": worklist.select(search=search)[:20]}
    return render(request, "workstation/data.html", context)


@require_POST
def download_backup(request: HttpRequest) -> FileResponse:
    user = user_of(request, Role.ADMINISTRATOR)
    file: Any = tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR)  # noqa: SIM115 (the response closes it)
    try:
        backup.write_backup(file, user)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=dated("backup", "zip"))


def export_confirmed(request: HttpRequest) -> StreamingHttpResponse:
    user, cases = user_of(request, Role.ADMINISTRATOR), worklist.select(**chosen_filters(request, view="all"))
    audit.record(user, "exported confirmed cases", detail="with notes" if "notes" in request.GET else "")
    return attachment(
        exports.confirmed_cases(cases, "notes" in request.GET), "application/zip", dated("confirmed", "zip")
    )


def delete_patient(request: HttpRequest, number: int) -> HttpResponse:
    user, case = user_of(request, Role.ADMINISTRATOR), seen_case(request, number)
    candidates = list(patients.sharing_id(case).order_by("-id"))
    if request.method == "POST":
        chosen = [one for one in candidates if str(one.pk) in request.POST.getlist("case")]
        patients.delete_cases(chosen, user)
        messages.success(request, f"Cases deleted: {len(chosen)}. Older backups, and the PACS, keep their copies.")
        return redirect("data")
    rows = [
        (one, patients.same_patient(case, one)) for place, one in enumerate(candidates) if place < 500 or one == case
    ]
    return render(request, "workstation/delete.html", {"case": case, "rows": rows})


@needs(Role.ADMINISTRATOR)
def trail(request: HttpRequest) -> HttpResponse:
    filters = {name: value for name, value in valid(AuditFilters(request.GET)).items() if value}
    events = AuditEvent.objects.filter(**filters).order_by("-id")
    return render(request, "workstation/audit.html", page_of(request, events) | {"filters": filters})
