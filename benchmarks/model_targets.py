"""How a model stands against each target of the default model.

    python -m benchmarks.model_targets DATA --model FILE --split val|test [--quick] [--no-external] [--limit N]

DATA is the folder with manifest.csv. Every film goes through the reading pipeline, a refused film stays in with a score
of 0.5, and brackets hold 95% bootstrap intervals by patient.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image
from scipy.stats import spearmanr

from benchmarks import alterations
from lunglens.datasets import Dataset, load_dataset, overlap
from lunglens.evaluation import Interval, auc_interval, labels_of, predict_dataset
from lunglens.evaluation.bootstrap import SAMPLES, UNDEFINED, Bootstrap
from lunglens.evaluation.comparison import Contestant
from lunglens.evaluation.evidence import probabilities_of
from lunglens.evaluation.metrics import Metrics, measure
from lunglens.imaging import load
from lunglens.model import Context, Model
from lunglens.model.archive import FINGERPRINTS
from lunglens.parallel import map_in_order
from lunglens.reading import read
from lunglens.tables import read_table

CONTRASTS = (
    ("pneumonia", "kermany"),
    ("pneumonia", "nih"),
    ("abnormal", "nih"),
    ("tuberculosis", "shenzhen"),
    ("tuberculosis", "delhi"),
)
FLAGGED = ("positive", "uncertain")
POSED_FILMS = 100


@dataclass(frozen=True)
class Row:
    """`target` is a bound such as ">= 0.99" or "<= 0.02"; a row without one is for information."""

    name: str
    result: Interval
    count: int
    style: str = ".3f"
    target: str = ""

    @property
    def met(self) -> bool | None:
        if not self.target or self.result.value is None:
            return None
        bound = float(self.target[2:])
        return self.result.value >= bound if self.target[0] == ">" else self.result.value <= bound

    def text(self) -> str:
        target = self.target and f"{self.target[:2]} {float(self.target[2:]):{self.style}}"
        verdict = {None: "", True: "met", False: "MISSED"}[self.met]
        return f"{self.name:72}{self.count:>6}  {self.result.text(self.style):30}{target:11}{verdict}".rstrip()


class Run:
    """A model's predictions on a data set, side by side with its table in `films`."""

    def __init__(self, model: Model, dataset: Dataset, places: bool = False) -> None:
        self.model, self.dataset = model, dataset
        self.films = dataset.table.join(predict_dataset(model, dataset, places=places))

    def column(self, name: str) -> pd.Series:
        """All NaN for an output that the model lacks, whose rows are then undefined."""
        return self.films.get(name, pd.Series(np.nan, self.films.index))

    def source(self, name: str) -> pd.Series:
        return self.films["source"] == name

    def share(self, name: str, hits: pd.Series, among: pd.Series, target: str = "") -> Row:
        return share(name, hits[among], self.films["patient"][among], target)

    def metrics(self, finding: str, among: pd.Series) -> Metrics | None:
        labels = labels_of(self.dataset, finding)
        rows = np.flatnonzero(among & ~np.isnan(labels))
        if finding not in self.model.outputs or not len(rows):
            return None
        bootstrap, thresholds = Bootstrap(self.films["patient"].iloc[rows]), self.model.outputs[finding].thresholds
        probabilities = probabilities_of(self.films, finding)[rows]
        return measure(bootstrap, np.arange(len(rows)), labels[rows] == 1, probabilities, thresholds)[0]

    def auc(self, name: str, finding: str, among: pd.Series, target: str = "") -> Row:
        labels = np.where(among, labels_of(self.dataset, finding), np.nan)
        if f"score_{finding}" not in self.films:
            return Row(name, UNDEFINED, 0, target=target)
        area = auc_interval(labels, probabilities_of(self.films, finding), self.films["patient"])
        return Row(name, area, int((~np.isnan(labels)).sum()), target=target)


def share(name: str, hits: ArrayLike, patients: ArrayLike, target: str = "") -> Row:
    values = np.asarray(hits, float)
    return Row(name, Bootstrap(patients).share(np.arange(len(values)), values), len(values), ".1%", target)


