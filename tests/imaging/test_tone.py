"""The picture is the one that a viewer shows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from lunglens.imaging import load
from tests.imaging.films import assert_shows, dataset, dicom, film, lookup_table, saved, written

GREY, DEEP = film(), film(top=4095)
CURVE = np.rint(np.sqrt(np.arange(4096) / 4095) * 65535)


@pytest.mark.parametrize(
    ("colour", "shape", "inverted"),
    [
        ("MONOCHROME1", "", True),
        ("MONOCHROME1", "INVERSE", True),
        ("MONOCHROME2", "INVERSE", True),
        ("MONOCHROME2", "IDENTITY", False),
    ],
)
def test_one_inversion_comes_after_the_window(colour, shape, inverted):
    data = dicom(
        DEEP, PhotometricInterpretation=colour, PresentationLUTShape=shape, WindowCenter=2500, WindowWidth=2000
    )
    assert_shows(data, np.clip(DEEP, 1500, 3499) * (-1.0 if inverted else 1))


@pytest.mark.parametrize(
    "attributes",
    [
        {"WindowCenter": [2500, 100], "WindowWidth": [2000, 50]},
        {"WindowCenter": 2500, "WindowWidth": 1500, "VOILUTFunction": "SIGMOID"},
        {"WindowCenter": 2500, "WindowWidth": 1500, "VOILUTFunction": "LINEAR_EXACT"},
        {"WindowCenter": 4000, "WindowWidth": 4000, "RescaleSlope": 2, "RescaleIntercept": -1000},
        {"WindowCenter": 2500, "WindowWidth": 2000, "VOILUTSequence": lookup_table(CURVE)},
        {"WindowCenter": 50000, "WindowWidth": 25000, "ModalityLUTSequence": lookup_table(CURVE)},
    ],
    ids=["first window", "sigmoid", "exact", "rescale", "table before window", "modality table"],
)
def test_modality_then_voi_as_pydicom_does_it(attributes):
    picture = dataset(DEEP, BitsStored=12, **attributes)
    expected = apply_voi_lut(apply_modality_lut(DEEP, picture), picture)
    for source in (picture, written(picture)):
        assert assert_shows(source, expected).notes == ()


def test_a_negative_slope_reverses_the_shades():
    assert_shows(dicom(4095 - DEEP, RescaleSlope=-1, RescaleIntercept=4095), DEEP)


def test_tables_with_a_negative_start_or_packed_entries():
    signed = DEEP.astype(np.int16) - 2048
    assert_shows(dicom(signed, VOILUTSequence=lookup_table(CURVE, first=-2048)), CURVE[DEEP])
    assert_shows(dicom(DEEP, VOILUTSequence=lookup_table(CURVE // 256, bits=8)), CURVE[DEEP] // 256)


@pytest.mark.parametrize(("centre", "width"), [(-5000, 100), (60000, 4000), (128, 256), (2000, 0), (2000, -5)])
def test_a_window_that_misses_the_pixels_is_overruled(centre, width):
    radiograph = assert_shows(dicom(DEEP, WindowCenter=centre, WindowWidth=width), DEEP)
    assert "their own range was used" in radiograph.notes[0]


def test_a_table_that_misses_the_pixels_gives_way_to_the_window():
    data = dicom(DEEP, VOILUTSequence=lookup_table(CURVE, first=30000), WindowCenter=2500, WindowWidth=2000)
    assert "its window was used" in assert_shows(data, np.clip(DEEP, 1500, 3499)).notes[0]


@pytest.mark.parametrize("colour", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("value", [-30000, 30000])
def test_padding_is_black_and_outside_the_range(colour, value):
    pixels = np.pad((4095 - DEEP if colour == "MONOCHROME1" else DEEP).astype(np.int16), 30, constant_values=value)
    pixels[:10] += 5
    data = dicom(pixels, PhotometricInterpretation=colour, PixelPaddingValue=value, PixelPaddingRangeLimit=value + 5)
    assert_shows(data, np.pad(DEEP, 30))


def test_saturated_anatomy_at_the_padding_value_stays_white():
    saturated = np.minimum(DEEP, 3000)
    assert_shows(dicom(saturated, PixelPaddingValue=3000), saturated)


def test_bits_outside_the_stored_ones_are_ignored():
    rubbish = np.random.default_rng(0).integers(0, 16, DEEP.shape, np.uint16)
    assert_shows(dicom(DEEP | rubbish << 12, BitsStored=12), DEEP)
    assert_shows(dicom(DEEP << 4 | rubbish, BitsStored=12, HighBit=15), DEEP)


def test_burnt_in_letters_do_not_flatten_the_film():
    marked = film(top=1023)
    marked[-20:, -30:] = 65535
    assert np.abs(load(saved(marked, "PNG")).pixels[:-20].astype(int) - GREY[:-20]).max() <= 12


@given(st.integers(1, 200), st.integers(0, 14000))
def test_gain_and_offset_change_nothing(gain, offset):
    assert_shows(GREY.astype(np.uint16) * gain + offset, GREY, within=1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_orientation(format, orientation):
    image = Image.fromarray(film(480, 448))
    image.getexif()[0x0112] = orientation
    expected = np.asarray(ImageOps.exif_transpose(image))
    radiograph = load(saved(np.asarray(image), format, exif=image.getexif(), quality=90, method=0))
    assert radiograph.shape == expected.shape
    assert np.abs(radiograph.pixels.astype(int) - expected).mean() < 5
    assert np.abs(radiograph.preview(224).astype(int) - expected[::2, ::2]).mean() < 5


def test_every_channel_counts():
    tinted = np.dstack([np.zeros_like(GREY), GREY, GREY])
    for source in (tinted, saved(tinted, "PNG"), saved(Image.fromarray(tinted).convert("CMYK"), "TIFF")):
        assert_shows(source, GREY)


def test_palette_is_looked_up():
    image = Image.fromarray(255 - GREY).convert("P")
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    assert_shows(saved(image, "PNG"), GREY)


@pytest.mark.parametrize("channels", [1, 3])
def test_what_is_transparent_is_black(channels):
    pixels = np.dstack([np.pad(GREY, 20, constant_values=200)] * channels + [np.pad(np.full_like(GREY, 255), 20)])
    for source in (pixels, saved(pixels, "PNG")):
        assert_shows(source, np.pad(GREY, 20))


def test_a_film_is_never_mirrored_or_cropped():
    wide = film(140, 700)
    assert assert_shows(dicom(wide, PatientOrientation=["R", "F"]), wide).header.orientation == "RF"
