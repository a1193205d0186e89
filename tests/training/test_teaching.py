from dataclasses import replace

import numpy as np
import pytest

import lunglens
from lunglens.imaging import load
from lunglens.model import Model, default_model
from lunglens.training.recipe import TrainingError
from lunglens.training.teaching import teach


@pytest.fixture(scope="module")
def examples(phantoms):
    table = phantoms.table.assign(aspergillosis=phantoms.table["pneumonia"])
    return replace(phantoms, table=table, findings=("aspergillosis",))


@pytest.fixture(scope="module")
def taught(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("taught") / "site.lunglens"
    teach(default_model(1), examples, "aspergillosis").file.save(path)
    return Model(path)


def test_the_new_finding_has_cross_validated_evidence_and_holds_on_unused_films(taught, examples):
    (evidence,) = taught.spec.outputs["aspergillosis"].evidence
    assert (evidence.split, evidence.positives, evidence.negatives) == ("cross-validation", 27, 27)
    assert evidence.auc > 0.9
    films = examples.table.query("split == 'test'")
    calls = [lunglens.read(path, model=taught).findings["aspergillosis"].call for path in films["image"]]
    assert np.mean((np.array(calls) == "positive") == films["aspergillosis"]) > 0.85


def test_its_maps_point_at_the_lesion(taught, examples):
    film = next(examples.table.query("split == 'test' and aspergillosis == 1").itertuples())
    radiograph = load(film.image)
    prediction = taught.predict(radiograph)
    cam = taught.gradcam(taught.frame(radiograph, prediction.geometry), "aspergillosis")
    for heat in (prediction.maps["aspergillosis"], cam):
        assert (heat.max(0).argmax() < len(heat) / 2) == (film.boxes[0][0] < 0.5)


def test_every_other_output_is_unchanged(taught, chest_film):
    radiograph = load(chest_film)
    before, after = default_model().predict(radiograph), taught.predict(radiograph)
    assert {name: after.probabilities[name] for name in before.probabilities} == before.probabilities
    frame = taught.frame(radiograph, after.geometry)
    assert np.array_equal(taught.gradcam(frame, "pneumonia"), default_model().gradcam(frame, "pneumonia"))


def test_too_few_examples_and_a_known_finding_are_refused(examples, phantoms):
    with pytest.raises(TrainingError, match=r"at least 20 .* has 15 and 15"):
        teach(default_model(), examples.select(examples.table.index < 38), "aspergillosis")
    with pytest.raises(TrainingError, match="already has pneumonia"):
        teach(default_model(), phantoms, "pneumonia")
