"""A report's life: the draft and its edits, then signing, amending and retracting."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from django.utils import timezone

from lunglens.findings import LungLensError
from lunglens.reading import Reading
from lunglens.reporting import Report, Signature, Status, report
from lunglens.reporting.document import one_line
from lunglens.web import audit, cases
from lunglens.web.cases import Conflict
from lunglens.web.extensions import report_issued
from lunglens.web.models import Case, ReportVersion, Site, User

MAX_REASON = 500

_Action = ReportVersion.Action
_STATUS = {"signed": Status.FINAL, "amended": Status.AMENDED, "retracted": Status.RETRACTED}


@dataclass(frozen=True)
class Draft:
    """The report as it would be signed now."""

    report: Report
    standard: Mapping[str, str]
    """Each section in the standard wording, which follows from the reading alone."""
    edited: frozenset[str]
    stale: tuple[str, ...]
    """The titles of edited sections whose facts have changed since. They must be checked before signing."""
    unworded: bool
    """Whether the site's writer has yet to word it."""
    stamp: str
    """Changes whenever an editor's form would be out of date."""


def draft(case: Case, reading: Reading, site: Site) -> Draft:
    plain = report(reading, language=site.language, details=_details(case, site))
    standard, edits = _texts(plain), case.result.edits
    wording = case.result.wording if case.result.wording.get("for") == [site.writer, site.language] else {}
    sections = standard | wording.get("sections", {}) | {key: edit["text"] for key, edit in edits.items()}
    stale = [part.title for part in plain.sections if part.key in edits and edits[part.key]["standard"] != part.text]
    return Draft(
        plain.revised(sections=sections, author=wording.get("author", plain.author)),
        standard,
        frozenset(edits),
        tuple(stale),
        unworded=bool(site.writer and not wording),
        stamp=hashlib.sha256(json.dumps([standard, edits]).encode()).hexdigest(),
    )


def _texts(document: Report) -> dict[str, str]:
    return {section.key: section.text for section in document.sections}


def _details(case: Case, site: Site) -> dict[str, str]:
    typed = {
        "Patient": case.patient_name,
        "Patient ID": case.patient_id,
        "Born": case.birth_date,
        "Study date": case.study_date,
    }
    lines = {"Hospital": site.name, "Case": str(case.pk)} | ({} if case.instance_uid else typed)
    return {label: value for label, value in lines.items() if value}


def word(case: Case) -> None:
    """Have the site's writer word the draft. It may be slow, so its text is dropped if the case changes meanwhile."""
    site, revision, reading = Site.current(), case.revision, cases.reading_of(case)
    if case.status != Case.Status.OPEN or not draft(case, reading, site).unworded:
        return
    worded = report(reading, site.writer, site.language)
    with cases.locked(case):
        if case.revision == revision:
            case.result.wording = {
                "for": [site.writer, site.language],
                "sections": _texts(worded),
                "author": worded.author,
            }
            _save(case)


def edit(case: Case, sections: Mapping[str, str], user: User, stamp: str | None = None) -> None:
    """Set the text of these sections. A blank one returns to the wording that LungLens gave it."""
    with cases.locked(case):
        cases.check_open(case)
        current = draft(case, cases.reading_of(case), Site.current())
        if stamp not in (None, current.stamp):
            raise Conflict("The case changed while you were writing. Copy your text, reload the page and edit again.")
        edits = case.result.edits
        for key, typed in sections.items():
            text = typed.replace("\r\n", "\n").strip()
            if key not in current.standard:
                raise LungLensError(f"There is no such section. Choose from {', '.join(current.standard)}.")
            if not text or (text == current.standard[key].strip() and not case.result.wording):
                edits.pop(key, None)
            elif key in edits or text != current.report.section(key).strip():
                edits[key] = {"text": text, "standard": current.standard[key]}
        current.report.revised({key: edit["text"] for key, edit in edits.items()})  # Refuses what no report may hold.
        _save(case)
        audit.record(user, "edited the report", case)


def _save(case: Case) -> None:
    case.conclusion = one_line(case.result.edits.get("conclusion", {}).get("text", ""))[:255]
    case.result.save()
    case.revision += 1
    case.save()


def standing(case: Case) -> ReportVersion | None:
    """The signed version that is in force, even while an amendment is being drafted."""
    latest = case.reports.defer("pdf").first()
    return None if latest is None or latest.action == _Action.RETRACTED else latest


