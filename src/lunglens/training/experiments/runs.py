"""Training one arm and keeping its predictions, so that a study resumes where it stopped."""

import hashlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
import torch
from numpy.typing import NDArray

from lunglens.datasets import Dataset
from lunglens.model import Context
from lunglens.model.calibration import log_odds
from lunglens.model.graphs import Graphs
from lunglens.training.batches import Batch, Films, as_fractions
from lunglens.training.experiments.division import divide
from lunglens.training.experiments.study import Arm
from lunglens.training.losses import classification
from lunglens.training.networks.base import Network
from lunglens.training.pipeline import draft_file, train_network
from lunglens.training.recipe import DivergedError, Recipe, TrainingError

_BATCH = 64


@dataclass(frozen=True)
class ArmResult:
    arm: Arm
    predictions: pd.DataFrame
    """A row for each tested film: `name`, `split`, `fold`, `score_<class>`, and for exclusive classes `class`."""
    trials: list[dict[str, Any]]
    curves: dict[str, list[float]]
    """The first run's validation figures, round by round."""
    gradcams: dict[str, dict[str, Any]]
    """For each class, the `name` of a test film that has it and the `map` that explains it."""


def run_arm(arm: Arm, dataset: Dataset, folder: Path, gradcam: bool) -> ArmResult:
    recipe = arm.load()
    rows = dataset.table[["name", "source", "patient", "split", *dataset.findings]].to_csv()
    key = arm.model_dump_json(exclude={"name", "set"}) + recipe.model_dump_json(exclude_defaults=True) + rows
    saved = folder / "arms" / f"{recipe.name}-{hashlib.sha256(f'{key}{gradcam}'.encode()).hexdigest()[:10]}.json"
    if not saved.exists():
        print(f"Arm: {arm.name}", file=sys.stderr)
        record = _train_arm(arm, divide(dataset, arm, recipe), folder / "runs", gradcam)
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.with_suffix(".partial").write_text(json.dumps(record), encoding="utf-8")
        saved.with_suffix(".partial").replace(saved)
    record = json.loads(saved.read_text(encoding="utf-8"))
    return ArmResult(arm, pd.DataFrame(record.pop("predictions")), **record)


def _train_arm(arm: Arm, runs: list[Dataset], work: Path, gradcam: bool) -> dict[str, Any]:
    trials = _search(arm, runs[0], work) if arm.trials else []
    recipe = arm.load(min(trials, key=lambda trial: trial["loss"])["set"] if trials else ())
    record: dict[str, Any] = {"trials": trials}
    folds = []
    for fold, run in enumerate(runs, 1):
        trained = train_network(recipe, run, work)
        network, films, task = trained.network, trained.films, trained.films.targets.task
        rows = np.flatnonzero(run.table["split"].isin(["test", "external"]))
        if not len(rows):
            raise TrainingError("The data has no test split. Use split = 'patient' or folds, or run `lunglens split`.")
        outputs = _predict(network, films, rows)
        scores = log_odds(outputs["logits"].numpy(), "softmax" if task.exclusive else "sigmoid")
        tested = run.table.iloc[rows][["name", "split"]].assign(fold=fold)
        tested[[f"score_{name}" for name in task.classes]] = scores.round(4)
        if task.exclusive:
            labels = films.targets.labels[rows]
            tested["class"] = np.where(np.isfinite(labels[:, 0]), np.array(task.classes)[labels.argmax(1)], "")
        if "modality_weights" in outputs:
            tested["image_weight"] = outputs["modality_weights"][:, 0].numpy()
        folds.append(tested)
        if fold == 1:
            record["curves"] = trained.curves()
            record["gradcams"] = _gradcams(network, films, recipe, run) if gradcam else {}
    return record | {"predictions": pd.concat(folds).to_dict("list")}


def _search(arm: Arm, run: Dataset, work: Path) -> list[dict[str, Any]]:
    """Optuna's trials, scored by validation loss. It is seeded, so after a stop it replays the finished ones."""
    recipe = arm.load()
    if not recipe.search:
        raise TrainingError(f"The recipe {recipe.name} has no [search] table. It maps settings to lists of values.")
    trials: list[dict[str, Any]] = []

    def loss(trial: optuna.Trial) -> float:
        chosen = [
            f"{key}={trial.suggest_categorical(key, [json.dumps(value) for value in values])}"
            for key, values in recipe.search.items()
        ]
        try:
            trained = train_network(arm.load(chosen), run, work)
        except DivergedError:
            value = float("inf")
        else:
            films = trained.films
            logits = _predict(trained.network, films, films.validation_rows)["logits"]
            value = float(classification(logits, films.facts(films.validation_rows), films.targets.task))
        trials.append({"set": chosen, "loss": value})
        return value

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=recipe.seed)).optimize(loss, arm.trials)
    return trials


@torch.no_grad()
def _predict(network: Network, films: Films, rows: NDArray[np.intp]) -> Batch:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network.to(device)
    parts = []
    for start in range(0, len(rows), _BATCH):
        batch = {name: value.to(device) for name, value in films[rows[start : start + _BATCH]].items()}
        outputs = network(as_fractions(batch))
        parts.append({name: outputs[name].cpu() for name in ("logits", "modality_weights") if name in outputs})
    network.to("cpu")
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _gradcams(network: Network, films: Films, recipe: Recipe, run: Dataset) -> dict[str, dict[str, Any]]:
    graphs = Graphs(draft_file(network, films, recipe), recipe.name, 0)
    found = {}
    for column, name in enumerate(films.targets.task.classes):
        for row in np.flatnonzero((run.table["split"] == "test") & (films.targets.labels[:, column] == 1))[:1]:
            frame = films[np.array([row])]["image"][0, 0].numpy()
            found[name] = {"name": run.table["name"][row], "map": graphs.gradcam(frame, Context(), column).tolist()}
    return found
