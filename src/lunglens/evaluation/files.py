"""Writing a study to a folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from lunglens.evaluation.article import Article
from lunglens.evaluation.results import chosen_classes
from lunglens.evaluation.study import Evaluation, Trial
from lunglens.findings import LungLensError
from lunglens.tables import write_csv

PAGE = "evaluation.html"


def make_folder(folder: Path) -> None:
    """Called before a long run too, so that a wrong path does not waste it."""
    with _writing(folder):
        (folder / "figures").mkdir(parents=True, exist_ok=True)


def write_evaluation(study: Evaluation, folder: Path) -> Path:
    """Write the page, its charts, the JSON and a row for each image and model. Returns the page's path."""
    make_folder(folder)
    table = pd.concat([_rows(study, trial) for trial in study.trials])
    with _writing(folder):
        (folder / "evaluation.json").write_text(json.dumps(study.to_dict(), indent=1), encoding="utf-8")
        write_csv(folder / "predictions.csv", list(table.columns), table.itertuples(index=False, name=None))
        article = Article(study)
        for name, text in {PAGE: article.html, **{f"figures/{n}": svg for n, svg in article.charts.items()}}.items():
            (folder / name).write_text(text, encoding="utf-8", errors="backslashreplace")
    return folder / PAGE


def _rows(study: Evaluation, trial: Trial) -> pd.DataFrame:
    dataset, table = study.dataset, study.dataset.table
    facts = table[["name", "source", "patient", "split", "kind", "age", "sex", "view"]].rename(
        columns={"name": "image"}
    )
    facts = facts.assign(patient=table["patient"].where(table["patient_known"], ""), model=trial.name)
    facts = facts.join(table[list(dataset.findings)].add_prefix("label_"))
    if choice := chosen_classes(trial.model, dataset, trial.predictions):
        facts = facts.assign(label_class=table["class"], likeliest_class=choice[0])
    results = trial.predictions.assign(seen=trial.predictions["seen"].astype(int))
    results.loc[results["refusal"] != "", results.columns.str.startswith("score_")] = float("nan")
    return facts.join(results.dropna(axis="columns", how="all"))


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LungLensError(f"Cannot write to {folder}: {error.strerror}.") from error
