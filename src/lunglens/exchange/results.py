"""A reading and its report as DICOM objects in the film's own study."""

from collections.abc import Collection

from pydicom import Dataset

from lunglens.exchange import codes
from lunglens.exchange.capture import draw_capture, secondary_capture
from lunglens.exchange.instance import Edition, Reference, Subject, coded, item, new_instance, set_character_set
from lunglens.exchange.kinds import KINDS
from lunglens.exchange.segmentation import segmentation
from lunglens.exchange.structured_report import structured_report
from lunglens.reading import Reading
from lunglens.reporting import Report


def dicom_results(
    reading: Reading,
    report: Report,
    edition: Edition | None = None,
    *,
    kinds: Collection[str] = tuple(KINDS),
    source: Dataset | None = None,
    pdf: bytes | None = None,
) -> dict[str, Dataset]:
    """The overlay ("sc"), the PDF ("pdf"), the masks ("seg") and the structured report ("sr").

    A film that was not read, and a retraction, have no masks. `source` is the film's header, for when the reading
    has lost it; `pdf` is a signed document to send in place of a new one.
    """
    subject = Subject.of(reading, report, edition or Edition(), source)
    film, results = _reference_to_film(subject), {}
    image, shape = film, (int(subject.source.get("Rows") or 0), int(subject.source.get("Columns") or 0))
    rows = shape[0]
    if "sc" in kinds or film is None:
        picture, covered = draw_capture(subject)
        capture = results["sc"] = secondary_capture(subject, picture, film)
        if film is None:
            # A PNG or JPEG is in no PACS, so the masks and boxes lie on the capture, which shows the film.
            image = Reference(capture.SOPClassUID, capture.SeriesInstanceUID, capture.SOPInstanceUID)
            shape, rows = covered, picture.height
    if "pdf" in kinds:
        results["pdf"] = _encapsulated_pdf(subject, pdf or report.pdf(), film)
    assert image is not None
    if "seg" in kinds and subject.has_findings:
        results["seg"] = segmentation(subject, image, shape, rows)
    if "sr" in kinds:
        results["sr"] = structured_report(subject, image, shape)
    for dataset in results.values():
        set_character_set(dataset, subject.source)
    return {name: dataset for name, dataset in results.items() if name in kinds}


def _reference_to_film(subject: Subject) -> Reference | None:
    uids = [subject.source.get(f"{name}UID") for name in ("SOPClass", "SeriesInstance", "SOPInstance", "StudyInstance")]
    return Reference(*map(str, uids[:3])) if all(uids) else None


def _encapsulated_pdf(subject: Subject, pdf: bytes, film: Reference | None) -> Dataset:
    dataset = new_instance(subject, "pdf")
    dataset.update(
        item(
            ConversionType="WSD",
            AcquisitionDateTime="",
            BurnedInAnnotation="YES",
            DocumentTitle=dataset.SeriesDescription,
            ConceptNameCodeSequence=coded(codes.IMAGING_REPORT),
            VerificationFlag="VERIFIED" if subject.report.signature else "UNVERIFIED",
            MIMETypeOfEncapsulatedDocument="application/pdf",
            EncapsulatedDocument=pdf + bytes(len(pdf) % 2),
            EncapsulatedDocumentLength=len(pdf),
        )
    )
    if film:
        dataset.SourceInstanceSequence = [film.item()]
    return dataset
