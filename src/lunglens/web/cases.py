"""A case's reading: loading it, storing it, and changing what it rests on."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from django.db import transaction

from lunglens.clinical import Urgency, parse_patient
from lunglens.findings import Call, Finding, LungLensError, Outcome, display_name
from lunglens.imaging import load
from lunglens.reading import Reading
from lunglens.web import audit, films, model_files
from lunglens.web.extensions import reading_stored
from lunglens.web.models import Case, Priority, User
from lunglens.web.sandbox import run_aside


class Conflict(LungLensError):
    """The case is not in a state that allows this."""

    status = 409


def film_of(case: Case) -> films.Film:
    return films.Film(case.original, model_files.path_of(case.result.model_file), case.result.framing)


def reading_of(case: Case, image: bool = False) -> Reading:
    """The stored reading. With `image`, a film that a worker has decoded safely is decoded again, with its tags."""
    if case.state != Case.State.DONE:
        raise Conflict("This film has not been read yet.")
    return restore(case, case.result.record, image)


def restore(case: Case, record: Mapping[str, Any], image: bool) -> Reading:
    reading = Reading.from_record(record)
    return Reading.from_record(record, film_of(case).open()) if image and reading.shape else reading


def with_preview(case: Case, reading: Reading) -> Reading:
    """The reading on the stored preview, which is enough to draw on and spares decoding the original."""
    return replace(reading, image=load(case.preview)) if reading.shape else reading


@contextmanager
def locked(case: Case) -> Iterator[Case]:
    """A transaction in which `case` is up to date and nobody else can change it."""
    with transaction.atomic():
        try:
            case.refresh_from_db(from_queryset=Case.objects.select_for_update())
        except Case.DoesNotExist:
            raise Conflict("This case has been deleted.") from None
        yield case


def check_open(case: Case) -> None:
    if case.status == Case.Status.SIGNED:
        raise Conflict("The report is signed. Amend it to make changes.")
    if case.status == Case.Status.CLOSED:
        raise Conflict("The case is closed. Reopen it to make changes.")


def store(case: Case, reading: Reading, cause: str | None) -> None:
    """Keep a reading, and the worklist's view of it. The case must be locked. `cause` is for `reading_stored`."""
    case.result.record, case.result.wording = reading.to_record(), {}
    case.result.save()
    case.outcome, case.severity = reading.outcome.value, str(reading.severity.level)
    case.age, case.sex = reading.patient.age, reading.patient.sex or ""
    case.summary, case.priority = _summary(reading)[:255], _priority(reading)
    case.flagged = "".join(f"|{name}|" for name in reading.flagged)[:255]
    case.awaits_test = bool(untested(case, reading))
    case.revision += 1
    case.save()
    if cause:
        reading_stored.send(Case, case=case, reading=reading, cause=cause)


def _diseases(reading: Reading) -> list[str]:
    """The flagged findings. `abnormal` counts only when nothing more exact is flagged as strongly."""
    named = [name for name in reading.flagged if name != Finding.ABNORMAL]
    return list(reading.flagged) if reading.leading_finding == Finding.ABNORMAL else named


def untested(case: Case, reading: Reading) -> list[str]:
    """The flagged findings that no test has yet confirmed or ruled out."""
    tests = dict(case.confirmations.values_list("finding", "present"))
    explained = {Finding.ABNORMAL} if any(tests.values()) else set()
    return [name for name in _diseases(reading) if name not in tests and name not in explained]


def _summary(reading: Reading) -> str:
    if reading.reason:
        return reading.reason.message
    marks = {
        name: "" if reading.findings[name].call is Call.POSITIVE else " (uncertain)" for name in _diseases(reading)
    }
    names = ", ".join(display_name(name) + mark for name, mark in marks.items())
    return f"Flagged for {names}" if names else "No findings"


def _priority(reading: Reading) -> Priority:
    urgency = reading.guidance.urgency
    if urgency is Urgency.EMERGENCY:
        return Priority.URGENT
    if urgency is Urgency.URGENT:
        return Priority.TODAY
    if reading.outcome is Outcome.FINDINGS:
        return Priority.FINDINGS
    if not reading.analysed:
        return Priority.UNREAD
    return Priority.REVIEW if reading.flagged or urgency is Urgency.SOON else Priority.ROUTINE


def plain_facts(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Facts as people type them, checked and in the form that is stored."""
    return parse_patient(fields).model_dump(mode="json", exclude_defaults=True)


def update_facts(case: Case, fields: Mapping[str, Any], actor: User | str, overwrite: bool = True) -> None:
    """Merge facts about the patient (None or blank removes one), and grade the case again.

    Without `overwrite`, facts that are there already stay.
    """
    with locked(case):
        check_open(case)
        seen, before = (case.revision, case.state == Case.State.DONE), case.result.facts
        record, film = case.result.record, film_of(case)
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    kept = {name: value for name, value in before.items() if name in given or name not in fields}
    facts = plain_facts(kept | plain_facts(given) if overwrite else plain_facts(given) | before)
    if facts == before:
        return
    # A model that reads the notes takes a while, so it runs with no lock held.
    reading = _with_facts(film, record, facts) if seen[1] else None
    with locked(case):
        if seen == (case.revision, case.state == Case.State.DONE):
            case.result.facts = facts
            if reading:
                store(case, reading, "patient")
            else:
                case.result.save()
                case.revision += 1
                case.save()
            changed = [name for name in before | facts if before.get(name) != facts.get(name)]
            audit.record(actor, "changed the patient's facts", case, ", ".join(changed).replace("_", " "))
            return
    update_facts(case, fields, actor, overwrite)


def _with_facts(film: films.Film, record: Mapping[str, Any], facts: Mapping[str, Any]) -> Reading:
    reading = Reading.from_record(record)
    if reading.analysed and reading.model.uses_context:
        return run_aside(partial(films.read_with_facts, film, record, facts))
    return reading.with_patient(facts)


def overrule(case: Case, finding: str, call: Call | None, user: User) -> None:
    """Put the clinician's call in place of the model's, or with None give the model's back."""
    with locked(case):
        check_open(case)
        reading = reading_of(case)
        calls = {name: value for name, value in reading.overruled.items() if name != finding}
        store(case, reading.with_calls(calls | {finding: call} if call else calls), None)
        audit.record(user, "overruled a call" if call else "restored the model's call", case)


def set_closed(case: Case, closed: bool, user: User) -> None:
    """Take a case off the worklist without a report, or put it back."""
    with locked(case):
        if case.state != Case.State.DONE or case.reports.exists():
            raise Conflict("Only a case that has been read and has no signed report can be closed.")
        case.status = Case.Status.CLOSED if closed else Case.Status.OPEN
        case.revision += 1
        case.save()
        audit.record(user, "closed the case" if closed else "reopened the case", case)


def record_test(case: Case, finding: str, present: bool | None, method: str, user: User) -> None:
    """Note what a test showed, or with None withdraw the note. Tests come back late, so a signed case allows it."""
    with locked(case):
        reading = reading_of(case)
        if finding not in reading.findings:
            raise LungLensError(f"There is no such finding. Choose from {', '.join(reading.findings)}.")
        case.confirmations.filter(finding=finding).delete()
        if present is not None:
            case.confirmations.create(finding=finding, present=present, method=method, recorded_by=user.full_name)
        case.awaits_test = bool(untested(case, reading))
        case.save()
        audit.record(user, "withdrew a test result" if present is None else "recorded a test result", case)
