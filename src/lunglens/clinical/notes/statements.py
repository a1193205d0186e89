"""Symptoms, signs, conditions and test results named in a sentence."""

import re
from collections.abc import Iterator

from lunglens.clinical.notes.claims import Claim, Kind
from lunglens.clinical.signs import SIGN_WORDS, DangerSign
from lunglens.clinical.values import OXYGEN_DEVICE, OXYGEN_FLOW

_TB = r"(?:pulmonary )?(?:p?tb|tuberculosis)"
_COVID = r"(?:covid(?:[ -]?19)?|sars[ -]?cov[ -]?2|2019[ -]ncov|coronavirus)"
_PENICILLIN = r"(?:penicillins?|pcn|amoxi?cillin|ampicillin|co-?amoxiclav|augmentin|beta[ -]lactams?)"
_TEST = r"(?: (?:rt[ -]?)?(?:pcr|test(?:ing)?|swab|antigen|rdt|rna|naat|culture|smear|serology|status|screen|results?|ultra)){0,3}"

_TERMS: tuple[tuple[str, object, Kind, str], ...] = (
    *(("danger_signs", (sign,), Kind.ACUTE_SIGN, words) for sign, words in SIGN_WORDS.items()),
    ("danger_signs", (DangerSign.UNSPECIFIED,), Kind.ACUTE_SIGN, r"(?:general )?danger signs?(?! (?:expl|discuss|advi))"),
    ("confusion", True, Kind.ACUTE_SIGN, r"confus(?:ed(?! (?:about|with|by))|ion)|deliri(?:um|ous)|disorient(?:at)?(?:ed|ion)"),
    ("confusion", True, Kind.ACUTE_SIGN, r"altered (?:mental (?:status|state)|mentation|sensorium)|gcs:? ?14"),
    ("confusion", False, Kind.STATE, r"(?:alert (?:and|&)|alert,|fully) orient(?:at)?ed|a&o ?x ?[34]"),
    ("chest_indrawing", True, Kind.ACUTE_SIGN, r"in-?drawing|(?:(?:sub|inter)costal|chest(?: wall)?) re(?:cession|traction)s?|retractions"),
    ("ventilated", True, Kind.ACUTE_SIGN, r"intubat(?:ed|ion)|(?:mechanical(?:ly)?|invasive) ventilat(?:ion|ed)|on (?:a |the )?ventilator|ventilated(?! (?:room|lung))"),
    ("vasopressors", True, Kind.ACUTE_SIGN, r"(?:vaso)?pressors?|noradrenaline|norepinephrine|inotropes"),
    ("on_oxygen", False, Kind.STATE, r"(?:room|ambient) air|on (?:air|ra)|off (?:oxygen|o2)"),
    ("on_oxygen", True, Kind.STATE, rf"(?:on|need(?:s|ing)|requir(?:es|ing|ed)|supplement(?:al|ary)|receiving|given) (?:home )?(?:oxygen|o2)(?! sat)|(?:oxygen|o2) (?:therapy|requirement|support|supplementation)"),
    ("on_oxygen", True, Kind.STATE, rf"{OXYGEN_DEVICE}|{OXYGEN_FLOW} (?:of )?(?:oxygen|o2|nc|np)|(?:oxygen|o2) (?:at )?{OXYGEN_FLOW}|on {OXYGEN_FLOW}(?! (?:of )?(?:fluid|saline|iv|ns|water))|fio2:? (?:of )?(?:0\.[3-9]\d?|2[4-9]|[3-9]\d|100)"),
    ("haemoptysis", True, Kind.SYMPTOM, r"ha?emoptysis|(?:cough|spit)\w{0,4} (?:up )?blood|blood(?:y|[ -](?:stained|streaked|tinged)| in (?:the |his |her )?) ?(?:sputum|phlegm)"),
    ("cough", True, Kind.SYMPTOM, r"cough(?:s|ing|ed)?(?! (?:syrup|mixture|reflex|etiquette))"),
    ("breathless", True, Kind.SYMPTOM, r"breathless(?:ness)?|short(?:ness)? of breath|sob(?:oe)?|dib|dyspno?e(?:a|ic)|difficult(?:y|ies)? (?:in )?breathing|breathing difficult(?:y|ies)|resp(?:iratory)? distress"),
    ("fever", False, Kind.STATE, r"afebrile|apyrexial|fever[ -]free"),
    ("fever", True, Kind.SYMPTOM, r"(?<!hay )(?<!rheumatic )(?<!yellow )(?<!glandular )fever(?:s|ish)?(?! clinic)|febrile(?! (?:convuls|seiz))|pyrexial?"),
    ("weight_loss", True, Kind.SYMPTOM, r"(?:weight|wt)[ -]loss|los(?:s of|t|ing) (?:some )?(?:weight|wt|\d\d? ?(?:kgs?|lbs?|pounds))"),
    ("night_sweats", True, Kind.SYMPTOM, r"night[ -]?sweat(?:s|ing)?|sweat(?:s|ing) at night"),
    ("hiv", True, Kind.LASTING, rf"(?:hiv(?:/aids|-1)?|plhiv|plwh|(?-i:AIDS)|antiretrovirals?|(?-i:on (?:HA)?ART))(?![ -](?:exposed|exposure|prophyl|risk|counsel))(?P<hiv_test>{_TEST})"),
    ("immunocompromised", True, Kind.LASTING, r"immun[oe][ -]?(?:compromised?|suppress\w{2,5}|deficien(?:t|cy)(?! virus))|neutropa?eni[ac]|(?<!for )(?<!awaiting )(?:(?:renal|kidney|liver|lung|heart|marrow|cell|organ) transplant(?:ation)?|transplant recipient)|leuka?emia|(?:long[ -]term|high[ -]dose) (?:cortico)?steroids"),
    ("immunocompromised", True, Kind.ACUTE_SIGN, r"chemo(?:therapy)?"),
    ("immunocompromised", False, Kind.STATE, r"immunocompetent"),
    ("tuberculosis_test", None, Kind.LASTING, rf"(?:(?:gene ?)?xpert(?: mtb/rif)?|truenat|cbnaat|afb|acid[ -]fast bacilli|mtb|sputum smear|{_TB} (?:pcr|culture|lamp)){_TEST}"),
    ("earlier_tuberculosis", True, Kind.HISTORY, rf"(?<!latent )(?<!for latent ){_TB}(?! (?:contact|expos|screen|test|vacc|prophyl|prevent|clinic|ward|skin))"),
    ("covid_test", None, Kind.SYMPTOM, rf"{_COVID}{_TEST}"),
    ("pregnant", True, Kind.ACUTE_SIGN, r"pregnant|(?:[1-3]?\d|4[0-2])/40"),
    ("pregnant", None, Kind.ACUTE_SIGN, r"pregnancy test"),
    ("penicillin_allergy", True, Kind.LASTING, rf"(?:allerg(?:y|ic|ies)|anaphylaxis)(?: to|:| -)? ?{_PENICILLIN}|{_PENICILLIN}[ -]allerg(?:y|ic)"),
)  # fmt: skip
_TERM = re.compile(rf"(?<!\w)(?:{'|'.join(f'(?P<t{at}>{term[3]})' for at, term in enumerate(_TERMS))})(?!\w)", re.I)

