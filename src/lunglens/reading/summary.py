"""A reading as one JSON line, and as one row of a table."""

from collections.abc import Iterable, Mapping
from typing import Any

from lunglens.explain import Localisation
from lunglens.findings import Outcome, Zone
from lunglens.model import Assessment
from lunglens.reading import wording
from lunglens.reading.reading import Reading


def summarise(reading: Reading) -> dict[str, Any]:
    reason = reading.reason
    return {
        "file": reading.file,
        "outcome": reading.outcome.value,
        "reason": reason and {"code": reason.code, "message": reason.message},
        "findings": _calls(reading.findings),
        "severity": reading.severity.model_dump(mode="json", exclude={"sources", "unwell"}),
        "next_action": reading.guidance.next_action,
        "tests": list(reading.guidance.tests),
        "subtypes": _calls(reading.subtypes),
        "localisation": {name: describe_place(reading.localisation(name)) for name in reading.flagged},
        "notes": list(notes_of(reading)),
        "patient": reading.patient.model_dump(mode="json", exclude_defaults=True, exclude={"notes"}),
        "conflicts": list(reading.record.conflicts),
        "modality_weights": dict(reading.modality_weights),
        "model": {"name": reading.model.name, "digest": reading.model.digest},
    }


def notes_of(reading: Reading) -> tuple[str, ...]:
    """What must be said beside the result, wherever it is shown without a report."""
    return (*reading.notes, wording.NOT_EXCLUDED) if reading.outcome is Outcome.NO_FINDINGS else reading.notes


def table_columns(findings: Iterable[str]) -> list[str]:
    """The columns of `table_row`, for a model with these findings and subtypes."""
    calls = [f"{name}_{part}" for name in findings for part in ("probability", "call")]
    place = ["leading_finding", "zones", "extent", "outside_lungs"]
    return ["file", "outcome", "reason", *calls, *place, "severity", "next_action", "notes", "model"]


def table_row(reading: Reading) -> dict[str, Any]:
    """A flat row. A column that does not apply is left out."""
    row: dict[str, Any] = {"file": reading.file, "outcome": reading.outcome.value}
    if reading.reason:
        row["reason"] = f"{reading.reason.code}: {reading.reason.message}"
    for name, assessment in {**reading.findings, **reading.subtypes}.items():
        row |= {f"{name}_probability": assessment.probability, f"{name}_call": assessment.call.value}
    if leading := reading.leading_finding:
        place = describe_place(reading.localisation(leading))
        row |= {"leading_finding": leading, "zones": " ".join(place["zones"]), "extent": place["extent"]}
        row["outside_lungs"] = "yes" if place["outside_lungs"] else "no"
    return row | {
        "severity": str(reading.severity.level),
        "next_action": reading.guidance.next_action,
        "notes": " ".join((*notes_of(reading), *reading.record.conflicts)),
        "model": reading.model.name,
    }


def _calls(assessments: Mapping[str, Assessment]) -> dict[str, Any]:
    return {name: {"probability": one.probability, "call": one.call.value} for name, one in assessments.items()}


def describe_place(place: Localisation) -> dict[str, Any]:
    return {
        "zones": [zone.value for zone in Zone if zone in place.involved],
        "extent": round(place.extent, 3),
        "boxes": [[round(edge, 3) for edge in box] for box in place.boxes],
        "outside_lungs": place.outside_lungs,
        "faint": place.faint,
    }
