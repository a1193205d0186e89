import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.exposure import equalize_adapthist

from lunglens.imaging import load
from lunglens.imaging.geometry import Geometry
from lunglens.model import Context, Preprocessing
from lunglens.model.preprocessing import equalise, locate, prepare


@pytest.fixture(scope="module")
def film(chest_film):
    return load(chest_film).preview(400)


def frame_of(pixels):
    radiograph = load(pixels)
    return prepare(radiograph, locate(radiograph), Preprocessing()).astype(float)


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_border_is_trimmed(film, grey):
    bordered = np.pad(film, ((40, 90), (200, 30)), constant_values=grey)
    assert np.corrcoef(frame_of(bordered).ravel(), frame_of(film).ravel())[0, 1] > 0.97


@given(st.integers(0, 3), st.floats(0.25, 0.7), st.floats(0.15, 0.8))
def test_a_spot_maps_to_the_frame_and_back(turns, x, y):
    pixels = np.zeros((300, 500), np.uint8)
    row, column = round(y * 300), round(x * 500)
    pixels[row - 3 : row + 4, column - 3 : column + 4] = 255
    geometry = Geometry(pixels.shape, (0.2, 0.1, 0.6, 0.8), turns)
    frame = geometry.to_frame(pixels, 128)
    assert np.argwhere(geometry.to_image(frame.astype(np.float32)) > 100).mean(0) == pytest.approx(
        (row, column), abs=1.5
    )
    box = geometry.box_to_frame((x, y, 0.002, 0.004))
    assert np.argwhere(frame > 100).mean(0)[::-1] / 128 == pytest.approx(box[:2], abs=0.02)
    assert geometry.box_to_image(box) == pytest.approx((x, y, 0.002, 0.004))


def test_clahe_resembles_scikit_images(film):
    frame = frame_of(film).astype(np.uint8)
    theirs = equalize_adapthist(frame, 28, 2 / 256)
    likeness = np.corrcoef([theirs.ravel(), equalise(frame).ravel(), frame.ravel()])[0]
    assert likeness[1] > max(likeness[2], 0.98)


def test_an_unknown_age_differs_from_a_newborns():
    assert not Context().features().any()
    assert Context(0, "f", "ap").features().tolist() == [0, 1, 0, 1, 1, 0]
