"""A small labelled set made from one real chest film, with lesions painted on."""

import csv
import json

import numpy as np
from PIL import Image

from lunglens.imaging import load

TINY = [
    "network.backbone=test_resnet",
    "network.pretrained=false",
    "network.width=16",
    "preprocessing.size=64",
    "augmentation.equipment=0",
    "stages.batch=16",
    "stages.rate=0.01",
]


def paint_set(film, folder, count=72):
    """Half the films get a bright patch in one lung. Returns the manifest."""
    random = np.random.default_rng(0)
    base = Image.fromarray(load(film).preview(200)).resize((200, 200))
    rows = []
    for index in range(count):
        left, top = random.integers(0, 14, 2)
        pixels = np.asarray(base.crop((left, top, left + 186, top + 186)).rotate(random.uniform(-4, 4)), float)
        x, y = random.choice([0.2, 0.62]), random.uniform(0.25, 0.5)
        ill = index % 2
        down, across = np.mgrid[:186, :186] / 186
        pixels = pixels + ill * 170 * np.exp(-((across - x - 0.08) ** 2 + (down - y - 0.08) ** 2) / 0.008)
        pixels = pixels + random.normal(0, 3, pixels.shape)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{index}.png")
        rows.append(
            {
                "image": f"{index}.png",
                "patient": f"p{index}",
                "split": ("train", "train", "val", "test")[index // 2 % 4],
                "pneumonia": ill,
                "boxes": json.dumps([[x, y, 0.16, 0.16]]) if ill else "",
                "age": 20 + index % 50,
                "sex": "MF"[index // 3 % 2],
                "notes": ("Cough for a week.", "Fever and chills.", "")[index % 3],
            }
        )
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder / "manifest.csv"
