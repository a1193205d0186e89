"""From probabilities to calls, and from calls to what the clinical rules are told of the film."""

from collections.abc import Mapping
from dataclasses import replace

from lunglens.clinical import FilmFacts
from lunglens.explain import FilmMaps, Localisation
from lunglens.findings import Call, Finding, Outcome, Zone
from lunglens.model import Assessment, Output, outcome_of, threshold_call
from lunglens.model.prediction import assess_findings
from lunglens.reading import wording

_EXPECTED = {Call.POSITIVE: (0.5, 1.0), Call.UNCERTAIN: (0.1, 1.0), Call.NEGATIVE: (0.0, 0.2)}
"""The probabilities that a reader expects beside each call. Any other needs its threshold explained."""


def unread_findings(outputs: Mapping[str, Output]) -> dict[str, Assessment]:
    names = [*map(str, Finding), *(name for name, output in outputs.items() if output.parent is None)]
    return dict.fromkeys(names, Assessment(None, Call.NOT_ASSESSED, note=wording.NOT_READ))


def call_findings(
    probabilities: Mapping[str, float], outputs: Mapping[str, Output], age: float | None, overruled: Mapping[str, Call]
) -> dict[str, Assessment]:
    """The model's calls, with the clinician's in their place."""
    findings = _explained(assess_findings(probabilities, outputs, age), outputs)
    if not overruled:
        return findings
    # `abnormal` may have been raised to match a finding that is now overruled, so it is assessed again without them.
    standing = {name: output for name, output in outputs.items() if name == Finding.ABNORMAL or name not in overruled}
    findings[Finding.ABNORMAL] = _explained(assess_findings(probabilities, standing, age), outputs)[Finding.ABNORMAL]
    for name, call in overruled.items():
        findings[name] = replace(findings[name], call=call, note=wording.SET_BY_CLINICIAN)
    least = {Outcome.FINDINGS: Call.POSITIVE, Outcome.UNCERTAIN: Call.UNCERTAIN}.get(outcome_of(findings.values()))
    if least and findings[Finding.ABNORMAL].call is not least:
        findings[Finding.ABNORMAL] = replace(findings[Finding.ABNORMAL], call=least, note=wording.RAISED)
    return findings


def _explained(findings: Mapping[str, Assessment], outputs: Mapping[str, Output]) -> dict[str, Assessment]:
    """Every view shows a finding's note, so a call that would mislead on its own is explained there."""
    return {name: replace(one, note=one.note or _note(name, one, outputs)) for name, one in findings.items()}


def _note(name: str, finding: Assessment, outputs: Mapping[str, Output]) -> str | None:
    if name == Finding.COVID19:
        return wording.VIRAL_TEST_DECIDES
    call, probability, output = finding.call, finding.probability, outputs[name]
    if probability is None or call is not threshold_call(probability, output):
        return None
    if _EXPECTED[call][0] <= probability <= _EXPECTED[call][1]:
        return None
    threshold = output.thresholds.positive if call is Call.POSITIVE else output.thresholds.uncertain
    prevalence = output.calibration.prevalence
    templates = wording.THRESHOLD | (wording.THRESHOLD_AND_PREVALENCE if prevalence else {})
    return templates[call].format(
        threshold=wording.whole_percent(threshold), share=wording.whole_percent(prevalence or 0)
    )


def ranked_findings(findings: Mapping[str, Assessment]) -> tuple[str, ...]:
    """The flagged findings: positive before uncertain, a disease before `abnormal`, then the more probable."""

    def weight(name: str) -> tuple[bool, bool, float]:
        return findings[name].call is Call.POSITIVE, name != Finding.ABNORMAL, findings[name].probability or 0.0

    return tuple(sorted((name for name in findings if findings[name].call.flagged), key=weight, reverse=True))


def place_of(
    name: str, findings: Mapping[str, Assessment], outputs: Mapping[str, Output], maps: FilmMaps
) -> Localisation:
    """Where a finding lies. A faint map is trusted only if the finding's own score flagged it."""
    finding = findings[name]
    place = maps.localisation(name, finding.call.flagged)
    if not place.faint or (
        finding.probability is not None and threshold_call(finding.probability, outputs[name]).flagged
    ):
        return place
    if name == Finding.ABNORMAL and (others := [other for other in ranked_findings(findings) if other != name]):
        return place_of(others[0], findings, outputs, maps)
    return replace(maps.localisation(name, flagged=False), faint=True)


def film_facts(
    outcome: Outcome, findings: Mapping[str, Assessment], outputs: Mapping[str, Output], maps: FilmMaps | None
) -> FilmFacts:
    """Opacity lies where the leading finding does, and wherever another positive disease is clearly marked.

    A finding within another, as COVID-19 is within pneumonia, is a kind of that opacity and adds none of its own.
    """
    zones: set[Zone] = set()
    for rank, name in enumerate(ranked_findings(findings)):
        inner = name in outputs and outputs[name].within is not None
        if maps and (rank == 0 or (findings[name].call is Call.POSITIVE and name != Finding.ABNORMAL and not inner)):
            place = place_of(name, findings, outputs, maps)
            if not (zones and place.faint):
                zones |= place.involved
    calls = {name: finding.call for name, finding in findings.items()}
    return FilmFacts(outcome=outcome, calls=calls, zones=frozenset(zones))
