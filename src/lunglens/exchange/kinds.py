"""The four DICOM objects that carry a result."""

from dataclasses import dataclass

from pydicom import uid


@dataclass(frozen=True)
class Kind:
    label: str
    sop_class: uid.UID
    modality: str


# In the order of sending: an object follows those that it refers to, and the one that every viewer shows goes first.
KINDS = {
    "sc": Kind("overlay image", uid.SecondaryCaptureImageStorage, "OT"),
    "pdf": Kind("PDF report", uid.EncapsulatedPDFStorage, "DOC"),
    "seg": Kind("segmentation", uid.SegmentationStorage, "SEG"),
    "sr": Kind("structured report", uid.Comprehensive3DSRStorage, "SR"),
}
