"""Who is in the data, and what goes with each label."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from lunglens.datasets.audit.results import Problem, Share
from lunglens.datasets.dataset import AGE_BANDS, SPLITS, Dataset, age_bands
from lunglens.datasets.films import Survey
from lunglens.datasets.patients import patient_keys
from lunglens.findings import display_name

UNKNOWN = "unknown"

_STRONG = 0.5
_MAX_SOURCES = 8


def compose(dataset: Dataset) -> Iterator[Share]:
    """Counts by split, class, source, age, sex and view, leaving out whatever is never known."""
    table = dataset.table
    ages = age_bands(table).astype(object)
    attributes = {"split": table["split"], **({"class": table["class"]} if dataset.classes else {})}
    attributes |= {"source": table["source"], "age": ages, "sex": table["sex"], "view": table["view"]}
    order = {value: rank for rank, value in enumerate([*SPLITS, *AGE_BANDS])}
    patients = pd.factorize(patient_keys(dataset, as_typed=True))[0]
    labels = {finding: table[finding].to_numpy() for finding in dataset.findings}
    for attribute, column in attributes.items():
        groups = table.groupby(column.fillna("").replace("", UNKNOWN)).indices
        if set(groups) == {UNKNOWN}:
            continue
        for value in sorted(map(str, groups), key=lambda value: (value == UNKNOWN, order.get(value, 0), value)):
            rows = groups[value]
            counts = {name: (int((of[rows] == 1).sum()), int((of[rows] == 0).sum())) for name, of in labels.items()}
            yield Share(attribute, value, len(rows), len(np.unique(patients[rows])), counts)


def check_balance(shares: Iterable[Share], findings: Iterable[str]) -> Iterator[Problem]:
    shares = [share for share in shares if share.value != UNKNOWN]
    for finding in findings:
        name, ties = display_name(finding), []
        for attribute in ("source", "age", "sex", "view"):
            counts = {s.value: s.labels[finding] for s in shares if s.attribute == attribute and any(s.labels[finding])}
            if _tied(np.array(list(counts.values()))):
                # Smoothed, so that the extremes named are not those of tiny groups.
                low, *_, high = sorted(counts, key=lambda value: (counts[value][0] + 1) / (sum(counts[value]) + 2))
                rates = (f"{counts[value][0] / sum(counts[value]):.0%} of {value}" for value in (high, low))
                ties.append(f"{attribute} ({', '.join(rates)})")
        if ties:
            yield Problem("confounding", f"A model can learn {name} from {', or '.join(ties)}.")
        splits = {s.value: s.labels[finding] for s in shares if s.attribute == "split" and any(s.labels[finding])}
        if any(min(counts) for counts in splits.values()):
            for split, (ill, well) in splits.items():
                if split != "external" and not (ill and well):
                    yield Problem(
                        "one_sided_split", f"The {split} split has no film {'without' if ill else 'with'} {name}."
                    )


def correlate(dataset: Dataset, films: Survey) -> pd.DataFrame:
    """Pearson's r between labels and metadata, each pair over the readable frontal images that have both."""
    table = dataset.table
    columns = {display_name(finding): table[finding] for finding in dataset.findings}
    columns |= {
        "age": table["age"],
        "male": table["sex"].map({"M": 1, "F": 0}),
        "AP view": table["view"].map({"AP": 1, "PA": 0}),
    }
    measures = zip(
        ("height", "width", "pixel mean", "pixel deviation"), [*films.shapes.T, *films.levels.T], strict=True
    )
    columns |= {name: pd.Series(values, table.index) for name, values in measures}
    for source in table["source"].value_counts().index[:_MAX_SOURCES]:
        columns[f"from {source}"] = table["source"] == source
    frame = pd.DataFrame(columns).astype(float)[films.readable & (table["kind"] == "frontal")]
    return frame.loc[:, frame.nunique() > 1].corr(min_periods=10)


def _tied(counts: np.ndarray) -> bool:
    """Whether the label depends strongly on the group (Cramér's V), and beyond chance."""
    if len(counts) < 2 or not counts.sum(0).all():
        return False
    test = chi2_contingency(counts, correction=False)
    return bool(test.pvalue < 1e-4 and test.statistic / counts.sum() >= _STRONG**2)
