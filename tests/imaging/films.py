"""One synthetic film, and the ways in which it can be saved."""

import io
import struct
import zipfile
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, dcmwrite, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from lunglens.imaging import ImageError, load


def film(rows=300, columns=260, top=255):
    """Lopsided, so that any turn or mirroring shows, and with values from 0 to `top`."""
    y, x = np.mgrid[0 : 1 : rows * 1j, 0 : 1 : columns * 1j]
    lungs = sum(np.exp(-(((x - at) / 0.13) ** 2) - ((y - 0.45) / 0.25) ** 2) * k for at, k in ((0.3, 1), (0.7, 0.7)))
    picture = 0.5 * y + 0.2 * x - lungs + 0.05 * np.sin(60 * y + 9 * x)
    picture += np.random.default_rng(0).normal(0, 0.01, picture.shape)
    return np.rint((picture - picture.min()) / np.ptp(picture) * top).astype(np.uint8 if top < 256 else np.uint16)


def saved(picture, format, **options):
    stream = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(stream, format, **options)
    return stream.getvalue()


def dataset(pixels, syntax=uid.ExplicitVRLittleEndian, stream=None, **attributes):
    film = Dataset()
    film.file_meta = FileMetaDataset()
    film.file_meta.TransferSyntaxUID = syntax
    film.SOPClassUID, film.SOPInstanceUID, film.Modality = uid.ComputedRadiographyImageStorage, "1.2.3.4", "CR"
    film.Rows, film.Columns = pixels.shape[:2]
    film.SamplesPerPixel, film.PhotometricInterpretation = (3, "RGB") if pixels.ndim == 3 else (1, "MONOCHROME2")
    if pixels.ndim == 3:
        film.PlanarConfiguration = 0
    film.BitsAllocated = 8 * pixels.itemsize
    film.BitsStored = attributes.get("BitsStored", film.BitsAllocated)
    film.HighBit, film.PixelRepresentation = film.BitsStored - 1, int(pixels.dtype.kind == "i")
    if stream is None:
        order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
        raw = pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
        film.add_new("PixelData", "OB" if pixels.itemsize == 1 else "OW", raw)
    else:
        film.add_new("PixelData", "OB", encapsulate([stream], fragments_per_frame=3))
    for keyword, value in attributes.items():
        if keyword.startswith("PixelPadding"):
            film.add_new(keyword, "SS" if film.PixelRepresentation else "US", value)
        else:
            setattr(film, keyword, value)
    return film


def written(film):
    stream = io.BytesIO()
    dcmwrite(stream, film, enforce_file_format=True)
    return stream.getvalue()


def dicom(*arguments, **attributes):
    return written(dataset(*arguments, **attributes))


def run_length(pixels):
    film = dataset(pixels)
    film.compress(uid.RLELossless, encoding_plugin="pydicom")
    return film


def jpeg_2000(pixels, **options):
    return imagecodecs.jpeg2k_encode(pixels, **{"codecformat": "j2k", "level": 0, **options})


def jpeg_lossless(pixels, bits=16, predictor=1):
    return imagecodecs.jpeg8_encode(pixels, lossless=True, predictor=predictor, bitspersample=bits)


def lookup_table(entries, first=0, bits=16):
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries), first, bits])
    item.add_new("LUTData", "OW", np.asarray(entries).astype("<u2" if bits > 8 else "u1").tobytes())
    return [item]


def png_claiming(data, rows, columns):
    header = b"IHDR" + struct.pack(">II", columns, rows) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def jpeg_claiming(data, rows, columns):
    at = min(at for kind in (0xC0, 0xC1, 0xC2, 0xC3, 0xF7) if (at := data.find(bytes([0xFF, kind]))) > 0)
    return data[: at + 5] + struct.pack(">HH", rows, columns) + data[at + 9 :]


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def assert_shows(source, expected, within=2):
    """The source loads as `expected` does once that is stretched to 0-255."""
    radiograph = load(source)
    expected = np.asarray(expected, float)
    assert radiograph.shape == expected.shape
    assert np.abs(radiograph.pixels - (expected - expected.min()) / np.ptp(expected) * 255).max() <= within
    return radiograph


def refusal(source):
    with pytest.raises(ImageError) as caught:
        load(source)
    return caught.value
