"""The one record of a film and its patient. Everything that LungLens shows or sends is a view of it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lunglens.clinical import FilmFacts, Guidance, Patient, PatientRecord, Severity, advise, grade
from lunglens.explain import (
    Change,
    Explanation,
    FilmMaps,
    Lime,
    Localisation,
    explain_with_gradcam,
    explain_with_lime,
    localise,
)
from lunglens.explain.lime import DEFAULT_SAMPLES
from lunglens.findings import Call, Outcome, display_name
from lunglens.imaging import Header, Radiograph
from lunglens.model import Assessment, Context, Model, Prediction, outcome_of
from lunglens.model.prediction import assess_subtypes
from lunglens.reading.calls import call_findings, film_facts, place_of, ranked_findings, unread_findings
from lunglens.reading.parts import Analysis, ModelIdentity, ReadingError, Reason, ShelvedImage, reopen

if TYPE_CHECKING:
    from PIL import Image

REFUSAL_CODES = ("lateral", "not_chest", "orientation", "modality")
"""The reasons that make a film `not_analysed`. Any other makes it `failed`."""


@dataclass(frozen=True, eq=False, repr=False)
class Reading:
    """One image and one patient, read by one model."""

    file: str
    outcome: Outcome
    reason: Reason | None
    findings: Mapping[str, Assessment]
    subtypes: Mapping[str, Assessment]
    notes: tuple[str, ...]
    header: Header
    record: PatientRecord
    severity: Severity
    guidance: Guidance
    model: ModelIdentity
    shape: tuple[int, int] | None
    """Rows and columns as displayed; None if the image could not be decoded."""
    overruled: Mapping[str, Call] = field(default_factory=dict)
    analysis: Analysis | None = None
    image: Radiograph | ShelvedImage | None = None

    @classmethod
    def conclude(
        cls,
        file: str,
        header: Header,
        record: PatientRecord,
        model: ModelIdentity,
        *,
        analysis: Analysis | None = None,
        reason: Reason | None = None,
        notes: tuple[str, ...] = (),
        shape: tuple[int, int] | None = None,
        image: Radiograph | ShelvedImage | None = None,
        overruled: Mapping[str, Call] | None = None,
    ) -> Reading:
        """Make the calls and grade the patient. Danger signs count even when the film was refused or failed."""
        patient, overruled = record.patient, dict(overruled or {})
        if analysis is None or reason is not None:
            outcome = Outcome.NOT_ANALYSED if reason and reason.code in REFUSAL_CODES else Outcome.FAILED
            findings, subtypes = unread_findings(model.outputs), {}
        else:
            findings = call_findings(analysis.probabilities, model.outputs, patient.age, overruled)
            subtypes = assess_subtypes(analysis.probabilities, model.outputs, findings, patient.age)
            outcome = outcome_of(findings.values())
        film = film_facts(outcome, findings, model.outputs, analysis.maps if analysis else None)
        severity = grade(patient, film)
        return cls(
            file=file,
            outcome=outcome,
            reason=reason,
            findings=MappingProxyType(findings),
            subtypes=MappingProxyType(subtypes),
            notes=notes,
            header=header,
            record=record,
            severity=severity,
            guidance=advise(patient, film, severity),
            model=model,
            shape=shape,
            overruled=MappingProxyType(overruled),
            analysis=analysis,
            image=image,
        )

    def __repr__(self) -> str:
        detail = self.reason.code if self.reason else ", ".join(self.flagged)
        return f"<Reading of {self.file!r}: {self.outcome}{f' ({detail})' if detail else ''}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A running model cannot be pickled, and a process pool should not ship every film back.
        return Reading.from_record, (self.to_record(),)

    @property
    def analysed(self) -> bool:
        return self.reason is None

    @property
    def patient(self) -> Patient:
        return self.record.patient

    @property
    def radiograph(self) -> Radiograph | None:
        """The film; None if it could not be decoded, or the reading was restored without it."""
        return reopen(self.image) if isinstance(self.image, ShelvedImage) else self.image

    @property
    def modality_weights(self) -> Mapping[str, float]:
        """How much an image-and-text model relied on each."""
        return self.analysis.modality_weights if self.analysis and self.analysed else {}

    @property
    def flagged(self) -> tuple[str, ...]:
        """The positive and uncertain findings, the leading one first."""
        return ranked_findings(self.findings)

    @property
    def leading_finding(self) -> str | None:
        return next(iter(self.flagged), None)

    @property
    def film(self) -> FilmFacts:
        """What the severity and guidance rules were told of the film."""
        return film_facts(
            self.outcome, self.findings, self.model.outputs, self.analysis.maps if self.analysis else None
        )

    @property
    def prediction(self) -> Prediction | None:
        """The network's raw output, for validation studies. It includes scores that `findings` withholds."""
        if self.analysis is None:
            return None
        maps = self.analysis.maps
        return Prediction(
            refusal=self.reason.code if self.reason else None,
            geometry=maps.geometry,
            scores=self.analysis.scores,
            probabilities=self.analysis.probabilities,
            maps={name: grid.astype(np.float32) for name, grid in maps.heat.items()},
            lungs=np.divide(maps.lungs, 255, dtype=np.float32),
            lungs_with_heart=np.divide(maps.lungs_with_heart, 255, dtype=np.float32),
            modality_weights=self.analysis.modality_weights,
        )

    @property
    def lungs(self) -> NDArray[np.bool_]:
        """The lungs, in the shape of the image as displayed."""
        return self.maps().lung_mask()

    def maps(self, finding: str | None = None) -> FilmMaps:
        """The small maps. A blank map would look like a clear film, so what was not assessed raises `ReadingError`."""
        if self.analysis is None or self.reason is not None:
            raise ReadingError(f"The film was not read, so it has no maps. {self.reason and self.reason.message}")
        if finding is not None:
            assessment = self.findings.get(finding) or self.subtypes.get(finding)
            if assessment is None:
                raise ReadingError(f"There is no finding named {finding!r}. Choose from {', '.join(self.findings)}.")
            if assessment.call is Call.NOT_ASSESSED:
                raise ReadingError(f"There is no map of {display_name(finding)}: not assessed. {assessment.note}")
        return self.analysis.maps

    def heatmap(self, finding: str, shape: tuple[int, int] | None = None) -> NDArray[np.float32]:
        """0 to 1 over the image as displayed, or over a copy of it scaled to `shape`."""
        maps = self.maps(finding)
        return maps.geometry.to_image(maps.grid(finding), shape)

    def localisation(self, finding: str | Explanation) -> Localisation:
        """The zones, extent and boxes of a finding, by its heat map or by the result of `gradcam` or `lime`."""
        name = finding if isinstance(finding, str) else finding.finding
        maps, assessments = self.maps(name), {**self.findings, **self.subtypes}
        if isinstance(finding, str):
            return place_of(name, assessments, self.model.outputs, maps)
        return localise(finding.heat, maps.fields, maps.geometry, assessments[name].call.flagged)

    def gradcam(self, finding: str, model: Model | None = None) -> Explanation:
        """Grad-CAM, even where the model has its own map. `model` is needed only after `from_record`."""
        network, radiograph, probability, context = self._run_again(finding, model)
        return explain_with_gradcam(network, radiograph, self.maps().geometry, finding, probability, context)

    def lime(self, finding: str, samples: int = DEFAULT_SAMPLES, seed: int = 0, model: Model | None = None) -> Lime:
        """What each region of the film adds to a finding. `model` is needed only after `from_record`."""
        network, radiograph, probability, context = self._run_again(finding, model)
        return explain_with_lime(network, radiograph, self.maps(), finding, probability, context, samples, seed)

    def _run_again(self, finding: str, model: Model | None) -> tuple[Model, Radiograph, float, Context]:
        from lunglens.reading.pipeline import context_of
        from lunglens.reading.revision import model_of

        self.maps(finding)
        network, radiograph = model_of(self, model), self.radiograph
        if radiograph is None:
            raise ReadingError("This needs the image. Pass it to Reading.from_record.")
        if self.analysis is None or finding not in self.analysis.probabilities:
            raise ReadingError(f"The model has no output for {display_name(finding)}.")
        return network, radiograph, self.analysis.probabilities[finding], context_of(self.patient, self.header)

    def overlay(
        self,
        finding: str | Explanation | None = None,
        max_side: int = 1024,
        monochrome: bool = False,
        caption: bool = False,
    ) -> Image.Image:
        """The film with the heat map and boxes of a finding (by default the leading one), or with an explanation."""
        from lunglens.reading.pictures import overlay

        return overlay(self, finding, max_side, monochrome, caption)

    def heat_layer(self, finding: str | Explanation, max_side: int = 1024) -> Image.Image:
        """The overlay's colours and boxes alone, as RGBA. It needs no radiograph."""
        from lunglens.reading.pictures import heat_layer

        return heat_layer(self, finding, max_side)

    def lung_layer(self, max_side: int = 1024) -> Image.Image:
        """The lungs' outline alone, as RGBA. It needs no radiograph."""
        from lunglens.reading.pictures import lung_layer

        return lung_layer(self, max_side)

    def change_since(self, earlier: Reading, finding: str | None = None) -> Change:
        """Compare a finding (by default the leading one, now or then) with the same patient's earlier film."""
        from lunglens.reading.comparison import change_between

        return change_between(earlier, self, finding)

    def with_patient(
        self, patient: Patient | Mapping[str, Any] | None, model: Model | str | os.PathLike[str] | None = None
    ) -> Reading:
        """The reading as if `patient` had been given in place of the earlier facts. The header's facts still count."""
        from lunglens.reading.revision import with_patient

        return with_patient(self, patient, model)

    def with_calls(self, calls: Mapping[str, Call | str]) -> Reading:
        """The reading with a clinician's calls in place of the model's, and of any that were set before."""
        from lunglens.reading.revision import with_calls

        return with_calls(self, calls)

    def to_dict(self) -> dict[str, Any]:
        """The line that `lunglens read --json` prints."""
        from lunglens.reading.summary import summarise

        return summarise(self)

    def to_record(self) -> dict[str, Any]:
        """Everything but the image, as JSON-safe data for `from_record`."""
        from lunglens.reading.storage import to_record

        return to_record(self)

    @classmethod
    def from_record(cls, record: Mapping[str, Any], radiograph: Radiograph | None = None) -> Reading:
        """Restore a reading as it was made, even if the rules have changed since."""
        from lunglens.reading.storage import from_record

        return from_record(record, radiograph)
