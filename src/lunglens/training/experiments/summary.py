"""A finished study as one table, with its figures, in HTML, CSV and SVG."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lunglens.datasets import Dataset, page, style
from lunglens.evaluation import Interval, figures
from lunglens.findings import display_name
from lunglens.imaging import load
from lunglens.imaging.geometry import resize_map
from lunglens.model.preprocessing import locate, prepare
from lunglens.model.spec import Preprocessing
from lunglens.tables import write_csv
from lunglens.training.experiments.runs import ArmResult
from lunglens.training.experiments.scoring import Score
from lunglens.training.experiments.study import Study

COLUMNS = (
    "Arm",
    "Test",
    "Finding",
    "Films",
    "AUC (95% interval)",
    "Accuracy",
    "F1",
    "Thumbnail AUC",
    "Default model AUC",
)
_METHOD = (
    "Intervals are from 2,000 bootstrap samples of patients. Accuracy and F1 are at even odds. The thumbnail baseline "
    "is a linear model of 8x8 pixels, cross-validated on the same films. The default model has no figure where it was "
    "trained on them."
)


def table_rows(scores: Sequence[Score]) -> list[list[str]]:
    def number(value: float | None) -> str:
        return "" if value is None else f"{value:.3f}"

    def interval(auc: Interval | None) -> str:
        return f"{number(auc.value)} ({number(auc.low)} to {number(auc.high)})" if auc else ""

    return [
        [
            *(score.arm, score.test, display_name(score.finding), str(score.films), interval(score.auc)),
            *map(number, (score.accuracy, score.f1, score.thumbnail_auc, score.default_auc)),
        ]
        for score in scores
    ]


def remarks(results: Sequence[ArmResult]) -> list[str]:
    """What a search chose, and how a fusion model weighed its inputs."""
    lines = []
    for result in results:
        if result.trials:
            best = min(result.trials, key=lambda trial: trial["loss"])
            lines.append(f"{result.arm.name}: the best of {len(result.trials)} trials has {', '.join(best['set'])}.")
        if "image_weight" in result.predictions:
            weight = result.predictions["image_weight"].mean()
            lines.append(f"{result.arm.name}: the image has a mean weight of {weight:.2f}, the notes {1 - weight:.2f}.")
    return lines


def write_summary(
    study: Study, results: Sequence[ArmResult], scores: Sequence[Score], dataset: Dataset, folder: Path
) -> Path:
    """Write `results.csv`, the figures and `index.html`, and return the page's path."""
    charts = _comparisons(scores) | {"losses": ("Validation losses, round by round", _curves(results))}
    if any(result.gradcams for result in results):
        caption = "Grad-CAM on the first test film of each class. Each map is scaled to its own peak."
        charts["gradcam"] = (caption, _gradcam_grid(results, dataset))
    for name, (_, svg) in charts.items():
        (folder / f"{name}.svg").write_text(svg, encoding="utf-8")
    write_csv(folder / "results.csv", COLUMNS, table_rows(scores))
    trials = [(r.arm.name, ", ".join(t["set"]), f"{t['loss']:.4f}") for r in results for t in r.trials]
    blocks = [
        page.paragraph(study.description),
        page.table(COLUMNS, table_rows(scores), _METHOD),
        *map(page.paragraph, remarks(results)),
        *([page.table(("Arm", "Trial", "Validation loss"), trials)] if trials else []),
        page.row(page.chart(svg, caption) for caption, svg in charts.values()),
    ]
    (folder / "index.html").write_text(page.document(study.name, blocks), encoding="utf-8")
    return folder / "index.html"


def _comparisons(scores: Sequence[Score]) -> dict[str, tuple[str, str]]:
    """Bars for every test, and a radar of the first one's measures."""
    ranked = {(s.arm, f"{display_name(s.finding)}\n{s.test}"): s for s in scores if s.auc}
    if not ranked:
        return {}
    arms, tests = (list(dict.fromkeys(key[part] for key in ranked)) for part in (0, 1))
    blank = Interval(None, None, None)
    bars = {
        arm: [(ranked[arm, test].auc or blank) if (arm, test) in ranked else blank for test in tests] for arm in arms
    }
    first = {arm: score for (arm, test), score in ranked.items() if test == tests[0]}
    radar = {
        arm: [score.auc or blank, *(Interval(value, None, None) for value in (score.accuracy, score.f1))]
        for arm, score in first.items()
    }
    return {
        "auc": ("AUC with its 95% interval", figures.bars(tests, bars, "AUC")),
        "radar": (tests[0].replace("\n", ", "), figures.radar(["AUC", "Accuracy", "F1"], radar)),
    }


def _curves(results: Sequence[ArmResult]) -> str:
    columns = min(len(results), 4)
    rows = -(-len(results) // columns)
    with style.drawing(2.5 * columns, 2.1 * rows) as figure:
        for number, result in enumerate(results, 1):
            axes = figure.add_subplot(rows, columns, number, title=textwrap.fill(result.arm.name, 28))
            for name, values in result.curves.items():
                axes.plot(range(1, len(values) + 1), values, marker=".", label=name)
            axes.locator_params(axis="x", integer=True, min_n_ticks=1)
            if result.curves:
                axes.legend()
        return style.to_svg(figure)


def _gradcam_grid(results: Sequence[ArmResult], dataset: Dataset) -> str:
    classes = list(dict.fromkeys(name for result in results for name in result.gradcams))
    paths = dict(zip(dataset.table["name"], dataset.table["image"], strict=True))
    with style.drawing(1.7 * len(classes) + 0.3, 1.7 * len(results) + 0.3) as figure:
        grid = figure.subplots(len(results), len(classes), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
        for row, result in zip(grid, results, strict=True):
            row[0].set_ylabel(textwrap.fill(result.arm.name, 26), fontsize=8)
            for name, shown in result.gradcams.items():
                radiograph, axes = load(paths[shown["name"]]), row[classes.index(name)]
                frame = prepare(radiograph, locate(radiograph), Preprocessing())
                heat = resize_map(np.array(shown["map"]), frame.shape)
                heat = heat / max(heat.max(), 1e-12)
                axes.imshow(frame, cmap="gray")
                axes.imshow(heat, cmap="autumn_r", alpha=0.55 * heat, vmin=0, vmax=1)
        for axes, name in zip(grid[0], classes, strict=True):
            axes.set_title(display_name(name))
        return style.to_svg(figure)
