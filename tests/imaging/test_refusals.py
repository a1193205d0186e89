"""A file that gives no sound picture gives a reason, and never a picture."""

import pickle
import struct
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile
from PIL.PngImagePlugin import PngInfo
from pydicom import uid

from lunglens.imaging import MAKER, ImageError, limits, load
from tests.imaging.films import (
    dataset,
    dicom,
    film,
    jpeg_2000,
    jpeg_claiming,
    jpeg_lossless,
    png_claiming,
    refusal,
    run_length,
    saved,
    written,
    zipped,
)

GREY, DEEP = film(), film(top=4095)
STREAMS = {
    uid.JPEGBaseline8Bit: saved(GREY, "JPEG", quality=95),
    uid.JPEGExtended12Bit: imagecodecs.jpeg8_encode(DEEP, level=90, bitspersample=12),
    uid.JPEGLosslessSV1: jpeg_lossless(DEEP),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode(DEEP),
    uid.JPEG2000Lossless: jpeg_2000(DEEP),
    uid.HTJ2KLossless: imagecodecs.htj2k_encode(DEEP, reversible=True),
}
FILES = {
    **{format: saved(GREY, format) for format in ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "JPEG2000")},
    "progressive": saved(GREY, "JPEG", progressive=True),
    "packed tiff": saved(GREY, "TIFF", compression="tiff_lzw"),
    "raw": dicom(DEEP),
    "deflated": dicom(DEEP, uid.DeflatedExplicitVRLittleEndian),
    "rle": written(run_length(DEEP)),
    **{syntax.keyword: dicom(DEEP, syntax, stream) for syntax, stream in STREAMS.items()},
}


def test_empty_and_missing(tmp_path):
    (tmp_path / "empty.dcm").touch()
    assert refusal(b"").code == refusal(tmp_path / "empty.dcm").code == "empty"
    assert refusal(tmp_path / "none.dcm").code == "not_found"
    assert refusal(tmp_path).code in ("not_an_image", "unreadable")


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"<!DOCTYPE html>", "web page"), (b"%PDF-1.7", "PDF"), (zipped({"a": b"b"}), "zip"), (bytes(500), "not a DICOM")],
    ids=["html", "pdf", "zip", "zeros"],
)
def test_strangers_are_named(data, words):
    assert refusal(data).code == "not_an_image"
    assert words in refusal(data).message