def sign(case: Case, user: User, revision: int, reason: str = "") -> ReportVersion:
    """Sign the draft as the user saw it at `revision`. If a signed version stands, this amends it."""
    site = Site.current()
    with cases.locked(case):
        cases.check_open(case)
        if case.revision != revision:
            raise Conflict("The case has changed since you saw it. Reload it and read the report again before signing.")
        current = draft(case, cases.reading_of(case), site)
        if current.stale:
            raise Conflict(f"The reading changed after you edited: {', '.join(current.stale)}. Edit the report again.")
        version = ReportVersion(
            action=_Action.AMENDED if standing(case) else _Action.SIGNED,
            record=case.result.record,
            sections=_texts(current.report),
            author=current.report.author[:400],
            language=site.language,
            details=_details(case, site),
        )
    return _issue(case, version, user, reason, revision)


def retract(case: Case, user: User, reason: str) -> ReportVersion:
    """Withdraw the signed version. The case returns to the worklist."""
    with cases.locked(case):
        signed = standing(case)
    if signed is None:
        raise Conflict("There is no signed report to retract.")
    kept = {name: getattr(signed, name) for name in ("record", "sections", "author", "language", "details")}
    version = ReportVersion(action=_Action.RETRACTED, **kept)
    return _issue(case, version, user, reason, case.revision)


def _issue(case: Case, version: ReportVersion, user: User, reason: str, revision: int) -> ReportVersion:
    version.case, version.signer, version.reason = case, user.full_name, " ".join(reason.replace("\0", " ").split())
    if version.action != _Action.SIGNED and not 0 < len(version.reason) <= MAX_REASON:
        raise LungLensError(f"Say why the report is {version.action}, in at most {MAX_REASON} characters.")
    reading = Reading.from_record(version.record)
    # By the time of a retraction the film may have been cropped, and an old map must not lie on a new picture.
    reading = reading if version.action == _Action.RETRACTED else cases.with_preview(case, reading)
    # Typesetting takes too long to hold the lock through.
    version.pdf = as_signed(version, reading).pdf()
    with cases.locked(case):
        if case.revision != revision:
            raise Conflict("The case has just been changed by someone else. Reload it.")
        version.number = case.reports.count() + 1
        version.save()
        case.status = Case.Status.OPEN if version.action == _Action.RETRACTED else Case.Status.SIGNED
        _save(case)
        audit.record(user, f"{version.action} the report", case, f"version {version.number}")
        report_issued.send(ReportVersion, report=version)
    return version


def begin_amendment(case: Case, user: User) -> None:
    with cases.locked(case):
        if case.status != Case.Status.SIGNED:
            raise Conflict("Only a signed report can be amended.")
        case.status = Case.Status.OPEN
        _save(case)
        audit.record(user, "began an amendment", case)


def cancel_amendment(case: Case, user: User) -> None:
    """Go back to the signed text. New facts or calls cannot be dropped in this way, because they may matter."""
    with cases.locked(case):
        signed = standing(case)
        if signed is None or case.state != Case.State.DONE or signed.record != case.result.record:
            raise Conflict("The reading has changed since it was signed. Sign the amendment, or retract the report.")
        standard = draft(case, cases.reading_of(case), Site.current()).standard
        edits = case.result.edits.keys() & signed.sections.keys()
        case.result.edits = {key: {"text": signed.sections[key], "standard": standard[key]} for key in edits}
        case.status = Case.Status.SIGNED
        _save(case)
        audit.record(user, "cancelled an amendment", case)


def as_signed(version: ReportVersion, reading: Reading) -> Report:
    when = timezone.localtime(version.signed_at, ZoneInfo(Site.current().time_zone))
    return report(reading, language=version.language, details=version.details).revised(
        sections=version.sections,
        status=_STATUS[version.action],
        signature=Signature(version.signer, when),
        remark=version.reason,
        author=version.author,
    )


def issued(version: ReportVersion, image: bool = False) -> tuple[Reading, Report]:
    """A version's reading and report, as they were signed."""
    reading = cases.restore(version.case, version.record, image)
    return reading, as_signed(version, reading)


def current(case: Case, picture: bool = False) -> Report:
    """The signed report if the case is signed, and else the draft."""
    reading = cases.reading_of(case)
    reading = cases.with_preview(case, reading) if picture else reading
    signed = standing(case) if case.status == Case.Status.SIGNED else None
    return as_signed(signed, reading) if signed else draft(case, reading, Site.current()).report


def pdf_of(case: Case, number: int | None = None) -> bytes:
    """One version's PDF as it was stored, or else that of the current report."""
    if number is None and case.status != Case.Status.SIGNED:
        return current(case, picture=True).pdf()
    version = (case.reports.all() if number is None else case.reports.filter(number=number)).first()
    if version is None:
        raise Conflict("The report has no such version.")
    return bytes(version.pdf)
