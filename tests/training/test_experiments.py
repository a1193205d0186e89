import csv

import pytest

from lunglens.cli import main
from lunglens.training.experiments.division import divide
from lunglens.training.experiments.study import Arm, built_in_studies
from lunglens.training.recipe import TrainingError

SMALL = ["preprocessing.size=32", "network.filters=[8, 8]", "augmentation={}", "stages.rate=0.003", "stages.epochs=12"]


def experiment(*arguments, overrides=SMALL):
    with pytest.raises(SystemExit) as stop:
        main(["experiment", *map(str, arguments), *(f"--set={setting}" for setting in overrides)])
    assert stop.value.code == 0


def results(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def test_every_built_in_arm_is_a_valid_and_distinct_recipe():
    for study in built_in_studies():
        assert len({(arm.load().model_dump_json(), arm.share) for arm in study.arms}) == len(study.arms)


def test_cross_validation_tests_each_film_once_and_resumes(phantom_manifest, tmp_path, capsys):
    arguments = ("cross-validate", "rsna-cnn", phantom_manifest, "--folds", 3, "--out", tmp_path)
    experiment(*arguments)
    (row,) = results(tmp_path)
    assert (row["Finding"], row["Films"]) == ("pneumonia", "72")
    assert "step" in capsys.readouterr().err
    experiment(*arguments)
    assert "step" not in capsys.readouterr().err
    assert results(tmp_path) == [row]


def test_a_search_prefers_the_rate_that_learns(phantom_manifest, tmp_path, capsys):
    space = "search={'stages.rate'=[1e-9, 0.003]}"
    experiment("search", "rsna-cnn", phantom_manifest, "--trials", 5, "--out", tmp_path, overrides=[*SMALL, space])
    assert "stages.rate=0.003" in capsys.readouterr().out
    assert "stages.rate=1e-09" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_a_study_gives_one_table_and_a_gradcam_grid(phantom_manifest, tmp_path):
    study = tmp_path / "mine.toml"
    arms = '[[arms]]\nname = "<all>"\n[[arms]]\nname = "half"\nshare = 0.5\n'
    study.write_text(f'gradcam = true\n[each]\nrecipe = "rsna-cnn"\n{arms}', encoding="utf-8")
    experiment("run", study, phantom_manifest, "--out", tmp_path)
    assert [row["Arm"] for row in results(tmp_path)] == ["<all>", "half"]
    assert {path.stem for path in tmp_path.glob("*.svg")} == {"auc", "radar", "losses", "gradcam"}
    assert "&lt;all&gt;" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_an_unknown_source_is_named(phantoms):
    arm = Arm(name="a", recipe="rsna-cnn", sources=("elsewhere",))
    with pytest.raises(TrainingError, match="needs elsewhere"):
        divide(phantoms, arm, arm.load())
