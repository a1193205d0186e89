from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lunglens.datasets.dataset import Draft, assemble
from lunglens.training.augment import augment
from lunglens.training.batches import Draws
from lunglens.training.losses import classification
from lunglens.training.recipe import Augmentation, Labels, Sampling, Stage, TrainingError
from lunglens.training.targets import Task, make_targets


def dataset_of(*groups):
    entries = [
        {"image": f"{source}{label}{index}", "source": source, "split": "train", "tuberculosis": label}
        for source, label, count in groups
        for index in range(count)
    ]
    return assemble(Draft(entries, ["tuberculosis"], []), Path())


def test_a_label_counts_only_where_its_source_has_both_classes_and_the_two_count_equally():
    dataset = dataset_of(("both", 1, 10), ("both", 0, 90), ("ill", 1, 50), ("well", 0, 50), ("both", np.nan, 5))
    targets = make_targets(dataset, Labels(within_source=True), Sampling(balanced=True))
    mass = targets.chances * targets.weights[:, 0]
    assert mass[:10].sum() == pytest.approx(mass[10:100].sum())
    assert mass[:100].all()
    assert not mass[100:].any()


def test_classes_from_separate_sources_are_pooled():
    targets = make_targets(dataset_of(("ill", 1, 5), ("well", 0, 5)), Labels(within_source=True), Sampling())
    assert targets.weights.all()


def test_abnormal_is_learnt_only_from_data_with_other_disease():
    def classes_learnt(*classes):
        entries = [{"image": name, "class": name, "split": "train"} for name in classes]
        return make_targets(assemble(Draft(entries, [], []), Path()), Labels(), Sampling()).task.classes

    assert classes_learnt("normal", "pneumonia") == ("pneumonia",)
    assert "abnormal" in classes_learnt("normal", "pneumonia", "abnormal")


def test_one_class_alone_is_refused():
    with pytest.raises(TrainingError, match="both positive and negative"):
        make_targets(dataset_of(("ill", 1, 5)), Labels(), Sampling())


def test_exclusive_classes_are_refused_when_every_ill_film_has_two():
    entries = [{"image": str(i), "split": "train", "pneumonia": i % 2, "tuberculosis": i % 2} for i in range(8)]
    dataset = assemble(Draft(entries, ["pneumonia", "tuberculosis"], []), Path())
    with pytest.raises(TrainingError, match="show nothing else"):
        make_targets(dataset, Labels(task="classes"), Sampling())


def test_unknown_labels_give_no_gradient():
    logits = torch.zeros(2, 2, requires_grad=True)
    labels = torch.tensor([[1, torch.nan], [0, 1]])
    batch = {"labels": labels, "weights": labels.isfinite().float(), "view": torch.zeros(2)}
    classification(logits, batch, Task(("a", "b"))).backward()
    assert logits.grad.sign().tolist() == [[-1, 0], [1, -1]]


@given(st.lists(st.integers(0, 5), min_size=2, max_size=20).filter(any), st.integers(0, 99))
def test_each_film_is_drawn_as_often_as_it_is_due(shares, seed):
    chances = np.array(shares) / sum(shares)
    counts = np.bincount(np.concatenate(list(Draws(chances, 8, 25, (seed,)))), minlength=len(shares))
    assert np.abs(counts - 200 * chances).max() < 1.001
    assert not counts[chances == 0].any()


def test_outlines_move_with_the_picture():
    torch.manual_seed(0)
    image = torch.zeros(16, 1, 112, 112)
    image[..., 30:50, 25:45] = 1
    settings = Augmentation(rotation=20, shift=0.05, zoom=(0.8, 1.2), shear=0.1, perspective=0.1, flip=True)
    moved = augment({"image": image, "outlines": image.repeat(1, 2, 1, 1)}, settings, Task(("pneumonia",)), Stage())
    assert (moved["image"] - moved["outlines"]).abs().mean() < 0.002 < (moved["image"] - image).abs().mean()