def accuracy(run: Run) -> Iterator[Row]:
    films, children = run.films, run.source("kermany")
    yield run.auc("Children's pneumonia (kermany): AUC", "pneumonia", children, ">= 0.99")
    if figures := run.metrics("pneumonia", children):
        count = figures.positives + figures.negatives
        yield Row("  accuracy at the positive threshold", figures.positive.accuracy, count, ".1%", ">= 0.965")
        yield Row("  sensitivity", figures.positive.sensitivity, figures.positives, ".1%")
        yield Row("  specificity", figures.positive.specificity, figures.negatives, ".1%")
    yield run.auc("Adults' pneumonia (nih): AUC", "pneumonia", run.source("nih"), ">= 0.91")
    yield run.auc("Any abnormality (nih): AUC", "abnormal", run.source("nih"), ">= 0.95")

    call, tuberculosis = run.column("call_tuberculosis"), films["tuberculosis"]
    for source, targets in (("delhi", (">= 0.96", ">= 0.9", ">= 0.7", ">= 0.6")), ("shenzhen", ("",) * 4)):
        if figures := run.metrics("tuberculosis", here := run.source(source)):
            yield run.auc(f"Tuberculosis ({source}): AUC", "tuberculosis", here, targets[0])
            yield Row("  sensitivity, flagged", figures.flagged.sensitivity, figures.positives, ".1%", targets[1])
            yield Row("  specificity, flagged", figures.flagged.specificity, figures.negatives, ".1%", targets[2])
            yield run.share("  cases called positive", call == "positive", here & (tuberculosis == 1), targets[3])
    opacities = run.source("nih") & (films["pneumonia"] == 1)
    yield run.share("Called positive for tuberculosis: nih pneumonia films", call == "positive", opacities, "<= 0.25")
    yield run.share("  flagged for it", call.isin(FLAGGED), opacities)
    for source in ("cohen", "hannover", "tbx11k"):
        among = run.source(source) & (tuberculosis == (source == "tbx11k"))
        yield run.share(f"Called positive for tuberculosis: {source}", call == "positive", among)


def clearing(run: Run) -> Iterator[Row]:
    films = run.films
    cleared = films["outcome"] == "no_findings"
    for name, among, target in (
        ("films with pneumonia or tuberculosis", (films["pneumonia"] == 1) | (films["tuberculosis"] == 1), "<= 0.02"),
        ("normal films", films["abnormal"] == 0, ">= 0.6"),
    ):
        yield run.share(f"no_findings: {name}", cleared, among, target)
        for source in sorted(set(films["source"][among])):
            yield run.share(f"  {source}", cleared, among & run.source(source))


def calibration(run: Run) -> Iterator[Row]:
    for finding in run.model.outputs:
        shown = (run.column(f"call_{finding}") != "not_assessed").any() and not run.model.outputs[finding].parent
        parts = {
            f"Calibration error: {finding}, all labelled films": (
                run.films["kind"] == "frontal",
                "<= 0.05" if shown else "",
            )
        }
        parts |= {f"  {source}": (run.source(source), "") for name, source in CONTRASTS if name == finding}
        for name, (among, target) in parts.items():
            if figures := run.metrics(finding, among):
                yield Row(name, figures.calibration_error, figures.positives + figures.negatives, target=target)


