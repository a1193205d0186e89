"""What holds for every page: a login, no caching, no outside content, local time and plain errors."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from lunglens.findings import LungLensError
from lunglens.web.models import Site

POLICY = "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


def private_pages(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def respond(request: HttpRequest) -> HttpResponse:
        if "%00" in request.META.get("QUERY_STRING", "") or "\0" in request.path:
            return JsonResponse({"detail": "The address holds a null character."}, status=400)
        with timezone.override(Site.current().time_zone):
            response = get_response(request)
        # A shared clinic computer must keep no film or report after its user logs out.
        response.headers.setdefault("Cache-Control", "no-store")
        if response.headers.get("Content-Type") != "application/pdf":
            response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return respond


class LoginRequired(LoginRequiredMiddleware):
    """The API checks tokens itself. A part of a page sends the whole page to the login form."""

    def process_view(self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any) -> Any:
        if request.resolver_match and request.resolver_match.namespace == "api":
            return None
        refusal = super().process_view(request, view_func, view_args, view_kwargs)
        if refusal is not None and "HX-Request" in request.headers:
            back = urlencode({"next": urlsplit(request.headers.get("HX-Current-URL", "/")).path})
            return HttpResponse(status=401, headers={"HX-Redirect": f"{reverse('login')}?{back}"})
        return refusal


class PlainErrors(MiddlewareMixin):
    """Shows the message of a `LungLensError` or a refusal: as a page, or as text for a script to display."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, LungLensError | PermissionDenied):
            return None
        status = 403 if isinstance(error, PermissionDenied) else getattr(error, "status", 400)
        if "HX-Request" in request.headers:
            return HttpResponse(str(error), status=status, content_type="text/plain; charset=utf-8")
        return render(request, "workstation/problem.html", {"message": str(error)}, status=status)
