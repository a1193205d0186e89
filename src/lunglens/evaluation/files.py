"""Writing a study to a folder."""

import json
from pathlib import Path

import pandas as pd

from lunglens.datasets.export import make_folder, writing_to
from lunglens.evaluation.article import Article
from lunglens.evaluation.results import chosen_classes
from lunglens.evaluation.study import Evaluation, Trial
from lunglens.tables import write_csv

PAGE = "evaluation.html"


def write_evaluation(study: Evaluation, folder: Path) -> Path:
    """Write the page, its charts, the JSON and a row for each image and model. Returns the page's path."""
    make_folder(folder / "figures")
    table = pd.concat([_rows(study, trial) for trial in study.trials])
    with writing_to(folder):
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