def places(run: Run) -> Iterator[Row]:
    films = run.films
    hit = films.filter(regex="^hit_").max(axis=1)
    yield run.share("Heat-map peak inside a box", hit, hit.notna(), ">= 0.92")
    for source in sorted(set(films["source"][hit.notna()])):
        yield run.share(f"  {source}", hit, hit.notna() & run.source(source), ">= 0.92")
    for source, masked in films.dropna(subset="dice").groupby("source"):
        mean = Interval.of(Bootstrap(masked["patient"]).mean(np.arange(len(masked)), masked["dice"]))
        yield Row(f"Lung mask Dice ({source})", mean, len(masked), target=">= 0.96" if source == "shenzhen" else "")

    graded = films.assign(extent=run.column("extent_pneumonia")).dropna(subset=["extent", "extent_score"])
    correlation = UNDEFINED
    if min(graded["extent"].nunique(), graded["extent_score"].nunique()) > 1:
        pairs, patients = (
            graded[["extent", "extent_score"]].to_numpy(),
            list(graded.groupby("patient").indices.values()),
        )
        draws = np.random.default_rng(0).integers(len(patients), size=(SAMPLES, len(patients)))
        samples = [pairs, *(pairs[np.concatenate([patients[one] for one in draw])] for draw in draws)]
        correlation = Interval.of(np.array([spearmanr(s)[0] if np.ptp(s, axis=0).all() else np.nan for s in samples]))
    yield Row("Extent against extent_score: Spearman's correlation", correlation, len(graded))


def refusals(run: Run) -> Iterator[Row]:
    refused, random = run.films["refusal"] != "", np.random.default_rng(0)
    for kind, target in (("not_chest", ">= 0.99"), ("lateral", ">= 0.95"), ("frontal", "<= 0.01")):
        yield run.share(f"Refused: {kind}", refused, run.films["kind"] == kind, target)
    for name, pictures in (
        ("photos", alterations.photos()),
        ("documents", alterations.documents(20, random)),
        ("noise", alterations.noise(20, random)),
    ):
        outcomes = list(map_in_order(lambda picture: not read(picture, model=run.model).analysed, pictures))
        yield share(f"Refused: {name}", outcomes, range(len(outcomes)), ">= 1")


def other_disease(run: Run) -> Iterator[Row]:
    films = run.films
    flagged = run.column("call_abnormal").isin(FLAGGED)
    named = run.source("nih") & films["source_label"].str.contains("Effusion|Mass|Pneumothorax")
    confirmed = named & (films["abnormal"] == 1) & (films["pneumonia"] == 0)
    yield run.share("Other disease flagged: by NIH's label and RSNA's radiologists", flagged, confirmed, ">= 0.9")
    yield run.share("  by NIH's text-mined label alone", flagged, named, ">= 0.9")
    for disease in ("Effusion", "Mass", "Pneumothorax"):
        yield run.share(f"    {disease.lower()}", flagged, named & films["source_label"].str.contains(disease))
    call, hannover = run.column("call_pneumonia"), run.source("hannover")
    yield run.share(
        "hannover flagged as pneumonia (all films; some may be clear)", call.isin(FLAGGED), hannover, ">= 0.9"
    )
    yield run.share("  called positive", call == "positive", hannover)
    subtype = next((name for name in run.model.spec.classes if name.startswith("bacterial")), "bacterial")
    yield run.auc("Bacterial against viral (kermany): AUC", subtype, run.source("kermany"))
    # Other sources repackage some of these films.
    fresh = ~overlap(run.dataset, run.model.file.parts[FINGERPRINTS]).rows
    pneumonias = run.source("cohen") & (films["pneumonia"] == 1) & fresh
    yield run.auc("COVID-19 against other pneumonia (cohen): AUC", "covid19", pneumonias)
    yield run.auc("  PA films alone", "covid19", pneumonias & (films["view"] == "PA"))
    read_films = films["refusal"] == ""
    for name, finding, among, target in (
        ("Tuberculosis not assessed under 15", "tuberculosis", read_films & (films["age"] < 15), ">= 1"),
        ("COVID-19 not assessed", "covid19", read_films, ""),
        ("Aspergillosis not assessed", "aspergillosis", read_films, ">= 1"),
    ):
        yield run.share(name, ~run.column(f"call_{finding}").isin([*FLAGGED, "negative"]), among, target)


