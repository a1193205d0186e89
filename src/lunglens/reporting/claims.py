"""What a sentence asserts. A sentence with any word or shape that is not understood asserts something unknown.

The patterns are written in the kinds of `vocabulary`. The main ones: F a finding, G a sign such as opacity, V a verb,
Y an affirming cue, N a negation, U "unlikely", H a hedge, # a number. Parsing adds L (a place), q (a probability)
and e (an extent).
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from lunglens.findings import Call, Finding
from lunglens.reporting.vocabulary import UNKNOWN, Term, to_terms

Claim = tuple[str, ...]
"""Such as ("call", "pneumonia", "positive") or ("vital", "spo2", "92")."""

MAX_SENTENCE = 600
"""Characters. A longer sentence is refused, which also bounds the time that the patterns take."""

_BREAK = Term(";", "taken")
"""Stands where a phrase has been turned into a claim."""
_ENDS_CLAUSE = "(?=[,&w;v]|$)"
_GROUP = re.compile("(?:F(?:,?q)?,)*F(?:,?q)?(?:,?[&|]F(?:,?q)?)+|F")

# The words round a finding, once its places and numbers are taken out. Negative shapes are the strictest, since a
# "no" that belongs to something else must never clear a finding.
_CALL_SHAPES = {
    Call.NOT_ASSESSED: re.compile("F[V:]*NV*A|V*NV*AV*F|NFV*A"),
    Call.NEGATIVE: re.compile("V*(YV?)?NV*Y*F(V*Y|V)?|F[V:]*NV*Y+|F[V:]*U(V*Y)?|V*Y?U[VY]*F(V+Y)?"),
    Call.UNCERTAIN: re.compile("[VYG,]*H[VYG,]*F(V*Y|V|E)?|F[V:]*(H[VYE]*|NV*X)[,&wVE]*|V*NV*XF"),
    Call.POSITIVE: re.compile("[VYGE,:&w]*F[VYGE,:&w]*"),
}


class Unverifiable(Exception):
    """The sentence cannot be turned into claims. The message says why."""


def parse_claims(sentence: str, findings: Iterable[str], leading: str | None) -> frozenset[Claim]:
    """Every claim in the sentence. A place or an extent that names no finding is taken to be `leading`'s."""
    if len(sentence) > MAX_SENTENCE:
        raise Unverifiable("it is too long")
    terms = to_terms(sentence, findings)
    if unknown := next((term.value for term in terms if term.kind == UNKNOWN), None):
        raise Unverifiable(f"{unknown!r} is not in the reading")
    if re.search("NV*(k+F|FV*k)|FV*NV*k", _kinds(terms)):
        raise Unverifiable("it is unclear what is negated")
    _take(terms, "k|B(?=[FUNAH])")
    _call_by_degree(terms)
    if re.search("I(?![IYUF])", _kinds(terms)):
        raise Unverifiable("it is unclear what is stressed")
    claims = {*_patient_claims(terms), *_severity_claims(terms), *_film_claims(terms)}
    _gather_modifiers(terms)
    claims.update(_attention_claims(terms, leading))
    claims.update(_clause_claims(terms, leading))
    if not claims:
        raise Unverifiable("it states no fact")
    return frozenset(claims)


def _kinds(terms: Sequence[Term]) -> str:
    return "".join(term.kind for term in terms)


def _values(terms: Sequence[Term], kind: str) -> list[str]:
    return [term.value for term in terms if term.kind == kind]


def _take(terms: list[Term], pattern: str, *leave: Term) -> list[list[Term]]:
    """Cut each match out of `terms`, leaving `leave` in its place."""
    taken = []
    for match in reversed(list(re.finditer(pattern, _kinds(terms)))):
        taken.append(terms[match.start() : match.end()])
        terms[match.start() : match.end()] = leave
    return taken


def _number(text: str) -> str:
    return text if text[0] in "<>" else f"{float(text):.10g}"


def _call_by_degree(terms: list[Term]) -> None:
    """Read "a low probability of X" and "the probability of X is high" as calls."""
    cues = {"low": [Term("U")], "high": [Term("I"), Term("Y")]}
    for match in reversed(list(re.finditer("I?gP|PFV+I?g", _kinds(terms)))):
        phrase = terms[match.start() : match.end()]
        if cue := cues.get(_values(phrase, "g")[0]):
            terms[match.start() : match.end()] = [term for term in phrase if term.kind not in "Pg"] + cue


def _patient_claims(terms: list[Term]) -> Iterator[Claim]:
    if _take(terms, "(NWV*|WV*NV*)p?(?=;|$)", _BREAK):
        yield "vitals", "none"
    for phrase in _take(terms, f"(Wp?[VY:]*)?v[V:]*(#/#u?|#[u%]?b?){_ENDS_CLAUSE}", _BREAK):
        (name,) = _values(phrase, "v")
        units = [term.value or "spo2" for term in phrase if term.kind in "u%b"]
        if any(name not in unit.split(",") for unit in units):
            raise Unverifiable("a unit does not fit its vital sign")
        yield ("vital", name, "/".join(map(_number, _values(phrase, "#"))), *(["oxygen"] * _kinds(phrase).count("b")))
    # A bare "9 months" could be a duration, so an age needs "old", "aged" or the person before it.
    for phrase in _take(terms, "dV?#t?O?|#tO|(?<=y)#t", Term("p")):
        yield "age", _number(_values(phrase, "#")[0]), (_values(phrase, "t") or ["year"])[0]
    for (term,) in _take(terms, "[xy]", Term("p")):
        yield "sex" if term.kind == "x" else "age_group", term.value
    # Whose severity or whose film it is goes without saying.
    _take(terms, "p+(?=S)|(?<=S)p+")