# An answer ends the statement, or is followed by the next label: "fever: no cough: yes", but "fever, no cough".
_ENDS = r"(?= ?(?:$|[,.;)|/]|\w+(?: \w+)?:))"
_ANSWER = re.compile(
    r"(?: ?[:=?(–-] ?| |(?=\+))(?:(?:is|was|were|has|have|are|came back) )?(?:been |also |now )?(?:"
    rf"(?P<no>(?:no|none|nil|n|false|0|denied|denies){_ENDS}|absent|neg(?:ative)?(?! for)|-?ve|non[ -]?reactive|resolved"
    r"|not (?:present|detected|seen|noted|reported)|(?:ruled out|excluded)(?! \w)|-(?=\)))"
    rf"|(?P<yes>(?:yes|y|true){_ENDS}|present|(?:sero)?pos(?:itive)?|\+(?:ve|\+*)|reactive|detected)"
    r"|(?P<unsure>unknown|pending|awaited|suspected|unlikely|possible|not (?:known|done|tested|assessed)|declined"
    r"|to be (?:excluded|ruled out)|n/a)"
    r")(?!\w)|(?P<minus>-(?= |$|[,.;]))|(?P<query> ?\?(?! ?[a-z]))",
    re.IGNORECASE,
)
_RESULT_BEFORE = re.compile(r"(?<!\w)(?:(positive|confirmed)|negative)(?: (?:result|test|pcr))?(?: for)? $", re.I)
_TREATED_BEFORE = re.compile(
    r"(?<!\w)(?:had|old|healed|cured|post|treated(?: for)?|completed treatment for)[ -]$", re.I
)
_TREATED_AFTER = re.compile(r",? \(?(?:(?:fully )?treated|cured|completed|treatment completed|(?:19|20)\d\d)\b", re.I)
_LOOK_BACK = 30


def find_statements(sentence: str) -> Iterator[Claim]:
    """Each term, with any answer that follows it, as in "HIV negative" and "fever: none"."""
    for found in _TERM.finditer(sentence):
        field, value, kind, _ = _TERMS[int((found.lastgroup or "")[1:])]
        start, end = found.span()
        answer = _ANSWER.match(sentence, end)
        said = answer.lastgroup if answer else None
        if said == "minus":
            said = "no" if field == "hiv" else None
        if answer and said:
            end = answer.end()
        elif value is None or field == "hiv":
            if before := _RESULT_BEFORE.search(sentence, max(0, start - _LOOK_BACK), start):
                start, said = before.start(), "yes" if before[1] else "no"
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