def poses(run: Run) -> Iterator[Row]:
    upright = run.films[(run.films["kind"] == "frontal") & (run.films["refusal"] == "")]
    sample = upright.sample(min(POSED_FILMS, len(upright)), random_state=0)
    for name, inverted, choices in (("Negative", True, [0]), ("Sideways or upside-down", False, [1, 3, 2])):

        def fate(job: tuple[str, int], inverted: bool = inverted) -> str:
            pixels = np.rot90(load(job[0]).pixels, job[1])
            reading = read(255 - pixels if inverted else pixels.copy(), model=run.model)
            if not reading.analysed:
                return "refused"
            geometry = reading.maps().geometry
            righted = (geometry.inverted, (geometry.turns + job[1]) % 4) == (inverted, 0)
            return "corrected" if righted and reading.notes else "wrong"

        fates = np.array(list(map_in_order(fate, zip(sample["image"], np.resize(choices, len(sample)), strict=True))))
        yield share(f"{name} films corrected with a note, or refused", fates != "wrong", sample["patient"], ">= 1")
        yield share("  corrected", fates == "corrected", sample["patient"])


def consolidations(run: Run) -> Iterator[Row]:
    """Whether the model goes by the lungs or by how the film was taken, and whether it can place an opacity."""
    films = run.films
    for source in ("kermany", "nih"):
        normal = films[run.source(source) & (films["abnormal"] == 0) & (films["refusal"] == "")]

        def fate(job: tuple[int, str]) -> tuple[bool, bool, bool]:
            side, upper, film = job[0] % 2, job[0] % 4 < 2, Image.fromarray(load(job[1]).pixels)
            ill = read(alterations.consolidation(film, read(film, model=run.model).lungs, side, upper), model=run.model)
            zones = ill.localisation("pneumonia").involved if "pneumonia" in ill.flagged else ()
            placed = {zone.partition("_")[0] for zone in zones} == {("right", "left")[side]}
            return ill.outcome == "no_findings", ill.findings["pneumonia"].call == "positive", placed

        fates = np.reshape(list(map_in_order(fate, enumerate(normal["image"]))), (-1, 3)).T
        names = f"Normal {source} films with half a lung whitened: no_findings", "  pneumonia", "  on that side alone"
        yield from (share(name, hits, normal["patient"]) for name, hits in zip(names, fates, strict=True))
    children = films["image"][run.source("kermany") & (run.column("call_pneumonia") == "positive")]
    extent = list(map_in_order(lambda path: read(path, model=run.model).localisation("pneumonia").extent, children))
    spread = Interval(*np.quantile(extent, [0.5, 0.25, 0.75]).tolist()) if extent else UNDEFINED
    yield Row("Extent of children's pneumonia: median and quartiles", spread, len(extent), ".0%")


def robustness(run: Run) -> Iterator[Row]:
    """The AUC on the films as they are, less the AUC on their altered copies."""
    tasks = [(finding, source) for finding, source in CONTRASTS if finding in run.model.outputs]
    chosen = np.any([run.source(source) & run.films[finding].notna() for finding, source in tasks], axis=0)
    dataset, clean = run.dataset.select(chosen), run.films[chosen].reset_index(drop=True)
    bootstrap = Bootstrap(clean["patient"])
    for name, alter in alterations.ALTERATIONS.items():
        with tempfile.TemporaryDirectory() as folder:

            def write(row: int, alter: alterations.Alteration = alter, folder: str = folder) -> str:
                film, path = Image.fromarray(load(clean["image"][row]).pixels), Path(folder, f"{row}.tiff")
                alter(film, np.random.default_rng(row)).save(path, compression="raw")
                return str(path)

            images = list(map_in_order(write, range(len(clean))))
            altered = Run(run.model, replace(dataset, table=dataset.table.assign(image=images)))
        for finding, source in tasks:
            if altered.source(source).any():
                labels = np.where(altered.source(source), labels_of(dataset, finding), np.nan)
                before, after = (
                    Contestant.on_finding(name, bootstrap, labels, probabilities_of(films, finding), 0.5).areas
                    for films in (clean, altered.films)
                )
                count = int((~np.isnan(labels)).sum())
                yield Row(
                    f"AUC cost of {name}: {finding}, {source}", Interval.of(before - after), count, "+.3f", "<= 0.02"
                )
        yield share(f"  refused with {name}", altered.films["refusal"] != "", clean["patient"])


