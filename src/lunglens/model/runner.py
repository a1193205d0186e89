"""A loaded model: the view check, the network and whatever it borrows from the default model."""

import os
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from lunglens.findings import Finding
from lunglens.imaging import Radiograph
from lunglens.imaging.geometry import Geometry
from lunglens.model.archive import DEFAULT_MODEL, ModelError, ModelFile
from lunglens.model.calibration import log_odds, sigmoid
from lunglens.model.graphs import Graphs
from lunglens.model.prediction import Assessment, Prediction, assess_findings, assess_subtypes, probabilities_of
from lunglens.model.preprocessing import Context, locate, prepare
from lunglens.model.spec import VIEWS, ModelSpec, Output

_Outputs = dict[str, NDArray[np.float32]]
_READ = ("logits", "maps", "lungs", "view", "pose", "modality_weights")
_SURE_VIEW = 0.8
_SURE_POSE = 0.9
_MIN_LUNG_SHARE = 0.015


class Model:
    """A model file, ready to run. Several threads may share one.

    `threads` is how many cores one pass may use; 0 means all.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, threads: int = 0) -> None:
        self.path = DEFAULT_MODEL if path is None else path
        self.file = ModelFile.open(self.path)
        self.graphs = Graphs(self.file, str(self.path), threads)
        complete = {"view", "pose", "lungs"} <= self.graphs.outputs and Finding.ABNORMAL in self.spec.outputs
        if path is None and not complete:
            raise ModelError(f"The default model {self.path} lacks its view check, lung mask or abnormal output.")
        self.lender = None if complete else default_model(threads)
        borrowed = {"abnormal": self.lender.spec.outputs["abnormal"]} if self.lender else {}
        self.outputs: dict[str, Output] = borrowed | self.spec.outputs
        """Everything that this model reports, including a borrowed `abnormal`."""

    @property
    def spec(self) -> ModelSpec:
        return self.file.spec

    @property
    def uses_context(self) -> bool:
        """Whether the patient's details or notes change the probabilities."""
        return self.graphs.inputs != {"image"}

    def predict(self, radiograph: Radiograph, context: Context | None = None) -> Prediction:
        """Run the network. A negative or sideways film is put right first, and its `geometry` says so."""
        context = context or Context()
        if self.lender is None:
            geometry, outputs, refusal = self._upright(radiograph, context)
            lungs, with_heart = sigmoid(outputs["lungs"]).astype(np.float32)
            base = Prediction(refusal, geometry, {}, {}, {}, lungs, with_heart, {})
        else:
            lent, name = self.lender.predict(radiograph), "abnormal"
            maps = {} if name in self.spec.outputs else {name: lent.maps[name]}
            base = replace(lent, scores={name: lent.scores[name]}, maps=maps)
            outputs = self._run(radiograph, base.geometry, context)
        own = log_odds(outputs["logits"][None], self.spec.activation)[0].tolist()
        scores = {**base.scores, **dict(zip(self.spec.classes, own, strict=True))}
        own_maps = sigmoid(outputs.get("maps", np.empty(0))).astype(np.float32)
        return replace(
            base,
            scores=scores,
            probabilities=probabilities_of(scores, self.outputs),
            maps={**base.maps, **dict(zip(self.spec.classes, own_maps, strict=False))},
            modality_weights=dict(
                zip(("image", "text"), map(float, outputs.get("modality_weights", ())), strict=False)
            ),
        )

    def assess(self, prediction: Prediction, age: float | None) -> tuple[dict[str, Assessment], dict[str, Assessment]]:
        """The findings and the subtypes of a film that was not refused."""
        findings = assess_findings(prediction.probabilities, self.outputs, age)
        return findings, assess_subtypes(prediction.probabilities, self.outputs, findings, age)

    def owner(self, finding: str) -> "Model":
        """The model whose network scores this finding: this one, or the default if it is borrowed."""
        return self if self.lender is None or finding in self.spec.classes else self.lender

    def frame(self, radiograph: Radiograph, geometry: Geometry) -> NDArray[np.uint8]:
        """The square picture that this model's network sees."""
        return prepare(radiograph, geometry, self.spec.preprocessing)

    def score(self, frames: NDArray[np.uint8], context: Context | None = None) -> NDArray[np.float64]:
        """Log odds (frames by `spec.classes`) of a stack of prepared pictures of one patient."""
        logits = self.graphs.run(frames, [context or Context()] * len(frames), ["logits"])["logits"]
        return log_odds(logits, self.spec.activation)

    def gradcam(self, frame: NDArray[np.uint8], finding: str, context: Context | None = None) -> NDArray[np.float32]:
        """Grad-CAM over a prepared picture, at the size of the network's last feature map and not rescaled."""
        return self.graphs.gradcam(frame, context or Context(), self.spec.classes.index(finding))

    def _run(self, radiograph: Radiograph, geometry: Geometry, context: Context) -> _Outputs:
        outputs = self.graphs.run(self.frame(radiograph, geometry)[None], [context], _READ)
        return {name: value[0] for name, value in outputs.items()}

    def _upright(self, radiograph: Radiograph, context: Context) -> tuple[Geometry, _Outputs, str | None]:
        geometry = locate(radiograph)
        outputs = self._run(radiograph, geometry, context)
        # Column 4 * inverted + turns of `pose` says that the film shown was turned anticlockwise so often.
        inverted, turns = divmod(int(outputs["pose"].argmax()), 4)
        if (inverted or turns) and _refusal(outputs) is None:
            geometry = replace(geometry, turns=-turns % 4, inverted=bool(inverted))
            outputs = self._run(radiograph, geometry, context)
            if _first_share(outputs["pose"]) < _SURE_POSE:
                return geometry, outputs, "orientation"
        return geometry, outputs, _refusal(outputs) or _missing_lungs(outputs)


def _first_share(logits: NDArray[np.float32]) -> float:
    return float(sigmoid(log_odds(logits[None], "softmax"))[0, 0])


def _refusal(outputs: _Outputs) -> str | None:
    if _first_share(outputs["view"]) >= _SURE_VIEW:
        return None
    return VIEWS[1 + int(outputs["view"][1:].argmax())]


def _missing_lungs(outputs: _Outputs) -> str | None:
    return "not_chest" if (outputs["lungs"][1] > 0).mean() < _MIN_LUNG_SHARE else None


@cache
def default_model(threads: int = 0) -> Model:
    """The model that ships with LungLens, loaded once."""
    return Model(threads=threads)
