"""Each arm's figures on each set of test films, beside a thumbnail baseline and the default model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from lunglens.datasets import Dataset, overlap, shortcut_baselines, survey
from lunglens.evaluation import Interval, auc_interval, predict_dataset
from lunglens.model import default_model
from lunglens.model.archive import FINGERPRINTS
from lunglens.training.experiments.runs import ArmResult

_MAX_SEEN_SHARE = 0.02
_MIN_CASES = 10


@dataclass(frozen=True)
class Score:
    """Accuracy and F1 are at even odds. For the finding `all classes` they are by the likeliest class."""

    arm: str
    test: str
    finding: str
    films: int
    auc: Interval | None
    accuracy: float
    f1: float
    thumbnail_auc: float | None = None
    default_auc: float | None = None
    """Unset when the default model was trained on these films, or has no such output."""


def score_arms(results: Sequence[ArmResult], dataset: Dataset) -> list[Score]:
    tested = dataset.select(dataset.table["name"].isin(pd.concat([result.predictions["name"] for result in results])))
    films, model = survey(tested), default_model()
    repeats = overlap(tested, model.file.parts[FINGERPRINTS], films)
    seen = repeats.images | repeats.patients
    defaults = predict_dataset(model, tested.select(~seen)).set_axis(np.flatnonzero(~seen)).reindex(range(len(tested)))
    thumbnails: dict[bytes, dict[str, float]] = {}
    scores = []
    for result in results:
        # Every fold is tested on the unseen sources, where a film counts once, with its mean score.
        keys = [name for name in ("name", "split", "class") if name in result.predictions]
        once = result.predictions.groupby(keys, as_index=False).mean()
        joined = tested.table.drop(columns=["split", "class"], errors="ignore").reset_index().merge(once, on="name")
        for test, rows in _tests(joined):
            chosen = tested.table.index.isin(rows["index"])
            if chosen.tobytes() not in thumbnails:
                shortcuts = shortcut_baselines(tested, films, chosen)
                thumbnails[chosen.tobytes()] = {one.finding: one.auc for one in shortcuts if one.kind == "thumbnail"}
            scores += _exclusive(result.arm.name, test, rows)
            for finding in (name for name in tested.findings if f"score_{name}" in rows):
                known = rows.dropna(subset=finding)
                truth, values = known[finding] == 1, known[f"score_{finding}"]
                if min(truth.sum(), (~truth).sum()) < min(_MIN_CASES, max(len(known) // 4, 1)):
                    continue
                default = None
                if finding in model.outputs and seen[known["index"]].mean() <= _MAX_SEEN_SHARE:
                    probabilities = defaults[f"probability_{finding}"][known["index"]].to_numpy()
                    labels = np.where(np.isnan(probabilities), np.nan, truth)
                    default = auc_interval(labels, probabilities, known["patient"]).value
                scores.append(
                    Score(
                        result.arm.name,
                        test,
                        finding,
                        len(known),
                        auc_interval(truth, values, known["patient"]),
                        float(((values > 0) == truth).mean()),
                        float(f1_score(truth, values > 0)),
                        thumbnails[chosen.tobytes()].get(finding),
                        default,
                    )
                )
    return scores


def _tests(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    own = rows[rows["split"] == "test"]
    if own["source"].nunique() > 1:
        yield "pooled", own
    for (split, source), group in sorted(rows.groupby(["split", "source"]), key=lambda item: item[0][0] != "test"):
        yield f"{source} (unseen)" if split == "external" else str(source), group


def _exclusive(arm: str, test: str, rows: pd.DataFrame) -> list[Score]:
    known = rows[rows["class"] != ""] if "class" in rows else rows[:0]
    if known.empty or known["class"].nunique() < 3:
        return []
    guessed = known.filter(regex="^score_").idxmax(axis=1).astype(str).str.removeprefix("score_")
    accuracy, f1 = (guessed == known["class"]).mean(), f1_score(known["class"], guessed, average="macro")
    return [Score(arm, test, "all classes", len(known), None, float(accuracy), float(f1))]