def _severity_claims(terms: list[Term]) -> Iterator[Claim]:
    for phrase in _take(terms, f"c[V:]*#{_ENDS_CLAUSE}", _BREAK):
        yield "score", phrase[0].value, _number(phrase[-1].value)
    graded, ungraded = "S+[V:]*[KAY]?V?gS?|gS+|[KAY]S+V?g|pV*[KY]V?g", "S+V*NV*[KA]|NV*KS+"
    for phrase in _take(terms, f"({graded}|{ungraded}){_ENDS_CLAUSE}", _BREAK):
        yield "severity", (_values(phrase, "g") or ["unknown"])[0]
    for match in reversed(list(re.finditer("g(?=[rlzn]*F)", _kinds(terms)))):
        if "N" in _kinds(terms) or terms[match.start()].value == "unknown" or Term("F", Finding.ABNORMAL) in terms:
            raise Unverifiable("a grade is unclear")
        yield "severity", terms.pop(match.start()).value


def _film_claims(terms: list[Term]) -> Iterator[Claim]:
    if _take(terms, "^V*NV*Z(?=;|$)", _BREAK):
        yield "analysed", "no"
    if "N" in _kinds(terms):
        return
    for (term,) in _take(terms, "[fiZ]"):
        yield ("view", term.value) if term.kind == "i" else ("analysed", "yes")


def _gather_modifiers(terms: list[Term]) -> None:
    """Make one term of each extent, place and probability."""
    while match := re.search("~?#%on(?![rlzn])", _kinds(terms)):
        terms[match.start() : match.end()] = [Term("e", _number(terms[match.end() - 4].value))]
    while match := re.search("[rlzn]+(?:[,&]+[rlzn]+)*", _kinds(terms)):
        place = terms[match.start() : match.end()]
        # "The model is right" names no side, and "the opacity is lower" no zone.
        if re.compile("(?<=[VN])[rl](?![rlznFG])(?![,&]+[rl])").match(_kinds(terms), match.start()):
            raise Unverifiable("a place is unclear")
        terms[match.start() : match.end()] = [] if _kinds(place) == "n" else [Term("L", _place(place))]
    while match := re.search("(?<![E~])~?#%(?!o)|(?:(?<=P)|(?<=PV)|(?<=PFV)|(?<=P:))#(?!%)", _kinds(terms)):
        phrase = terms[match.start() : match.end()]
        number = _values(phrase, "#")[0]
        percent = number if phrase[-1].kind == "%" or number[0] in "<>" else str(float(number) * 100)
        terms[match.start() : match.end()] = [Term("q", _number(percent))]
    # In "an abnormality in keeping with tuberculosis", the place belongs to the tuberculosis.
    for match in re.finditer("F(?=[L,V]*YF)", _kinds(terms)):
        if terms[match.start()].value == Finding.ABNORMAL:
            terms[match.start()] = Term("G")


def _place(terms: list[Term]) -> str:
    """The zones, the sides or the levels that a phrase names, as `zones left_lower right_lower`."""
    items = [terms[match.start() : match.end()] for match in re.finditer("[rlzn]+", _kinds(terms))]
    sides, levels = [_values(item, "r") for item in items], [_values(item, "l") for item in items]
    if any(len(named) > 1 for named in sides + levels):
        raise Unverifiable("a place is unclear")
    side_last = bool(re.match("[^r]*l.*r", _kinds(items[-1])))
    for index in reversed(range(len(items) - 1)):
        if _kinds(items[index]) == "r":  # "right and left lower zones"
            levels[index] = levels[index + 1]
        elif side_last and not sides[index]:  # "middle and lower zones of the right lung"
            sides[index] = sides[index + 1]
    for index in range(1, len(items)):  # "right middle and lower zones"
        sides[index] = sides[index] or sides[index - 1]
    sides = [["left", "right"] if side == ["both"] else side for side in sides]
    if all(sides) and all(levels):
        kind, names = "zones", [f"{x}_{level}" for side, (level,) in zip(sides, levels, strict=True) for x in side]
    elif all(sides) and not any(levels):
        kind, names = "sides", [name for side in sides for name in side]
    elif all(levels) and not any(sides):
        kind, names = "levels", [level for (level,) in levels]
    else:
        raise Unverifiable("a place is unclear")
    return " ".join([kind, *sorted(names)])


