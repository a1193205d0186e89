"""The result as a Comprehensive 3D SR that follows TID 1500, the measurement report."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from highdicom import sr
from pydicom import Dataset, Sequence

from lunglens.exchange import codes
from lunglens.exchange.codes import OWN_SCHEME, Term
from lunglens.exchange.identifiers import stable_uid
from lunglens.exchange.instance import SOFTWARE_VERSION, Reference, Subject, item, new_instance, short
from lunglens.exchange.kinds import KINDS
from lunglens.exchange.wording import findings_of, is_located, notice
from lunglens.findings import Call, Zone
from lunglens.imaging import MAKER
from lunglens.model import Assessment
from lunglens.reporting import Status

_CHEST_FILM = Term("399208008", "SCT", "Plain chest X-ray")
_EVALUATIONS = Term("C0034375", "UMLS", "Qualitative Evaluations")
_SUMMARY = Term("55112-7", "LN", "Summary")
_COMMENT = Term("121106", "DCM", "Comment")
_EXTENT = Term("extent", OWN_SCHEME, "Share of lung involved")
_RETRACTED = Term("retracted", OWN_SCHEME, "Retracted")
_SECTIONS = {
    "introduction": Term("121065", "DCM", "Procedure Description"),
    "findings": Term("121071", "DCM", "Finding"),
    "interpretation": Term("121073", "DCM", "Impression"),
    "conclusion": Term("121077", "DCM", "Conclusion"),
}
_Group = sr.MeasurementsAndQualitativeEvaluations | sr.PlanarROIMeasurementsAndQualitativeEvaluations
_CONTAINS = sr.RelationshipTypeValues.CONTAINS


def structured_report(subject: Subject, image: Reference, shape: tuple[int, int]) -> Dataset:
    """`image` is what the boxes lie on, and `shape` the rows and columns of it that the film covers."""
    dataset, report, edition = new_instance(subject, "sr"), subject.report, subject.edition
    dataset.update(_content(subject, image, shape))
    dataset.ReferencedPerformedProcedureStepSequence = []
    dataset.PerformedProcedureCodeSequence = []
    dataset.CompletionFlag = "COMPLETE"
    dataset.PreliminaryFlag = "PRELIMINARY" if report.status is Status.PRELIMINARY else "FINAL"
    dataset.VerificationFlag = "VERIFIED" if report.signature else "UNVERIFIED"
    if report.signature:
        observer = item(
            VerifyingObserverName=short(report.signature.name.replace("^", " ").replace("=", " ")) + "^",
            VerifyingOrganization=short(edition.organisation) or "Not stated",
            VerificationDateTime=f"{report.signature.time:%Y%m%d%H%M%S%z}",
            VerifyingObserverIdentificationCodeSequence=[],
        )
        dataset.VerifyingObserverSequence = [observer]
    dataset.CurrentRequestedProcedureEvidenceSequence = _in_study(subject, image)
    if key := edition.replaces:
        earlier = Reference(KINDS["sr"].sop_class, subject.uid("sr", "series", key=key), subject.uid("sr", key=key))
        dataset.PredecessorDocumentsSequence = _in_study(subject, earlier)
    return dataset


def _content(subject: Subject, image: Reference, shape: tuple[int, int]) -> Dataset:
    model = subject.reading.model
    device = sr.DeviceObserverIdentifyingAttributes(
        stable_uid("model", model.digest), MAKER, MAKER, _plain(model.name), model.digest[:16]
    )
    observer = sr.ObserverContext(_concept(Term("121007", "DCM", "Device")), device)
    groups = [_overall(subject, image), *(_groups(subject, image, shape) if subject.has_findings else ())]
    root: Dataset = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=observer), _concept(_CHEST_FILM), groups
    )[0]
    evaluations = sr.ContainerContentItem(_concept(_EVALUATIONS), False, relationship_type=_CONTAINS)
    evaluations.ContentSequence = Sequence(_evaluations(subject))
    root.ContentSequence.append(evaluations)
    return root


def _evaluations(subject: Subject) -> Iterator[Dataset]:
    yield _text(_SUMMARY, "\n".join(notice(subject.reading, subject.report)))
    for section in subject.report.sections:
        if section.text.strip() and subject.report.status is not Status.RETRACTED:
            yield _text(_SECTIONS.get(section.key, _COMMENT), section.text)


def _overall(subject: Subject, image: Reference) -> _Group:
    """The group for the film as a whole, which every report has."""
    reading = subject.reading
    if subject.report.status is Status.RETRACTED:
        verdicts = {codes.OUTCOME: _RETRACTED}
    else:
        verdicts = {
            codes.OUTCOME: codes.OUTCOMES[reading.outcome],
            codes.SEVERITY: codes.SEVERITIES[reading.severity.level],
        }
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(stable_uid(subject.film), "Whole film"),
        qualitative_evaluations=[sr.QualitativeEvaluation(*map(_concept, verdict)) for verdict in verdicts.items()],
        source_images=[sr.SourceImageForMeasurementGroup(image.sop_class, image.instance)],
    )


def _groups(subject: Subject, image: Reference, shape: tuple[int, int]) -> Iterator[_Group]:
    """One group for each finding, and one for each box around a flagged one."""
    for finding, assessment in findings_of(subject.reading).items():
        term = codes.finding_term(finding)
        located = is_located(assessment) and finding in subject.reading.findings
        place = subject.reading.localisation(finding) if located else None
        measurements = _probability(subject, assessment)
        if place and place.involved and not place.faint:
            percent = sr.CodedConcept("%", "UCUM", "percent")
            measurements.append(sr.Measurement(_concept(_EXTENT), round(100 * place.extent), percent))
        group = sr.MeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(stable_uid(subject.film, finding), _plain(term.meaning)),
            finding_type=_concept(term),
            finding_sites=[_site(zone) for zone in Zone if place and zone in place.involved],
            measurements=measurements,
            qualitative_evaluations=[_result(assessment.call)],
            source_images=[sr.SourceImageForMeasurementGroup(image.sop_class, image.instance)],
        )
        if assessment.note:
            group[0].ContentSequence.append(_text(_COMMENT, assessment.note))
        yield group
        for number, (x, y, width, height) in enumerate(place.boxes if place else (), start=1):
            corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)]
            points = np.clip(corners, 0, 1) * shape[::-1]
            yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
                sr.TrackingIdentifier(subject.uid(finding, str(number)), _plain(f"{term.meaning}, region {number}")),
                sr.ImageRegion("POLYLINE", points, sr.SourceImageForRegion(image.sop_class, image.instance)),
                finding_type=_concept(term),
                qualitative_evaluations=[_result(assessment.call)],
            )


def _probability(subject: Subject, assessment: Assessment) -> list[sr.Measurement]:
    if assessment.probability is None:
        return []
    model = subject.reading.model
    algorithm = sr.AlgorithmIdentification(_plain(model.name), f"{SOFTWARE_VERSION} {model.digest[:16]}")
    no_units = sr.CodedConcept("1", "UCUM", "no units")
    value = round(assessment.probability, 4)
    return [sr.Measurement(_concept(codes.PROBABILITY), value, no_units, algorithm_id=algorithm)]


def _result(call: Call) -> sr.QualitativeEvaluation:
    return sr.QualitativeEvaluation(_concept(codes.RESULT), _concept(codes.CALLS[call]))


def _site(zone: Zone) -> sr.FindingSite:
    level, side = codes.zone_terms(zone)
    return sr.FindingSite(_concept(level), _concept(side))


def _text(name: Term, text: str) -> sr.TextContentItem:
    return sr.TextContentItem(_concept(name), _plain(text), _CONTAINS)


def _plain(text: str) -> str:
    """DICOM ends a line with CR LF, and allows no other control character."""
    lines = ("".join(letter if letter >= " " else " " for letter in line) for line in text.splitlines())
    return "\r\n".join(lines)


@lru_cache(maxsize=256)
def _concept(term: Term) -> sr.CodedConcept:
    return sr.CodedConcept(term.code, term.scheme, short(term.meaning))


def _in_study(subject: Subject, reference: Reference) -> list[Dataset]:
    series = item(SeriesInstanceUID=reference.series, ReferencedSOPSequence=[reference.item()])
    return [item(StudyInstanceUID=subject.study_uid, ReferencedSeriesSequence=[series])]
