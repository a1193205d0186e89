"""What a file says about the patient and the exposure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Header:
    """Facts from DICOM tags. Whatever is absent, blank or senseless is None.

    `age` is in years, `sex` is "M" or "F", dates are ISO text ("2024-03-01"), `patient_name` is in DICOM's form
    ("Family^Given"), and `pixel_spacing` is the millimetres between rows and between columns.
    """

    age: float | None = None
    sex: str | None = None
    view: str | None = None
    body_part: str | None = None
    modality: str | None = None
    patient_id: str | None = None
    patient_name: str | None = None
    birth_date: str | None = None
    study_date: str | None = None
    study_uid: str | None = None
    instance_uid: str | None = None
    accession: str | None = None
    pixel_spacing: tuple[float, float] | None = None

    @property
    def lateral(self) -> bool:
        """Whether the tags call this a side view. Tags are often wrong, so False proves nothing."""
        return self.view in ("LL", "RL", "LATERAL")
