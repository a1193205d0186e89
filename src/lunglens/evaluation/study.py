"""A validation study: one or more models on one labelled data set."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lunglens.datasets import Dataset, DatasetError, Shortcut, Survey, shortcut_baselines, survey
from lunglens.datasets.patients import patient_keys
from lunglens.datasets.sheet import count
from lunglens.evaluation.bootstrap import SAMPLES, Bootstrap
from lunglens.evaluation.breakdown import subgroups_of
from lunglens.evaluation.calls import POSITIVE, WITHHELD, shown_bands
from lunglens.evaluation.cautions import data_cautions, model_cautions
from lunglens.evaluation.comparison import Comparison, Contestant, compare
from lunglens.evaluation.evidence import labels_of, probabilities_of
from lunglens.evaluation.independence import Independence, check_independence
from lunglens.evaluation.predictions import Progress, predict_dataset
from lunglens.evaluation.results import Results, chosen_classes, compute_results, labelled_outputs
from lunglens.evaluation.selection import select_splits
from lunglens.findings import Finding
from lunglens.model import Model
from lunglens.reading import load_model

ModelSource = Model | str | os.PathLike[str] | None

_TEST_SPLITS = (("test", "external"), ("val",))


@dataclass(frozen=True, eq=False)
class Trial:
    """One model's part of a study. `predictions` is `predict_dataset`'s table, with `seen` for overlapping rows."""

    name: str
    model: Model
    predictions: pd.DataFrame = field(repr=False)
    independence: Independence
    results: Results
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": {"name": self.name, "digest": self.model.file.digest},
            "independence": asdict(self.independence),
            **asdict(self.results),
            "warnings": list(self.warnings),
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    dataset: Dataset = field(repr=False)
    trials: tuple[Trial, ...]
    comparisons: tuple[Comparison, ...]
    shortcuts: tuple[Shortcut, ...]
    shortcuts_by_source: Mapping[str, tuple[Shortcut, ...]]
    left_out: int
    """Images of other splits, or of none."""
    samples: int
    seed: int
    warnings: tuple[str, ...]

    @property
    def data(self) -> dict[str, Any]:
        table = self.dataset.table
        return {
            "images": len(table),
            "left_out": self.left_out,
            "patients": int(patient_keys(self.dataset).nunique()),
            "sources": sorted(set(table["source"])),
            "splits": sorted(set(table["split"]) - {""}),
        }

    def description(self) -> str:
        data = self.data
        splits = f" Splits: {', '.join(data['splits'])}." if data["splits"] else ""
        people = f" of {count(data['patients'], 'patient')}" if self.dataset.table["patient_known"].all() else ""
        rest = f" Left out: {count(self.left_out, 'other image')}, which --split all includes." if self.left_out else ""
        return f"{count(data['images'], 'image')}{people} from {', '.join(data['sources'])}.{splits}{rest}"

    def to_dict(self) -> dict[str, Any]:
        """What `evaluate --json` prints. The first model's results stand at the top; `models` holds every model's."""
        models = [trial.to_dict() for trial in self.trials]
        return {
            "data": self.data,
            "bootstrap": {"samples": self.samples, "seed": self.seed},
            **models[0],
            "warnings": [*self.warnings, *self.trials[0].warnings],
            "notes": list(self.dataset.notes),
            "shortcuts": [asdict(shortcut) for shortcut in self.shortcuts],
            "shortcuts_by_source": {name: list(map(asdict, found)) for name, found in self.shortcuts_by_source.items()},
            "models": models,
            "comparisons": [asdict(comparison) for comparison in self.comparisons],
        }


def evaluate(
    dataset: Dataset,
    models: ModelSource | Sequence[ModelSource] = None,
    *,
    splits: Sequence[str] = (),
    by: Sequence[str] = (),
    samples: int = SAMPLES,
    seed: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure models (by default the one that ships) on the `splits` given, or else on `test` and `external`.

    Data with neither is measured on `val`, or else whole. `by` names more columns to make subgroups from.
    """
    given = list(models) if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    networks = [load_model(model, threads=1) for model in given or [None]]
    everything, dataset = len(dataset), select_splits(dataset, splits, _TEST_SPLITS)
    named = dict(zip(_distinct_names(networks), networks, strict=True))
    for name, model in named.items():
        if not labelled_outputs(model, dataset):
            raise DatasetError(f"The data has no labels for anything that {name} reports: {', '.join(model.outputs)}.")
    subgroups = subgroups_of(dataset.table, by)
    films, bootstrap = survey(dataset, progress=progress), Bootstrap(patient_keys(dataset), samples, seed)
    # A subtype has no column of its own, and needs its baselines as much as any finding.
    labels = {name: values for model in networks for name, values in labelled_outputs(model, dataset).items()}
    measured = replace(dataset, table=dataset.table.assign(**labels), findings=tuple(labels))
    shortcuts = shortcut_baselines(measured, films)

    trials = []
    for name, model in named.items():
        independence, seen = check_independence(model.file, dataset, films)
        predictions = predict_dataset(model, dataset, places=True, progress=progress).assign(seen=seen)
        results = compute_results(model, dataset, predictions, bootstrap, subgroups)
        warnings = (*_borrowing(model, dataset, films, results), *model_cautions(model, dataset, results, shortcuts))
        trials.append(Trial(name, model, predictions, independence, results, warnings))
    return Evaluation(
        dataset=dataset,
        trials=tuple(trials),
        comparisons=tuple(_compare_trials(trials, dataset, bootstrap)) if len(trials) > 1 else (),
        shortcuts=shortcuts,
        shortcuts_by_source=_shortcuts_by_source(measured, films),
        left_out=everything - len(dataset),
        samples=samples,
        seed=seed,
        warnings=tuple(data_cautions(dataset)),
    )


