"""The audit's time, and the duplicate search's recall, false pairs and scale.

python -m benchmarks.audit time DATA [--size N] [--out DIR]
python -m benchmarks.audit copies DATA [--size N]
python -m benchmarks.audit scale DATA [--size 200000]
"""

import argparse
import io
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageOps

from lunglens.datasets import Dataset, load_dataset, survey
from lunglens.datasets.audit import audit
from lunglens.datasets.audit.files import write_audit
from lunglens.datasets.films import thumbnail
from lunglens.datasets.likeness import SIDE, Thumbnails, find_likeness, recognise, sign
from lunglens.imaging import load

Change = Callable[[Image.Image, np.random.Generator], Image.Image]


def resize(image: Image.Image, random: np.random.Generator) -> Image.Image:
    width, height = (max(128, round(side * random.uniform(0.6, 2))) for side in image.size)
    return image.resize((width, height), Image.Resampling.BILINEAR)


def recompress(image: Image.Image, random: np.random.Generator) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(random.integers(30, 76)))
    return Image.open(buffer)


def regrade(image: Image.Image, random: np.random.Generator) -> Image.Image:
    gamma = random.uniform(0.7, 1.4)
    return image.point(lambda level: 255 * (level / 255) ** gamma)


def crop(least: float, most: float) -> Change:
    def cut(image: Image.Image, random: np.random.Generator) -> Image.Image:
        left, top, right, bottom = (random.uniform(least, most, 4) * (image.size * 2)).round()
        return image.crop((left, top, image.width - right, image.height - bottom))

    return cut


def together(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return recompress(resize(ImageOps.mirror(crop(0, 0.1)(image, random)), random), random)


CHANGES: dict[str, Change] = {
    "resized, 0.6 to 2 times a side": resize,
    "JPEG quality 30 to 75": recompress,
    "mirrored": lambda image, _: ImageOps.mirror(image),
    "gamma 0.7 to 1.4": regrade,
    "cropped 0 to 5% a side": crop(0, 0.05),
    "cropped 5 to 10% a side": crop(0.05, 0.1),
    "cropped 0 to 10%, mirrored, resized, JPEG": together,
}


@contextmanager
def measured(label: str) -> Iterator[None]:
    process, done, peak = psutil.Process(), threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    done.set()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label}: {wall:.0f} s, {cpu:.0f} s of CPU, peak memory {peak[0] / 1e9:.2f} GB")


def plant(dataset: Dataset, each: int) -> tuple[np.ndarray, Thumbnails]:
    """Changed copies of films outside `train`, on which the thresholds were chosen. No film is used twice."""
    table, random = dataset.table, np.random.default_rng(0)
    rows = random.permutation(np.flatnonzero((table["split"] != "train") & (table["kind"] == "frontal")))
    rows = rows[: min(each, len(rows) // len(CHANGES)) * len(CHANGES)].reshape(len(CHANGES), -1)
    copies = [
        thumbnail(load(change(Image.fromarray(load(path).pixels), random)))
        for change, originals in zip(CHANGES.values(), rows, strict=True)
        for path in table["image"].iloc[originals]
    ]
    return rows, np.array(copies)


def print_recall(**found: np.ndarray) -> None:
    print(f"{'change':44}" + "".join(f"{name:>16}" for name in found))
    for position, change in enumerate(CHANGES):
        cells = (hits.reshape(len(CHANGES), -1)[position] for hits in found.values())
        print(f"{change:44}" + "".join(f"{f'{cell.sum()} of {len(cell)}':>16}" for cell in cells))


def time_audit(dataset: Dataset, options: argparse.Namespace) -> None:
    if options.size:
        dataset = dataset.select(np.random.default_rng(0).permutation(len(dataset)) < options.size)
    with measured(f"Audit of {len(dataset):,} images"):
        result = audit(dataset)
        if options.out:
            write_audit(result, options.out)
    print(result.verdict)


def measure_copies(dataset: Dataset, options: argparse.Namespace) -> None:
    table, films = dataset.table, survey(dataset).thumbnails
    rows, copies = plant(dataset, options.size or 400)
    groups = find_likeness(np.concatenate([films, copies])).groups
    print_recall(search=groups[len(films) :] == groups[rows.ravel()], fingerprint=recognise(copies, sign(films)))

    print("\nPairs among the unchanged films. The data holds real copies, so these bound the false pairs from above.")
    later = np.flatnonzero(groups[: len(films)] != np.arange(len(films)))
    first, second = table.iloc[groups[later]].reset_index(), table.iloc[later].reset_index()
    known = first["patient_known"] & second["patient_known"]
    kinds = np.where(known, np.where(first["patient"] == second["patient"], "one patient", "two patients"), "no id")
    print(first.assign(other=second["source"], ids=kinds).groupby(["source", "other", "ids"]).size().to_string())
    sizes = table[table["patient_known"]].groupby("source")["patient"].value_counts()
    print("\nPairs of films of one patient that could have been confused")
    print((sizes * (sizes - 1) // 2).groupby("source").sum().to_string())

    print("\nFilms outside `train` that the fingerprint of `train` recognises")
    train = (table["split"] == "train").to_numpy()
    held = table[~train].assign(recognised=recognise(films[~train], sign(films[train])))
    print(held.groupby("source")["recognised"].agg(["sum", "count"]).to_string())


def measure_scale(dataset: Dataset, options: argparse.Namespace) -> None:
    """The real films and their planted copies, among as many films pieced together from quarters of four real ones."""
    films = survey(dataset).thumbnails
    rows, copies = plant(dataset, 200)
    real = len(films) + len(copies)
    stack = np.empty((max(options.size or 200_000, real), SIDE, SIDE), np.uint8)
    stack[:real] = np.concatenate([films, copies])
    ramp = np.clip((np.arange(SIDE, dtype=np.float32) - SIDE / 2 + 4.5) / 8, 0, 1)
    quarters = np.array([np.outer(down, across) for down in (ramp, 1 - ramp) for across in (ramp, 1 - ramp)])
    random = np.random.default_rng(0)
    for start in range(real, len(stack), 1000):
        part = stack[start : start + 1000]
        part[:] = (films[random.integers(len(films), size=(len(part), 4))] * quarters).sum(1).round()
    with measured(f"Duplicate search of {len(stack):,} thumbnails"):
        groups = find_likeness(stack).groups
    print_recall(search=groups[len(films) : real] == groups[rows.ravel()])
    print(f"Pieced films taken for copies: {(groups != np.arange(len(stack)))[real:].sum()} of {len(stack) - real:,}")


def main() -> None:
    checks = {"time": time_audit, "copies": measure_copies, "scale": measure_scale}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("data", type=Path, help="a data set with train and test splits")
    parser.add_argument("--size", type=int, help="images to audit; copies for each change; or thumbnails to search")
    parser.add_argument("--out", type=Path, help="a folder for the audit's page")
    options = parser.parse_args()
    checks[options.check](load_dataset(options.data), options)


if __name__ == "__main__":
    main()
