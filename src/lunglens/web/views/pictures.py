"""A case's film and the layers that the viewer lays on it."""

from dataclasses import replace
from functools import partial

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from lunglens.web import audit, cases, films
from lunglens.web.access import user_of
from lunglens.web.models import Case
from lunglens.web.sandbox import run_aside


def seen_case(request: HttpRequest, number: int, what: str = "the case") -> Case:
    """The case, with the look at it noted in the audit trail."""
    case = get_object_or_404(Case.objects.select_related("result"), pk=number)
    audit.saw(user_of(request), what, case)
    return case


def film(request: HttpRequest, number: int) -> HttpResponse:
    """The stored preview, or with `size` the full film or the photo before it was cropped."""
    case, size = seen_case(request, number), request.GET.get("size")
    if size == "uncropped":
        picture = run_aside(partial(films.picture, replace(cases.film_of(case), framing={}), full=False))
    elif not case.preview.is_file():
        raise Http404
    elif size == "full":
        picture = run_aside(partial(films.picture, cases.film_of(case), full=True))
    else:
        picture = case.preview.read_bytes()
    return HttpResponse(picture, "image/jpeg")


def heat(request: HttpRequest, number: int) -> HttpResponse:
    case, finding = seen_case(request, number), request.GET.get("finding", "")
    reading = cases.reading_of(case)
    if request.GET.get("method") == "lime":
        return HttpResponse(
            run_aside(partial(films.lime_layer, cases.film_of(case), case.result.record, finding)), "image/png"
        )
    return HttpResponse(films.png(reading.heat_layer(finding, 800)), "image/png")


def lungs(request: HttpRequest, number: int) -> HttpResponse:
    return HttpResponse(films.png(cases.reading_of(seen_case(request, number)).lung_layer()), "image/png")


def original(request: HttpRequest, number: int) -> FileResponse:
    case = seen_case(request, number, "the original file")
    suffix = "dcm" if case.instance_uid else case.file_name.rpartition(".")[2].lower()
    name = f"case-{case.pk}.{suffix if suffix in ('dcm', 'jpg', 'jpeg', 'png', 'tif', 'tiff', 'heic') else 'bin'}"
    return FileResponse(
        case.original.open("rb"), as_attachment=True, filename=name, content_type="application/octet-stream"
    )
