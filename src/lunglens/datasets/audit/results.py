"""What an audit found."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from lunglens.datasets.dataset import Dataset
from lunglens.datasets.films import Survey
from lunglens.datasets.sheet import count
from lunglens.datasets.shortcuts import Shortcut

Rows = tuple[int, ...]


@dataclass(frozen=True)
class Problem:
    """`cases` are the positions of the rows concerned: one image each, or the images that belong together."""

    kind: str
    message: str
    cases: tuple[Rows, ...] = ()


@dataclass(frozen=True)
class Share:
    """The images with one `value` of an `attribute`, and for each finding how many have it and how many do not."""

    attribute: str
    value: str
    images: int
    patients: int
    labels: dict[str, tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Audit:
    """`leaks` are films or patients on two sides of a split. `notes` say what was assumed or could not be checked."""

    dataset: Dataset
    films: Survey
    patients: int
    leaks: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    notes: tuple[str, ...]
    shortcuts: tuple[Shortcut, ...]
    composition: tuple[Share, ...]
    correlations: pd.DataFrame

    @property
    def scope(self) -> str:
        table = self.dataset.table
        splits = [f"{share.value} {share.images:,}" for share in self.composition if share.attribute == "split"]
        sources = count(table["source"].nunique(), "source")
        people = f" of {count(self.patients, 'patient')}" if table["patient_known"].all() else ""
        return f"{count(len(table), 'image')}{people} from {sources}" + (f": {', '.join(splits)}." if splits else ".")

    @property
    def verdict(self) -> str:
        if not self.leaks:
            splits = set(self.dataset.table["split"]) - {""}
            if len(splits) < 2:
                return 'The data is not split, so nothing can leak yet. "lunglens split" divides it safely.'
            ids = self.dataset.table["patient_known"].any()
            return f"No film{' or patient' if ids else ''} was found in two splits."
        kinds = [leak.kind for leak in self.leaks]
        parts = [count(kinds.count(kind), noun) for kind, noun in _LEAK_NOUNS.items() if kind in kinds]
        return (
            f"Leakage: {' and '.join(parts)} in more than one split. Test results will look better than they are; "
            '"lunglens split" divides the data safely.'
        )

    def to_json(self) -> str:
        names, splits = (self.dataset.table[column].tolist() for column in ("name", "split"))

        def described(problem: Problem) -> dict[str, Any]:
            rows = [row for case in problem.cases for row in case]
            return {
                "kind": problem.kind,
                "message": problem.message,
                "images": [names[row] for row in rows],
                "splits": sorted({splits[row] for row in rows} - {""}),
                "groups": [[names[row] for row in case] for case in problem.cases if len(case) > 1],
            }

        return json.dumps(
            {
                "images": len(self.dataset),
                "patients": self.patients,
                "findings": self.dataset.findings,
                "classes": self.dataset.classes,
                "leaks": [described(problem) for problem in self.leaks],
                "warnings": [described(problem) for problem in self.warnings],
                "notes": self.notes,
                "baselines": [asdict(shortcut) for shortcut in self.shortcuts],
                "composition": [asdict(share) for share in self.composition],
                "correlations": json.loads(self.correlations.round(3).to_json()),
            }
        )


_LEAK_NOUNS = {"duplicate": "film", "patient": "patient"}


def singly(rows: Iterable[int]) -> tuple[Rows, ...]:
    return tuple((int(row),) for row in rows)
