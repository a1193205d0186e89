"""The JSON half of a model file: everything about a model except its weights."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

FORMAT_VERSION = 1

VIEWS = ("frontal", "lateral", "not_chest")
"""The columns of a network's `view` output."""

PATIENT_FEATURES = ("age", "age_known", "male", "female", "ap", "pa")
"""The columns of a network's `patient` input."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Preprocessing(_Record):
    """How a radiograph becomes the network's input."""

    size: int = Field(default=224, ge=16, le=2048)
    clahe: bool = False
    max_tokens: int = Field(default=512, ge=2)
    strip_giveaways: bool = True
    """Whether sentences that name the diagnosis or describe the film are taken out of the notes."""


class Calibration(_Record):
    """Platt scaling of a score, which is right where the finding is as common as `prevalence`."""

    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0
    prevalence: float | None = Field(default=None, ge=0, le=1)


class Thresholds(_Record):
    """Probabilities from `uncertain` up are flagged, and those from `positive` up are called positive."""

    uncertain: float = Field(default=0.5, ge=0, le=1)
    positive: float = Field(default=0.5, ge=0, le=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.uncertain > self.positive:
            raise ValueError("the uncertain threshold lies above the positive one")
        return self


class Evidence(_Record):
    """An AUC with its 95% interval, measured within one source on films that the model was not trained on."""

    auc: float
    low: float
    high: float
    source: str
    split: str
    positives: int
    negatives: int
    ages: tuple[float, float] | None = None


class Rival(_Record):
    """A finding that can pass for this one. While it is positive, this one must outscore it by `margin` to be too."""

    name: str
    margin: float
    """In log odds before calibration, so that it holds at any site's prevalence."""


class Output(_Record):
    """How one score becomes a probability and a call.

    An output with a `parent` is a subtype, such as bacterial pneumonia: its probability holds given the parent.
    One that lies `within` another is a finding of its own, but is never more likely or called more strongly.
    One that is `withheld` is never reported, whatever its evidence.
    """

    calibration: Calibration = Calibration()
    thresholds: Thresholds = Thresholds()
    evidence: tuple[Evidence, ...] = ()
    min_age: float | None = None
    max_age: float | None = None
    parent: str | None = None
    within: str | None = None
    withheld: bool = False
    rival: Rival | None = None


class LinearHead(_Record):
    """A finding taught after training: a weight for each channel of the network's `features`."""

    weights: tuple[float, ...]
    bias: float


class ModelSpec(_Record):
    """`classes` names the columns of the network's `logits`; `outputs` holds those that a reading reports."""

    name: str
    description: str = ""
    terms: str = ""
    preprocessing: Preprocessing = Preprocessing()
    activation: Literal["sigmoid", "softmax"] = "sigmoid"
    classes: tuple[str, ...]
    outputs: dict[str, Output]
    taught: dict[str, LinearHead] = {}
    """The last of `classes`, which the network itself does not score."""
    training_sources: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _outputs_are_classes(self) -> Self:
        if strays := set(self.outputs) - set(self.classes):
            raise ValueError(f"the network has no class named {', '.join(sorted(strays))}")
        if any(output.within not in (None, *self.outputs) for output in self.outputs.values()):
            raise ValueError("an output lies within one that the model does not have")
        if any(output.rival and output.rival.name not in self.outputs for output in self.outputs.values()):
            raise ValueError("an output has a rival that the model does not have")
        if self.taught and self.classes[-len(self.taught) :] != tuple(self.taught):
            raise ValueError("the taught findings are not the last classes")
        return self
