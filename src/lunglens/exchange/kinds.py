"""The four DICOM objects that carry a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    label: str
    sop_class: str
    modality: str


# In the order of sending: an object follows those that it refers to, and the one that every viewer shows goes first.
KINDS = {
    "sc": Kind("overlay image", "1.2.840.10008.5.1.4.1.1.7", "OT"),
    "pdf": Kind("PDF report", "1.2.840.10008.5.1.4.1.1.104.1", "DOC"),
    "seg": Kind("segmentation", "1.2.840.10008.5.1.4.1.1.66.4", "SEG"),
    "sr": Kind("structured report", "1.2.840.10008.5.1.4.1.1.88.34", "SR"),
}
