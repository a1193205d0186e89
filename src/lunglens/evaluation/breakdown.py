"""One finding's figures: pooled, by source and by subgroup."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lunglens.datasets import DatasetError
from lunglens.datasets.dataset import age_bands
from lunglens.evaluation.bootstrap import Bootstrap, Interval, Replicates, Rows, ratio
from lunglens.evaluation.calls import Bands, threshold_bands
from lunglens.evaluation.metrics import Metrics, measure
from lunglens.evaluation.ranking import auc, average_precision, ranking_interval
from lunglens.model import Thresholds
from lunglens.parallel import usable_cores
from lunglens.tables import normalise_column

MAX_LEVELS = 50
UNKNOWN = "unknown"

Groups = Mapping[str, Rows]


@dataclass(frozen=True)
class Breakdown(Metrics):
    """The pooled metrics, and what is needed to judge them."""

    average_precision: Interval
    within_source_auc: Interval
    """From pairs of a positive and a negative of the same source only, so knowing the source cannot raise it."""
    source_only_auc: float | None
    """What scoring each film by its source's share of positives would reach. None with a single source."""
    one_class_sources: tuple[str, ...]
    thresholds_alone: Metrics | None
    """The pooled metrics if nothing but the thresholds made the calls. None where that would change no call."""
    by_source: Mapping[str, Metrics]
    subgroups: Mapping[str, Mapping[str, Metrics]]


def rows_by(values: "pd.Series[str]") -> dict[str, Rows]:
    """The positions of each value, in order of the values."""
    positions = values.groupby(values, observed=True).indices
    order = values.cat.categories if values.dtype == "category" else sorted(map(str, positions))
    return {str(level): np.asarray(positions[level], np.intp) for level in order if level in positions}


def subgroups_of(table: pd.DataFrame, extra: Sequence[str] = ()) -> dict[str, Groups]:
    """The rows of each age band, sex, view and split, and of each value in the `extra` columns."""
    columns: dict[str, pd.Series[Any]] = {"age": age_bands(table).cat.add_categories(UNKNOWN).fillna(UNKNOWN)}
    for name in ["sex", "view", "split", *map(normalise_column, extra)]:
        if name not in table:
            raise DatasetError(f"The data has no column {name} to make subgroups from.")
        columns.setdefault(name, table[name].astype(str).fillna("").replace("", UNKNOWN))
        if (count := columns[name].nunique()) > MAX_LEVELS:
            raise DatasetError(f"The column {name} has {count} values, and subgroups are limited to {MAX_LEVELS}.")
    return {name: rows_by(values) for name, values in columns.items()}


def break_down(
    bootstrap: Bootstrap,
    labels: NDArray[np.float64],
    probabilities: NDArray[np.float64],
    thresholds: Thresholds,
    calls: Bands,
    sources: Groups,
    subgroups: Mapping[str, Groups],
) -> Breakdown:
    """Measure the films whose label is known, of which there must be some."""
    known, truth = ~np.isnan(labels), labels == 1
    everyone = np.flatnonzero(known)

    def labelled(groups: Groups) -> Groups:
        return {name: rows[known[rows]] for name, rows in groups.items() if known[rows].any()}

    def measured(rows: Rows) -> tuple[Metrics, Replicates]:
        return measure(bootstrap, rows, truth[rows], probabilities[rows], thresholds, calls[rows])

    sources = labelled(sources)
    subgroups = {column: kept for column, groups in subgroups.items() if len(kept := labelled(groups)) > 1}
    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        precision = pool.submit(average_precision, bootstrap, everyone, truth[known], probabilities[known])
        pooled = pool.submit(measured, everyone)
        alone = None
        if (calls != threshold_bands(probabilities, thresholds))[known].any():
            alone = pool.submit(measure, bootstrap, everyone, truth[known], probabilities[known], thresholds)
        by_source = {
            name: pool.submit(measured, rows) if len(sources) > 1 else pooled for name, rows in sources.items()
        }
        by_level = {
            column: {level: pool.submit(measured, rows) for level, rows in groups.items()}
            for column, groups in subgroups.items()
        }

    mixed = [name for name, rows in sources.items() if 0 < truth[rows].sum() < len(rows)]
    paired = np.concatenate([everyone[:0], *(sources[name] for name in mixed)])
    pairs = np.sum([job.result()[1] for job in by_source.values()], axis=0)
    return Breakdown(
        **vars(pooled.result()[0]),
        average_precision=bootstrap.share_interval(precision.result(), everyone[truth[known]]),
        within_source_auc=ranking_interval(bootstrap, paired, truth[paired], ratio(*pairs)),
        source_only_auc=_source_only_auc(truth, sources) if len(sources) > 1 else None,
        one_class_sources=tuple(name for name in sources if name not in mixed),
        thresholds_alone=alone.result()[0] if alone else None,
        by_source={name: job.result()[0] for name, job in by_source.items()},
        subgroups={
            column: {level: job.result()[0] for level, job in jobs.items()} for column, jobs in by_level.items()
        },
    )


def _source_only_auc(truth: NDArray[np.bool_], sources: Groups) -> float | None:
    labels = np.concatenate([truth[rows] for rows in sources.values()])
    shares = np.concatenate([np.full(len(rows), truth[rows].mean()) for rows in sources.values()])
    rows = np.arange(len(labels))
    return auc(Bootstrap(rows, samples=0), rows, labels, shares).value
