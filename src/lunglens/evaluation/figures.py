"""Charts, as SVG text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve, roc_curve

from lunglens.datasets import style
from lunglens.evaluation.bootstrap import Interval
from lunglens.evaluation.curves import Floats, net_benefit, reliability
from lunglens.evaluation.metrics import Metrics

Scored = tuple[NDArray[np.bool_], Floats]
"""The labels and the probabilities of some films."""

_GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "linestyle": "--"}
_UNIT = (-0.02, 1.02)


def roc(curves: Mapping[str, Scored], marked: Metrics | None = None) -> str:
    """`marked` puts the two thresholds on the first curve."""
    with _square("1 − specificity", "Sensitivity") as axes:
        axes.plot([0, 1], [0, 1], **_GUIDE)
        lines = [axes.plot(*roc_curve(*scored)[:2], linewidth=1.4)[0] for scored in curves.values()]
        labels = list(curves)
        if marked:
            for name, point, shape in (("Flagged", marked.flagged, "o"), ("Positive", marked.positive, "s")):
                if point.specificity.value is None or point.sensitivity.value is None:
                    continue
                place = 1 - point.specificity.value, point.sensitivity.value
                lines += axes.plot(*place, shape, color="black", markerfacecolor="none")
                labels.append(f"{name}, from {point.threshold:.3g}")
        axes.legend(lines, labels, loc="lower right")
        return _svg(axes)


def precision_recall(scored: Scored) -> str:
    with _square("Sensitivity (recall)", "Positive predictive value (precision)") as axes:
        precision, recall, _ = precision_recall_curve(*scored, drop_intermediate=True)
        axes.plot(recall, precision, drawstyle="steps-post", linewidth=1.4)
        axes.axhline(scored[0].mean(), label="Chance", **_GUIDE)
        axes.legend(loc="lower left")
        return _svg(axes)


def reliability_diagram(scored: Scored) -> str:
    with _square("Stated probability", "Share with the finding") as axes:
        stated, observed, counts = reliability(*scored)
        axes.plot([0, 1], [0, 1], **_GUIDE)
        axes.plot(stated, observed, linewidth=1)
        axes.scatter(stated, observed, 8 + 110 * counts / counts.max(), clip_on=False, zorder=3)
        return _svg(axes)


def decision_curve(scored: Scored) -> str:
    with _square("Threshold probability", "Net benefit") as axes:
        truth, thresholds = scored[0], np.linspace(0.01, 0.99, 99)
        axes.plot(thresholds, net_benefit(*scored, thresholds), linewidth=1.4, label="Follow the model")
        axes.plot(thresholds, net_benefit(truth, np.ones(len(truth)), thresholds), linewidth=1, label="Refer all")
        axes.axhline(0, label="Refer none", **_GUIDE)
        axes.set_ylim(-0.15 * truth.mean(), 1.3 * truth.mean())
        axes.legend(loc="upper right")
        return _svg(axes)


def confusion(counts: Mapping[str, Mapping[str, int]]) -> str:
    """Each cell is shaded by its share of its row."""
    columns = list(next(iter(counts.values())))
    cells = np.array([list(row.values()) for row in counts.values()])
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    with style.drawing(1.2 + 0.85 * len(columns), 0.9 + 0.7 * len(counts)) as figure:
        axes = figure.subplots()
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(cells):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour)
        axes.set_xticks(np.arange(len(columns)) + 0.5, [name.replace("_", "\n") for name in columns], fontsize=8)
        axes.set_yticks(np.arange(len(counts)) + 0.5, [name.replace("_", "\n") for name in counts], fontsize=8)
        axes.set(xlabel="Model", ylabel="Label", ylim=(len(counts), 0))
        return _svg(axes)


def bars(groups: Sequence[str], series: Mapping[str, Sequence[Interval]], measure: str) -> str:
    """One bar with its interval for each group and series. An undefined figure has no bar."""
    with style.drawing(max(4.2, 1 + len(groups) * max(1, 0.3 * len(series))), 3.2 + 0.1 * len(series)) as figure:
        axes, width = figure.subplots(), 0.8 / len(series)
        drawn: list[Any] = []
        for number, intervals in enumerate(series.values()):
            value, low, high = np.array([(one.value, one.low, one.high) for one in intervals], np.float64).T
            places = np.arange(len(groups)) - 0.4 + (number + 0.5) * width
            drawn.append(axes.bar(places, value, width, yerr=[value - low, high - value], error_kw={"linewidth": 1}))
        axes.set_xticks(range(len(groups)), groups)
        axes.set(ylabel=measure, ylim=(0, 1.02))
        figure.legend(drawn, list(series), loc="outside lower center", ncols=2)
        return style.to_svg(figure)


def radar(spokes: Sequence[str], series: Mapping[str, Sequence[Interval]]) -> str:
    with style.drawing(4.2, 3.6 + 0.18 * len(series)) as figure:
        axes = figure.add_subplot(projection="polar")
        angles = np.linspace(0, 2 * np.pi, len(spokes) + 1)
        closed = [np.array([one.value for one in (*values, values[0])], np.float64) for values in series.values()]
        lines = [axes.plot(angles, values, marker=".", linewidth=1.3)[0] for values in closed]
        axes.set(
            theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, 1), yticks=[0.25, 0.5, 0.75, 1], rlabel_position=30
        )
        axes.set_xticks(angles[:-1], spokes)
        axes.tick_params(axis="x", pad=17)
        axes.tick_params(axis="y", labelsize=7)
        figure.legend(lines, list(series), loc="outside lower center", ncols=1)
        return style.to_svg(figure)


@contextmanager
def _square(across: str, up: str) -> Iterator[Axes]:
    with style.drawing(3.3, 3.2) as figure:
        axes = figure.subplots()
        axes.set(xlabel=across, ylabel=up, xlim=_UNIT, ylim=_UNIT)
        yield axes


def _svg(axes: Axes) -> str:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return style.to_svg(figure)
