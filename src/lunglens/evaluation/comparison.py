"""Two models on the same films."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from lunglens.evaluation.bootstrap import UNDEFINED, Bootstrap, Interval, Replicates, Rows, ratio
from lunglens.evaluation.ranking import ranked_pairs


@dataclass(frozen=True)
class Contestant:
    """One model's answers to one question, for every film of the data set."""

    name: str
    right: NDArray[np.bool_]
    areas: Replicates | None = None

    @classmethod
    def on_finding(
        cls,
        name: str,
        bootstrap: Bootstrap,
        labels: NDArray[np.float64],
        probabilities: NDArray[np.float64],
        threshold: float,
    ) -> "Contestant":
        rows = np.flatnonzero(~np.isnan(labels))
        pairs = ranked_pairs(bootstrap, rows, labels[rows] == 1, probabilities[rows])
        return cls(name, (probabilities >= threshold) == (labels == 1), ratio(*pairs))


@dataclass(frozen=True)
class Comparison:
    """Differences are the first model's figure less the second's. `finding` is `class` for exclusive classes."""

    first: str
    second: str
    finding: str
    auc_difference: Interval
    accuracy_difference: Interval
    only_first_right: int
    only_second_right: int
    mcnemar_p: float


def compare(bootstrap: Bootstrap, rows: Rows, finding: str, first: Contestant, second: Contestant) -> Comparison:
    lead = first.right[rows].astype(np.float64) - second.right[rows]
    wins, losses = int((lead > 0).sum()), int((lead < 0).sum())
    return Comparison(
        first=first.name,
        second=second.name,
        finding=finding,
        auc_difference=UNDEFINED
        if first.areas is None or second.areas is None
        else Interval.of(first.areas - second.areas),
        accuracy_difference=Interval.of(bootstrap.mean(rows, lead)),
        only_first_right=wins,
        only_second_right=losses,
        mcnemar_p=mcnemar(wins, losses),
    )


def mcnemar(wins: int, losses: int) -> float:
    """The two-sided p value of McNemar's exact test, from the films on which just one model is right."""
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))) if wins + losses else 1.0
