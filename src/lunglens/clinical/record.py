"""One patient from several sources, with where each fact came from."""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal, get_args

from lunglens.clinical.fields import FIELD_LABELS, FIELDS, describe, read_input
from lunglens.clinical.patient import Frozen, Patient
from lunglens.clinical.signs import DangerSign
from lunglens.clinical.values import MAX_NOTES

if TYPE_CHECKING:
    from lunglens.imaging import Header

Source = Literal["options", "table", "header", "notes"]
SOURCES: tuple[Source, ...] = get_args(Source)
_CONFLICT = "Conflict in {field}: {kept} ({kept_source}) was used, not {other} ({other_source})."
_IMPOSSIBLE = "An impossible value for {field} ({source}) was not used."
_SET_ASIDE = "The notes give {field} as {value}, which seemed past, planned or someone else's and was not used."
SENTENCES = (_CONFLICT, _IMPOSSIBLE, _SET_ASIDE)


class Fact(Frozen):
    """`phrase` holds the words of the notes from which the value was taken."""

    field: str
    value: bool | float | str | tuple[str, ...]
    source: Source
    phrase: str | None = None

    @property
    def label(self) -> str:
        return FIELD_LABELS[self.field]

    @property
    def text(self) -> str:
        """The value with its unit."""
        return describe(self.field, self.value)


class PatientRecord(Frozen):
    """`facts` has one entry for each known field of `patient` but the notes."""

    patient: Patient
    facts: tuple[Fact, ...] = ()
    conflicts: tuple[str, ...] = ()


def gather(options: Patient | None = None, row: Patient | None = None, header: "Header | None" = None) -> PatientRecord:
    """Take each fact from the options, else the table's row, else the header, else the notes."""
    typed: dict[Source, dict[str, Any]] = {
        "options": options.known() if options else {},
        "table": row.known() if row else {},
        "header": {},
    }
    conflicts = []
    for field, value in {"age": header.age, "sex": header.sex}.items() if header else ():
        try:
            typed["header"] |= read_input(field, value)
        except ValueError:
            conflicts.append(_IMPOSSIBLE.format(field=field, source="header"))
    if not conflicts and not any(typed.values()):
        return _nobody()

    texts = list(dict.fromkeys(fields.pop("notes") for fields in typed.values() if "notes" in fields))
    offered = [Fact(field=f, value=v, source=source) for source, fields in typed.items() for f, v in fields.items()]
    if texts:
        from lunglens.clinical.notes import read_notes

        age = next((fields["age"] for fields in typed.values() if "age" in fields), None)
        noted = read_notes("\n\n".join(texts), age)
        offered += [Fact(field=m.field, value=m.value, source="notes", phrase=m.phrase) for m in noted.mentions]
        conflicts += [_IMPOSSIBLE.format(field=FIELD_LABELS[field], source="notes") for field in noted.impossible]
        conflicts += [
            _SET_ASIDE.format(field=FIELD_LABELS[m.field], value=describe(m.field, m.value))
            for m in noted.set_aside
            if not any(m.field in fields for fields in typed.values())
        ]

    kept: dict[str, Fact] = {}
    for fact in offered:
        first = kept.setdefault(fact.field, fact)
        if fact.field == "danger_signs" and first.value and fact.value:
            kept[fact.field] = _all_signs(first, fact)
        elif not _agree(first, fact):
            conflicts.append(_conflict(first, fact))
    if {"systolic", "diastolic"} <= kept.keys() and _number(kept["diastolic"]) >= _number(kept["systolic"]):
        conflicts.append(_IMPOSSIBLE.format(field=FIELD_LABELS["diastolic"], source=kept.pop("diastolic").source))

    facts = tuple(kept[field] for field in FIELDS if field in kept)
    merged = {fact.field: fact.value for fact in facts} | {"notes": "\n\n".join(texts)[:MAX_NOTES]}
    return PatientRecord(patient=Patient.model_validate(merged), facts=facts, conflicts=tuple(dict.fromkeys(conflicts)))


@cache
def _nobody() -> PatientRecord:
    return PatientRecord(patient=Patient())


def _number(fact: Fact) -> float:
    return fact.value if isinstance(fact.value, float) else 0.0


def _agree(first: Fact, other: Fact) -> bool:
    if first.text == other.text:
        return True
    if first.field != "age":
        return False
    # "1 year" and "20 months" describe one child, and a birthday may have passed since an adult's age was written.
    younger, older = sorted((_number(first), _number(other)))
    return (younger >= 1 and younger == int(older)) or (younger >= 18 and older - younger <= 1)


def _all_signs(first: Fact, other: Fact) -> Fact:
    """Danger signs add up: naming one does not deny another."""
    named = {sign for fact in (first, other) if isinstance(fact.value, tuple) for sign in fact.value}
    signs = tuple(sign.value for sign in DangerSign if sign in named - {DangerSign.UNSPECIFIED}) or first.value
    phrases = dict.fromkeys(filter(None, (first.phrase, other.phrase)))
    return first.model_copy(update={"value": signs, "phrase": "; ".join(phrases) or None})


def _conflict(kept: Fact, other: Fact) -> str:
    return _CONFLICT.format(
        field=kept.label, kept=kept.text, kept_source=kept.source, other=other.text, other_source=other.source
    )
