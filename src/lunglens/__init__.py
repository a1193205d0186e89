"""Read chest X-rays offline: `lunglens.read("film.dcm")` gives a `Reading`, and `lunglens.report` words it."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lunglens.clinical import Patient, PatientTable
    from lunglens.findings import Call, Finding, LungLensError, Outcome, Zone
    from lunglens.model import Model
    from lunglens.reading import Reading, read, read_many
    from lunglens.reporting import Chat, Report, report

__all__ = [
    "Call",
    "Chat",
    "Finding",
    "LungLensError",
    "Model",
    "Outcome",
    "Patient",
    "PatientTable",
    "Reading",
    "Report",
    "Zone",
    "read",
    "read_many",
    "report",
]

# Each name is imported when first used, so that a command loads only what it needs.
_HOMES = {
    "clinical": ("Patient", "PatientTable"),
    "findings": ("Call", "Finding", "LungLensError", "Outcome", "Zone"),
    "model": ("Model",),
    "reading": ("Reading", "read", "read_many"),
    "reporting": ("Chat", "Report", "report"),
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    for package, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{package}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
