import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lunglens.evaluation import predict_dataset
from lunglens.imaging import load
from lunglens.imaging.geometry import resize_map
from lunglens.model import Model, default_model
from lunglens.training import export
from lunglens.training.pipeline import train, train_network, with_splits
from lunglens.training.recipe import TrainingError, load_recipe
from tests.training.phantoms import TINY

SHORT = [*TINY, "stages.steps=80", "stages.validate_every=10"]


@pytest.fixture(scope="module")
def trained(phantoms, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "tiny.lunglens"
    train(load_recipe("quick", SHORT), phantoms, out)
    return out


@pytest.fixture(scope="module")
def network(trained, phantoms):
    seen = phantoms.select(phantoms.table["split"] != "test")
    return train_network(load_recipe("quick", SHORT), seen, trained.with_suffix(".run")).network


def test_the_model_learns_the_lesion_and_its_place(trained, phantoms):
    model = Model(trained)
    tested = phantoms.select(phantoms.table["split"] == "test")
    assert roc_auc_score(tested.table["pneumonia"], predict_dataset(model, tested)["probability_pneumonia"]) > 0.9
    for film in phantoms.table.query("split == 'test' and pneumonia == 1").itertuples():
        heat = model.predict(load(film.image)).maps["pneumonia"]
        assert (heat.max(0).argmax() < len(heat) / 2) == (film.boxes[0][0] < 0.5)


def test_copies_of_training_films_are_no_evidence(trained):
    output = Model(trained).spec.outputs["pneumonia"]
    assert output.evidence == ()
    assert output.calibration.prevalence == 0.5


def test_it_borrows_the_view_check_the_lungs_and_abnormal(trained, chest_film, leg_film):
    model, radiograph = Model(trained), load(chest_film)
    own, default = model.predict(radiograph), default_model().predict(radiograph)
    assert own.probabilities["abnormal"] == default.probabilities["abnormal"]
    assert np.array_equal(own.lungs, default.lungs)
    assert model.predict(load(leg_film)).refusal


def test_tensorboard_has_the_losses(trained):
    (folder,) = trained.with_suffix(".run").glob("quick-*/stage-1")
    assert {"train/labels", "val/score"} <= set(EventAccumulator(str(folder)).Reload().Tags()["scalars"])


def test_gradcam_agrees_with_the_grad_cam_package(trained, network, phantoms):
    class Split(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network, self.features = network, torch.nn.Identity()

        def forward(self, image):
            outputs = self.network({"image": image})
            return self.network.head(self.features(outputs["features"].clone().requires_grad_()), outputs["context"])

    model, split = Model(trained), Split()
    for path in phantoms.table.query("pneumonia == 1")["image"][:3]:
        radiograph = load(path)
        frame = model.frame(radiograph, model.predict(radiograph).geometry)
        theirs = GradCAM(split, [split.features])(
            torch.tensor(frame[None, None] / np.float32(255)), [ClassifierOutputTarget(0)]
        )
        ours = resize_map(model.gradcam(frame, "pneumonia"), frame.shape)
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99


def test_an_export_that_disagrees_is_refused(trained):
    graph = Model(trained).file.parts["network.onnx"]
    with pytest.raises(TrainingError, match="differs from the trained one"):
        export._check(graph, {"image": torch.rand(1, 1, 64, 64)}, {"logits": torch.full((1, 1), 99.0)})


def test_a_killed_run_resumes_to_the_same_weights(phantom_manifest, phantoms, tmp_path, capsys):
    script = (
        "import sys, pathlib, torch; from lunglens.datasets import load_dataset;"
        "torch.set_num_threads(int(sys.argv[1]));"
        "from lunglens.training.pipeline import train_network; from lunglens.training.recipe import load_recipe;"
        "train_network(load_recipe('quick', sys.argv[4:]), load_dataset(sys.argv[2]), pathlib.Path(sys.argv[3]))"
    )
    settings = [*SHORT, "stages.steps=30"]
    arguments = [str(torch.get_num_threads()), phantom_manifest, tmp_path / "killed", *settings]
    with subprocess.Popen([sys.executable, "-c", script, *arguments]) as process:
        while process.poll() is None and not list(tmp_path.glob("killed/*/stage-1/last.ckpt")):
            time.sleep(0.005)
        process.kill()
    resumed = train_network(load_recipe("quick", settings), phantoms, tmp_path / "killed").network
    assert "Resuming" in capsys.readouterr().err
    unbroken = train_network(load_recipe("quick", settings), phantoms, tmp_path / "unbroken").network
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())


def test_it_stops_early_when_validation_stalls(phantoms, tmp_path, capsys):
    frozen = [*SHORT, "stages.rates={backbone=0, middle=0, deep=0, neck=0}", "stages.rate=1e-30", "stages.patience=2"]
    train_network(load_recipe("quick", frozen), phantoms, tmp_path)
    assert capsys.readouterr().err.splitlines()[-1].startswith("quick stage-1: step 30 of 80")


def validation_auc(trained):
    batch = trained.films[trained.films.validation_rows]
    scores = trained.network({"image": batch["image"] / 255})["logits"][:, 0]
    return roc_auc_score(batch["labels"][:, 0], scores.detach())


def test_two_processes_train_one_network(phantoms, tmp_path):
    recipe = load_recipe("quick", [*TINY, "stages.steps=40"])
    assert validation_auc(train_network(recipe, phantoms, tmp_path, devices=2)) > 0.9


def test_a_student_learns_from_its_teachers_alone(phantoms, tmp_path):
    teachers = [
        f"teachers.{setting}" for setting in [*TINY, "stages.steps=40", "stages.rates={}", "network.drop_path=0"]
    ]
    settings = [*TINY, *teachers, "stages.steps=60", "stages.losses={distil=1, imitate=1}", "stages.4.skip=true"]
    recipe = load_recipe("default", settings)
    student = train_network(recipe, phantoms, tmp_path)
    assert validation_auc(student) > 0.9
    (weights,) = tmp_path.glob("default-*/stage-1/weights.safetensors")
    assert set(load_file(weights)) == set(student.network.state_dict())


def test_an_anchored_stage_keeps_what_was_learnt(phantoms, tmp_path):
    stages = "stages=[{steps=60, losses={labels=1, boxes=4}}, {steps=20, anchored=true, losses={distil=1}}]"
    locator = [f"locator.{setting}" for setting in [*TINY, "stages.steps=40"]]
    recipe = load_recipe("default", [stages, *TINY, *locator, "stages.2.rate=1e-3"])
    student = train_network(recipe, phantoms, tmp_path)
    assert validation_auc(student) > 0.9
    last = load_file(student.folder / "stage-2/weights.safetensors")
    torch.testing.assert_close(train_network(recipe, phantoms, tmp_path).network.state_dict(), last)


def test_missing_weights_are_an_error_that_names_the_override(phantoms, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(TrainingError, match=r"network\.pretrained=false"):
        train_network(load_recipe("quick", [*TINY, "network.pretrained=true"]), phantoms, tmp_path)


def test_test_films_stay_put_when_validation_films_are_found(phantoms):
    table = phantoms.table.assign(split=phantoms.table["split"].replace("val", "train"))
    splits = with_splits(replace(phantoms, table=table), load_recipe("quick")).table["split"]
    assert (splits == "val").any()
    assert (splits == "test").equals(table["split"] == "test")
