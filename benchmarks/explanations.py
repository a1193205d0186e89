"""How well and how fast the explanations work. DATA is a folder with manifest.csv."""

import argparse
import csv
import json
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.stats import spearmanr

import lunglens
from lunglens.explain import localise
from lunglens.explain.lime import Occluder
from lunglens.imaging import load
from lunglens.reading import load_model


def manifest(data, wanted, splits, count):
    with (data / "manifest.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if row["split"] in splits and wanted(row)]
    return [rows[index] for index in np.random.default_rng(0).permutation(len(rows))[:count]]


def readings(options, rows):
    """Each row with its reading, for the films that were read."""
    results = lunglens.read_many([options.data / row["image"] for row in rows], model=options.model)
    return [(row, reading) for row, reading in zip(rows, results, strict=True) if reading.analysed]


def extent(options):
    """Measured extent against radiologists' scores (0 to 8), at several levels of heat."""
    print("splits     films  level  Spearman  mean error in points of 8")
    for splits in (("train", "val"), (options.split,)):
        pairs = readings(options, manifest(options.data, lambda row: row["extent_score"], splits, options.films))
        scores = np.array([float(row["extent_score"]) for row, _ in pairs])
        for level in (0.25, 0.35, 0.5) if "train" in splits else (None,):
            measured = np.array([_extent(reading, level) for _, reading in pairs])
            rank, error = spearmanr(measured, scores).statistic, np.abs(8 * measured - scores).mean()
            print(f"{'+'.join(splits):10} {len(pairs):5}  {level or 'used':>5}  {rank:8.2f}  {error:.1f}")


def _extent(reading, level):
    if level is None:
        return reading.localisation("pneumonia").extent
    maps, flagged = reading.maps(), "pneumonia" in reading.flagged
    return localise(maps.grid("pneumonia"), maps.fields, maps.geometry, flagged, level).extent


def zones(options):
    """The zones named, against those that radiologists' boxes cover by the same rule."""
    print("source   films  a named zone is boxed  same sides  zone precision  zone recall  outside lungs")
    for source, finding in (("nih", "pneumonia"), ("tbx11k", "tuberculosis")):

        def boxed(row, source=source):
            return row["source"] == source and row["boxes"] not in ("", "[]")

        pairs = readings(options, manifest(options.data, boxed, (options.split,), options.films))
        pairs = [(row, reading) for row, reading in pairs if finding in reading.flagged]
        places = [reading.localisation(finding) for _, reading in pairs]
        both = [(place.involved, _boxed_zones(*pair)) for place, pair in zip(places, pairs, strict=True)]
        hit = np.mean([bool(named & true) for named, true in both])
        sides = np.mean([{z.side for z in named} == {z.side for z in true} for named, true in both])
        common, named, true = np.sum([(len(a & b), len(a), len(b)) for a, b in both], axis=0)
        outside = np.mean([place.outside_lungs for place in places])
        print(
            f"{source:8} {len(pairs):5}  {hit:21.0%}  {sides:10.0%}  {common / named:14.0%}  {common / true:11.0%}"
            f"  {outside:13.0%}"
        )


def _boxed_zones(row, reading):
    maps, truth = reading.maps(), np.zeros((56, 56), np.float32)
    for box in json.loads(row["boxes"]):
        x, y, width, height = maps.geometry.box_to_frame(box)
        left, top, right, bottom = np.clip(np.round(np.array([x, y, x + width, y + height]) * 56), 0, 56).astype(int)
        truth[top:bottom, left:right] = 1
    return localise(truth, maps.fields, maps.geometry).involved


def change(options):
    """How often the same film, turned 3 degrees and exposed differently, is said to have changed."""
    rows = manifest(options.data, lambda row: row["pneumonia"] == "1", (options.split,), options.films)
    trends = []
    for _, reading in readings(options, rows):
        levels = (255 * np.linspace(0, 1, 256) ** 1.2).astype(np.uint8)
        retake = Image.fromarray(levels[reading.radiograph.pixels]).rotate(3, Image.Resampling.BICUBIC)
        if (later := lunglens.read(retake, model=options.model)).analysed:
            trends.append(later.change_since(reading, "pneumonia").trend.value)
    print(f"{len(trends)} films:", ", ".join(f"{t} {trends.count(t) / len(trends):.0%}" for t in sorted(set(trends))))


def deletion_drops(reading, finding, samples, count=5):
    """How far the log odds fall without LIME's top regions, and on average without as many random ones."""
    lime, maps, network = reading.lime(finding, samples), reading.maps(), reading.model.loaded.owner(finding)
    occluder = Occluder.of(network.frame(reading.radiograph, maps.geometry), maps.lungs_with_heart / 255)
    top, everything = lime.top(count), np.arange(occluder.count)
    chance = np.random.default_rng(1)
    hidden = [[], top, *(chance.choice(everything, len(top), replace=False) for _ in range(10))]
    frames = np.stack([occluder.show(~np.isin(everything, regions)) for regions in hidden])
    whole, without_top, *others = network.score(frames)[:, network.spec.classes.index(finding)]
    return whole - without_top, whole - np.mean(others)


def deletion(options):
    """Deleting LIME's five top regions against five random ones."""
    rows = manifest(options.data, lambda row: row["pneumonia"] == "1", (options.split,), min(options.films, 20))
    drops = np.array([deletion_drops(reading, "pneumonia", options.samples) for _, reading in readings(options, rows)])
    top, random = drops.mean(axis=0)
    wins = (drops[:, 0] > drops[:, 1]).sum()
    print(f"Log odds fall by {top:.2f} (top) and {random:.2f} (random); top falls further on {wins} of {len(drops)}")


def speed(options):
    """LIME against the `lime` package, with its defaults, on a PyTorch DenseNet-121 with random weights."""
    import torch
    import torchvision
    from lime.lime_image import LimeImageExplainer

    [row] = manifest(options.data, lambda row: row["pneumonia"] == "1", (options.split,), 1)
    path = options.data / row["image"]
    reading = lunglens.read(path, model=load_model(options.model))
    picture = np.asarray(Image.fromarray(load(path).pixels).resize((224, 224)).convert("RGB"))
    densenet = torchvision.models.densenet121(num_classes=2).eval()

    @torch.inference_mode()
    def classify(images):
        return densenet(torch.from_numpy(images).permute(0, 3, 1, 2).contiguous() / 255).softmax(1).numpy()

    def peer():
        LimeImageExplainer(random_state=0).explain_instance(picture, classify, num_samples=options.samples)

    seconds = {}
    for name, work in {"LungLens": lambda: reading.lime("pneumonia", options.samples), "lime": peer}.items():
        wall, processor = time.perf_counter(), time.process_time()
        work()
        seconds[name] = np.array([time.perf_counter() - wall, time.process_time() - processor])
        print(f"{name:9} {options.samples} samples: {seconds[name][0]:.2f} s ({seconds[name][1]:.2f} s of CPU)")
    print("Ratio: {:.1f}x ({:.1f}x by CPU time)".format(*seconds["lime"] / seconds["LungLens"]))


CHECKS = {check.__name__: check for check in (extent, zones, change, deletion, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--films", type=int, default=200, help="the most films for one figure")
    parser.add_argument("--samples", type=int, default=500, help="LIME's samples")
    parser.add_argument("--split", default="test", help="use val while choosing a setting")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    for name in options.only:
        print(f"\n{CHECKS[name].__doc__}")
        CHECKS[name](options)


if __name__ == "__main__":
    main()
