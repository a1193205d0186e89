"""Reading what a form sent."""

from typing import Any

from django import forms
from django.http import HttpRequest

from lunglens.findings import LungLensError


def posted(request: HttpRequest) -> Any:
    """What a form is bound to: nothing, unless it was sent."""
    return request.POST if request.method == "POST" else None


def valid(form: forms.BaseForm) -> dict[str, Any]:
    """The values of a form that is not shown again, or an error that names its first fault."""
    if form.is_valid():
        return form.cleaned_data
    name, faults = next(iter(form.errors.items()))
    raise LungLensError(f"{form[name].label}: {faults[0]}" if name in form.fields else faults[0])
