"""The audit's figures, as SVG."""

import numpy as np
import pandas as pd
from matplotlib import colormaps

from lunglens.datasets import style
from lunglens.datasets.audit.results import Audit
from lunglens.findings import Finding, display_name

_MAX_POINTS = 1500
_MAX_LABEL = 24


def draw(audit: Audit) -> dict[str, tuple[str, str]]:
    """For each figure's name, its SVG and its caption."""
    table = audit.dataset.table
    charts = {}
    groupings = {"label": _label_of(audit), "source": table["source"]}
    for name, groups in groupings.items():
        if audit.films.readable.any() and (groups.nunique() > 1 or name == "label"):
            caption = f"Each image's pixel mean and deviation, by {name}. Clouds that lie apart were made differently."
            charts[f"pixels-by-{name}"] = _levels(audit, groups), caption
    if len(audit.correlations) > 1:
        caption = "Pearson's r between labels and metadata. Grey: one of the pair does not vary where both are known."
        charts["correlations"] = _correlations(audit.correlations), caption
    return charts


def _label_of(audit: Audit) -> "pd.Series[str]":
    """One label an image: its class, or else its rarest finding."""
    table, findings = audit.dataset.table, audit.dataset.findings
    if audit.dataset.classes:
        return table["class"].map(display_name).replace("", "unknown")
    settling = [Finding.ABNORMAL.value] if Finding.ABNORMAL in findings else list(findings)
    clear = (table[settling] == 0).all(axis=1) & bool(settling)
    labels = pd.Series("unknown", table.index).mask(clear, "no finding")
    for finding in sorted(findings, key=lambda name: (name != Finding.ABNORMAL, -table[name].sum())):
        labels = labels.mask(table[finding] == 1, display_name(finding))
    return labels


def _levels(audit: Audit, groups: "pd.Series[str]") -> str:
    common = groups.value_counts().index[: len(style.COLOURS) - (groups.nunique() > len(style.COLOURS))]
    groups = groups.where(groups.isin(common), "the rest")
    with style.drawing(4.8, 4.2) as figure:
        axes = figure.subplots()
        clouds, names = [], []
        for name in groups.value_counts().index:
            rows = np.flatnonzero((groups == name) & audit.films.readable)
            shown = audit.films.levels[np.random.default_rng(0).permutation(rows)[:_MAX_POINTS]]
            size = 5 if len(groups) > _MAX_POINTS else 14
            clouds.append(axes.scatter(shown[:, 0], shown[:, 1], s=size, alpha=0.5, linewidths=0, rasterized=True))
            names.append(f"{_short(name)} ({len(rows):,})")
        axes.set(xlabel="Pixel mean (0 to 255)", ylabel="Pixel standard deviation")
        figure.legend(clouds, names, loc="outside lower center", ncols=3, markerscale=2, columnspacing=0.8)
        return style.to_svg(figure)


def _correlations(matrix: pd.DataFrame) -> str:
    size, names = len(matrix), [_short(name) for name in matrix.index]
    with style.drawing(2.4 + 0.34 * size, 1.5 + 0.3 * size) as figure:
        axes = figure.subplots()
        cells = axes.pcolormesh(
            matrix.to_numpy(), cmap=colormaps["RdBu_r"].with_extremes(bad="#dddddd"), vmin=-1, vmax=1
        )
        axes.invert_yaxis()
        axes.set_xticks(np.arange(size) + 0.5, names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(np.arange(size) + 0.5, names)
        for (row, column), value in np.ndenumerate(matrix.to_numpy()):
            if row != column and abs(value) >= 0.3:
                colour = "white" if abs(value) > 0.6 else "black"
                axes.text(column + 0.5, row + 0.5, f"{value:.1f}", ha="center", va="center", fontsize=7, color=colour)
        figure.colorbar(cells, label="r", shrink=0.6)
        return style.to_svg(figure)


def _short(label: str) -> str:
    # A control character would make the SVG invalid.
    text = "".join(letter if letter.isprintable() else " " for letter in label)
    return text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 1] + "…"
