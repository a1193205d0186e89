"""Which films an arm trains on and which it is tested on."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from lunglens.datasets import Dataset, assign_splits, k_folds
from lunglens.training.experiments.study import Arm
from lunglens.training.pipeline import with_splits
from lunglens.training.recipe import Recipe, TrainingError
from lunglens.training.targets import make_targets


def divide(dataset: Dataset, arm: Arm, recipe: Recipe) -> list[Dataset]:
    """The data of each of the arm's runs. Films of unseen sources have the split `external`."""
    table = dataset.table
    if absent := {*arm.sources, *arm.unseen} - set(table["source"]) | set(arm.having) - set(dataset.findings):
        raise TrainingError(f"The arm {arm.name!r} needs {', '.join(sorted(absent))}, which the data does not have.")
    usable = (table["kind"] == "frontal") & (table[list(arm.having)] == 1).all(axis=1)
    unseen = table["source"].isin(arm.unseen) | ((table["split"] == "external") & (not arm.sources))
    own = dataset.select(usable & ~unseen & (table["source"].isin(arm.sources) | (not arm.sources)))
    labelled = np.asarray(make_targets(_resplit(own, "train"), recipe.labels, recipe.sampling).weights.any(axis=1))
    own = own.select((own.table["split"] == "test") & (arm.split == "given") | labelled)
    elsewhere = table[usable & unseen & ~table["split"].isin(["train", "val"])].assign(split="external")

    if arm.folds:
        runs = k_folds(_resplit(own, ""), arm.folds, recipe.seed)
    elif arm.split == "image":
        runs = [_resplit(own, _by_image(len(own), recipe))]
    else:
        runs = [assign_splits(_resplit(own, ""), recipe.split, recipe.seed) if arm.split == "patient" else own]
    thinned = [_thin(with_splits(run, recipe), arm.share, recipe.seed) for run in runs]
    return [replace(run, table=pd.concat([run.table, elsewhere], ignore_index=True)) for run in thinned]


def _resplit(dataset: Dataset, split: str | list[str]) -> Dataset:
    return replace(dataset, table=dataset.table.assign(split=split))


def _by_image(count: int, recipe: Recipe) -> list[str]:
    training, validation, _ = recipe.split
    rank = np.random.default_rng(recipe.seed).permutation(count) / count
    return [("train", "val", "test")[part] for part in np.digitize(rank, [training, training + validation])]


def _thin(dataset: Dataset, share: float, seed: int) -> Dataset:
    if share == 1:
        return dataset
    table = dataset.table
    training = table["split"] == "train"
    kept, _ = train_test_split(sorted(set(table.loc[training, "patient"])), train_size=share, random_state=seed)
    return dataset.select(~training | table["patient"].isin(kept))
