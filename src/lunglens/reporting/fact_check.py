"""Checking a sentence against a reading. The world is closed: what the reading does not say is false."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lunglens.clinical import describe
from lunglens.explain import Tier
from lunglens.findings import Call
from lunglens.reading import Reading
from lunglens.reading.wording import whole_percent
from lunglens.reporting.catalogue import Catalogue
from lunglens.reporting.claims import Claim, Unverifiable, parse_claims
from lunglens.reporting.film_wording import FilmWording
from lunglens.reporting.patient_wording import ADULT_AGE, vital_signs
from lunglens.reporting.phrases import Statement
from lunglens.reporting.sections import compose
from lunglens.reporting.vocabulary import words

_EMPHATIC_BELOW, _EMPHATIC_ABOVE = 0.05, 0.8
"""The probabilities at which "very unlikely" and "highly likely" are fair."""


@dataclass(frozen=True)
class Verdict:
    """`problem` says why a sentence failed. `claims` is what a sentence that passed asserts."""

    claims: frozenset[Claim] = frozenset()
    problem: str | None = None

    @property
    def passed(self) -> bool:
        return self.problem is None

    @property
    def findings(self) -> set[str]:
        """The findings that it speaks of."""
        return {claim[1] for claim in self.claims if claim[0] in ("call", "probability", "place", "extent")}


class FactCheck:
    """Advice, drugs and comparisons pass only as quotations of the built-in text, since no wording of them is safe
    to vary: "do not start" and "start" differ by little, and so do "if" and "unless"."""

    def __init__(self, reading: Reading, statements: Iterable[Statement] | None = None) -> None:
        if statements is None:
            statements = (one for section in compose(reading, Catalogue()).values() for one in section)
        self._reading = reading
        self._true = frozenset(_true_claims(reading))
        self._quotable = {_quotation(one.text) for one in statements if not one.quotes_notes}

    def __call__(self, sentence: str) -> Verdict:
        try:
            claims = parse_claims(sentence, self._reading.findings, self._reading.leading_finding)
        except Unverifiable as cause:
            problem = str(cause)
        else:
            if claims <= self._true:
                return Verdict(claims)
            problem = f"the reading does not support: {' '.join(min(claims - self._true))}"
        quotation = _quotation(sentence)
        return Verdict(frozenset({quotation})) if quotation in self._quotable else Verdict(problem=problem)


def _quotation(sentence: str) -> Claim:
    return "quotation", *words(sentence.rstrip(". "))


def _true_claims(reading: Reading) -> Iterator[Claim]:
    yield "analysed", "yes" if reading.analysed else "no"
    if reading.analysed and reading.header.view:
        yield "view", reading.header.view
    yield from _finding_claims(reading)
    yield "severity", reading.severity.level
    yield from (("score", one.name, str(one.low)) for one in reading.severity.scores if one.low == one.high)

    patient = reading.patient
    for name, value in vital_signs(patient).items():
        yield "vital", name, value, *(["oxygen"] if name == "spo2" and patient.on_oxygen else [])
    if not vital_signs(patient):
        yield "vitals", "none"
    if patient.sex:
        yield "sex", patient.sex
    if patient.age is not None:
        count, unit = describe("age", patient.age).split()
        yield "age", count, unit.removesuffix("s")
        yield "age_group", "adult" if patient.age >= ADULT_AGE else "child"
        if patient.age < 1:
            yield "age_group", "infant"


def _finding_claims(reading: Reading) -> Iterator[Claim]:
    film = FilmWording(reading, Catalogue())
    for name, finding in reading.findings.items():
        yield "call", name, finding.call
        if finding.probability is not None and finding.call is not Call.NOT_ASSESSED and name not in reading.overruled:
            yield "probability", name, whole_percent(finding.probability)
            if finding.call is not Call.UNCERTAIN and not _EMPHATIC_BELOW < finding.probability < _EMPHATIC_ABOVE:
                yield "emphatic", name
        if name == reading.leading_finding:
            yield "leading", name
        if (where := film.location(name)) and (zones := film.zones(name)):
            # A place must be whole: "the right lung" is false of pneumonia in both.
            yield "place", name, " ".join(["zones", *sorted(zones)])
            yield "place", name, " ".join(["sides", *sorted({zone.side for zone in zones})])
            yield "place", name, " ".join(["levels", *sorted({zone.level for zone in zones})])
            yield "extent", name, whole_percent(where.extent)
            for tier in Tier:
                yield "tier", name, tier, " ".join(["zones", *sorted(z for z in zones if where.zones[z].tier is tier)])
