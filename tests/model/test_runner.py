import os
import subprocess
import sys

import numpy as np
import pytest
from skimage import data

from lunglens.imaging import load
from lunglens.model import default_model


@pytest.fixture(scope="module")
def film(chest_film):
    return load(chest_film).preview(400)


def test_a_chest_gives_two_lungs_and_an_abnormality(film):
    prediction = default_model().predict(load(film))
    assert prediction.refusal is None
    assert prediction.probabilities["abnormal"] > 0.5
    halves = np.split(prediction.lungs > 0.5, 2, axis=1)
    assert all(0.1 < half.mean() < 0.7 for half in halves)
    assert prediction.lungs_with_heart.sum() > prediction.lungs.sum()


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_turned_or_negative_film_is_put_right_and_never_mirrored(film, turns, inverted):
    upright = default_model().predict(load(film))
    shown = np.rot90(255 - film if inverted else film, turns)
    prediction = default_model().predict(load(shown))
    assert (prediction.refusal, prediction.geometry.turns, prediction.geometry.inverted) == (None, -turns % 4, inverted)
    assert prediction.probabilities == pytest.approx(upright.probabilities, abs=0.03)
    lungs = np.rot90(prediction.geometry.to_image(prediction.lungs) > 0.5, -turns)
    expected = upright.geometry.to_image(upright.lungs) > 0.5
    assert (lungs == expected).mean() > 0.99
    assert (np.fliplr(lungs) == expected).mean() < 0.95


@pytest.mark.parametrize(
    "picture",
    [data.astronaut, data.camera, data.page, lambda: np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8)],
)
def test_what_is_no_radiograph_is_refused(picture):
    assert default_model().predict(load(picture())).refusal == "not_chest"


def test_a_leg_and_a_fragment_of_a_chest_are_refused(leg_film, film):
    rows, columns = film.shape
    for source in (leg_film, film[: rows // 3, : columns // 3]):
        assert default_model().predict(load(source)).refusal


def test_telemetry_is_off_before_onnx_runtime_loads():
    script = """
import os, sys
seen = []
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime"
                 and seen.append(os.environ.get("ORT_DISABLE_TELEMETRY")))
import lunglens.model
lunglens.model.default_model()
print(seen[0])
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == "1"


def test_lung_masks_are_decided_in_sources_that_gave_no_masks_to_train_on(data_folder):
    for source in ("nih", "tbx11k", "hannover", "qatar"):
        paths = sorted((data_folder / "images" / source).iterdir())[:200:10]
        predictions = [default_model().predict(load(path)) for path in paths]
        for style in ("lungs", "lungs_with_heart"):
            masks = np.stack([getattr(prediction, style) for prediction in predictions])
            assert ((masks > 0.2) & (masks < 0.8)).mean() < 0.1
            assert 0.15 < (masks > 0.5).mean() < 0.5
        assert np.mean([one.lungs.sum() / one.lungs_with_heart.sum() for one in predictions]) < 0.95
