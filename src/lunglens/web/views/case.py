"""The case page. Every change answers with the parts of the page that follow from the reading."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from lunglens.explain import Change
from lunglens.findings import Call, Zone
from lunglens.reading import Reading, ReadingError
from lunglens.reading.summary import notes_of
from lunglens.reporting import SUGGESTED_QUESTIONS
from lunglens.web import cases, consultants, patients, queue, reports, worklist
from lunglens.web.access import user_of
from lunglens.web.models import Case, Consultant, Site
from lunglens.web.views.pictures import seen_case
from lunglens.web.views.vitals import form_for

_TABS = (
    ("findings", "Findings"),
    ("patient", "Patient"),
    ("report", "Report"),
    ("chat", "Chat"),
    ("care", "Follow-up"),
)
# As the film is seen: the patient's right is on the left.
_ZONE_GRID = tuple(Zone(f"{side}_{level}") for level in ("upper", "middle", "lower") for side in ("right", "left"))
_SHOWN_CONSULTANTS = 20


def show(request: HttpRequest, number: int) -> HttpResponse:
    case = seen_case(request, number)
    if case.state != Case.State.DONE:
        return render(request, "workstation/case_waiting.html", {"case": case, "queued": worklist.queued()})
    context = _context(request, case)
    reading = context["reading"]
    mapped = [name for name, one in reading.findings.items() if one.probability is not None]
    context |= {
        "tabs": _TABS,
        "vitals": form_for(case.result.facts, reading.record.facts),
        "layers": sorted(mapped, key=lambda name: name != reading.leading_finding),
        "suggestions": SUGGESTED_QUESTIONS,
        "turns": case.chat.all(),
    }
    return render(request, "workstation/case.html", context)


def await_reading(request: HttpRequest, number: int) -> HttpResponse:
    case = seen_case(request, number)
    queue.wait_for(case, 2)
    return HttpResponse(status=204, headers={"HX-Refresh": "true"} if case.state == Case.State.DONE else {})


def onward(request: HttpRequest, number: int) -> HttpResponse:
    following = worklist.next_after(seen_case(request, number))
    return redirect(following or "worklist")


def update(request: HttpRequest, case: Case, **more: Any) -> HttpResponse:
    """The answer to a change."""
    if case.state != Case.State.DONE:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return render(request, "workstation/case_update.html", _context(request, case) | more)


def _context(request: HttpRequest, case: Case) -> dict[str, Any]:
    user, site, reading = user_of(request), Site.current(), cases.reading_of(case)
    versions, others = list(case.reports.defer("pdf", "record")), patients.other_films(case)
    earlier = patients.earlier_film(case, others) if reading.analysed else None
    leading, is_open = reading.leading_finding, case.status == Case.Status.OPEN
    has_map = leading is not None and reading.findings[leading].probability is not None
    place = reading.localisation(leading) if leading and has_map else None
    ranked = consultants.rank(Consultant.objects.all(), reading.guidance.specialty, reading.patient.age, site.place)
    draft = reports.draft(case, reading, site) if case.status != Case.Status.SIGNED else None
    report = draft.report if draft else reports.current(case)
    return {
        "case": case,
        "reading": reading,
        "notes": notes_of(reading),
        "findings": [
            (name, one, reading.model.outputs.get(name))
            for name, one in (*reading.findings.items(), *reading.subtypes.items())
        ],
        "calls": (Call.POSITIVE, Call.UNCERTAIN, Call.NEGATIVE),
        "place": place,
        "zones": [(zone, place.zones[zone], zone in place.involved) for zone in _ZONE_GRID] if place else [],
        "others": others[:10],
        "earlier": earlier,
        "change": _change(reading, earlier),
        "draft": draft,
        "report": report,
        "sections": sorted(report.sections, key=lambda section: section.key != "conclusion"),
        "versions": versions,
        "is_amending": is_open and bool(versions) and versions[0].action != "retracted",
        "may_enter": is_open and user.may_upload,
        "may_report": is_open and user.may_sign,
        "tests": case.confirmations.order_by("id"),
        "untested": cases.untested(case, reading),
        "matches": ranked[:_SHOWN_CONSULTANTS],
    }


def _change(reading: Reading, earlier: Case | None) -> Change | None:
    try:
        return reading.change_since(cases.reading_of(earlier)) if earlier else None
    except ReadingError:
        return None