def test_the_extension_does_not_matter(tmp_path):
    for name, data in (("a.dcm", FILES["PNG"]), ("a.png", FILES["raw"]), ("a.zip", FILES["JPEG"])):
        (tmp_path / name).write_bytes(data)
        assert load(tmp_path / name).shape == GREY.shape


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", FILES)
def test_truncated_files(name):
    data = FILES[name]
    assert load(data).shape == GREY.shape
    for length in (140, 300, len(data) // 2, len(data) * 98 // 100):
        assert refusal(data[:length]).code in ("truncated", "damaged")


@pytest.mark.parametrize("name", ["PNG", "JPEG", "progressive", "BMP", "TIFF", "GIF"])
def test_truncated_files_when_another_library_made_pillow_lenient(name, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert refusal(FILES[name][: len(FILES[name]) // 2]).code in ("truncated", "damaged")


@pytest.mark.parametrize("syntax", STREAMS, ids=lambda syntax: syntax.keyword)
class TestCodestreams:
    @pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(4000)], ids=["open", "closed", "zeros"])
    def test_cut_inside_a_whole_file(self, syntax, ending):
        stream = STREAMS[syntax]
        assert refusal(dicom(DEEP, syntax, stream[: len(stream) // 2] + ending)).code in ("truncated", "damaged")

    @pytest.mark.parametrize("rows", [150, 600])
    def test_size_differs_from_the_dicom_header(self, syntax, rows):
        assert "size that its header states" in refusal(dicom(DEEP, syntax, STREAMS[syntax], Rows=rows)).message


@pytest.mark.parametrize("shape", [(150, 260), (320, 260), (600, 260), (300, 300), (9000, 9000)])
def test_headers_that_misstate_the_size(shape):
    rows, columns = shape
    rle = run_length(DEEP)
    rle.Rows, rle.Columns = shape
    liars = [png_claiming(FILES["PNG"], *shape), dicom(DEEP, Rows=rows, Columns=columns), written(rle)]
    liars.append(jpeg_claiming(STREAMS[uid.JPEGBaseline8Bit], *shape))
    if rows * columns > GREY.size:
        liars += [jpeg_claiming(STREAMS[syntax], *shape) for syntax in (uid.JPEGLosslessSV1, uid.JPEGLSLossless)]
        liars.append(jpeg_claiming(FILES["progressive"], *shape))
        stream = STREAMS[uid.JPEG2000Lossless]
        liars.append(stream[:8] + struct.pack(">II", columns, rows) + stream[16:])
    assert [refusal(data).code for data in liars] == ["damaged"] * len(liars)


def test_tiff_taller_than_its_strips():
    data = FILES["TIFF"].replace(struct.pack("<HHII", 257, 4, 1, 300), struct.pack("<HHII", 257, 4, 1, 600))
    assert refusal(data).code in ("truncated", "damaged")


def test_png_checksum():
    data = bytearray(FILES["PNG"])
    data[-100] ^= 1
    assert "checksum" in refusal(data).message


@pytest.mark.parametrize("value", [0, 128, 255])
def test_constant_images(value):
    flat = np.full_like(GREY, value)
    for source in (flat, flat / 3, flat > 0, saved(flat, "PNG"), saved(flat, "JPEG"), dicom(flat), jpeg_2000(flat)):
        assert refusal(source).code == "constant"


def test_nothing_but_padding_and_one_shade():
    assert refusal(dicom(np.pad(np.full_like(DEEP, 900), 9), PixelPaddingValue=0)).code == "constant"


def test_pixel_limit_is_checked_from_the_header():
    stream = STREAMS[uid.JPEG2000Lossless]
    huge = stream[:8] + struct.pack(">II", 11000, 11000) + stream[16:]
    sources = [
        png_claiming(FILES["PNG"], 11000, 11000),
        jpeg_claiming(FILES["JPEG"], 11000, 11000),
        FILES["BMP"][:18] + struct.pack("<II", 11000, 11000) + FILES["BMP"][26:],
        dicom(DEEP, Rows=11000, Columns=11000),
        dicom(DEEP, uid.JPEG2000Lossless, huge),
        dicom(DEEP, uid.JPEGLSLossless, jpeg_claiming(STREAMS[uid.JPEGLSLossless], 65000, 65000)),
        np.broadcast_to(np.uint8(0), (11000, 11000)),
    ]
    for source in sources:
        assert "the limit is 120 million pixels" in refusal(source).message


def test_smallest_side():
    assert load(GREY[:128, :128]).shape == (128, 128)
    for source in (GREY[:127], saved(GREY[:, :127], "PNG"), saved(GREY[:127], "JPEG"), dicom(GREY[:127])):
        assert "at least 128" in refusal(source).message


def test_file_limit_is_checked_before_reading(tmp_path):
    with (tmp_path / "large.dcm").open("wb") as file:
        file.write(FILES["raw"])
        file.truncate(limits.MAX_FILE_BYTES + 1)
    tracemalloc.start()
    assert "limit of 256 MiB" in refusal(tmp_path / "large.dcm").message
    assert tracemalloc.get_traced_memory()[1] < 2**20
    tracemalloc.stop()


def test_deflated_bomb():
    start = FILES["deflated"][: 144 + int.from_bytes(FILES["deflated"][140:144], "little")]
    assert "200 times its size" in refusal(start + zlib.compress(bytes(40 * 2**20), wbits=-15)).message


def test_endless_or_bottomless_headers(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SEGMENTS", 5000)
    start = bytes(128) + b"DICM"
    assert "more parts than the limit" in refusal(start + bytes(10**6)).message
    nested = struct.pack("<HHIHHI", 9, 0x1001, 2**32 - 1, 0xFFFE, 0xE000, 2**32 - 1)
    assert refusal(start + nested * 5000).code == "damaged"


def test_several_frames_are_refused_and_a_thumbnail_is_not_one():
    other = Image.fromarray(GREY[::-1])
    sources = [saved(GREY, format, save_all=True, append_images=[other]) for format in ("TIFF", "PNG", "GIF", "WEBP")]
    sources.append(dicom(GREY, NumberOfFrames=2, PixelData=GREY.tobytes() * 2))
    sources.append(dicom(GREY, uid.JPEGBaseline8Bit, FILES["JPEG"] * 2))
    assert {refusal(source).code for source in sources} == {"multi_frame"}
    assert load(saved(GREY, "TIFF", save_all=True, append_images=[other.reduce(8)])).shape == GREY.shape
    assert load(dicom(GREY, NumberOfFrames=1)).shape == GREY.shape


@pytest.mark.parametrize(
    ("sop_class", "words"),
    [
        (uid.ComprehensiveSRStorage, "structured report"),
        (uid.EncapsulatedPDFStorage, "PDF"),
        (uid.MediaStorageDirectoryStorage, "DICOMDIR"),
        (uid.SegmentationStorage, "segmentation"),
    ],
)
def test_dicom_objects_that_are_not_images(sop_class, words):
    error = refusal(dicom(GREY, SOPClassUID=sop_class))
    assert error.code == "not_an_image"
    assert words in error.message


def test_own_results_are_not_read_again():
    info = PngInfo()
    info.add_text("Software", MAKER)
    results = dataset(GREY, Manufacturer=MAKER), saved(GREY, "PNG", pnginfo=info), saved(GREY, "JPEG", comment=MAKER)
    assert {refusal(source).code for source in results} == {"own_output"}


def test_an_unknown_syntax_is_named():
    assert uid.MPEG2MPML in refusal(dicom(GREY, uid.MPEG2MPML, b"\0\0\1\xb3" * 99)).message


@pytest.mark.parametrize("array", [np.zeros(300), np.zeros((9, 300, 300)), np.full((300, 300), "a"), np.zeros((0, 0))])
def test_arrays_that_are_not_one_image(array):
    assert refusal(array).code in ("not_an_image", "too_small")


def test_values_that_are_not_finite():
    assert "not finite" in refusal(np.where(GREY == 9, np.nan, GREY)).message


def test_errors_cross_processes():
    error = pickle.loads(pickle.dumps(refusal(b"")))
    assert (error.code, str(error)) == ("empty", "The file is empty.")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FILES)
@given(changes=st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), min_size=1, max_size=4))
def test_any_damage_gives_a_picture_or_a_reason(name, changes):
    data = bytearray(FILES[name])
    for at, value in changes:
        data[at] = value
    try:
        preview = load(data).preview(224)
    except ImageError as error:
        assert error.message.endswith(".")
    else:
        assert (preview.min(), preview.max()) == (0, 255)
