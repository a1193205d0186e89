"""One look for every chart, without pyplot's global state or a display."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""After Okabe and Ito: distinct to colour-blind readers."""

_SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    # Text stays text, so the viewer's fonts supply any script and an editor can change a label.
    "svg.fonttype": "none",
    "svg.hashsalt": "lunglens",
    # Labels come from users' tables, where a dollar sign is not mathematics.
    "text.parse_math": False,
}


@contextmanager
def drawing(width: float = 4.2, height: float = 3.4) -> Iterator[Figure]:
    """A figure of this size in inches. Draw on it, and call `to_svg`, inside the block."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure((width, height), layout="constrained")


def to_svg(figure: Figure) -> str:
    """The same figure always gives the same text."""
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
