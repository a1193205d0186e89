"""What every result object has: the patient and study of its film, a series of its own, and who made it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from io import BytesIO
from typing import Any

from pydicom import Dataset, FileMetaDataset, config, dcmwrite
from pydicom.charset import python_encoding
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import validate_file_meta
from pydicom.multival import MultiValue
from pydicom.uid import ExplicitVRLittleEndian
from pydicom.valuerep import validate_value

from lunglens.exchange.codes import OWN_SCHEME, Term
from lunglens.exchange.identifiers import film_key, stable_uid
from lunglens.exchange.kinds import KINDS
from lunglens.imaging import MAKER
from lunglens.reading import Reading
from lunglens.reporting import Report, Status

SOFTWARE_VERSION = version("lunglens")

_UTF8 = "ISO_IR 192"
_WHOLE_SETS = re.compile(r"ISO_IR \d{3}|GB18030|GBK")
_TEXT_VRS = ("PN", "LO", "SH", "ST", "LT", "UT")
_FIRST_SERIES = 9000
_IDENTITY = ("PatientName", "PatientID", "StudyID", "AccessionNumber", "ReferringPhysicianName")
_DESCRIPTIVE = ("IssuerOfPatientID", "StudyDescription")
_FORMATTED = ("PatientBirthDate", "StudyDate", "StudyTime")
_STATUS_WORDS = {
    Status.PRELIMINARY: "preliminary",
    Status.FINAL: "signed",
    Status.AMENDED: "amended",
    Status.RETRACTED: "RETRACTED",
}


@dataclass(frozen=True)
class Edition:
    """One issue of a film's result. The same `key` gives the same UIDs, so it must change when the content does."""

    key: str = ""
    """By default the model and the report's own text serve."""
    issued: datetime = field(default_factory=lambda: datetime.now().astimezone())
    number: int = 0
    """How many editions came before; viewers sort by it."""
    replaces: str = ""
    """The key of the edition that this one supersedes."""
    organisation: str = ""


@dataclass(frozen=True)
class Subject:
    """A result, and the header of the film that it is about."""

    reading: Reading
    report: Report
    edition: Edition
    source: Dataset
    film: str

    @classmethod
    def of(cls, reading: Reading, report: Report, edition: Edition, source: Dataset | None) -> "Subject":
        if source is None and reading.radiograph:
            source = reading.radiograph.dataset
        return cls(reading, report, edition, _from_header(reading) if source is None else source, film_key(reading))

    @property
    def has_findings(self) -> bool:
        """False for a film that was not read and for a retraction, which carry no finding at all."""
        return self.reading.reason is None and self.report.status is not Status.RETRACTED

    @property
    def study_uid(self) -> str:
        return str(self.source.get("StudyInstanceUID") or stable_uid(self.film, "study"))

    def uid(self, *names: str, key: str = "") -> str:
        return stable_uid(self.film, key or self.edition.key or self.reading.model.digest + self.report.text, *names)


@dataclass(frozen=True)
class Reference:
    """An instance in the same study."""

    sop_class: str
    series: str
    instance: str

    def item(self) -> Dataset:
        return item(ReferencedSOPClassUID=self.sop_class, ReferencedSOPInstanceUID=self.instance)


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def coded(term: Term) -> list[Dataset]:
    """A code sequence of one item."""
    return [item(CodeValue=term.code, CodingSchemeDesignator=term.scheme, CodeMeaning=short(term.meaning))]


def short(text: str) -> str:
    """Text that fits one of DICOM's single-line values: 64 bytes, and no backslash, which separates values."""
    return " ".join(re.sub(r"[\\\x00-\x1f\x7f]", " ", text).split()).encode()[:64].decode(errors="ignore")


