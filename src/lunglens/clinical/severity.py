"""How ill the patient is, by the rules in rules/severity.toml."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from lunglens.clinical.conditions import Condition, Variables
from lunglens.clinical.fields import FIELD_LABELS, describe
from lunglens.clinical.film import FilmFacts
from lunglens.clinical.patient import Frozen, Patient
from lunglens.clinical.rulebook import Level, Rule, Rulebook, Scale, rulebook

SCORE_RANGE = "{low} to {high}"
_AN_ADULT = 40.0


class Score(Frozen):
    """A score lies from `low` to `high`, which differ when the facts in `missing` could add points."""

    name: str
    low: int
    high: int
    missing: tuple[str, ...] = ()

    @property
    def value(self) -> str:
        """As a report shows it: "2", or "1 to 3"."""
        return str(self.low) if self.low == self.high else SCORE_RANGE.format(low=self.low, high=self.high)


class Severity(Frozen):
    """The level, with its reasons from the worst down.

    `missing` names the absent facts without which no illness is called mild. `could_be` is the level to act on: it
    is worse than `level` when, say, the signs would be severe in an adult and the age is not known. `unwell` says
    whether any sign in the patient, as opposed to their age or their film, is abnormal.
    """

    level: Level
    reasons: tuple[str, ...] = ()
    scores: tuple[Score, ...] = ()
    missing: tuple[str, ...] = ()
    could_be: Level = Level.UNKNOWN
    unwell: bool = False
    sources: tuple[str, ...] = ()


def grade(patient: Patient | None, film: FilmFacts) -> Severity:
    """Apply every rule, whatever the film shows. The worst result wins."""
    return _grade(without_notes(patient), film, rulebook())


def without_notes(patient: Patient | None) -> Patient:
    """The patient as the rules see them, which keeps free text out of the caches."""
    if patient is None:
        return Patient()
    return patient if patient.notes is None else patient.model_copy(update={"notes": None})


# Most films in a batch come with the same few facts, or none.
@lru_cache(maxsize=1024)
def _grade(patient: Patient, film: FilmFacts, book: Rulebook) -> Severity:
    variables, scores = variables_for(patient, film, book)
    fired = sorted((rule for rule in book.severity if rule.applies(variables)), key=lambda rule: -rule.level.rank)
    missing = tuple(rule.text for rule in book.essentials if rule.applies(variables))
    level = _worst([Level.UNKNOWN if missing else Level.MILD, *(rule.level for rule in fired)])
    could_be = _worst([level, *(rule.could_be for rule in fired)])
    unwell = any(rule.unwell and rule.level is not Level.MILD for rule in fired)
    reasons = [sentence(rule, variables, scores) for rule in fired]
    if patient.age is None:
        adult = _grade(patient.model_copy(update={"age": _AN_ADULT}), film, book)
        unwell = unwell or adult.unwell
        if adult.level.rank > level.rank:
            reasons.append(book.sentences["if_adult"].format(level=adult.level))
            could_be = _worst([could_be, adult.level])
    shown = [scale for scale in book.scales if scale.id in scores and scale.shown.holds(variables)]
    if level is Level.MILD:
        absent = ", ".join(dict.fromkeys(label for scale in shown for label in scores[scale.id].missing))
        reasons.insert(0, book.sentences["mild_so_far" if absent else "mild"].format(missing=absent))
    elif level is Level.UNKNOWN and missing:
        reasons.append(book.sentences["missing"].format(missing=", ".join(missing)))
    return Severity(
        level=level,
        reasons=tuple(reasons),
        scores=tuple(scores[scale.id] for scale in shown),
        missing=missing,
        could_be=could_be,
        unwell=unwell,
        sources=cited([*(rule.source for rule in fired), *(scale.source for scale in shown)]),
    )


def variables_for(patient: Patient, film: FilmFacts, book: Rulebook) -> tuple[dict[str, Any], dict[str, Score]]:
    """Every name that a severity rule may use, and the scores that apply. A score stands for its lowest value."""
    variables = vars(patient) | film.variables()
    variables["age_months"] = None if patient.age is None else round(patient.age * 12, 3)
    define(book.terms, variables)
    scores = {}
    for scale in book.scales:
        variables[scale.id] = None
        if scale.when.holds(variables):
            scores[scale.id] = _score(scale, variables)
            variables[scale.id] = scores[scale.id].low
    return variables, scores


def define(terms: Mapping[str, Condition], variables: dict[str, Any]) -> None:
    for name, condition in terms.items():
        variables[name] = bool(condition.holds(variables))


def sentence(rule: Rule, variables: Variables, scores: Mapping[str, Score]) -> str:
    """The rule's text, with each slot filled by a value and its unit."""
    if "{" not in rule.text:
        return rule.text
    slots = {
        name: scores[name].value if name in scores else describe(name, value) if name in FIELD_LABELS else value
        for name, value in variables.items()
        if f"{{{name}}}" in rule.text
    }
    return rule.text.format_map(slots)


def cited(sources: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, sources)))


def _score(scale: Scale, variables: Variables) -> Score:
    low = high = 0
    missing: dict[str, None] = {}
    for bands in scale.items:
        points = next((points for when, points in bands if when.holds(variables)), 0)
        most = points
        for when, possible in bands:
            if possible > points and (unknown := [name for name in when.names if variables[name] is None]):
                most = max(most, possible)
                missing.update(dict.fromkeys(FIELD_LABELS.get(name, name) for name in unknown))
        low, high = low + points, high + most
    return Score(name=scale.name, low=low, high=high, missing=tuple(missing))


def _worst(levels: Iterable[Level]) -> Level:
    return max(levels, key=lambda level: level.rank)
