"""From a recipe and a data set to a finished model file."""

import hashlib
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lunglens.datasets import Dataset, assign_splits, fingerprint
from lunglens.evaluation.independence import with_fingerprints
from lunglens.model import ModelFile, ModelSpec, Output
from lunglens.model.archive import FINGERPRINTS
from lunglens.training.batches import Films, as_fractions
from lunglens.training.export import export_graphs
from lunglens.training.frames import prepare_frames
from lunglens.training.loop import fit
from lunglens.training.losses import LOSSES
from lunglens.training.networks import build_network
from lunglens.training.networks.base import Network
from lunglens.training.recipe import Recipe, TrainingError
from lunglens.training.targets import make_targets
from lunglens.training.validation import validate

_MIN_VALIDATION_SHARE = 0.05
_EXPORT_CHECK_FILMS = 3


@dataclass(frozen=True)
class Trained:
    network: Network
    films: Films
    folder: Path

    def curves(self) -> dict[str, list[float]]:
        """Each loss on the validation split, round by round, through all stages."""
        curves: dict[str, list[float]] = {}
        for stage in sorted(self.folder.glob("stage-*")):
            log = EventAccumulator(str(stage)).Reload()
            for name in (name for name in LOSSES if f"val/{name}" in log.Tags()["scalars"]):
                curves.setdefault(name, []).extend({e.step: e.value for e in log.Scalars(f"val/{name}")}.values())
        return curves


def train(recipe: Recipe, dataset: Dataset, out: Path, work: Path | None = None, devices: int = 1) -> ModelFile:
    """Train, export, calibrate on `val` and measure on `test` and `external`. The same call resumes after a stop.

    Checkpoints, prepared pictures and TensorBoard logs go in `work`, by default `out` with the suffix `.run`.
    """
    if out.is_dir():
        raise TrainingError(f"{out} is a folder. Name a file to write, such as {out / 'model.lunglens'}.")
    work = work or out.with_suffix(".run")
    dataset = with_splits(dataset, recipe)
    seen = dataset.select(dataset.table["split"].isin(["train", "val"]))
    trained = train_network(recipe, seen, work, devices)
    _say("Exporting")
    draft = draft_file(trained.network, trained.films, recipe)
    prints = {split: fingerprint(dataset.select(dataset.table["split"] == split)) for split in ("train", "val")}
    parts = with_fingerprints({**draft.parts, FINGERPRINTS: prints["train"]}, prints["val"], calibration=True)
    _say("Calibrating and measuring")
    finished = validate(ModelFile(draft.spec, parts), recipe, dataset, work / f"{out.stem}.draft")
    finished.save(out)
    return finished


def draft_file(network: Network, films: Films, recipe: Recipe) -> ModelFile:
    """The exported network, with no calibration or evidence yet."""
    task = films.targets.task
    spec = ModelSpec(
        name=recipe.name,
        description=recipe.description,
        terms=recipe.terms,
        preprocessing=recipe.preprocessing,
        activation="softmax" if task.exclusive else "sigmoid",
        classes=task.classes,
        outputs={name: Output() for name in task.classes if name != "normal"},
        training_sources=tuple(sorted(set(films.sources))),
    )
    sample = as_fractions(films[np.flatnonzero(films.targets.chances)[:_EXPORT_CHECK_FILMS]])
    return ModelFile(spec, export_graphs(network, sample))


def with_splits(dataset: Dataset, recipe: Recipe) -> Dataset:
    """Keep the data's own splits, but never train without enough validation films to set thresholds on."""
    if (dataset.table["split"] == "").any():
        dataset = assign_splits(dataset, recipe.split, recipe.seed)
    splits = dataset.table["split"]
    if (splits == "val").sum() < _MIN_VALIDATION_SHARE * (splits == "train").sum():
        training, validation, _ = recipe.split
        share = validation / (training + validation)
        _say(f"The data has too few validation films, so {share:.0%} of the training patients join them.")
        pool = dataset.select(splits == "train")
        pool = assign_splits(replace(pool, table=pool.table.assign(split="")), (1 - share, share, 0), recipe.seed)
        splits = splits.copy()
        splits[splits == "train"] = pool.table["split"].to_numpy()
    if (splits == "train").sum() < 2 or not (splits == "val").any():
        raise TrainingError("Training needs films in both the train and the val split, and this data has too few.")
    return replace(dataset, table=dataset.table.assign(split=splits))


def train_network(recipe: Recipe, dataset: Dataset, work: Path, devices: int = 1) -> Trained:
    """The recipe's network, trained after its teachers on the rows whose split is `train`."""
    targets = make_targets(dataset, recipe.labels, recipe.sampling)
    torch.manual_seed(recipe.seed)
    network = build_network(recipe.network, targets.task, recipe.preprocessing.size)
    frames = prepare_frames(dataset.table, recipe.preprocessing, work / "frames")
    films = Films(dataset.table, targets, frames, network.tokenizer, recipe.preprocessing)
    # A changed recipe or data set gets a folder of its own, so it can never resume another's checkpoint.
    own = dict.fromkeys(("description", "terms", "thresholds", "search"), True)
    unused: dict[str, Any] = {**own, "teachers": {"__all__": own}, "locator": own}
    settings = recipe.model_dump_json(exclude=unused, exclude_defaults=True)
    rows = dataset.table[["name", "split", "source", "notes", "age", "sex", "view"]].to_csv() + str(devices)
    key = hashlib.sha256((settings + rows + frames.name).encode() + targets.labels.tobytes()).hexdigest()[:10]
    folder = work / f"{recipe.name}-{key}"
    fit(network, lambda teacher: train_network(teacher, dataset, work, devices).network, films, recipe, folder, devices)
    return Trained(network, films, folder)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
