"""Which of the objects that a hospital routes here are films to read."""

from pydicom import uid

from lunglens.imaging import MAKER, tags
from lunglens.imaging.formats import HEAD_BYTES, Format, identify

RADIOGRAPH_CLASSES = frozenset(
    {
        uid.ComputedRadiographyImageStorage,
        uid.DigitalXRayImageStorageForPresentation,
        uid.DigitalXRayImageStorageForProcessing,
        uid.SecondaryCaptureImageStorage,
        uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
        uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
        uid.XRayRadiofluoroscopicImageStorage,
    }
)

_OTHER_MODALITIES = ("CT", "MR", "US", "NM", "PT", "MG", "ES", "ECG", "DOC")


def is_film(data: bytes) -> bool:
    """False for LungLens's own results, and for DICOM objects that say that they are no radiograph.

    Anything else is True, a damaged file included, so that it gets an outcome in the worklist.
    """
    if identify(data[:HEAD_BYTES]) is not Format.DICOM:
        return True
    header, _ = tags.parse_start(data, tags.MANUFACTURER)
    sop_class = header.text("SOPClassUID") or header.text("MediaStorageSOPClassUID")
    if sop_class and sop_class not in RADIOGRAPH_CLASSES:
        return False
    return header.text("Manufacturer") != MAKER and header.text("Modality") not in _OTHER_MODALITIES
