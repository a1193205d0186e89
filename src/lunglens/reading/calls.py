"""From probabilities to calls, and from calls to what the clinical rules are told of the film."""

from collections.abc import Mapping
from dataclasses import replace

from lunglens.clinical import FilmFacts
from lunglens.explain import FilmMaps, Localisation
from lunglens.findings import Call, Finding, Outcome, Zone
from lunglens.model import Assessment, Output, outcome_of, threshold_call
from lunglens.model.prediction import assess_findings
from lunglens.reading import wording


def unread_findings(outputs: Mapping[str, Output]) -> dict[str, Assessment]:
    names = [*map(str, Finding), *(name for name, output in outputs.items() if output.parent is None)]
    return dict.fromkeys(names, Assessment(None, Call.NOT_ASSESSED, note=wording.NOT_READ))


def call_findings(
    probabilities: Mapping[str, float], outputs: Mapping[str, Output], age: float | None, overruled: Mapping[str, Call]
) -> dict[str, Assessment]:
    """The model's calls, with the clinician's in their place."""
    findings = assess_findings(probabilities, outputs, age)
    if not overruled:
        return findings
    # `abnormal` may have been raised to match a finding that is now overruled, so it is assessed again without them.
    standing = {name: output for name, output in outputs.items() if name == Finding.ABNORMAL or name not in overruled}
    findings[Finding.ABNORMAL] = assess_findings(probabilities, standing, age)[Finding.ABNORMAL]
    for name, call in overruled.items():
        findings[name] = replace(findings[name], call=call, note=wording.SET_BY_CLINICIAN)
    least = {Outcome.FINDINGS: Call.POSITIVE, Outcome.UNCERTAIN: Call.UNCERTAIN}.get(outcome_of(findings.values()))
    if least and findings[Finding.ABNORMAL].call is not least:
        findings[Finding.ABNORMAL] = replace(findings[Finding.ABNORMAL], call=least, note=wording.RAISED)
    return findings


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
    """Opacity lies where the leading finding does, and wherever another flagged disease is clearly marked."""
    zones: set[Zone] = set()
    for rank, name in enumerate(ranked_findings(findings)):
        if maps and (rank == 0 or name != Finding.ABNORMAL):
            place = place_of(name, findings, outputs, maps)
            if not (zones and place.faint):
                zones |= place.involved
    calls = {name: finding.call for name, finding in findings.items()}
    return FilmFacts(outcome=outcome, calls=calls, zones=frozenset(zones))
