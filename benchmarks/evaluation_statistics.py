"""How long the statistics of `lunglens evaluate` take, once the films are read.

    python -m benchmarks.evaluation_statistics [--predictions 100000]

The predictions are drawn at random: three findings, each labelled on every film, from five sources, with age, sex and
view known. Every film is a patient of its own, which is the most work for the bootstrap.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from lunglens.datasets import Dataset
from lunglens.evaluation.bootstrap import Bootstrap
from lunglens.evaluation.breakdown import subgroups_of
from lunglens.evaluation.results import compute_results
from lunglens.model import Model
from lunglens.model.calibration import sigmoid

PREVALENCE = {"abnormal": 0.4, "pneumonia": 0.2, "tuberculosis": 0.05}


def simulate(count: int) -> tuple[Dataset, pd.DataFrame]:
    random = np.random.default_rng(0)
    names = [f"film-{number}" for number in range(count)]
    table = pd.DataFrame({"name": names, "patient": names, "split": "test", "kind": "frontal", "pathogen": ""})
    table["age"] = random.uniform(0, 90, count)
    for column, values in {"source": list("abcde"), "sex": ["M", "F"], "view": ["AP", "PA"]}.items():
        table[column] = random.choice(values, count)
    predictions = pd.DataFrame({"refusal": "", "reason": "", "dice": np.nan}, table.index)
    for finding, prevalence in PREVALENCE.items():
        table[finding] = (random.random(count) < prevalence).astype(float)
        probability = sigmoid(random.normal(4 * table[finding] - 3, 2))
        predictions[f"probability_{finding}"], predictions[f"hit_{finding}"] = probability, np.nan
        predictions[f"call_{finding}"] = np.where(probability < 0.5, "negative", "positive")
    predictions["outcome"] = np.where(predictions["call_abnormal"] == "positive", "findings", "no_findings")
    return Dataset(table, tuple(PREVALENCE)), predictions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--predictions", type=int, default=100_000)
    parser.add_argument("--model", type=Path, help="gives the thresholds; the default model if unset")
    options = parser.parse_args()
    model, (dataset, predictions) = Model(options.model), simulate(options.predictions)

    wall, cpu = time.perf_counter(), time.process_time()
    bootstrap = Bootstrap(dataset.table["patient"])
    results = compute_results(model, dataset, predictions, bootstrap, subgroups_of(dataset.table))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    groups = sum(1 + len(one.by_source) + sum(map(len, one.subgroups.values())) for one in results.findings.values())
    memory = psutil.Process().memory_info().rss / 1e6
    print(
        f"{'Predictions':>12}{'Findings':>10}{'Groups':>8}{'Resamples':>11}{'Wall, s':>9}{'CPU, s':>8}{'Held, MB':>10}"
    )
    print(
        f"{len(dataset):>12,}{len(results.findings):>10}{groups:>8}{bootstrap.samples:>11,}"
        f"{wall:>9.1f}{cpu:>8.1f}{memory:>10.0f}"
    )


if __name__ == "__main__":
    main()
