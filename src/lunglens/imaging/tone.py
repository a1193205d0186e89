"""From stored values to shades of grey, in DICOM's order: modality, then VOI, then one inversion.

Every step works on a table with one entry for each possible code, never on the pixels.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lunglens.imaging.errors import ImageError
from lunglens.imaging.raster import Raster, reduction

Values = NDArray[np.float64]

_LEAST_INSIDE = 0.25
_OUTLIER_SHARE = 0.02
_OUTLIER_DISTANCE = 2.0


@dataclass(frozen=True, eq=False)
class Table:
    first: int
    entries: NDArray[np.unsignedinteger]

    def covers(self, values: Values) -> NDArray[np.bool_]:
        return (values >= self.first) & (values < self.first + len(self.entries))

    def apply(self, values: Values) -> Values:
        index = np.clip(np.rint(values) - self.first, 0, len(self.entries) - 1).astype(np.intp)
        return np.asarray(self.entries[index], np.float64)


@dataclass(frozen=True)
class Window:
    centre: float
    width: float
    function: str = "LINEAR"

    def covers(self, values: Values) -> NDArray[np.bool_]:
        reach = self.width if self.function == "SIGMOID" else self.width / 2
        return np.abs(values - self.centre) < reach

    def apply(self, values: Values) -> Values:
        if self.function == "SIGMOID":
            return np.tanh(2 * (values - self.centre) / self.width)
        top = self.centre + self.width / 2 - (self.function != "LINEAR_EXACT")
        return np.clip(values, self.centre - self.width / 2, top)


@dataclass(frozen=True, eq=False)
class Tone:
    """How a file asks to be shown. The default is right for a picture that does not say."""

    stored: Values | None = None
    """The stored value of each code, if it is not the raster's own."""
    padding: tuple[float, float] | None = None
    slope: float = 1.0
    intercept: float = 0.0
    modality: Table | None = None
    views: tuple[Table | Window, ...] = ()
    """The VOI choices, best first."""
    inverted: bool = False


def blank() -> ImageError:
    return ImageError("constant", "The image is blank: all of it has one shade.")


def grey_levels(raster: Raster, tone: Tone) -> tuple[NDArray[np.uint8], tuple[str, ...]]:
    """The shade of each code, with the range in use spread over 0-255, and a note if the header was overruled."""
    stored = raster.values() if tone.stored is None else tone.stored
    step = reduction(raster.codes.shape)
    counts = np.bincount(raster.codes[::step, ::step].ravel(), minlength=len(stored))
    padding = np.zeros(len(stored), bool)
    if tone.padding:
        padding = (stored >= tone.padding[0]) & (stored <= tone.padding[1])
        counts[padding] = 0
    used = _in_use(stored, counts)

    values = tone.modality.apply(stored) if tone.modality else stored * tone.slope + tone.intercept
    view = next((view for view in tone.views if _shows(view, values[used], counts[used])), None)
    shades = view.apply(values) if view else values
    low, high = shades[used].min(), shades[used].max()
    if low == high:
        raise blank()
    levels = np.rint(np.clip((shades - low) * (255 / (high - low)), 0, 255)).astype(np.uint8)
    levels = 255 - levels if tone.inverted else levels

    # Some detectors also give the padding value to saturated anatomy, which must not turn from white to black.
    first, last = stored[used[[0, -1]]]
    margin = max((last - first) / 100, 1)
    if tone.padding and (tone.padding[1] < first - margin or tone.padding[0] > last + margin):
        levels[padding] = 0

    if tone.views and view is None:
        return levels, ("The window in the header does not fit the pixels, so their own range was used.",)
    if view and view is not tone.views[0]:
        return levels, ("The grey-scale table in the header does not fit the pixels, so its window was used.",)
    return levels, ()


def _in_use(stored: Values, counts: NDArray[np.intp]) -> NDArray[np.intp]:
    """The codes that occur, by rising value, without hot pixels and burnt-in letters far outside the rest."""
    used = np.flatnonzero(counts)
    if len(used) < 2:
        raise blank()
    used = used[np.argsort(stored[used], kind="stable")]
    values, running = stored[used], np.cumsum(counts[used])
    low, high = values[np.searchsorted(running, running[-1] * np.array([_OUTLIER_SHARE, 1 - _OUTLIER_SHARE]))]
    reach = _OUTLIER_DISTANCE * (high - low) or np.inf
    return np.compress((values >= low - reach) & (values <= high + reach), used)


def _shows(view: Table | Window, values: Values, counts: NDArray[np.intp]) -> bool:
    # The two extremes are collimation and bare air, which a good window may well leave out.
    inner = slice(1, -1) if len(values) > 2 else slice(None)
    inside = counts[inner][view.covers(values[inner])].sum() / counts[inner].sum()
    return bool(inside >= _LEAST_INSIDE and np.ptp(view.apply(values)) > 0)
