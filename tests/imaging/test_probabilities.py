"""The default model gives a real film the same probabilities in every lossless encoding."""

import imagecodecs
import numpy as np
from pydicom import uid

import lunglens
from lunglens.imaging import load
from tests.imaging.films import dicom, jpeg_2000, jpeg_lossless, saved


def encodings(grey):
    deep = grey.astype(np.uint16) * 16
    yield from (saved(grey, format) for format in ("BMP", "TIFF"))
    yield from (saved(pixels, "PNG", compress_level=1) for pixels in (grey, deep, deep * 16, np.dstack([grey] * 3)))
    yield saved(grey, "WEBP", lossless=True, method=0, quality=0)
    yield dicom(grey, WindowCenter=128, WindowWidth=256)
    yield dicom(4095 - deep, PhotometricInterpretation="MONOCHROME1", BitsStored=12)
    yield dicom(deep.astype(np.int16) - 2048, uid.ExplicitVRBigEndian, RescaleSlope=1, RescaleIntercept=2048)
    yield dicom(deep, uid.JPEGLosslessSV1, jpeg_lossless(deep))
    yield dicom(deep, uid.JPEGLSLossless, imagecodecs.jpegls_encode(deep))
    yield dicom(grey, uid.JPEG2000Lossless, jpeg_2000(grey))
    yield dicom(deep, uid.HTJ2KLossless, imagecodecs.htj2k_encode(deep, reversible=True))


def probabilities(source):
    reading = lunglens.read(source)
    return [finding.probability for finding in reading.findings.values() if finding.probability is not None]


def test_probabilities_agree(chest_film):
    table = np.array([probabilities(data) for data in encodings(load(chest_film).preview(900))])
    assert table.size >= 14
    assert np.ptp(table, axis=0).max() < 0.03
