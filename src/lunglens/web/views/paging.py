"""Pages of a long list, without counting it."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

PAGE = 50


def page_of(request: HttpRequest, rows: QuerySet[Any]) -> dict[str, Any]:
    """The context of `pager.html`, and `rows`."""
    asked = request.GET.get("page", "")
    number = max(1, int(asked)) if asked.isdecimal() and len(asked) < 9 else 1
    found = list(rows[(number - 1) * PAGE : number * PAGE + 1])
    return {"rows": found[:PAGE], "page": number, "has_more": len(found) > PAGE}
