"""A reading and its report as a FHIR R4 transaction."""

import base64
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from lunglens.exchange import codes
from lunglens.exchange.codes import Term
from lunglens.exchange.identifiers import film_key, stable_uuid
from lunglens.exchange.wording import findings_of, is_located, notice
from lunglens.findings import Call, Zone
from lunglens.model import Assessment
from lunglens.reading import Reading
from lunglens.reporting import Report, Status

_SYSTEM = "urn:lunglens:id"
_TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
_STATUSES = {
    Status.PRELIMINARY: "preliminary",
    Status.FINAL: "final",
    Status.AMENDED: "amended",
    Status.RETRACTED: "entered-in-error",
}
_INTERPRETATIONS = {Call.POSITIVE: "POS", Call.UNCERTAIN: "IND", Call.NEGATIVE: "NEG"}

_Json = dict[str, Any]


def fhir_bundle(
    reading: Reading,
    report: Report,
    *,
    key: str = "",
    patient: str | None = None,
    issued: datetime | None = None,
    pdf: bytes | None = None,
    withdrawn: Iterable[str] = (),
) -> _Json:
    """A DiagnosticReport, an Observation for each finding and a Device for the model. It never makes a Condition.

    Each entry is a conditional update by an identifier that depends only on the film and on `key` (by default, the
    model), so a retry adds nothing and a signed report replaces the preliminary one. `patient` is a reference such as
    "Patient/12"; without it the patient is named by identifier. `withdrawn` names the findings of earlier editions,
    and those that this one lacks are marked as entered in error.
    """
    result = (film_key(reading), key or reading.model.digest)
    device = _entry("Device", ("model", reading.model.digest), _device(reading))
    shared = {
        "status": _STATUSES[report.status],
        "subject": _subject(reading, patient),
        "effectiveDateTime": reading.header.study_date,
        "issued": (issued or datetime.now().astimezone()).isoformat(timespec="seconds"),
        "performer": [{"display": _text(report.signature.name)}] if report.signature else None,
    }
    made_by = {"device": {"reference": device["fullUrl"]}}
    findings = findings_of(reading)
    observations = [
        _entry("Observation", (*result, name), shared | made_by | _observation(reading, report, name, assessment))
        for name, assessment in findings.items()
    ]
    references = [{"reference": entry["fullUrl"]} for entry in observations]
    observations += [
        _entry("Observation", (*result, name), shared | _withdrawal(name)) for name in withdrawn if name not in findings
    ]
    content = shared | _report(reading, report, pdf or report.pdf()) | {"result": references}
    return {
        "resourceType": "Bundle",
        "type": "transaction",
        "entry": [_entry("DiagnosticReport", result, content), *observations, device],
    }


def _entry(kind: str, key: tuple[str, ...], content: _Json) -> _Json:
    """FHIR allows no empty value, so those are dropped."""
    uuid = stable_uuid(kind, *key)
    # Not the URN itself: some servers rewrite every copy of a fullUrl, and a retry would then match nothing.
    identity = {"resourceType": kind, "identifier": [{"system": _SYSTEM, "value": uuid.hex}]}
    return {
        "fullUrl": uuid.urn,
        "resource": identity | {name: value for name, value in content.items() if value},
        "request": {"method": "PUT", "url": f"{kind}?identifier={_SYSTEM}|{uuid.hex}"},
    }


def _subject(reading: Reading, patient: str | None) -> _Json:
    header = reading.header
    subject = {
        "reference": patient,
        "identifier": {"value": header.patient_id} if header.patient_id and not patient else None,
        "display": " ".join((header.patient_name or "").replace("^", " ").split()),
    }
    known = {name: value for name, value in subject.items() if value}
    return known and {"type": "Patient", **known}


def _device(reading: Reading) -> _Json:
    return {
        "manufacturer": "LungLens",
        "deviceName": [{"name": reading.model.name, "type": "model-name"}],
        "version": [{"value": reading.model.digest}],
    }


def _report(reading: Reading, report: Report, pdf: bytes) -> _Json:
    header, conclusion = reading.header, notice(reading, report)
    study = {"identifier": {"system": "urn:dicom:uid", "value": f"urn:oid:{header.study_uid}"}}
    order = {"identifier": {"type": _fixed("v2-0203", "ACSN"), "value": header.accession}}
    return {
        "basedOn": header.accession and [order],
        "category": [_fixed("v2-0074", "RAD")],
        "code": _concept(codes.IMAGING_REPORT) | {"text": "Chest X-ray, read with LungLens"},
        "imagingStudy": header.study_uid and [study],
        "conclusion": _text("\n".join(conclusion)),
        "presentedForm": [
            _attachment("application/pdf", pdf),
            _attachment("text/plain; charset=utf-8", report.text.encode()),
        ],
    }


def _observation(reading: Reading, report: Report, name: str, assessment: Assessment) -> _Json:
    if report.status is Status.RETRACTED:
        return _withdrawal(name)
    content = _about(name) | {"note": assessment.note and [{"text": assessment.note}]}
    if assessment.call is Call.NOT_ASSESSED:
        return content | {"dataAbsentReason": _fixed("data-absent-reason", "not-performed")}
    components = []
    if assessment.probability is not None:
        quantity = {"value": round(assessment.probability, 4), "system": "http://unitsofmeasure.org", "code": "1"}
        components.append({"code": _concept(codes.PROBABILITY), "valueQuantity": quantity})
    if is_located(assessment) and name in reading.findings:
        involved = reading.localisation(name).involved
        components += [_site(zone) for zone in Zone if zone in involved]
    return content | {
        "valueCodeableConcept": _concept(codes.CALLS[assessment.call]),
        "interpretation": [_fixed("v3-ObservationInterpretation", _INTERPRETATIONS[assessment.call])],
        "component": components,
    }


def _withdrawal(name: str) -> _Json:
    return _about(name) | {"status": "entered-in-error"}


def _about(name: str) -> _Json:
    term = codes.finding_term(name)
    return {
        "category": [_fixed("observation-category", "imaging")],
        "code": _concept(term) | {"text": f"{term.meaning}: appearance on chest X-ray"},
    }


def _site(zone: Zone) -> _Json:
    level, _ = codes.zone_terms(zone)
    return {
        "code": _concept(codes.SITE),
        "valueCodeableConcept": _concept(level) | {"text": f"{zone.side} {zone.level} zone"},
    }


def _concept(term: Term) -> _Json:
    return {"coding": [{"system": codes.SYSTEMS[term.scheme], "code": term.code, "display": term.meaning}]}


def _fixed(system: str, code: str) -> _Json:
    return {"coding": [{"system": f"{_TERMINOLOGY}/{system}", "code": code}]}


def _text(text: str) -> str:
    """The schema allows no white space but the plain kinds."""
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def _attachment(media_type: str, data: bytes) -> _Json:
    return {"contentType": media_type, "data": base64.b64encode(data).decode("ascii"), "title": "Chest X-ray report"}
