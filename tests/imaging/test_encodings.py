"""One picture gives one preview, however it is saved."""

import io
import pickle
import subprocess
import sys
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from lunglens.imaging import TRANSFER_SYNTAXES, find_images, load
from tests.imaging.films import (
    assert_shows,
    dataset,
    dicom,
    film,
    jpeg_2000,
    jpeg_lossless,
    refusal,
    run_length,
    saved,
    written,
)

# An odd size, large enough for reduced decoding, that uses only part of the 8-bit range.
GREY = film(1001, 905, top=200) + 30
DEEP = GREY.astype(np.uint16) * 16
SIGNED = DEEP.astype(np.int16) - 2048
COLOUR = np.dstack([GREY] * 3)


def without_meta(data):
    return data[144 + int.from_bytes(data[140:144], "little") :]


def compressed(pixels, syntax, encode, **attributes):
    return lambda: dicom(pixels, syntax, encode(pixels), **attributes)


def floating():
    picture = dataset(GREY.astype(np.float32))
    picture.FloatPixelData = (GREY / 7).astype("<f4").tobytes()
    del picture.PixelData
    return written(picture)


def high_throughput(pixels):
    return imagecodecs.htj2k_encode(pixels, reversible=True)


LOSSLESS = {
    "png 8": lambda: saved(GREY, "PNG", compress_level=1),
    "png 10 in 16": lambda: saved(DEEP // 4, "PNG", compress_level=1),
    "png 16": lambda: saved(DEEP * 16, "PNG", compress_level=1),
    "png rgb": lambda: saved(COLOUR, "PNG", compress_level=1),
    "png rgb 12 in 16": lambda: imagecodecs.png_encode(np.dstack([DEEP] * 3), level=1),
    "png palette": lambda: saved(Image.fromarray(GREY).convert("P"), "PNG", compress_level=1),
    "tiff 14 in 16": lambda: saved(DEEP * 4, "TIFF", compression="tiff_lzw"),
    "tiff big-endian": lambda: saved(DEEP.astype(">u2"), "TIFF"),
    "tiff signed": lambda: imagecodecs.tiff_encode(SIGNED),
    "tiff rgb 12 in 16": lambda: imagecodecs.tiff_encode(np.dstack([DEEP] * 3), photometric="rgb"),
    "tiff float": lambda: saved(GREY.astype(np.float32) / 255, "TIFF"),
    "tiff white is zero": lambda: imagecodecs.tiff_encode(4095 - DEEP, photometric="miniswhite"),
    "bmp": lambda: saved(GREY, "BMP"),
    "gif": lambda: saved(GREY, "GIF"),
    "webp": lambda: saved(GREY, "WEBP", lossless=True, method=0, quality=0),
    "jp2": lambda: jpeg_2000(DEEP, codecformat="jp2"),
    "jls": lambda: imagecodecs.jpegls_encode(DEEP),
    "dicom 8": lambda: dicom(GREY, WindowCenter=128, WindowWidth=256),
    "dicom implicit": lambda: dicom(DEEP, uid.ImplicitVRLittleEndian, BitsStored=12),
    "dicom no preamble": lambda: dicom(DEEP)[132:],
    "dicom no meta": lambda: without_meta(dicom(DEEP, uid.ImplicitVRLittleEndian)),
    "dicom big-endian": lambda: dicom(DEEP, uid.ExplicitVRBigEndian),
    "dicom deflated": lambda: dicom(GREY, uid.DeflatedExplicitVRLittleEndian),
    "dicom signed": lambda: dicom(SIGNED, BitsStored=12),
    "dicom 32": lambda: dicom(SIGNED.astype(np.int32) * 1000),
    "dicom float": floating,
    "dicom monochrome1": lambda: dicom(4095 - DEEP, PhotometricInterpretation="MONOCHROME1"),
    "dicom rgb": lambda: dicom(COLOUR),
    "dicom rle": lambda: written(run_length(DEEP)),
    "dicom jpeg lossless": compressed(DEEP, uid.JPEGLossless, lambda pixels: jpeg_lossless(pixels, predictor=6)),
    "dicom jpeg lossless sv1": compressed(DEEP, uid.JPEGLosslessSV1, lambda pixels: jpeg_lossless(pixels, 12)),
    "dicom jpeg lossless signed": compressed(
        SIGNED, uid.JPEGLosslessSV1, lambda pixels: jpeg_lossless(pixels.view(np.uint16)), BitsStored=12
    ),
    "dicom jpeg-ls": compressed(DEEP, uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "dicom jpeg 2000": compressed(DEEP, uid.JPEG2000Lossless, lambda pixels: jpeg_2000(pixels, bitspersample=12)),
    "dicom jpeg 2000 signed": compressed(SIGNED, uid.JPEG2000Lossless, jpeg_2000),
    "dicom htj2k": compressed(DEEP, uid.HTJ2KLossless, high_throughput),
    "dicom htj2k rpcl": compressed(GREY, uid.HTJ2KLosslessRPCL, high_throughput),
    "dataset": lambda: dataset(DEEP),
    "dataset rle rgb": lambda: run_length(COLOUR // 8),
    "array channels first": lambda: COLOUR.transpose(2, 0, 1) / 255,
    "array signed": lambda: SIGNED[..., None],
    "pillow": lambda: Image.fromarray(DEEP),
}

LOSSY = {
    "jpeg": lambda: saved(GREY, "JPEG", quality=95),
    "jpeg progressive colour": lambda: saved(COLOUR, "JPEG", quality=95, progressive=True),
    "jpeg cmyk": lambda: saved(Image.fromarray(COLOUR).convert("CMYK"), "JPEG", quality=95),
    "jpeg restarts": lambda: saved(GREY, "JPEG", quality=95, restart_marker_rows=1),
    "jpeg padded": lambda: saved(GREY, "JPEG", quality=95)[:-2] + bytes(50_000) + b"\xff\xd9",
    "jpeg with a trailer": lambda: saved(GREY, "JPEG", quality=95) + saved(GREY.T, "JPEG") + b"video",
    "dicom baseline": compressed(GREY, uid.JPEGBaseline8Bit, lambda pixels: saved(pixels, "JPEG", quality=95)),
    "dicom baseline colour": compressed(
        COLOUR, uid.JPEGBaseline8Bit, lambda pixels: saved(pixels, "JPEG"), PhotometricInterpretation="YBR_FULL_422"
    ),
    "dicom 12-bit": compressed(
        DEEP, uid.JPEGExtended12Bit, lambda pixels: imagecodecs.jpeg8_encode(pixels, level=90, bitspersample=12)
    ),
    "dicom near-lossless": compressed(DEEP, uid.JPEGLSNearLossless, lambda p: imagecodecs.jpegls_encode(p, level=2)),
    "dicom jpeg 2000": compressed(DEEP, uid.JPEG2000, lambda pixels: jpeg_2000(pixels, level=80, reversible=False)),
    "dicom htj2k": compressed(DEEP, uid.HTJ2K, lambda p: imagecodecs.htj2k_encode(p, level=0.0001, reversible=False)),
}


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second)


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_encodings_agree(name):
    radiograph = load(LOSSLESS[name]())
    reference = load(GREY // 8 if name.endswith("rle rgb") else GREY)
    assert radiograph.shape == GREY.shape
    gap = difference(radiograph.preview(224), reference.preview(224))
    assert gap.max() <= 1
    assert gap.mean() < 1
    assert difference(radiograph.pixels, reference.pixels).max() <= 1


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_encodings_come_close(name):
    radiograph, reference = load(LOSSY[name]()), load(GREY)
    assert difference(radiograph.preview(224), reference.preview(224)).mean() < 1.5
    assert difference(radiograph.pixels, reference.pixels).mean() < 3


def test_the_listed_syntaxes_are_real_and_complete():
    assert all(uid.UID(syntax).is_transfer_syntax for syntax in TRANSFER_SYNTAXES)
    assert {uid.JPEGLossless, uid.JPEGExtended12Bit, uid.JPEGLSLossless, uid.HTJ2K} < set(TRANSFER_SYNTAXES)


@pytest.mark.parametrize("name", ["film-8-bit.heic", "film-10-bit.heic"])
def test_heic(name):
    data = (Path(__file__).parent / name).read_bytes()
    assert difference(load(data).pixels, film(160, 144)).mean() < 3
    assert refusal(data[:-200]).code == "damaged"


def test_real_film_is_the_same_in_jpeg_2000(chest_film):
    raw, wavelet = load(chest_film), load(chest_film.with_name("RG1_J2KR.dcm"))
    assert np.array_equal(raw.preview(224), wavelet.preview(224))


@pytest.mark.parametrize("name", ["OBXXXX1A_expb.dcm", "OBXXXX1A_rle.dcm", "US1_J2KR.dcm", "US1_UNCR.dcm"])
def test_colour_dicom_matches_pydicom(name, chest_film):
    picture = pydicom.dcmread(chest_film.with_name(name.replace("_expb", "")))
    rgb = picture.pixel_array
    rgb = rgb if rgb.ndim == 3 else pydicom.pixels.apply_color_lut(rgb, picture)
    shown = load(chest_film.with_name(name)).pixels
    assert np.corrcoef(shown.ravel(), (rgb @ [0.299, 0.587, 0.114]).ravel())[0, 1] > 0.998


def test_colour_layouts_of_dicom():
    grey = film()
    rgb = np.dstack([grey // 2, grey, 255 - grey])
    brightness = rgb @ [0.299, 0.587, 0.114]
    assert_shows(dicom(rgb, PlanarConfiguration=1, PixelData=rgb.transpose(2, 0, 1).tobytes()), brightness)
    assert_shows(dicom(rgb[..., ::-1], PhotometricInterpretation="YBR_FULL"), 255 - grey)
    halved = np.hstack([grey.reshape(-1, 2), np.full((grey.size // 2, 2), 128, np.uint8)])
    assert_shows(dicom(rgb, PhotometricInterpretation="YBR_FULL_422", PixelData=halved.tobytes()), grey)


def test_every_original_decodes(data_folder):
    found = list(find_images([data_folder / "originals"]))
    files = [path for path in (data_folder / "originals").rglob("*") if path.is_file() and path.suffix != ".csv"]
    assert {Path(source.name) for source in found} == set(files)
    assert all(load(source).preview(224).std() > 20 for source in found)


@given(st.integers(128, 700), st.integers(128, 700), st.integers(1, 800))
def test_preview_is_the_smallest_halving_that_is_large_enough(rows, columns, side):
    radiograph = load(GREY[:rows, :columns])
    preview = radiograph.preview(side)
    assert min(side, rows, columns) <= min(preview.shape) <= 2 * side
    assert abs(preview.shape[0] * columns - preview.shape[1] * rows) <= rows + columns
    assert preview is radiograph.preview(side)
    assert not preview.flags.writeable


@pytest.mark.parametrize("name", ["jpeg", "dicom baseline"])
def test_reduced_decoding_gives_each_size_to_threads_and_processes(name):
    radiograph, reference = pickle.loads(pickle.dumps(load(LOSSY[name]()))), load(GREY)
    sides = (100, 224, 400, 2000)
    with ThreadPoolExecutor(4) as pool:
        for side, preview in zip(sides, pool.map(radiograph.preview, sides), strict=True):
            assert difference(preview, reference.preview(side)).mean() < 3


def test_loading_adds_little_memory_to_a_raw_film():
    data = dicom(np.tile(DEEP, (3, 3)))
    tracemalloc.start()
    load(data).preview(224)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) / 2


def test_the_callers_objects_stay_their_own():
    array, image = GREY.copy(), Image.open(io.BytesIO(saved(COLOUR, "JPEG")))
    radiograph = load(array)
    array[:] = 0
    assert radiograph.pixels.std() > 20
    load(image)
    assert (image.size, image.mode) == (GREY.shape[::-1], "RGB")
    with pytest.raises(TypeError, match="not int"):
        load(3)


def test_dataset_is_there_for_dicom_only():
    picture = dataset(film(), PatientID="7")
    assert load(picture).dataset is picture
    assert load(written(picture)).dataset.PatientID == "7"
    assert load(film()).dataset is None


def test_usual_files_need_only_pillow_and_numpy(tmp_path):
    files = [
        saved(film(), "PNG"),
        saved(film(top=4095), "PNG"),
        LOSSY["jpeg"](),
        LOSSY["dicom baseline"](),
        dicom(DEEP),
    ]
    for index, data in enumerate(files):
        (tmp_path / str(index)).write_bytes(data)
    script = (
        "import sys; from lunglens.imaging import *; print(len([load(s).pixels for s in find_images(sys.argv[1:])]),"
        "{'pydicom', 'imagecodecs', 'pi_heif'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "5 set()"


def test_png_whose_last_byte_of_data_holds_several_rows():
    for border in range(20, 100):
        pixels = np.pad(GREY[300:428, 200:328], ((0, border), (0, 0)))
        packer = zlib.compressobj(9, strategy=zlib.Z_FIXED)
        stream = b"IDAT" + packer.compress(np.pad(pixels, ((0, 0), (1, 0))).tobytes()) + packer.flush()
        usual = saved(pixels, "PNG")
        data = usual[:33] + (len(stream) - 4).to_bytes(4) + stream + zlib.crc32(stream).to_bytes(4) + usual[-12:]
        assert_shows(data, pixels)


@settings(max_examples=150)
@given(st.integers(128, 160), st.integers(0, 300), st.sampled_from([0, 128, 255]), st.integers(0, 9), st.booleans())
def test_a_flat_border_at_the_end_is_not_taken_for_missing_data(columns, border, shade, effort, optimise):
    pixels = np.pad(GREY[300:428, 200 : 200 + columns], ((0, border), (0, 0)), constant_values=shade)
    files = saved(pixels, "PNG", compress_level=effort), saved(pixels, "JPEG", quality=10 * effort, optimize=optimise)
    assert [load(data).shape for data in files] == [pixels.shape] * 2
