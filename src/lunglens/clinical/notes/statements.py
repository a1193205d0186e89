"""Symptoms, signs, conditions and test results named in a sentence."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from string import Template

from lunglens.clinical.notes.claims import Claim, Kind
from lunglens.clinical.signs import SIGN_WORDS, DangerSign
from lunglens.clinical.values import OXYGEN_DEVICE, OXYGEN_FLOW


def _load_terms() -> Iterator[tuple[str, object, Kind, str]]:
    """Each term's field, value, kind and pattern."""
    for sign, words in SIGN_WORDS.items():
        yield "danger_signs", (sign,), Kind.ACUTE_SIGN, words
    listed = tomllib.loads(Path(__file__).with_name("terms.toml").read_text(encoding="utf-8"))
    parts = listed["parts"] | {"device": OXYGEN_DEVICE, "flow": OXYGEN_FLOW}
    for term in listed["terms"]:
        yes = (DangerSign.UNSPECIFIED,) if term["field"] == "danger_signs" else True
        value = {"yes": yes, "no": False, "result": None}[term["means"]]
        yield term["field"], value, Kind[term["kind"].upper()], Template("|".join(term["words"])).substitute(parts)


_TERMS = tuple(_load_terms())
_TERM = re.compile(rf"(?<!\w)(?:{'|'.join(f'(?P<t{at}>{term[3]})' for at, term in enumerate(_TERMS))})(?!\w)", re.I)

# An answer ends the statement, or is followed by the next label: "fever: no cough: yes", but "fever, no cough".
_ENDS = r"(?= ?(?:$|[,.;)|/]|\w+(?: \w+)?:))"
_ANSWER = re.compile(
    r"(?: ?[:=?(–-] ?| |(?=\+))(?:(?:is|was|were|has|have|are|came back) )?(?:been |also |now )?(?:"
    rf"(?P<no>(?:no|none|nil|n|false|0|denied|denies){_ENDS}"
    rf"|absent|neg(?:ative)?(?! for)|-?ve|non[ -]?reactive|nr|resolved"
    r"|not (?:present|detected|seen|noted|reported)|(?:ruled out|excluded)(?! \w)|-(?=\)))"
    rf"|(?P<yes>(?:yes|y|true){_ENDS}|present|(?:sero)?pos(?:itive)?|\+(?:ve|\+*)|[1-3]\+|reactive|detected)"
    r"|(?P<unsure>unknown|pending|awaited|suspected|unlikely|possible|not (?:known|done|tested|assessed)|declined"
    r"|to be (?:excluded|ruled out)|n/a)"
    r")(?!\w)|(?P<minus>-(?= )| ?-(?=$|[,.;]))|(?P<query> ?\?(?! ?[a-z]))",
    re.IGNORECASE,
)
_RESULT_BEFORE = re.compile(r"(?<!\w)(?:(positive|confirmed)|negative)(?: (?:result|test|pcr))?(?: for)? $", re.I)
_TREATED_BEFORE = re.compile(
    r"(?<!\w)(?:had|old|healed|cured|post|relapsed?|recurrent|treated(?: for)?|completed treatment for)[ -]$", re.I
)
_TREATED_AFTER = re.compile(
    r",? \(?(?:(?:fully )?treated|cured|(?:treatment )?(?:completed|default(?:er|ed))|relapse|(?:19|20)\d\d)\b", re.I
)
_SHARED_RESULT = re.compile(r"(?: and \w+|/\w+|[\w ,/-]{1,60}? (?:were|are|all|both)) (?:negative|non-?reactive)", re.I)
_LOOK_BACK = 30


def find_statements(sentence: str) -> Iterator[Claim]:
    """Each term, with any answer that follows it, as in "HIV negative" and "fever: none"."""
    for found in _TERM.finditer(sentence):
        field, value, kind, _ = _TERMS[int((found.lastgroup or "")[1:])]
        start, end = found.span()
        answer = _ANSWER.match(sentence, end)
        said = answer.lastgroup if answer else None
        if said == "minus":
            # "HIV- on admission" denies, but "cough- productive" goes on.
            said = "no" if field == "hiv" or not sentence.startswith("- ", end) else None
        if answer and said:
            end = answer.end()
        elif value is None or field == "hiv":
            if before := _RESULT_BEFORE.search(sentence, max(0, start - _LOOK_BACK), start):
                start, said = before.start(), "yes" if before[1] else "no"
            elif _SHARED_RESULT.match(sentence, end) and sentence[max(0, start - 6) : start].lower() != "known ":
                said = "unsure"
        if said in ("unsure", "query") or (not said and (value is None or found["hiv_test"])):
            continue
        if field.endswith("_test"):
            yield Claim(start, end, kind, field, "positive" if said == "yes" else "negative")
        elif said == "no":
            if value is not False:
                yield Claim(start, end, kind, field, denial(field, value or True))
        else:
            treated = field == "earlier_tuberculosis" and (
                _TREATED_BEFORE.search(sentence, max(0, start - _LOOK_BACK), start)
                or _TREATED_AFTER.match(sentence, end)
            )
            yield Claim(start, end, Kind.LASTING if treated else kind, field, True if value is None else value)
            if field == "ventilated":
                yield Claim(start, end, kind, "on_oxygen", True)
            elif field == "haemoptysis" and found[0].lower().startswith("cough"):
                yield Claim(start, end, Kind.STATE, "cough", True)


def denial(field: str, value: object) -> object:
    """The value when the term is denied. `...` stands for none: "no stridor" says nothing of other danger signs."""
    if field == "danger_signs":
        return () if value == (DangerSign.UNSPECIFIED,) else ...
    return False if value is True else ...
