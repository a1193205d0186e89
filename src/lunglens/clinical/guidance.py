"""What to do next, by the rules in rules/guidance.toml."""

from functools import lru_cache

from lunglens.clinical.film import FilmFacts
from lunglens.clinical.patient import Frozen, Patient
from lunglens.clinical.rulebook import CHOICES, SECTIONS, Rulebook, Urgency, rulebook
from lunglens.clinical.severity import Severity, cited, define, sentence, variables_for, without_notes


class Guidance(Frozen):
    """Whole sentences, the most pressing first. `specialty` is None when no referral follows.

    `sources` covers the severity too. `notice` says what review the rules have had; always show it.
    """

    next_action: str
    urgency: Urgency
    specialty: str | None = None
    tests: tuple[str, ...] = ()
    treatment: tuple[str, ...] = ()
    precautions: tuple[str, ...] = ()
    considerations: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    notice: str = ""


def advise(patient: Patient | None, film: FilmFacts, severity: Severity) -> Guidance:
    """Every sentence whose condition holds, and the first urgency, specialty and next action whose condition does."""
    return _advise(without_notes(patient), film, severity, rulebook())


@lru_cache(maxsize=1024)
def _advise(patient: Patient, film: FilmFacts, severity: Severity, book: Rulebook) -> Guidance:
    variables, scores = variables_for(patient, film, book)
    variables |= {"level": severity.level, "could_be": severity.could_be, "unwell": severity.unwell}
    define(book.guidance_terms, variables)
    listed = {key: [rule for rule in book.guidance[key] if rule.applies(variables)] for key in SECTIONS}
    chosen = {key: next(rule for rule in book.guidance[key] if rule.applies(variables)) for key in CHOICES}
    used = [*chosen.values(), *(rule for rules in listed.values() for rule in rules)]
    return Guidance.model_validate(
        {
            **{key: [sentence(rule, variables, scores) for rule in rules] for key, rules in listed.items()},
            **{key: sentence(rule, variables, scores) or None for key, rule in chosen.items()},
            "sources": cited([*severity.sources, *(rule.source for rule in used)]),
            "notice": book.notice,
        }
    )
