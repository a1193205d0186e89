"""Who a case belongs to: naming the patient, finding their other films, and deleting them."""

import unicodedata
from collections.abc import Iterable

from django.db import connection
from django.db.models import Q, QuerySet

from lunglens.web import audit, files
from lunglens.web.cases import Conflict, check_open, locked
from lunglens.web.models import Case, User


def folded(text: str) -> str:
    """Text as it is searched: without case, accents or DICOM's carets."""
    letters = unicodedata.normalize("NFKD", text.replace("^", " ").replace(",", " ").casefold())
    return " ".join("".join(letter for letter in letters if not unicodedata.combining(letter)).split())


def label(case: Case, **identifiers: str | None) -> None:
    """Set a case's text columns. Files may hold any bytes at any length, and a database may not."""
    for name, value in identifiers.items():
        text = "".join(
            " " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in (value or "")[:255]
        )
        setattr(case, name, text.strip()[: getattr(Case._meta.get_field(name), "max_length")])  # noqa: B009
    case.search_text = folded(" ".join([case.patient_name, case.patient_id, case.accession, case.file_name]))


def identify(case: Case, user: User, **identifiers: str) -> None:
    """Name the patient of an image that has no tags."""
    with locked(case):
        check_open(case)
        if case.instance_uid:
            raise Conflict("The patient of a DICOM file is named by its tags. Correct them at the source.")
        label(case, **identifiers)
        case.revision += 1
        case.save()
        audit.record(user, "named the patient", case)


def same_patient(case: Case, other: Case) -> bool:
    """Two people may share an ID, so the name and birth date must be known and agree too."""
    ours, theirs = ((one.patient_id, folded(one.patient_name), one.birth_date) for one in (case, other))
    return case.pk == other.pk or (all(ours) and ours == theirs)


def sharing_id(case: Case) -> QuerySet[Case]:
    return Case.objects.filter(Q(patient_id=case.patient_id) if case.patient_id else Q(pk=case.pk))


def other_films(case: Case) -> list[Case]:
    """The same patient's other cases, the latest first."""
    if not (case.patient_name and case.birth_date):
        return []
    candidates = sharing_id(case).filter(birth_date=case.birth_date).exclude(pk=case.pk).order_by("-id")[:200]
    return sorted((other for other in candidates if same_patient(case, other)), key=_taken, reverse=True)


def earlier_film(case: Case, others: Iterable[Case]) -> Case | None:
    """The latest frontal film of an earlier study."""
    for other in others:
        same_study = case.study_uid and other.study_uid == case.study_uid
        was_read = other.state == Case.State.DONE and other.outcome not in ("failed", "not_analysed")
        if was_read and not same_study and _taken(other) < _taken(case):
            return other
    return None


def _taken(case: Case) -> tuple[str, int]:
    return case.study_date or case.received_at.date().isoformat(), case.pk


def delete_cases(cases: Iterable[Case], actor: User | str) -> None:
    """Remove films, readings, reports and whatever else refers to these cases. The audit trail keeps their numbers."""
    for case in cases:
        with files.settling(case), locked(case):
            audit.record(actor, "deleted the case", case)
            case.delete()
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        with connection.cursor() as cursor:
            # Until then, the write-ahead log still holds the rows.
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
