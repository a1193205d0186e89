"""Intervals from resampling whole patients.

A resample is held as the number of times each patient was drawn. Every statistic is then a function of a few weighted
sums, which one sparse product gives for many resamples at once, and nothing is sorted twice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

SAMPLES = 2000
TAIL = 0.025
"""The share outside each end of a 95% interval."""

Rows = NDArray[np.intp]
Replicates = NDArray[np.float64]
"""Along the last axis: a statistic on the data itself, then on each resample. NaN where it is undefined."""

_BLOCK_CELLS = 1 << 21
_MIN_BLOCK = 64
_DENSE_GROUPS = 32


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% interval. None means undefined."""

    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def of(cls, replicates: Replicates) -> "Interval":
        """The percentile interval, over the resamples in which the figure is defined."""
        value, resampled = float(replicates[0]), replicates[1:][~np.isnan(replicates[1:])]
        if np.isnan(value):
            return UNDEFINED
        if not len(resampled):
            return cls(value, None, None)
        low, high = np.quantile(resampled, [TAIL, 1 - TAIL]).tolist()
        # Resampling inflates a figure such as calibration error, which can leave the estimate below its own interval.
        return cls(value, min(low, value), max(high, value))

    def widened(self, bound: float) -> "Interval":
        """No surer than a perfect result on the same patients, whose lower end would be `bound`."""
        if self.value is None or self.low is None or self.high is None:
            return self
        return Interval(self.value, min(self.low, bound), max(self.high, 1 - bound))

    def text(self, style: str = ".3f") -> str:
        if self.value is None:
            return "undefined"
        if self.low is None or self.high is None:
            return format(self.value, style)
        return f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}})"


UNDEFINED = Interval(None, None, None)


class Bootstrap:
    """Seeded resamples of the patients of a table. Figures from one of these are paired, so they can be subtracted."""

    def __init__(self, patients: ArrayLike, samples: int = SAMPLES, seed: int = 0) -> None:
        # Sorted, so that the order of the rows does not change an interval.
        self._patient, names = pd.factorize(np.asarray(patients), sort=True, use_na_sentinel=False)
        self.samples = samples
        count, generator = len(names), np.random.default_rng(seed)
        self._draws = np.empty((count, samples), np.uint8)
        for start in range(0, samples if count else 0, _MIN_BLOCK):
            block = np.empty((min(_MIN_BLOCK, samples - start), count), np.uint8)
            for resample in block:
                resample[:] = np.bincount(generator.integers(count, size=count), minlength=count)
            self._draws[:, start : start + len(block)] = block.T

    def count_patients(self, rows: Rows) -> int:
        return len(pd.unique(self._patient[rows]))

    def totals(
        self,
        rows: Rows,
        groups: NDArray[np.integer],
        count: int,
        values: ArrayLike = 1.0,
        statistic: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray,
    ) -> Replicates:
        """Sum the `values` of `rows` into `count` groups, and apply `statistic` to the sums (groups by resamples)."""
        columns, patients = pd.factorize(self._patient[rows])
        entries = np.broadcast_to(np.asarray(values, np.float64), len(rows))
        tally = sparse.csr_array((entries, (groups, columns)), shape=(count, len(patients)))
        results = [statistic(tally @ np.ones((len(patients), 1)))]
        # With few groups a dense product is several times faster.
        tally = tally.astype(np.float32).toarray() if count <= _DENSE_GROUPS else tally.astype(np.float32)
        width = max(_MIN_BLOCK, _BLOCK_CELLS // max(len(patients), count, 1))
        for start in range(0, self.samples, width):
            results.append(statistic(tally @ self._draws[patients, start : start + width].astype(np.float32)))
        return np.concatenate(results, axis=-1, dtype=np.float64)

    def mean(self, rows: Rows, values: ArrayLike) -> Replicates:
        """The mean of one value for each of `rows`."""
        groups = np.repeat([0, 1], len(rows))
        total, size = self.totals(np.tile(rows, 2), groups, 2, np.concatenate([values, np.ones(len(rows))]))
        return ratio(total, size)

    def share(self, rows: Rows, hits: ArrayLike) -> Interval:
        """The share of `rows` that are hits."""
        return self.share_interval(self.mean(rows, hits), rows)

    def share_interval(self, replicates: Replicates, rows: Rows) -> Interval:
        """The interval of a share of `rows`.

        Ten out of ten resamples to 100% every time, so the exact binomial bound of a perfect result also applies.
        """
        return Interval.of(replicates).widened(TAIL ** (1 / max(self.count_patients(rows), 1)))


def ratio(numerator: NDArray[Any], denominator: NDArray[Any]) -> Replicates:
    """A quotient that is undefined, without a warning, where the denominator is zero."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))
