"""The site's directory of consultants: importing it, and ranking it for a patient."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from django import forms
from django.db import transaction

from lunglens.tables import Row, Table, TableError, is_blank, parse_number, parse_yes_no, read_table
from lunglens.web.models import Consultant
from lunglens.web.patients import folded

MAX_ROWS = 5000
_ADULT_FROM = 18

_SPECIALTIES = {
    "paediatrics": r"pa?ediatr|\bpa?eds\b|child|neonat",
    "emergency": r"emergenc|casualty|\ba ?& ?e\b|urgenc",
    "intensive care": r"intensiv|critical|\b[pn]?icu\b",
    "tuberculosis": r"tubercul|\btb\b|phthisi",
    "respiratory": r"respir|pulmon|pneumo|neumo|chest|lung",
    "infection": r"infect|\bhiv\b",
    "general": r"general med|general phys|intern[ai]|acute med|family|^(general|medicine|physician|gp)$",
}
_NEXT_BEST = {
    "paediatrics": {"general"},
    "emergency": {"intensive care", "general"},
    "intensive care": {"emergency"},
    "tuberculosis": {"respiratory", "infection"},
    "respiratory": {"tuberculosis", "infection", "general"},
    "general": {"respiratory", "infection"},
}
_HEADINGS = {
    "name": ("name", "consultant", "doctor", "full_name"),
    "specialty": ("specialty", "speciality", "specialisation", "specialization", "department"),
    "ages": ("ages", "sees", "age_group", "patients"),
    "organisation": ("organisation", "organization", "hospital", "clinic", "facility"),
    "place": ("place", "town", "city", "district", "location"),
    "phone": ("phone", "telephone", "mobile", "tel", "phone_number"),
    "email": ("email", "e_mail"),
    "available": ("available", "availability", "takes_referrals"),
    "wait_days": ("wait_days", "wait", "usual_wait_in_days"),
}


class ConsultantForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Consultant
        fields = list(_HEADINGS)


@dataclass(frozen=True)
class Match:
    consultant: Consultant
    reasons: tuple[str, ...]
    cautions: tuple[str, ...]


def _fields_of(specialty: str) -> set[str]:
    return {name for name, words in _SPECIALTIES.items() if re.search(words, folded(specialty))}


def rank(consultants: Iterable[Consultant], specialty: str | None, age: float | None, place: str) -> list[Match]:
    """The best first. Those who can take this patient lead; then comes the specialty, the place and the wait."""
    needed = _fields_of(specialty or "")
    related = {other for name in needed for other in _NEXT_BEST.get(name, ())}
    barred = None if age is None else Consultant.Ages.ADULTS if age < _ADULT_FROM else Consultant.Ages.CHILDREN

    def judge(consultant: Consultant) -> tuple[tuple[float, ...], Match]:
        fields = _fields_of(consultant.specialty)
        # A site's own rules may name a specialty that the table above does not know.
        exact = len(fields & needed) or int(folded(consultant.specialty) == folded(specialty or ""))
        near, close = bool(place) and folded(place) == folded(consultant.place), bool(fields & related)
        wrong_age = consultant.ages == barred or (barred == Consultant.Ages.CHILDREN and "paediatrics" in fields)
        reasons = {"The specialty needed": exact, "A related specialty": close and not exact, "Nearby": near}
        cautions = {
            "Another specialty": specialty and not (exact or close),
            "Does not see this age": wrong_age,
            "Not taking referrals": not consultant.available,
        }
        wait = float("inf") if consultant.wait_days is None else consultant.wait_days
        match = Match(consultant, *(tuple(filter(marks.get, marks)) for marks in (reasons, cautions)))
        return (len(match.cautions), -exact, not close and not exact, not near, wait), match

    return [match for _, match in sorted(map(judge, consultants), key=lambda judged: judged[0])]


@transaction.atomic
def import_directory(data: bytes, name: str) -> int:
    """Add a table's rows, all or none. A known name at the same organisation is updated. Returns the rows taken."""
    table = read_table(data, name, expect=[heading for headings in _HEADINGS.values() for heading in headings])
    columns = {
        field: next((one for one in headings if one in table.columns), "") for field, headings in _HEADINGS.items()
    }
    if not (columns["name"] and columns["specialty"]):
        raise TableError(f"{table.name} needs the columns name and specialty.")
    if len(table.rows) > MAX_ROWS:
        raise TableError(f"{table.name} has more than the limit of {MAX_ROWS:,} rows.")
    known = {(folded(one.name), folded(one.organisation)): one for one in Consultant.objects.all()}
    for row in table.rows:
        typed = {field: _cell(table, row, field, column) for field, column in columns.items() if column}
        key = folded(str(typed["name"])), folded(str(typed.get("organisation", "")))
        consultant = known.setdefault(key, Consultant())
        form = ConsultantForm(forms.model_to_dict(consultant) | typed, instance=consultant)
        for field, faults in form.errors.items():
            raise table.error(row, str(faults[0]), columns.get(field) or None)
        form.save()
    return len(table.rows)


def _cell(table: Table, row: Row, field: str, column: str) -> object:
    text = " ".join(row[column].split())
    try:
        if field == "available":
            words = {"available": True, "unavailable": False, "not available": False, "on leave": False}
            return words[text.lower()] if text.lower() in words else parse_yes_no(text) is not False
        if field == "wait_days":
            return parse_number(text.lower().removesuffix("s").removesuffix("day").strip())
        if field == "ages":
            return _ages(text)
    except ValueError as error:
        raise table.error(row, str(error), column) from None
    return "" if field != "name" and is_blank(text) else text


def _ages(text: str) -> str:
    adults, children = "adult" in text.lower(), "paediatrics" in _fields_of(text)
    if adults != children:
        return Consultant.Ages.ADULTS if adults else Consultant.Ages.CHILDREN
    if adults or is_blank(text) or text.lower().split()[0] in ("all", "any", "both"):
        return Consultant.Ages.ALL
    raise ValueError("write adults, children or all")
