"""Small data sets with a known truth: drawn films for the spotter network, and predictions that need no films."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from lunglens.datasets import fingerprint, load_dataset
from lunglens.datasets.dataset import Draft, assemble
from lunglens.model import ModelFile, Output
from lunglens.model.archive import FINGERPRINTS
from lunglens.model.calibration import calibrated
from lunglens.tables import write_csv
from tests.reading.spotter import save_spotter
from tests.reading.synthetic import BAND, GOOD

OUTPUT = Output(thresholds=BAND, evidence=(GOOD,))
SPOT = (0.29, 0.7)


def draw(path, seed, score):
    """A cloud unlike any other, with a white square that the spotter gives about this log odds."""
    cloud = np.random.default_rng(seed).integers(20, 200, (9, 9), np.uint8)
    pixels = np.array(Image.fromarray(cloud).resize((224, 224), Image.Resampling.BILINEAR))
    half = max(1, round(112 * (max(score + 5, 0) / 400) ** 0.5))
    x, y = round(224 * SPOT[0]), round(224 * SPOT[1])
    pixels[y - half : y + half, x - half : x + half] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)


def write_site(folder, source, count, seed, shift=0.0):
    """Rows for films of which every other one has pneumonia. `shift` moves the scores of those that do."""
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        ill, name = number % 2, f"{source}/{number}.png"
        draw(folder / name, 1000 * seed + number, random.normal(2 + shift if ill else -3, 1.5))
        rows.append(
            {
                "image": name,
                "source": source,
                "patient": f"{source}-{number}",
                "abnormal": ill,
                "pneumonia": ill,
                "age": 20 + number % 60,
                "sex": "MF"[number // 2 % 2],
            }
        )
    return rows


def write_manifest(path, rows):
    write_csv(path, list(dict.fromkeys(column for row in rows for column in row)), rows)
    return path


def save_model(path, trained_on=None, spec=None, **options):
    file = ModelFile.open(save_spotter(path, **options))
    parts = {**file.parts, **({FINGERPRINTS: fingerprint(load_dataset(trained_on))} if trained_on else {})}
    ModelFile(file.spec.model_copy(update=spec or {}), parts).save(path)
    return path


def imagined(labels, scores, finding="pneumonia", **columns):
    """A data set and what `predict_dataset` would give for it."""
    entries = pd.DataFrame({"image": [f"{n}.png" for n in range(len(labels))], finding: labels, **columns})
    dataset = assemble(Draft(entries.to_dict("records"), [finding, *{"pneumonia"} & set(columns)], []), Path("site"))
    probabilities = calibrated(scores, OUTPUT.calibration)
    flagged = probabilities >= BAND.uncertain
    return dataset, pd.DataFrame(
        {
            "outcome": np.where(flagged, "findings", "no_findings"),
            "refusal": "",
            f"score_{finding}": scores,
            f"probability_{finding}": probabilities,
            f"call_{finding}": np.where(flagged, "positive", "negative"),
        }
    )
