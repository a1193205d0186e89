"""One film's heat maps and lung masks, kept at the network's size and on one absolute scale."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from lunglens.explain.localisation import Localisation, localise
from lunglens.explain.zones import LungFields, divide_lungs
from lunglens.imaging import Radiograph
from lunglens.imaging.geometry import Geometry
from lunglens.model import Context, Model, Prediction
from lunglens.model.archive import GRADIENT

Heat = NDArray[np.float16]

_FULL_LOGITS = 1.0


@dataclass(frozen=True, eq=False)
class FilmMaps:
    """Maps of the upright frame, already rounded as they are stored, so that a restored reading measures the same."""

    geometry: Geometry
    heat: Mapping[str, Heat]
    lungs: NDArray[np.uint8]
    """Probabilities, times 255."""
    lungs_with_heart: NDArray[np.uint8]
    gradcam: Callable[[str], Heat] | None = None
    """Makes the map of a finding that has none of its own. It costs a pass of the network, so it waits until asked."""
    _made: dict[str, Heat] = field(default_factory=dict, init=False, repr=False)
    _located: dict[tuple[str, bool], Localisation] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, prediction: Prediction, gradcam: Callable[[str], Heat] | None = None) -> "FilmMaps":
        lungs, with_heart = (np.rint(m * 255).astype(np.uint8) for m in (prediction.lungs, prediction.lungs_with_heart))
        heat = {name: grid.astype(np.float16) for name, grid in prediction.maps.items()}
        return cls(prediction.geometry, heat, lungs, with_heart, gradcam)

    @cached_property
    def fields(self) -> LungFields:
        # Pneumonia hides behind the heart, so that lung counts.
        return divide_lungs(self.lungs_with_heart / np.float32(255))

    def grid(self, finding: str) -> Heat:
        """The finding's map, blank if the model file can give none."""
        if finding in self.heat:
            return self.heat[finding]
        if finding not in self._made:
            self._made[finding] = self.gradcam(finding) if self.gradcam else np.zeros((1, 1), np.float16)
        return self._made[finding]

    def localisation(self, finding: str, flagged: bool) -> Localisation:
        if (finding, flagged) not in self._located:
            self._located[finding, flagged] = localise(self.grid(finding), self.fields, self.geometry, flagged)
        return self._located[finding, flagged]

    def lung_mask(self, shape: tuple[int, int] | None = None) -> NDArray[np.bool_]:
        """The lungs without the heart, over the image as displayed or a copy of it scaled to `shape`."""
        return self.geometry.to_image(self.lungs.astype(np.float32), shape) > 127.5


@dataclass(frozen=True, eq=False)
class Explanation:
    """One method's account of one finding. `heat` covers the upright frame."""

    method: str
    finding: str
    geometry: Geometry
    heat: Heat

    def heatmap(self, shape: tuple[int, int] | None = None) -> NDArray[np.float32]:
        """0 to 1 over the image as displayed, or over a copy of it scaled to `shape`."""
        return self.geometry.to_image(self.heat, shape)


def explain_with_gradcam(
    model: Model, radiograph: Radiograph, geometry: Geometry, finding: str, probability: float, context: Context
) -> Explanation:
    """Grad-CAM of the network that scored the finding, even if it has a map of its own."""
    network = model.owner(finding)
    heat = _gradcam(network, network.frame(radiograph, geometry), context, {finding: probability}, finding)
    return Explanation("Grad-CAM", finding, geometry, heat)


def film_maps(model: Model, radiograph: Radiograph, prediction: Prediction, context: Context) -> FilmMaps:
    """The network's own map for each output that has one, and Grad-CAM for the others."""
    if model.outputs.keys() <= prediction.maps.keys() or GRADIENT not in model.file.parts:
        return FilmMaps.of(prediction)
    frame = model.frame(radiograph, prediction.geometry)
    return FilmMaps.of(prediction, partial(_gradcam, model, frame, context, prediction.probabilities))


def absolute_heat(logits: NDArray[np.floating], probability: float) -> Heat:
    """Put an attribution on the scale of the networks' own maps, so that a faint one is never stretched to red.

    Its peak is the finding's probability, and less in proportion if no place adds as much as one logit.
    """
    positive = np.maximum(logits, 0)
    return np.asarray(positive * (probability / max(float(positive.max()), _FULL_LOGITS)), np.float16)


def _gradcam(
    model: Model, frame: NDArray[np.uint8], context: Context, probabilities: Mapping[str, float], finding: str
) -> Heat:
    if finding not in probabilities:
        return np.zeros((1, 1), np.float16)
    return absolute_heat(model.gradcam(frame, finding, context), probabilities[finding])
