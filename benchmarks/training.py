"""Where a training step's time goes, and how long teaching a finding takes. DATA is a folder with manifest.csv."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from lunglens.datasets import Dataset, load_dataset
from lunglens.evaluation import auc_interval, predict_dataset
from lunglens.model import Model
from lunglens.training.augment import augment
from lunglens.training.batches import Draws, as_fractions
from lunglens.training.pipeline import train_network
from lunglens.training.recipe import load_recipe
from lunglens.training.teaching import teach


def step_times(dataset: Dataset, work: Path) -> None:
    table = dataset.table
    some = table.index.isin(table[table["split"] == "train"].sample(1000, random_state=0).index)
    data = dataset.select(some | table.index.isin(table[table["split"] == "val"].index[:8]))
    seconds = []
    for steps in (1, 5, 45):
        recipe, start = (
            load_recipe("quick", [f"stages.steps={steps}", "stages.validate_every=100"]),
            time.perf_counter(),
        )
        films = train_network(recipe, data, work).films
        seconds.append(time.perf_counter() - start)
    batch, step = recipe.stages[0].batch, (seconds[2] - seconds[1]) / 40
    start = time.perf_counter()
    batches = [as_fractions(films[rows]) for rows in Draws(films.targets.chances, batch, 20, (0,))]
    loaded = time.perf_counter()
    for one in batches:
        augment(one, recipe.augmentation, films.targets.task, recipe.stages[0])
    shares = (loaded - start) / 20 / step, (time.perf_counter() - loaded) / 20 / step
    print(f"{batch / step:.0f} films a second; loading takes {shares[0]:.1%} of a step and augmenting {shares[1]:.1%}")


def lessons(dataset: Dataset, work: Path) -> None:
    """Teach from NIH's `val` films, which the network never trained on, and test on its `test` films."""
    nih = dataset.select(dataset.table["source"] == "nih")
    for word in ("Effusion", "Cardiomegaly"):
        name, table = word.lower(), nih.table
        labelled = replace(
            nih, table=table.assign(**{name: table["source_label"].str.contains(word) * 1.0}), findings=(name,)
        )
        ill, tested = labelled.table[name] == 1, labelled.select(table["split"] == "test")
        pools = (np.flatnonzero((table["split"] == "val") & side) for side in (ill, ~ill))
        rows = [np.random.default_rng(0).permutation(pool)[:count] for pool, count in zip(pools, (20, 60), strict=True)]
        start = time.perf_counter()
        lesson = teach(Model(threads=1), labelled.select(table.index.isin(np.concatenate(rows))), name)
        seconds = time.perf_counter() - start
        lesson.file.save(work / "taught.lunglens")
        predictions = predict_dataset(Model(work / "taught.lunglens", threads=1), tested)
        auc = auc_interval(tested.table[name], predictions[f"probability_{name}"], tested.table["patient"])
        (evidence,) = lesson.file.spec.outputs[name].evidence
        print(
            f"{name} from {evidence.positives} and {evidence.negatives} films in {seconds:.1f} s: cross-validated AUC "
            f"{evidence.auc:.3f}; on {len(tested)} test films {auc.value:.3f} ({auc.low:.3f} to {auc.high:.3f})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["steps", "teach"])
    options = parser.parse_args()
    dataset = load_dataset(options.data)
    with tempfile.TemporaryDirectory() as work:
        for name, measure in {"steps": step_times, "teach": lessons}.items():
            if options.only in (None, name):
                measure(dataset, Path(work))


if __name__ == "__main__":
    main()
