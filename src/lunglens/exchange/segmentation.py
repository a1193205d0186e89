"""The lungs and each flagged finding's region as a binary Segmentation.

It is written with pydicom alone because highdicom's class first loads 110 MB of the standard's tables.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset
from pydicom.tag import Tag

from lunglens.exchange import codes
from lunglens.exchange.codes import Term
from lunglens.exchange.instance import Reference, Subject, coded, item, new_instance, orientation, short
from lunglens.exchange.wording import is_located
from lunglens.explain.localisation import INVOLVED_LEVEL

_DRAWN_SIDE = 1024
_ANATOMY = Term("91723000", "SCT", "Anatomical Structure")
_ABNORMALITY = Term("49755003", "SCT", "Morphologically Abnormal Structure")
_SOURCE = Term("121322", "DCM", "Source Image for Image Processing Operation")
_SEGMENTATION = Term("113076", "DCM", "Segmentation")
# Sky blue and orange, in DICOM's 16-bit CIELab.
_LUNG_COLOUR, _FINDING_COLOUR = [50100, 29200, 23400], [45100, 43000, 52000]


@dataclass(frozen=True)
class _Segment:
    label: str
    category: Term
    kind: Term
    colour: list[int]
    mask: NDArray[np.bool_]


def segmentation(subject: Subject, image: Reference, shape: tuple[int, int], rows: int) -> Dataset:
    """Masks over `image`, which has `rows` rows. The film covers `shape` of it, from the top."""
    # The maps are far coarser than a film, and interpolating them to its full size would take most of the time.
    step = math.ceil(max(shape) / _DRAWN_SIDE)
    segments = list(_segments(subject, (math.ceil(shape[0] / step), math.ceil(shape[1] / step))))
    frames = np.zeros((len(segments), rows, shape[1]), bool)
    for frame, segment in zip(frames, segments, strict=True):
        frame[: shape[0]] = Image.fromarray(segment.mask.view(np.uint8)).resize(shape[::-1], Image.Resampling.NEAREST)
    bits = np.packbits(frames, bitorder="little").tobytes()
    source = image.item()
    source.update(item(PurposeOfReferenceCodeSequence=coded(_SOURCE), SpatialLocationsPreserved="YES"))
    derivation = item(DerivationCodeSequence=coded(_SEGMENTATION), SourceImageSequence=[source])
    dimensions = subject.uid("dimensions")

    dataset = new_instance(subject, "seg")
    dataset.update(
        item(
            ImageType=["DERIVED", "PRIMARY"],
            PatientOrientation=orientation(subject),
            ContentLabel="LUNGLENS",
            ContentDescription="Lungs, and where the model attended for each flagged finding",
            ContentCreatorName="",
            SegmentationType="BINARY",
            SegmentsOverlap="UNDEFINED",
            SegmentSequence=[_description(subject, *numbered) for numbered in enumerate(segments, start=1)],
            ReferencedSeriesSequence=[item(SeriesInstanceUID=image.series, ReferencedInstanceSequence=[image.item()])],
            DimensionOrganizationSequence=[item(DimensionOrganizationUID=dimensions)],
            DimensionIndexSequence=[
                item(
                    DimensionOrganizationUID=dimensions,
                    DimensionIndexPointer=Tag("ReferencedSegmentNumber"),
                    FunctionalGroupPointer=Tag("SegmentIdentificationSequence"),
                )
            ],
            SharedFunctionalGroupsSequence=[Dataset()],
            PerFrameFunctionalGroupsSequence=[
                item(
                    DerivationImageSequence=[derivation],
                    FrameContentSequence=[item(DimensionIndexValues=number)],
                    SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
                )
                for number in range(1, len(segments) + 1)
            ],
            NumberOfFrames=len(segments),
            Rows=rows,
            Columns=shape[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            PixelRepresentation=0,
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            LossyImageCompression="01" if subject.source.get("LossyImageCompression") == "01" else "00",
        )
    )
    dataset.add_new("PixelData", "OB", bits + bytes(len(bits) % 2))
    return dataset


def _segments(subject: Subject, shape: tuple[int, int]) -> Iterator[_Segment]:
    reading = subject.reading
    yield _Segment("Lungs", _ANATOMY, codes.LUNG, _LUNG_COLOUR, reading.maps().lung_mask(shape))
    for finding, assessment in reading.findings.items():
        if is_located(assessment) and (mask := reading.heatmap(finding, shape) >= INVOLVED_LEVEL).any():
            term = codes.finding_term(finding)
            yield _Segment(f"{term.meaning} ({assessment.call})", _ABNORMALITY, term, _FINDING_COLOUR, mask)


def _description(subject: Subject, number: int, segment: _Segment) -> Dataset:
    return item(
        SegmentNumber=number,
        SegmentLabel=short(segment.label),
        SegmentedPropertyCategoryCodeSequence=coded(segment.category),
        SegmentedPropertyTypeCodeSequence=coded(segment.kind),
        SegmentAlgorithmType="AUTOMATIC",
        SegmentAlgorithmName=short(subject.reading.model.name),
        RecommendedDisplayCIELabValue=segment.colour,
    )
