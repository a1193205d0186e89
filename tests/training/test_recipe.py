import subprocess
import sys

import pytest

from lunglens.training.recipe import TrainingError, load_recipe


def test_overrides_reach_every_stage_or_one():
    recipe = load_recipe(
        "default", ["stages.epochs=2", "teachers.2.seed=7", "network.backbone=resnet18", "stages.clip=none"]
    )
    assert (recipe.stages[0].epochs, recipe.stages[0].clip, recipe.network["backbone"]) == (2, None, "resnet18")
    assert recipe.teachers[1].seed == 7 != recipe.teachers[0].seed


def test_a_file_extends_a_built_in_recipe(tmp_path):
    path = tmp_path / "ward.toml"
    path.write_text('extends = "quick"\n[augmentation]\nflip = false\n', encoding="utf-8-sig")
    recipe = load_recipe(str(path))
    assert (recipe.name, recipe.augmentation.flip) == ("ward", False)
    assert recipe.augmentation.rotation == load_recipe("quick").augmentation.rotation


@pytest.mark.parametrize(
    ("name", "override", "words"),
    [
        ("nope", "seed=1", "no recipe 'nope'"),
        ("quick", "stages.epoch=1", r"stages\.1\.epoch"),
        ("quick", "stages.batch=many", r"stages\.1\.batch"),
        ("quick", "stages.9.batch=2", "no setting"),
        ("quick", "seed", "key=value"),
    ],
)
def test_a_wrong_setting_is_named(name, override, words):
    with pytest.raises(TrainingError, match=words):
        load_recipe(name, [override])


def test_a_recipe_cannot_extend_itself(tmp_path):
    (tmp_path / "loop.toml").write_text('extends = "loop.toml"', encoding="utf-8")
    with pytest.raises(TrainingError, match="refers to itself"):
        load_recipe(str(tmp_path / "loop.toml"))


def test_listing_needs_no_pytorch():
    script = "import sys; sys.modules.update(torch=None, pandas=None); import lunglens.__main__ as m; m.main()"
    assert "default" in subprocess.check_output([sys.executable, "-c", script, "train", "--list"], text=True)
