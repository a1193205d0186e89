"""How another Django application, such as the hospital link, joins the workstation."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from django.dispatch import Signal
from django.http import HttpRequest

reading_stored = Signal()
"""Sent inside the transaction that stores a reading, failed ones included, with `case`, `reading` and `cause`.

`cause` is "read" when a worker has read the film, and "patient" when new facts have changed the reading.
"""

report_issued = Signal()
"""Sent inside the transaction that signs, amends or retracts a report, with `report`, the new `ReportVersion`."""


@dataclass(frozen=True)
class ServeOptions:
    """What `lunglens serve` was asked for."""

    host: str = "127.0.0.1"
    port: int = 8000
    dicom_port: int | None = None
    workers: int = 1


@dataclass(frozen=True)
class Extension:
    """Panels are names of templates, included with the page's context (`case` on the case page)."""

    urls: str
    """The module of its URL patterns, which are served under `prefix`."""
    prefix: str
    admin_links: tuple[tuple[str, str], ...] = ()
    """Label and URL name of each page in the administrator's navigation."""
    status_panel: str | None = None
    case_panel: str | None = None
    service: Callable[[ServeOptions], AbstractContextManager[object]] | None = None
    """Entered once the workers run, and left before they stop."""


EXTENSIONS: list[Extension] = []
"""An application appends to this in its `AppConfig.ready`."""


def template_context(request: HttpRequest) -> dict[str, object]:
    return {"extensions": EXTENSIONS}
