"""Made-up films. Like real ones, they share an outline and differ in their fine detail."""

import io

import numpy as np
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter

from lunglens.tables import write_csv

SIDE = 192


def film(seed):
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:SIDE, :SIDE] / SIDE + random.normal(0, 0.015, (2, 1, 1))
    lungs = sum(np.exp(-((((x - centre) / 0.15) ** 2 + ((y - 0.45) / 0.3) ** 2) ** 2)) for centre in (0.3, 0.7))
    texture = sum(gaussian_filter(random.normal(size=(SIDE, SIDE)), sigma) * sigma * 25 for sigma in (2.5, 6))
    return Image.fromarray(np.clip(170 - 100 * lungs + texture, 0, 255).astype(np.uint8))


def disguise(image):
    """Cropped, mirrored, resized and recompressed."""
    width, height = image.size
    cropped = image.crop((0.06 * width, 0.02 * height, 0.97 * width, 0.93 * height))
    buffer = io.BytesIO()
    ImageOps.mirror(cropped).resize((260, 240)).save(buffer, "JPEG", quality=60)
    return Image.open(buffer)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return path


def touch(root, *names):
    """Loading decodes no pixels, so empty files will do for it."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def study(folder, count=40, first=0, change=lambda row, image: image):
    """A clean set with a manifest: a film a patient, half with pneumonia, a quarter in test.

    `change` may edit each row, and returns its image.
    """
    rows = []
    for number in range(count):
        row = {"image": f"films/{number}.png", "source": "north", "patient": f"{number + 1:03}"}
        row |= {"split": "test" if number % 8 > 5 else "train", "pneumonia": number % 2, "notes": ""}
        image = change(row, film(first + number))
        save(folder / row["image"], image)
        rows.append(row)
    write_csv(folder / "manifest.csv", list(rows[0]), rows)
    return folder
