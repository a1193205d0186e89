"""Vital signs and laboratory values in a sentence."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lunglens.clinical.fields import read_input
from lunglens.clinical.notes.claims import Claim, Kind
from lunglens.clinical.values import AIR, OXYGEN_DEVICE, OXYGEN_FLOW, on_oxygen


class _Measure(NamedTuple):
    """A number counts after a `label`; after a `hint`, or before a `sure_unit`, only if it is also possible."""

    label: str
    unit: str = ""
    hint: str = "(?!)"
    sure_unit: str = "(?!)"
    number: str = r"\d{1,3}(?:[.,]\d{1,2})?"


_A_MINUTE = r"(?: ?/ ?| per | a )min(?:ute)?"
_COUNT = r"\d{1,3}(?:,\d{3})+|\d{1,7}(?:[.,]\d{1,2})?"
_COUNT_UNIT = r"(?:[x×*] ?10[\^e*]?[39] ?)?(?:cells ?)?/ ?(?:l|[uμ]l|mm3)"
_MEASURES = {
    "temperature": _Measure(
        r"temp(?:erature)?s?|t ?max",
        r"[°o] ?[cf]|deg(?:rees)?(?: [cf](?:elsius|ahrenheit)?)?|[°cf]",
        r"t°?|fevers?|a?febrile|pyrexial?|hypothermi[ac]",
        r"° ?[cf]|degrees [cf](?:elsius|ahrenheit)?|(?<=\.\d)c|(?<=\.\d )c",
    ),
    "heart_rate": _Measure(
        r"heart[ _]rate|pulse(?: rate)?|(?<![\d/])hr",
        rf"bpm|(?:beats|b)?{_A_MINUTE}",
        r"(?-i:PR?|FC)|tachy(?:cardi[ac])?|bradycardi[ac]",
        rf"bpm|beats{_A_MINUTE}",
    ),
    "breathing_rate": _Measure(
        r"(?:resp(?:iratory|iration)?\.?|breathing)[ _](?:rate|frequency)|resp(?:iration)?s?|rr",
        rf"[br]pm|(?:breaths|times|b|c)?{_A_MINUTE}",
        r"(?-i:R|FR)|breathing|tachypno?e(?:a|ic)",
        rf"breaths{_A_MINUTE}",
    ),
    "spo2": _Measure(
        r"s[pa] ?[o0]2|(?:(?:o2|oxygen) ?)?(?:sats|sat(?:ting|o2)"
        r"|(?<!transferrin )(?<!iron )(?:de)?saturat(?:ions?|ing|ed|es))"
        r"(?: of oxygen)?|(?:o2|oxygen) ?sat|po ?2(?=[ :=]{1,3}\d\d(?:\.\d)? ?%)|pulse ox(?:imetry)?",
        r"%|percent",
        r"sat|desat\w{0,4}|hypox(?:ic|ia|a?emi[ac])|(?:o2|oxygen)(?: levels?)?(?=[ :=]{1,3}(?:[7-9]\d))",
        rf"%(?= ?(?:on |in |@ ?)?(?:{AIR})(?!\w)| on {OXYGEN_FLOW}(?!\w)| (?:s?po2|sats?|saturation)\b)",
    ),
    "blood_pressure": _Measure(
        r"blood[ _]pressure|n?i?bp|b/p",
        r"mm ?hg",
        r"hypo?tensi(?:ve|on)|hypertensive|(?-i:TA)",
        r"mm ?hg",
        r"\d{2,3}(?: ?/ ?| over )\d{2,3}",
    ),
    "systolic": _Measure(r"sbp|systolic(?: bp| (?:blood )?pressure)?|bp|blood pressure", r"mm ?hg"),
    "diastolic": _Measure(r"dbp|diastolic(?: bp| (?:blood )?pressure)?", r"mm ?hg"),
    "bun": _Measure(r"bun|urea nitrogen", r"mg/dl|mmol/l"),
    "urea": _Measure(r"urea", r"mg/dl|mmol(?:/l)?"),
    "white_cells": _Measure(
        r"(?:wbcs?|wcc|white (?:blood )?cells?|leu[ck]ocytes?)(?: count)?", _COUNT_UNIT, number=_COUNT
    ),
    "platelets": _Measure(r"(?:platelets?|plts?)(?: count)?", _COUNT_UNIT, number=_COUNT),
    "pf_ratio": _Measure(r"(?:pao2 ?[/:] ?fio2|p/f)(?: ratio)?", r"mm ?hg|kpa"),
}
_FIELD_OF = {"bun": "urea", "blood_pressure": "systolic"}
_FILLER = (
    rf"(?:[ :=(~,-]|\((?:\w{{2,4}}|%|{AIR})\)"
    rf"|(?:on (?:{OXYGEN_FLOW}|{OXYGEN_DEVICE}|oxygen)|nrb|nc|not above|in the|mid|initially|is"
    rf"|was|were|are|of|at|to|up|down|from|now|today|currently|only|just|about|around|low|high"
    r"|approx(?:imately)?|still|values?|levels?|reading|measured|recorded"
    r"|had|has|as|dropp(?:ed|ing)|drops?|fell|falling|rose|spik(?:ed|ing)"
    r"|the(?= \d0s)|(?:de|in)creased|remain(?:s|ed)|reach(?:ed|ing)"
    r"|on (?:arrival|admission|presentation|(?:room )?air|ra))"
    r"(?![a-z])){0,12}"
)
_BOUND = r"(?P<bound>(?P<under><|below|under|less than)|>|above|over|more than|[≤≥]|[<>]=)? ?"
# What follows a number that measures something else: a date, a dose, a time.
_NOT_OTHER = (
    r"(?![.,:/]?\d)(?! ?(?:%|(?:days?|d|weeks?|wks?|months?|years?"
    r"|yrs?|yo|hours?|hrs?|h|mins?|minutes|mg|mcg|g|kg|ml|l|lpm"
    r"|lit(?:re|er)s?|cm|mm|ms|am|pm|th|st|nd|rd)(?![a-z:]| ?\d))|-(?:day|week|month|year))"
)
_SUPPLY = re.compile(
    rf",? ?\(?(?:(?:while|whilst|when|breathing|receiving|despite|on|in|at|with|via|under|@) ){{0,4}}@?"
    rf"({AIR}|{OXYGEN_FLOW}|{OXYGEN_DEVICE}|(?<=[a-z] )(?:oxygen|o2)(?! sat))(?!\w)",
    re.IGNORECASE,
)
_SUPPLY_BEFORE = re.compile(rf"(?:on |\()({AIR}|{OXYGEN_FLOW}|{OXYGEN_DEVICE}|oxygen)(?!\w)", re.IGNORECASE)
_LATER = (
    r"[^\d.;]{0,40}?(?:(?<!\w)(?:now|today|currently|then|to|repeat)(?: (?:is|only|at|just))?:?|-?>|→) ?"
    r"|[^\d.;]{0,25}?(?:,| and| but)(?: is| was| only| just){0,2} "
    r"(?=[\d.,/]{2,7} ?(?:%|°?c)? (?:now|today|on |off |without |standing|sitting|ra\b))"
)


def _value(measure: _Measure) -> str:
    unit = rf"(?: ?(?P<unit>{measure.unit})(?:(?<=%)|(?![a-z])))?"
    return rf"(?P<number>{measure.number})(?: ?[-–] ?(?P<upper>{measure.number}))?{unit}(?(unit)|{_NOT_OTHER})"


_FIRST = {
    name: re.compile(
        rf"(?:(?<![a-z])(?:(?P<label>{m.label})|(?P<hint>{m.hint})){_FILLER}{_BOUND}"
        rf"|(?<![\w.,/<>-])(?=(?:{m.number}) ?(?:{m.sure_unit})(?![a-z]))){_value(m)}",
        re.IGNORECASE,
    )
    for name, m in _MEASURES.items()
}
_NEXT = {name: re.compile(rf"(?:{_LATER}){_value(m)}", re.IGNORECASE) for name, m in _MEASURES.items()}
_STEP = {"spo2": -1, "systolic": -1, "temperature": 0.1, "heart_rate": 1, "breathing_rate": 1}


def find_measurements(sentence: str) -> Iterator[Claim]:
    """Each value, and each later one that leans on its label, as in "sats 95% yesterday, now 88%"."""
    if not any(map(str.isdigit, sentence)):
        return
    taken: set[int] = set()
    # Breathing comes first, since its "bpm" would otherwise pass for a pulse.
    for name in sorted(_MEASURES, key=lambda name: name != "breathing_rate"):
        position = 0
        while first := _FIRST[name].search(sentence, position):
            found: re.Match[str] | None = first
            position = first.end()
            while found and found.start("number") not in taken:
                claims = list(_claims(name, found, found is first))
                if not claims:
                    break
                taken.add(found.start("number"))
                yield from claims
                position = claims[0].end
                found = _NEXT[name].match(sentence, position)


def _claims(name: str, found: re.Match[str], is_first: bool) -> Iterator[Claim]:
    start, end = found.start(0 if is_first else "number"), found.end()
    supply = None
    if name == "spo2" and (breathed := _SUPPLY.match(found.string, end)):
        end, supply = breathed.end(), on_oxygen(breathed[1])
    elif name == "spo2" and (breathed := _SUPPLY_BEFORE.search(found.string, start, end)):
        supply = on_oxygen(breathed[1])
    is_bound = is_first and bool(found["bound"])
    for number in filter(None, (found["number"], found["upper"])):
        try:
            fields = read_input(name, f"{number} {found['unit'] or ''}")
        except ValueError:
            if is_first and found["label"] and number == found["number"]:
                yield Claim(start, end, Kind.MEASUREMENT, _FIELD_OF.get(name, name), None)
            return
        for field, value in fields.items():
            if is_bound and found["bound"][-1] not in "≤≥=":
                # "SpO2 <90%" is taken as 89, so that it crosses the limit. A bound on the safe side says too little.
                step = _STEP.get(field, 0)
                if not step or (step < 0) != bool(found["under"]):
                    continue
                value = round(value + step, 1)
            yield Claim(start, end, Kind.MEASUREMENT, field, value, supply, is_bound)