def new_instance(subject: Subject, name: str) -> Dataset:
    """The modules that all four kinds share."""
    kind, edition, model = KINDS[name], subject.edition, subject.reading.model
    day, time = f"{edition.issued:%Y%m%d}", f"{edition.issued:%H%M%S}"
    unread = subject.reading.reason and subject.report.status is Status.PRELIMINARY
    state = "NOT ANALYSED" if unread else _STATUS_WORDS[subject.report.status]
    dataset = item(
        SOPClassUID=kind.sop_class,
        SOPInstanceUID=subject.uid(name),
        InstanceNumber=1,
        ContentDate=day,
        ContentTime=time,
        StudyInstanceUID=subject.study_uid,
        Modality=kind.modality,
        SeriesInstanceUID=subject.uid(name, "series"),
        SeriesNumber=_FIRST_SERIES + 10 * edition.number + list(KINDS).index(name) + 1,
        SeriesDescription=f"LungLens {kind.label} ({state})",
        SeriesDate=day,
        SeriesTime=time,
        Manufacturer=MAKER,
        ManufacturerModelName=MAKER,
        DeviceSerialNumber=model.digest[:16],
        SoftwareVersions=SOFTWARE_VERSION,
        CodingSchemeIdentificationSequence=[item(CodingSchemeDesignator=OWN_SCHEME, CodingSchemeName=MAKER)],
        ContributingEquipmentSequence=[
            item(
                PurposeOfReferenceCodeSequence=coded(Term("109102", "DCM", "Processing Equipment")),
                Manufacturer=MAKER,
                ManufacturerModelName=short(model.name),
                SoftwareVersions=[SOFTWARE_VERSION, model.digest],
                ContributionDescription="Decision support by a neural network. Not a certified medical device.",
            )
        ],
    )
    _copy_patient_and_study(subject.source, dataset)
    # A whole file header, because STOW-RS and `save_as` write only what is there.
    dataset.preamble = bytes(128)
    dataset.file_meta = FileMetaDataset(
        item(
            FileMetaInformationGroupLength=0,
            MediaStorageSOPClassUID=dataset.SOPClassUID,
            MediaStorageSOPInstanceUID=dataset.SOPInstanceUID,
            TransferSyntaxUID=ExplicitVRLittleEndian,
        )
    )
    validate_file_meta(dataset.file_meta)
    return dataset


def orientation(subject: Subject) -> list[str]:
    """The film's own Patient Orientation, since results are never turned or mirrored. Blank if it has none."""
    directions = [str(direction) for direction in subject.source.get("PatientOrientation") or ()]
    return directions if len(directions) == 2 and all(re.fullmatch("[APRLHF]{1,3}", d) for d in directions) else []


def set_character_set(dataset: Dataset, source: Dataset) -> None:
    """Keep the film's character set, so that a PACS sees the same bytes for the name, unless the text outgrows it."""
    declared = source.get("SpecificCharacterSet") or ""
    names = list(declared) if isinstance(declared, MultiValue) else [declared]
    letters = _beyond_ascii(element.value for element in dataset.iterall() if element.VR in _TEXT_VRS)
    if len(names) == 1 and _WHOLE_SETS.fullmatch(declared) and declared in python_encoding:
        fits = all(letter.encode(python_encoding[declared], "ignore") for letter in letters)
    else:
        # With code extensions, pydicom writes some letters in a set that was never declared.
        copied = _beyond_ascii(dataset.get(keyword) for keyword in (*_IDENTITY, *_DESCRIPTIVE))
        fits = any(names) and all(name in python_encoding for name in names) and letters <= copied - {"\ufffd"}
    if fits:
        dataset.SpecificCharacterSet = declared
    elif letters:
        dataset.SpecificCharacterSet = _UTF8


def _beyond_ascii(values: Iterable[object]) -> set[str]:
    return {letter for text in map(str, values) if not text.isascii() for letter in text if not letter.isascii()}


def encode(dataset: Dataset) -> bytes:
    """The contents of a `.dcm` file."""
    buffer = BytesIO()
    dcmwrite(buffer, dataset, enforce_file_format=True)
    return buffer.getvalue()


def _copy_patient_and_study(source: Dataset, dataset: Dataset) -> None:
    """What a PACS files by is kept as it is, even if it breaks the standard. Other senseless values are left blank."""
    for keyword in (*_IDENTITY, *_DESCRIPTIVE):
        value = source.get(keyword) or ""
        if value or keyword in _IDENTITY:
            value = [str(part) for part in value] if isinstance(value, MultiValue) else str(value)
            dataset.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    for keyword in _FORMATTED:
        value = re.sub(":" if keyword == "StudyTime" else r"\D", "", str(source.get(keyword) or ""))
        try:
            validate_value(dictionary_VR(keyword), value, config.RAISE)
        except ValueError:
            value = ""
        setattr(dataset, keyword, value)
    sex = str(source.get("PatientSex") or "").upper()[:1]
    dataset.PatientSex = sex if sex in ("M", "F", "O") else ""


def _from_header(reading: Reading) -> Dataset:
    header = reading.header
    return item(
        PatientName=header.patient_name,
        PatientID=header.patient_id,
        PatientBirthDate=(header.birth_date or "").replace("-", ""),
        PatientSex=header.sex,
        StudyDate=(header.study_date or "").replace("-", ""),
        StudyInstanceUID=header.study_uid,
        AccessionNumber=header.accession,
    )
