"""The papers' networks at full size, and one contract that every recipe must keep."""

import sys

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import nn
from transformers import BertConfig, PreTrainedTokenizerFast

import lunglens
from lunglens.datasets.dataset import Draft, assemble
from lunglens.imaging import load
from lunglens.model import Context, Model
from lunglens.training.networks import build_network
from lunglens.training.pipeline import draft_file, train, train_network
from lunglens.training.recipe import built_in_recipes, load_recipe
from lunglens.training.targets import Task

FOUR = ("aspergillosis", "normal", "pneumonia", "tuberculosis")
# `default` is `quick` with teachers, which test_pipeline covers.
RECIPES = [recipe.name for recipe in built_in_recipes() if recipe.name != "default"]
PAPERS = ("pneumonet", "fusion", "rsna-cnn", "rsna-resnet50", "detectx", "xcovnet")


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """A one-layer BERT of BioBERT's width, with a vocabulary of a few words."""
    folder = tmp_path_factory.mktemp("bert")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "Cough", "Fever", "for", "a", "week", "and", "chills", "."]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    BertConfig(vocab_size=len(words), num_hidden_layers=1, intermediate_size=64).save_pretrained(folder)
    return folder.as_posix()


def untrained(name, bert, *more):
    kind = load_recipe(name).network["kind"]
    offline = [] if kind in ("convnet", "detectx") else ["network.pretrained=false"]
    return load_recipe(name, [*offline, *([f"network.text='{bert}'"] if kind == "fusion" else []), *more])


def network_of(name, bert, classes=2):
    recipe = untrained(name, bert)
    return build_network(recipe.network, Task(FOUR[:classes], exclusive=True), recipe.preprocessing.size)


def layers(module, kind):
    return [layer for layer in module.modules() if isinstance(layer, kind)]


def dense_shapes(module):
    return [(layer.in_features, layer.out_features) for layer in layers(module, nn.Linear)]


@pytest.fixture(scope="module")
def four_classes(phantoms):
    films = phantoms.table[:12].to_dict("records")
    entries = [
        {key: film[key] for key in ("image", "name", "age", "sex", "notes")}
        | {"class": FOUR[index % 4], "split": "train" if index < 8 else "val"}
        for index, film in enumerate(films)
    ]
    return assemble(Draft(entries, [], []), phantoms.root)


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_trains_exports_and_explains(name, bert, four_classes, chest_film, tmp_path):
    smaller = [] if name in PAPERS else ["preprocessing.size=64"]
    recipe = untrained(name, bert, "stages.steps=1", "stages.batch=4", *smaller)
    trained = train_network(recipe, four_classes, tmp_path)
    torch.manual_seed(recipe.seed)
    start = build_network(recipe.network, trained.films.targets.task, recipe.preprocessing.size)
    moved = {
        key for key, value in trained.network.named_parameters() if not torch.equal(value, start.get_parameter(key))
    }
    assert moved
    assert any(key.startswith("backbone") for key in moved) == (name != "rsna-resnet50")

    draft_file(trained.network, trained.films, recipe).save(tmp_path / "model.lunglens")
    model = Model(tmp_path / "model.lunglens")
    reading = lunglens.read(load(chest_film).preview(256), model=model)
    assert reading.outcome == "findings"
    assert reading.findings["abnormal"] == lunglens.read(load(chest_film).preview(256)).findings["abnormal"]
    for finding in ("pneumonia", "tuberculosis", "aspergillosis"):
        assert 0 <= reading.findings[finding].probability <= 1
        assert reading.findings[finding].call == "uncertain"
    assert reading.heatmap("aspergillosis").shape == reading.lungs.shape


def test_pneumonet_has_the_papers_layers(bert):
    network = network_of("pneumonet", bert)
    assert [layer.out_channels for layer in layers(network, nn.Conv2d)] == [64, 192, 384, 256, 256, 16, 16, 16]
    assert [type(layer).__name__ for layer in network.neck] == ["Conv2d", "BatchNorm2d"] * 3 + ["ReLU"]
    assert dense_shapes(network) == [(16 * 6 * 6, 2)]


def test_detectx_has_the_papers_layers(bert):
    with torch.device("meta"):
        network = network_of("detectx", bert, 4)
    assert len(network.backbone) == 2
    for branch in network.backbone:
        assert [layer.out_channels for layer in layers(branch, nn.Conv2d)] == [64] * 2 + [128] * 2 + [256] * 4 + [
            512
        ] * 8
        assert [layer.num_features for layer in layers(branch, nn.BatchNorm2d)] == [64, 128, 256]
    assert dense_shapes(network.excitation) == [(1024, 64), (64, 1024)]
    assert dense_shapes(network.dense) == [(1024 * 4 * 4, 4096), (4096, 4096), (4096, 4)]


def test_the_other_heads_have_the_papers_shapes(bert):
    xcovnet, resnet, fusion = (
        network_of("xcovnet", bert, 3),
        network_of("rsna-resnet50", bert, 1),
        network_of("fusion", bert),
    )
    assert (xcovnet.dropout.p, xcovnet.norm.num_features, dense_shapes(xcovnet.dense)) == (0.75, 2048, [(2048, 3)])
    assert dense_shapes(resnet.dense) == [(2048 + 6, 128), (128, 1)]
    assert dense_shapes(fusion.image_projection) + dense_shapes(fusion.text_projection) == [(1024, 512), (768, 512)]
    assert len(layers(network_of("cnn8", bert), nn.Conv2d)) == 8


@pytest.fixture(scope="module")
def fusion_file(bert, phantoms, tmp_path_factory):
    out = tmp_path_factory.mktemp("fusion") / "fusion.lunglens"
    small = ["network.backbone=test_resnet", "preprocessing.size=64", "stages.steps=4", "stages.batch=8"]
    train(untrained("fusion", bert, *small), phantoms, out)
    return out


def test_fusion_weighs_the_notes_and_works_without_them(fusion_file, chest_film):
    model = Model(fusion_file)
    without, with_notes = (lunglens.read(chest_film, model=model, notes=text) for text in (None, "Fever and chills."))
    assert dict(without.modality_weights) == {"image": 1, "text": 0}
    assert with_notes.modality_weights["text"] > 0
    assert sum(with_notes.modality_weights.values()) == pytest.approx(1)


def test_the_terminal_shows_each_modalitys_weight(fusion_file, chest_film, run_cli):
    assert "image 100%, text 0%" in run_cli("read", chest_film, "--model", fusion_file).stdout


def test_without_its_extra_a_fusion_model_names_it(fusion_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(lunglens.LungLensError, match=r"\.\[fusion\]"):
        Model(fusion_file)


def test_fusion_never_sees_a_sentence_that_gives_the_label_away(fusion_file):
    model, frames = Model(fusion_file), np.zeros((1, 64, 64), np.uint8)
    plain, leaky, other = (
        model.score(frames, Context(notes=text))
        for text in ("Cough for a week.", "Cough for a week. Pneumonia was confirmed.", "Fever and chills. " * 400)
    )
    assert np.array_equal(plain, leaky)
    assert not np.array_equal(plain, other)