def _distinct_names(models: Sequence[Model]) -> list[str]:
    names, files = [model.spec.name for model in models], [Path(model.path).stem for model in models]
    if len(set(names)) < len(names) and len(set(files)) == len(files):
        return files
    counts = Counter(names)
    return [f"{name} ({number})" if counts[name] > 1 else name for number, name in enumerate(names, start=1)]


def _borrowing(model: Model, dataset: Dataset, films: Survey, results: Results) -> Iterator[str]:
    lender = model.owner(Finding.ABNORMAL)
    if lender is not model and Finding.ABNORMAL in results.findings:
        verdict = check_independence(lender.file, dataset, films)[0].sentence()
        yield f"Abnormality is borrowed from the default model, which has its own training data. {verdict}"


def _shortcuts_by_source(dataset: Dataset, films: Survey) -> dict[str, tuple[Shortcut, ...]]:
    sources, frontal = dataset.table["source"], dataset.table["kind"] == "frontal"
    names = sorted(set(sources)) if sources.nunique() > 1 else []
    found = {name: shortcut_baselines(dataset, films, (frontal & (sources == name)).to_numpy()) for name in names}
    return {name: shortcuts for name, shortcuts in found.items() if shortcuts}


def _compare_trials(trials: Sequence[Trial], dataset: Dataset, bootstrap: Bootstrap) -> Iterator[Comparison]:
    for finding in dict.fromkeys(name for trial in trials for name in trial.results.findings):
        labels = labels_of(dataset, finding)
        entered = []
        for trial in (trial for trial in trials if finding in trial.results.findings):
            probabilities, calls = probabilities_of(trial.predictions, finding), shown_bands(trial.predictions, finding)
            ranked = Contestant.on_finding(trial.name, bootstrap, labels, probabilities, 0.5)
            entered.append((replace(ranked, right=(calls == POSITIVE) == (labels == 1)), calls != WITHHELD))
        for (first, by_first), (second, by_second) in combinations(entered, 2):
            yield compare(bootstrap, np.flatnonzero(~np.isnan(labels) & by_first & by_second), finding, first, second)
    choices = {trial.name: chosen_classes(trial.model, dataset, trial.predictions) for trial in trials}
    contestants = [
        Contestant(name, (choice[0] == dataset.table["class"]).to_numpy()) for name, choice in choices.items() if choice
    ]
    for first, second in combinations(contestants, 2):
        yield compare(bootstrap, np.flatnonzero(dataset.table["class"] != ""), "class", first, second)
