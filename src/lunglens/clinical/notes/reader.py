"""From notes to the facts that they assert about this patient, now."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from lunglens.clinical.notes.claims import Claim, Kind
from lunglens.clinical.notes.measurements import find_measurements
from lunglens.clinical.notes.person import find_person
from lunglens.clinical.notes.scope import Scope, heading_scope, scopes
from lunglens.clinical.notes.statements import denial, find_statements
from lunglens.clinical.signs import DangerSign


class Mention(NamedTuple):
    """One fact, with the words around it."""

    field: str
    value: Any
    phrase: str


class Noted(NamedTuple):
    """Where the notes disagree with themselves, the more worrying mention of a field comes first.

    `set_aside` holds measurements that seemed past, planned or someone else's, for fields that have no other.
    """

    mentions: tuple[Mention, ...]
    impossible: tuple[str, ...]
    set_aside: tuple[Mention, ...]


_ELSEWHERE = Scope.SUPPOSED | Scope.OTHER_PERSON
_PAST = Scope.HISTORY | Scope.LONG_AGO
_SILENCED_BY = {
    Kind.MEASUREMENT: _ELSEWHERE | Scope.LONG_AGO | Scope.DAYS_AGO,
    Kind.STATE: _ELSEWHERE | Scope.DOUBTED | Scope.LONG_AGO | Scope.DAYS_AGO,
    Kind.ACUTE_SIGN: _ELSEWHERE | Scope.DOUBTED | _PAST,
    Kind.SYMPTOM: _ELSEWHERE | Scope.DOUBTED | Scope.LONG_AGO,
    Kind.LASTING: _ELSEWHERE | Scope.DOUBTED,
    Kind.HISTORY: _ELSEWHERE | Scope.DOUBTED,
    Kind.IDENTITY: _ELSEWHERE,
}
_WORRY: dict[str, Callable[[float], float]] = {
    "temperature": lambda degrees: degrees - 37 if degrees > 36 else 2 * (37 - degrees),
    "heart_rate": lambda rate: rate if rate > 50 else 172 - rate,
    "breathing_rate": lambda rate: rate if rate >= 9 else 34 - rate,
    "systolic": lambda pressure: -pressure if pressure < 220 else -90.5,
    **dict.fromkeys(("spo2", "diastolic", "white_cells", "platelets", "pf_ratio"), lambda value: -value),
    **dict.fromkeys(("urea", "symptom_weeks"), lambda value: value),
}
_SENTENCE_END = re.compile(
    r"(?<!\b[a-zA-Z]\.[a-zA-Z])(?<!\b[rR]esp)(?<!\b[tT]emp)(?<!approx)[.!](?: |(?=[A-Z][a-z]))"
    r"|;|(?<=\w\?) (?=[A-Z]\w{3})"
)
_LABELLED = re.compile(r"[\w /]{1,30}:")
_CONTINUATION = re.compile(r"[a-z]|\d(?!\d?[.)] )")
_ANSWER = re.compile(r"\d(?!\d?[.)] )|(?:yes|no|none|nil|positive|negative)\.?$", re.IGNORECASE)
_WRAP_WIDTH = 50
_CONTEXT = 30


def read_notes(text: str, age: float | None = None) -> Noted:
    """`age` is the patient's, if it is known from elsewhere. Time grows in step with the length of the text."""
    found: dict[str, list[tuple[Claim, str]]] = {}
    impossible: dict[str, None] = {}
    aside: dict[str, Mention] = {}
    for sentence, inherited in _sentences(text):
        for claim, asserted in _weighed(sentence, inherited):
            if asserted and claim.value is None:
                impossible[claim.field] = None
            elif asserted:
                found.setdefault(claim.field, []).append((claim, _phrase(sentence, claim)))
            elif claim.kind is Kind.MEASUREMENT and claim.value is not None and not claim.is_bound:
                aside.setdefault(claim.field, Mention(claim.field, claim.value, _phrase(sentence, claim)))
    if age is None and "age" in found:
        age = found["age"][0][0].value
    chosen = {field: _worst_first(field, claims) for field, claims in found.items()}
    if "danger_signs" in found:
        chosen["danger_signs"] = _signs(found["danger_signs"], age)
    if "spo2" in chosen and (lowest := chosen["spo2"][0])[0].on_oxygen is not None:
        chosen["on_oxygen"] = [(lowest[0]._replace(value=lowest[0].on_oxygen), lowest[1])]
    mentions = [Mention(field, claim.value, phrase) for field, claims in chosen.items() for claim, phrase in claims]
    return Noted(tuple(mentions), tuple(impossible), tuple(m for m in aside.values() if m.field not in found))


