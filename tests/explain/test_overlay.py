import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.explain.overlay import TIER_COLOURS, colour_scale
from lunglens.reading import ReadingError
from tests.reading.synthetic import make_reading


def tint(picture, x, y):
    red, _, blue = picture.getpixel((int(x * picture.width), int(y * picture.height)))[:3]
    return red - blue


def test_the_scale_passes_through_the_three_tiers():
    np.testing.assert_allclose(colour_scale()[[64, 128, 191], :3], list(TIER_COLOURS.values()), atol=2)
    assert colour_scale()[:38, 3].max() == 0


def test_only_the_lesion_is_tinted():
    picture = make_reading({"pneumonia": 0.9}, ["left_upper"]).overlay()
    assert (picture.size, picture.mode) == ((400, 480), "RGB")
    assert tint(picture, 0.71, 0.25) > 50
    assert tint(picture, 0.29, 0.25) == tint(picture, 0.71, 0.75) == 0


def test_a_faint_map_gets_a_box_and_no_colour():
    layer = np.asarray(make_reading({"pneumonia": 0.3}, strength=0.1).heat_layer("pneumonia"))
    drawn = layer[layer[..., 3] > 0]
    assert len(drawn) and (drawn[:, 0] == drawn[:, 2]).all()


def test_monochrome_is_grey_and_still_marks_the_lesion():
    reading = make_reading({"pneumonia": 0.9}, ["right_lower"])
    pixels = np.asarray(reading.overlay(monochrome=True))
    assert np.ptp(pixels, axis=2).max() == 0
    changed = pixels[:440, :, 0] != reading.radiograph.pixels[:440]
    assert changed[280:, :200].sum() > 500 and not changed[:280].any() and not changed[:, 200:].any()


def test_layers_need_no_image():
    reading = make_reading({"pneumonia": 0.9}, ["left_upper"], image=False)
    heat, outline = reading.heat_layer("pneumonia", 240), np.asarray(reading.lung_layer())
    assert heat.size == (200, 240) and 0 < heat.getpixel((142, 60))[3] < 128 and heat.getpixel((58, 60))[3] == 0
    columns = np.flatnonzero(outline[240, :, 3]) / 400
    assert np.abs(columns[:, None] - [0.12, 0.46, 0.54, 0.88]).min(axis=0).max() < 0.015
    with pytest.raises(ReadingError, match="no image"):
        reading.overlay()


def test_a_refused_film_is_drawn_bare():
    reading = make_reading(reason="lateral")
    np.testing.assert_array_equal(np.asarray(reading.overlay())[..., 0], reading.radiograph.pixels)


@given(st.integers(128, 700), st.integers(128, 700), st.integers(1, 800), st.booleans())
def test_any_size_keeps_its_proportions(rows, columns, max_side, monochrome):
    picture = make_reading({"pneumonia": 0.9}, shape=(rows, columns)).overlay(None, max_side, monochrome)
    assert max(picture.size) == min(max_side, max(rows, columns))
    assert abs(picture.width * rows - picture.height * columns) <= max(rows, columns)
