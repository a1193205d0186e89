"""What a model says of one film, and the rules that turn it into calls."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lunglens.findings import Call, Finding, Outcome
from lunglens.imaging.geometry import Geometry
from lunglens.model.calibration import calibrated, uncalibrated
from lunglens.model.spec import Evidence, Output

EVIDENCE_FLOOR = 0.65
"""The lower end of an AUC's interval must pass this before a finding is confirmed or cleared."""

TUBERCULOSIS_MIN_AGE = 15
"""WHO recommends computer reading for tuberculosis from this age."""

_STRENGTHS = (Call.NEGATIVE, Call.UNCERTAIN, Call.POSITIVE)
_RIVALLED = "Another finding would explain the same opacity, and only a laboratory test tells them apart."


@dataclass(frozen=True, eq=False)
class Prediction:
    """Maps and masks are probabilities over the upright square frame; `geometry` lays them on the image."""

    refusal: str | None
    """`lateral`, `not_chest` or `orientation` when the film must not be read. The numbers then mean nothing."""
    geometry: Geometry
    scores: Mapping[str, float]
    """Log odds before calibration, for every class."""
    probabilities: Mapping[str, float]
    """Calibrated, for every output, whatever its evidence."""
    maps: Mapping[str, NDArray[np.float32]]
    """The network's own maps, for the classes that have one."""
    lungs: NDArray[np.float32]
    lungs_with_heart: NDArray[np.float32]
    modality_weights: Mapping[str, float]


@dataclass(frozen=True)
class Assessment:
    """The result for one finding. `note` says why a call was withheld or changed."""

    probability: float | None
    call: Call
    evidence: tuple[Evidence, ...] = ()
    note: str | None = None


def probabilities_of(scores: Mapping[str, float], outputs: Mapping[str, Output]) -> dict[str, float]:
    own = {name: float(calibrated(scores[name], output.calibration)) for name, output in outputs.items()}
    return {name: min(own[name], own[output.within or name]) for name, output in outputs.items()}


def threshold_call(probability: float, output: Output) -> Call:
    """The call that the thresholds alone give."""
    if probability >= output.thresholds.positive:
        return Call.POSITIVE
    return Call.UNCERTAIN if probability >= output.thresholds.uncertain else Call.NEGATIVE


def assess_findings(
    probabilities: Mapping[str, float], outputs: Mapping[str, Output], age: float | None
) -> dict[str, Assessment]:
    """Every standard finding and each of the model's own, limited by its evidence and the patient's age."""
    findings = {
        str(name): Assessment(None, Call.NOT_ASSESSED, note="The model has no output for it.") for name in Finding
    }
    for name, output in outputs.items():
        if output.parent is None:
            findings[name] = _assess(name, probabilities[name], output, age)
    positive = {name for name, finding in findings.items() if finding.call is Call.POSITIVE}
    for name, output in outputs.items():
        if output.rival and {name, output.rival.name} <= positive:
            own, other = (uncalibrated(probabilities[n], outputs[n].calibration) for n in (name, output.rival.name))
            if own - other < output.rival.margin:
                findings[name] = replace(findings[name], call=Call.UNCERTAIN, note=_RIVALLED)
        outer = findings.get(output.within or "")
        if outer and {outer.call, findings[name].call} <= set(_STRENGTHS):
            findings[name] = replace(findings[name], call=min(outer.call, findings[name].call, key=_STRENGTHS.index))
    abnormal = findings[Finding.ABNORMAL]
    strongest = {Outcome.FINDINGS: Call.POSITIVE, Outcome.UNCERTAIN: Call.UNCERTAIN}.get(outcome_of(findings.values()))
    if strongest and abnormal.call not in (strongest, Call.NOT_ASSESSED):
        findings[Finding.ABNORMAL] = replace(abnormal, call=strongest, note="Raised to match another finding.")
    return findings


def assess_subtypes(
    probabilities: Mapping[str, float],
    outputs: Mapping[str, Output],
    findings: Mapping[str, Assessment],
    age: float | None,
) -> dict[str, Assessment]:
    """The subtypes of positive findings. One that is limited by age needs the age to be known."""
    subtypes = {
        name: _assess(name, probabilities[name], output, age)
        for name, output in outputs.items()
        if output.parent is not None
        and output.parent in findings
        and findings[output.parent].call is Call.POSITIVE
        and (age is not None or (output.min_age, output.max_age) == (None, None))
    }
    return {name: subtype for name, subtype in subtypes.items() if subtype.call is not Call.NOT_ASSESSED}


def outcome_of(findings: Iterable[Assessment]) -> Outcome:
    calls = {finding.call for finding in findings}
    if Call.POSITIVE in calls:
        return Outcome.FINDINGS
    return Outcome.UNCERTAIN if Call.UNCERTAIN in calls else Outcome.NO_FINDINGS


def _assess(name: str, probability: float, output: Output, age: float | None) -> Assessment:
    min_age = max(output.min_age or 0, TUBERCULOSIS_MIN_AGE if name == Finding.TUBERCULOSIS else 0)
    if age is not None and age < min_age:
        return Assessment(None, Call.NOT_ASSESSED, output.evidence, f"Not validated under the age of {min_age:g}.")
    if age is not None and output.max_age is not None and age > output.max_age:
        return Assessment(
            None, Call.NOT_ASSESSED, output.evidence, f"Not validated over the age of {output.max_age:g}."
        )
    if not output.withheld and any(evidence.low > EVIDENCE_FLOOR for evidence in output.evidence):
        return Assessment(probability, threshold_call(probability, output), output.evidence)
    if name == Finding.COVID19:
        return Assessment(None, Call.NOT_ASSESSED, output.evidence, "Not shown to be told apart from other pneumonia.")
    if output.withheld:
        return Assessment(None, Call.NOT_ASSESSED, output.evidence, "The evidence is too weak to confirm or clear it.")
    return Assessment(probability, Call.UNCERTAIN, output.evidence, "The evidence is too weak to confirm or clear it.")