def _lines(text: str) -> Iterator[str]:
    """The lines, joined where a paragraph was wrapped or a form put an answer under its label."""
    joined: list[str] = []
    for line in (" ".join(typed.split()) for typed in text.splitlines()):
        last = joined[-1] if joined else ""
        wrapped = len(last) >= _WRAP_WIDTH and last[-1].isalpha() and _CONTINUATION.match(line)
        if joined and not wrapped and not (last.endswith(":") and _ANSWER.match(line)):
            yield " ".join(joined)
            joined = []
        joined.append(line)
    yield " ".join(joined)


def _sentences(text: str) -> Iterator[tuple[str, Scope]]:
    """Each sentence, with the scope of the heading above it."""
    plain = unicodedata.normalize("NFKC", text.replace("º", "°")).translate({0x2019: "'", 0x2010: "-", 0x2212: "-"})
    heading, first_under = Scope.ASSERTED, False
    for line in _lines(plain):
        if line.endswith(":") and len(line) < 60:
            heading, first_under = heading_scope(line), True
            yield line, Scope.ASSERTED
            continue
        # A heading covers the next line and any list under it. Beyond that its end is unclear, so it ends.
        if not line or _LABELLED.match(line) or not (first_under or re.match(r"[-*•]|\d\d?[.)] ", line)):
            heading = Scope.ASSERTED
        first_under = False
        for at, sentence in enumerate(_SENTENCE_END.split(re.sub(r"^(?:[-*•]|\d\d?[.)]) ", "", line))):
            if sentence.strip():
                yield sentence.strip(), Scope.ASSERTED if at else heading


def _weighed(sentence: str, inherited: Scope) -> Iterator[tuple[Claim, bool]]:
    """Each claim, after any denial, and whether it is about this patient now."""
    claims = sorted(
        [*find_statements(sentence), *find_measurements(sentence), *find_person(sentence)], key=lambda c: c.start
    )
    if not claims:
        return
    for claim, scope in zip(claims, scopes(sentence, claims, inherited), strict=True):
        if claim.kind is Kind.HISTORY and not scope & _PAST:
            continue
        if claim.field.endswith("_test"):
            # "Test for COVID-19" asks a question, but here a result answers it.
            scope &= ~Scope.DOUBTED
        if scope & Scope.DENIED and claim.kind not in (Kind.MEASUREMENT, Kind.IDENTITY):
            # "No history of confusion" is a denial all the same.
            scope &= ~Scope.HISTORY
            if claim.value is not False:
                claim = claim._replace(value=denial(claim.field, claim.value))
            elif claim.field == "confusion":
                claim = claim._replace(value=True)
        elif scope & Scope.DENIED and claim.field == "temperature" and sentence[claim.start] in "fF":
            continue
        if claim.value is not ...:
            yield claim, not scope & _SILENCED_BY[claim.kind]


def _worst_first(field: str, claims: list[tuple[Claim, str]]) -> list[tuple[Claim, str]]:
    """The mention to use and, so that the disagreement is shown, one that differs from it."""
    if field in ("age", "sex"):
        return claims[:1]
    worry = _WORRY.get(field, lambda value: value in (True, "positive"))
    worst = max(claims, key=lambda item: worry(item[0].value))
    # The ends of a range and the lengths of different symptoms are no disagreement.
    others = [item for item in claims if item[0].value != worst[0].value and item[1] != worst[1]]
    return [worst] if field == "symptom_weeks" else [worst, *others[-1:]]


def _signs(claims: list[tuple[Claim, str]], age: float | None) -> list[tuple[Claim, str]]:
    """One mention of each sign. Past early childhood, "lethargy" is how notes say tiredness."""
    signs: dict[tuple[DangerSign, ...], tuple[Claim, str]] = {}
    for claim, phrase in claims:
        tired = claim.value == (DangerSign.LETHARGY,) and age is not None and age >= 5
        if not (tired and "lethargic" not in phrase.lower()):
            signs.setdefault(claim.value, (claim, phrase))
    return sorted(signs.values(), key=lambda item: not item[0].value)


def _phrase(sentence: str, claim: Claim) -> str:
    """The claim's words, with enough before them to show a "no" or a "previous"."""
    if claim.kind in (Kind.MEASUREMENT, Kind.IDENTITY) and not sentence[claim.start].isdigit():
        start = claim.start
    else:
        reach = max(0, claim.start - (2 * _CONTEXT if claim.value is False else _CONTEXT))
        before = sentence[reach : claim.start]
        before = before.partition(" ")[2] if reach else before
        start = claim.start - len(before if claim.value is False else before.rpartition(", ")[2])
    return "".join(filter(str.isprintable, sentence[start : claim.end])).strip()
