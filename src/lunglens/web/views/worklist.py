"""The worklist, its uploads and its export."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from lunglens.findings import Finding, LungLensError
from lunglens.web import audit, exports, model_files, queue, status, uploads, worklist
from lunglens.web.access import user_of
from lunglens.web.models import Role, Site
from lunglens.web.views.downloads import attachment, dated
from lunglens.web.views.paging import page_of
from lunglens.web.views.submissions import valid

_TILES = (
    ("urgent", "bad", "urgent"),
    ("flagged", "warn", "flag"),
    ("unread", "unsure", "unread"),
    ("untested", "plain", "tube"),
)


class Filters(forms.Form):
    view = forms.ChoiceField(choices=[(name, name) for name in worklist.VIEWS], required=False)
    search = forms.CharField(max_length=200, required=False)
    finding = forms.CharField(max_length=80, required=False)
    since = forms.DateField(label="From", required=False)
    until = forms.DateField(label="To", required=False)


class UploadForm(forms.Form):
    paths = forms.JSONField(required=False)
    total = forms.IntegerField(required=False, min_value=0)


def chosen_filters(request: HttpRequest, view: str = "open") -> dict[str, Any]:
    return {"view": view} | {name: value for name, value in valid(Filters(request.GET)).items() if value}


def show(request: HttpRequest) -> HttpResponse:
    filters, queued = chosen_filters(request), worklist.queued()
    audit.saw(user_of(request), "the worklist")
    context = page_of(request, worklist.select(**filters)) | {
        "filters": filters,
        "queued": queued,
        "faults": status.faults(),
        "tiles": [(name, worklist.VIEWS[name].title, worklist.count(name), tone, icon) for name, tone, icon in _TILES],
    }
    if "HX-Request" in request.headers:
        return render(request, "workstation/worklist_update.html", context)
    model = model_files.describe(Site.current().model_file)
    outputs = model.spec.outputs if model else {}
    findings = dict.fromkeys([str(Finding.ABNORMAL), *(name for name in outputs if outputs[name].parent is None)])
    return render(
        request,
        "workstation/worklist.html",
        context | {"views": worklist.VIEWS, "findings": findings, "limits": uploads},
    )


@require_POST
def upload(request: HttpRequest) -> HttpResponse:
    user, files = user_of(request, Role.RADIOGRAPHER), request.FILES.getlist("files")
    sent = valid(UploadForm(request.POST))
    names = sent["paths"] or [file.name for file in files]
    if not files or not isinstance(names, list) or len(names) != len(files):
        raise LungLensError("No file came with the upload.")
    receipt = uploads.receive(user, list(zip(map(str, names), files, strict=True)), "upload", sent["total"] or 0)
    new = sum(one.created for one in receipt.accepted)
    reply = {"accepted": new, "repeated": len(receipt.accepted) - new, "problems": receipt.problems, "case": None}
    if len(receipt.accepted) == 1 and not receipt.problems and (sent["total"] or 1) == 1:
        # One film opens at once, and usually finished.
        queue.wait_for(receipt.accepted[0].case, 3)
        reply["case"] = receipt.accepted[0].case.get_absolute_url()
    return JsonResponse(reply)


def export(request: HttpRequest) -> StreamingHttpResponse:
    table = exports.worklist_table(worklist.select(**chosen_filters(request)))
    audit.record(user_of(request), "exported the worklist")
    return attachment(table, "text/csv; charset=utf-8", dated("worklist", "csv"))