def _attention_claims(terms: list[Term], leading: str | None) -> Iterator[Claim]:
    for phrase in _take(terms, "^(aV*gL|a?[VY]*gaV?Y?L)([,&]+gL)*(?=;|$)", _BREAK):
        for tier, place in zip(_values(phrase, "g"), _values(phrase, "L"), strict=True):
            yield "tier", leading or "", tier.replace("medium", "moderate"), place
    _take(terms, "^a(?=[VY]+L;?$)")


def _clause_claims(terms: list[Term], leading: str | None) -> Iterator[Claim]:
    """Once a finding is named, a later "it" means that finding, as in "there is no tuberculosis, but it is there"."""
    named: list[str] = []
    for clause in re.finditer("[^;]+", _kinds(terms)):
        if re.fullmatch("[pVY,&w:]*", clause[0]):
            leads_in = terms[clause.end() : clause.end() + 1] == [_BREAK] and "Y" not in clause[0]
            if named and re.search("[VY]", clause[0]) and not leads_in:
                raise Unverifiable("it is unclear what a clause is about")
            continue
        for part in _one_call_each(terms[clause.start() : clause.end()]):
            yield from _finding_claims(part, named or [leading or ""])
            named = _values(part, "F") or named


def _one_call_each(clause: list[Term]) -> list[list[Term]]:
    """Cut a clause at the joint between each two findings that do not share a verb."""
    if "P" in _kinds(clause) and "q" not in _kinds(clause):
        raise Unverifiable("a probability has no number")
    # "Probability of pneumonia" makes no call, and is marked here before the word itself is dropped.
    clause = clause.copy()
    for match in re.finditer("(?<![^,&])FV+(Pq|qP)(?=[,&]|$)", _kinds(clause)):  # "X has a probability of"
        phrase = clause[match.start() : match.end()]
        clause[match.start() : match.end()] = sorted(phrase, key=lambda term: "PFVq".index(term.kind))
    _take(clause, "P(?!V*N?F)")
    kinds = _kinds(clause)
    cuts = [0]
    for first, second in pairwise(_GROUP.finditer(kinds)):
        gap = re.fullmatch(r"([^&|]*?)[,&]+[^,&|]*", kinds[first.end() : second.start()])
        if gap is None:
            raise Unverifiable("it is unclear which finding is meant")
        cuts.append(first.end() + gap.end(1))
    parts = [clause[start:end] for start, end in pairwise([*cuts, len(clause)])]
    if len(parts) > 1 and not all(re.search("[VYNUHE]", _kinds(part)) for part in parts):
        raise Unverifiable("it is unclear which finding is meant")
    return parts


def _finding_claims(part: list[Term], implied: list[str]) -> Iterator[Claim]:
    kinds = _kinds(part)
    group = _GROUP.search(kinds)
    signs = [sign for sign in _values(part, "G") if sign]
    findings = _values(part, "F") or signs[:1] or implied
    if any(sign not in findings for sign in signs):
        raise Unverifiable("an opacity is not in the reading")
    start, end = group.span() if group else (0, 0)
    for index, term in enumerate(part):
        owners = _values(part[:index], "F")[-1:] if start <= index < end else findings
        if term.kind in "Lqe":
            name = {"L": "place", "q": "probability", "e": "extent"}[term.kind]
            yield from ((name, finding, term.value) for finding in owners)
        elif term.kind in "IM":
            yield from (("emphatic" if term.kind == "I" else "leading", finding) for finding in findings)
    if group is None:
        if not re.fullmatch("[pVYGE,&w]*[Le][pVYGELe,&w]*", kinds):
            raise Unverifiable("it names no finding")
        if signs:
            yield "call", findings[0], Call.POSITIVE
    elif not re.fullmatch("[,&wpVY]*q?PF[V:]*q?[,&w]*", kinds) or "q" not in kinds:
        call = _call(kinds[:start], group[0], kinds[end:])
        yield from (("call", finding, call) for finding in findings)


def _call(before: str, group: str, after: str) -> Call:
    person, placed, chance_first = "p" in before, re.search("[Le]", before + after), re.search("[Pq]", before)
    before, after = (re.sub("[,&w]*V*[Lqe]|[pPIM]", "", side) for side in (before, after))
    before, after = before.lstrip(",&w:"), after.rstrip(",&w")
    call = next((call for call, shape in _CALL_SHAPES.items() if shape.fullmatch(f"{before}F{after}")), None)
    if call is None:
        raise Unverifiable("its wording is not understood")
    if "|" in group:
        unclear = "N" not in before
    else:
        unclear = "&" in group and (bool(before and after) or (call is Call.NEGATIVE and "N" in before))
    if unclear:
        raise Unverifiable("it is unclear which finding is meant")
    # A film can be negative. That the patient is free of the disease is more than a film shows.
    if not call.flagged and (placed or (person and call is Call.NEGATIVE)):
        raise Unverifiable("it clears more than the reading does")
    if person and call is Call.POSITIVE and "Y" not in before + after:
        raise Unverifiable("it diagnoses the patient, where the reading describes a film")
    # "A 4% chance of no tuberculosis" is the opposite of "no tuberculosis (4%)".
    if chance_first and call is not Call.POSITIVE:
        raise Unverifiable("it is unclear what the probability is of")
    return call
