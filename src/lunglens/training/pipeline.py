"""From a recipe and a data set to a finished model file."""

import hashlib
import logging
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from lunglens.datasets import Dataset, assign_splits, fingerprint
from lunglens.evaluation import labels_of, measure_evidence, predict_dataset
from lunglens.model import Model, ModelFile, ModelSpec, Output
from lunglens.model.archive import FINGERPRINTS
from lunglens.training.batches import Films, as_fractions
from lunglens.training.export import export_graphs
from lunglens.training.frames import prepare_frames
from lunglens.training.loop import fit
from lunglens.training.networks import build_network
from lunglens.training.networks.base import Network
from lunglens.training.operating import fit_output
from lunglens.training.recipe import OperatingPoint, Recipe, TrainingError
from lunglens.training.targets import make_targets

_MIN_VALIDATION_SHARE = 0.05
_EXPORT_CHECK_FILMS = 3


def train(recipe: Recipe, dataset: Dataset, out: Path, work: Path | None = None, devices: int = 1) -> ModelFile:
    """Train, export, calibrate on `val` and measure on `test` and `external`. The same call resumes after a stop.

    Checkpoints, prepared pictures and TensorBoard logs go in `work`, by default `out` with the suffix `.run`.
    """
    if out.is_dir():
        raise TrainingError(f"{out} is a folder. Name a file to write, such as {out / 'model.lunglens'}.")
    work = work or out.with_suffix(".run")
    dataset = with_splits(dataset, recipe)
    seen = dataset.select(dataset.table["split"].isin(["train", "val"]))
    network, films = train_network(recipe, seen, work, devices)

    _say("Exporting")
    task = films.targets.task
    spec = ModelSpec(
        name=recipe.name,
        description=recipe.description,
        terms=recipe.terms,
        preprocessing=recipe.preprocessing,
        activation="softmax" if task.exclusive else "sigmoid",
        classes=task.classes,
        outputs={name: Output() for name in task.classes if name != "normal"},
        training_sources=tuple(sorted(set(seen.table["source"]))),
    )
    sample = as_fractions(films[np.flatnonzero(films.targets.chances)[:_EXPORT_CHECK_FILMS]])
    draft = ModelFile(spec, export_graphs(network, sample) | {FINGERPRINTS: fingerprint(seen)})
    finished = _validate(draft, recipe, dataset, work / f"{out.stem}.draft")
    finished.save(out)
    return finished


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


def train_network(recipe: Recipe, dataset: Dataset, work: Path, devices: int = 1) -> tuple[Network, Films]:
    """The recipe's network, trained after its teachers on the rows whose split is `train`."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    targets = make_targets(dataset, recipe.labels, recipe.sampling)
    torch.manual_seed(recipe.seed)
    network = build_network(recipe.network, targets.task, recipe.preprocessing.size)
    frames = prepare_frames(dataset.table, recipe.preprocessing, work / "frames")
    films = Films(dataset.table, targets, frames, network.tokenizer, recipe.preprocessing.max_tokens)
    # A changed recipe or data set gets a folder of its own, so it can never resume another's checkpoint.
    settings = recipe.model_dump_json(exclude={"description", "terms", "thresholds"}, exclude_defaults=True)
    rows = dataset.table[["name", "split", "source", "notes", "age", "sex", "view"]].to_csv() + str(devices)
    key = hashlib.sha256((settings + rows + frames.name).encode() + targets.labels.tobytes()).hexdigest()[:10]

    def teachers() -> list[Network]:
        return [train_network(teacher, dataset, work, devices)[0] for teacher in recipe.teachers]

    fit(network, teachers, films, recipe, work / f"{recipe.name}-{key}", devices)
    return network, films


def _validate(draft: ModelFile, recipe: Recipe, dataset: Dataset, path: Path) -> ModelFile:
    """Calibrate and measure through the exported file itself, so that its figures are the ones a clinic gets."""
    _say("Calibrating")
    table = dataset.table
    frontal = table["kind"] == "frontal"
    validation = dataset.select(frontal & (table["split"] == "val"))
    draft.save(path)
    predictions = predict_dataset(Model(path), validation)
    outputs = {
        name: fit_output(
            validation,
            predictions[f"score_{name}"].where(predictions["refusal"] == "").to_numpy(float),
            labels_of(validation, name),
            recipe.thresholds.get(name, OperatingPoint()),
        )
        for name in draft.spec.outputs
    }
    _with_outputs(draft, outputs).save(path)

    _say("Measuring")
    held_out = frontal & table["split"].isin(["test", "external"])
    tested = dataset.select(held_out) if held_out.any() else validation
    predictions = predict_dataset(Model(path), tested)
    path.unlink()
    for name, output in outputs.items():
        subtype = recipe.labels.subtypes.get(name)
        limits = subtype.model_dump() if subtype else {}
        outputs[name] = output.model_copy(update={"evidence": measure_evidence(tested, predictions, name), **limits})
    return _with_outputs(draft, outputs)


def _with_outputs(file: ModelFile, outputs: dict[str, Output]) -> ModelFile:
    return ModelFile(file.spec.model_copy(update={"outputs": dict(outputs)}), file.parts)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