def originals(model: Model, dataset: Dataset, folder: Path) -> Iterator[Row]:
    """No label is used, so these films may be looked at while choosing a model."""
    pairs = read_table(folder / "originals" / "index.csv").rows
    full = {str((folder / row["image"]).resolve()): str(folder / "originals" / row["original"]) for row in pairs}
    small = dataset.select(dataset.table["image"].isin(full))
    large = replace(small, table=small.table.assign(image=small.table["image"].map(full)))
    first, second = Run(model, small).films, Run(model, large).films
    calls = [f"call_{name}" for name, output in model.outputs.items() if output.parent is None]
    same = first[["outcome", *calls]] == second[["outcome", *calls]]
    yield share("Originals and small copies: every call the same", same.all(axis=1), first["patient"], ">= 0.95")
    for column in same:
        yield share(f"  {column.removeprefix('call_')}", same[column], first["patient"])


def cost(path: Path | None) -> Iterator[Row]:
    model = Model(path, threads=2)
    yield Row("File size, MB", Interval(Path(model.path).stat().st_size / 1e6, None, None), 1, ".1f", "<= 25")
    size, times = model.spec.preprocessing.size, []
    frames = np.random.default_rng(0).integers(0, 256, (1, size, size), np.uint8)
    for _ in range(110):
        start = time.perf_counter()
        model.graphs.run(frames, [Context()], ("logits", "maps", "lungs", "view", "pose"))
        times.append(1000 * (time.perf_counter() - start))
    spread = Interval(*np.quantile(times[10:], [0.5, 0.025, 0.975]).tolist())
    yield Row("Network time on two threads, ms: median and 95% of runs", spread, len(times) - 10, ".1f", "<= 7")


def evidence(model: Model) -> Iterator[Row]:
    for name, output in model.outputs.items():
        for one in output.evidence:
            ages = f", ages {one.ages[0]:g} to {one.ages[1]:g}" if one.ages else ""
            label = f"Evidence in the file: {name}, {one.source} {one.split}{ages}"
            yield Row(label, Interval(one.auc, one.low, one.high), one.positives + one.negatives)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="the default model if unset")
    parser.add_argument("--split", choices=("val", "test"), default="val", help="test includes external")
    parser.add_argument("--no-external", action="store_true", help="leave out the external split")
    parser.add_argument("--quick", action="store_true", help="skip the AUC cost of altered films")
    parser.add_argument("--limit", type=int, help="at most this many images from each source")
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    options = parser.parse_args()

    folder = options.data if options.data.is_dir() else options.data.parent
    model, everything = Model(options.model, threads=1), load_dataset(folder / "manifest.csv")
    external = options.split == "test" and not options.no_external
    splits = [options.split, *["external"] * external]
    allowed = everything if external else everything.select(everything.table["split"] != "external")
    dataset = allowed.select(allowed.table["split"].isin(splits))
    if options.limit:
        place = dataset.table.sample(frac=1, random_state=0).groupby("source").cumcount().sort_index()
        dataset = dataset.select(place < options.limit)

    print(f"{model.spec.name} ({model.file.digest[:12]}) on {' and '.join(splits)}: {len(dataset)} images", flush=True)
    run, rows = Run(model, dataset, places=True), []
    parts = accuracy, clearing, calibration, places, consolidations, refusals, other_disease, poses
    sections = [part(run) for part in parts]
    sections += [originals(model, allowed, folder), *([] if options.quick else [robustness(run)]), cost(options.model)]
    # The file's evidence was measured on the test films, which must stay unseen while choosing.
    for section in [*sections, *[evidence(model)] * external]:
        print()
        for row in section:
            rows.append(row)
            print(row.text(), flush=True)
    verdicts = [row.met for row in rows if row.target]
    print(f"\n{verdicts.count(True)} met, {verdicts.count(False)} missed, {verdicts.count(None)} undefined")
    if options.json:
        options.json.write_text(json.dumps([asdict(r) | {"met": r.met} for r in rows], indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()
