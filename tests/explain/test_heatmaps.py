import numpy as np
import pytest

import lunglens
from lunglens.explain import absolute_heat
from lunglens.findings import Zone
from lunglens.model import Model, ModelFile
from lunglens.model.archive import NETWORK
from tests.reading.spotter import save_spotter, spotted

CORNERS = {
    Zone.RIGHT_UPPER: (0.24, 0.24),
    Zone.LEFT_UPPER: (0.76, 0.24),
    Zone.RIGHT_LOWER: (0.24, 0.76),
    Zone.LEFT_LOWER: (0.76, 0.76),
}


@pytest.fixture(scope="module", params=["own map", "Grad-CAM"])
def model(request, tmp_path_factory):
    return Model(save_spotter(tmp_path_factory.mktemp("model") / "m.lunglens", maps=request.param == "own map"), 1)


@pytest.mark.parametrize("shape", [(300, 700), (640, 320)])
@pytest.mark.parametrize("zone", CORNERS)
def test_a_corner_lesion_lands_in_its_corner_and_zone_of_a_non_square_image(model, zone, shape):
    x, y = CORNERS[zone]
    # The blank border on two sides is cropped before reading, and must be put back.
    image = np.pad(spotted(shape, [(x, y)]), ((60, 0), (0, 90)))
    reading = lunglens.read(image, model=model)
    heat = reading.heatmap("pneumonia")
    assert heat.shape == image.shape == reading.lungs.shape
    assert heat.min() >= 0 and 0.9 < heat.max() <= 1
    row, column = np.argwhere(heat > 0.5).mean(axis=0)
    assert (row - 60) / shape[0] == pytest.approx(y, abs=0.02)
    assert column / shape[1] == pytest.approx(x, abs=0.02)
    place = reading.localisation("pneumonia")
    assert place.involved == {zone}
    [(left, top, width, height)] = place.boxes
    assert left < column / image.shape[1] < left + width and top < row / image.shape[0] < top + height


def test_a_clear_film_is_not_stretched_to_red(model):
    assert lunglens.read(spotted(spots=()), model=model).heatmap("pneumonia").max() < 0.15


def test_an_attribution_peaks_at_the_probability_unless_it_is_slight():
    assert absolute_heat(np.array([[-3, 4, 8.0]]), 0.5).tolist() == [[0, 0.25, 0.5]]
    assert absolute_heat(np.array([[0.001, 0]]), 0.99).max() < 0.002


def test_gradcam_runs_only_for_the_findings_that_need_it(tmp_path, monkeypatch):
    model, asked = Model(save_spotter(tmp_path / "m.lunglens", maps=False), 1), []
    gradcam = model.gradcam
    monkeypatch.setattr(model, "gradcam", lambda *arguments: asked.append(arguments[1]) or gradcam(*arguments))
    lunglens.read(spotted(spots=()), model=model).to_dict()
    assert asked == []
    reading = lunglens.read(spotted(), model=model)
    reading.heatmap("pneumonia")
    assert asked == ["pneumonia"]


def test_a_model_that_can_give_no_map_still_gives_its_calls(tmp_path):
    file = ModelFile.open(save_spotter(tmp_path / "m.lunglens", maps=False))
    ModelFile(file.spec, {NETWORK: file.parts[NETWORK]}).save(tmp_path / "bare.lunglens")
    reading = lunglens.read(spotted(), model=tmp_path / "bare.lunglens")
    assert reading.outcome == "findings"
    assert reading.localisation("pneumonia").faint and not reading.localisation("pneumonia").involved
