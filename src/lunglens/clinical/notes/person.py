"""Age, sex and the length of the illness in a sentence."""

import re
from collections.abc import Iterator

from lunglens.clinical.fields import read_input
from lunglens.clinical.notes.claims import Claim, Kind
from lunglens.clinical.notes.scope import COUNT

_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {"a": 1, "an": 1} | {word: n for n, word in enumerate(_NUMBER_WORDS.split(), 1)}
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_TENS = {word: 10 * n for n, word in enumerate(_TENS_WORDS.split(), 2)}
_UNIT = r"(?:years?|yrs?|y|months?|mths?|mos?|m|weeks?|wks?|w|days?|d|/12|/52|/7)"
_SPELLED = rf"(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_NUMBER_WORDS.split()[:9])}))?"
_SPAN = rf"(?:{_SPELLED}|{COUNT})(?:[ -]|(?<=\d)){_UNIT}(?:,? (?:and )?\d\d?[ -]?{_UNIT})?"
_SEX = r"(?:fe)?male|(?:wo|gentle)?man|lady|boy|girl"
_NOT_THEN = (
    r"(?<!at )(?<!at the )(?<!since )(?<!from )(?<!when )"
    r"(?<!gestational )(?<!bone )(?<!ty )(?<!his )(?<!her )(?<!has a )"
)
_AGE = re.compile(
    rf"(?<![\w.,/-]){_NOT_THEN}(?:(?P<old>{_SPAN})[ -](?:old|of age)(?! (?:cough|history|rash|wound))"
    r"|(?P<short>\d{1,3}[ -]?(?:y/o|y\.o|yo|m/o))(?:\.? ?(?P<letter>[mf]))?"
    rf"|(?:age[ :=]{{1,3}}|aged )(?P<labelled>{_SPAN}|\d{{1,3}}(?:[.,]\d)?(?![ -]?(?:\d|to )))"
    rf"|(?:infant|baby|child|boy|girl),? (?P<after_noun>{_SPAN})(?=$|,| with| old)"
    rf"|(?<!for )(?P<before_sex>{_SPAN}),? (?=(?:{_SEX}|baby|infant|child|[mf])(?![\w/]))"
    r")(?:(?<= )|(?!\w))",
    re.IGNORECASE,
)
# "45M" opens a note. Up to 24 it could as well mean months.
_SHORTHAND = re.compile(r"(?:(?i:pt|patient|age ?/ ?sex):? )?(?P<years>\d\d?)[ /]?(?P<sex>[MF])(?![\w/])")
_SEX_AND_AGE = re.compile(
    rf"(?:{_SEX}|(?P<letter>[mf]))(?:,? |/)(?P<years>\d\d)(?: ?(?:years|yrs?|y)\b|(?=[,.]? ?(?:$|with|[,.] )))", re.I
)
_SEX_WORD = re.compile(
    rf"(?<!\w)(?:(?P<word>{_SEX})(?! (?:partner|friend|contact|ward))"
    rf"|(?:sex|gender)[ :=]{{1,3}}(?P<letter>[mf]))(?!\w)",
    re.I,
)
_SYMPTOM = (
    r"(?:cough\w{0,3}|fevers?|ha?emoptysis|weight loss|night sweats"
    r"|dyspno?ea|sob|breath\w{0,8}|unwell|symptoms|confusion)"
)
_DURATION = re.compile(
    rf"(?<![\w/.,-])(?:{_SYMPTOM}(?: (?:and|with) \w+)?:? "
    rf"(?:(?:for|x|since|over|of|lasting|the|past|last|about|more than|>) ?){{0,4}}"
    rf"(?P<after>{_SPAN})(?![ -](?:old|ago))"
    # "45 years, cough" and "9m with fever" give an age.
    rf"|(?P<before>{_SPAN})'? (?:(?:history |hx )(?:of )?|of |(?<=(?:day|eek|/52) )|(?<=(?:days|eeks) )|(?<=/7 ))"
    rf"(?:(?!with|and|old)\w+ ){{0,2}}?(?={_SYMPTOM}))(?:(?<= )|(?!\w))",
    re.IGNORECASE,
)


def find_person(sentence: str) -> Iterator[Claim]:
    """Ages, sexes and lengths of illness."""
    ages = list(_AGE.finditer(sentence))
    for found in ages:
        typed = found["old"] or found["short"] or found["labelled"] or found["after_noun"] or found["before_sex"]
        yield from _claim(found, Kind.IDENTITY, "age", typed.lower())
        yield from _claim(found, Kind.IDENTITY, "sex", found["letter"])
    if not ages and (short := _SHORTHAND.match(sentence)) and (short["sex"] == "F" or int(short["years"]) > 24):
        yield from _claim(short, Kind.IDENTITY, "age", short["years"])
        yield from _claim(short, Kind.IDENTITY, "sex", short["sex"])
    elif not ages and (opening := _SEX_AND_AGE.match(sentence)):
        yield from _claim(opening, Kind.IDENTITY, "age", opening["years"])
        yield from _claim(opening, Kind.IDENTITY, "sex", opening["letter"])
    for found in _SEX_WORD.finditer(sentence):
        word = (found["word"] or found["letter"]).lower()
        yield from _claim(found, Kind.IDENTITY, "sex", {"lady": "F", "gentleman": "M"}.get(word, word))
    in_an_age = {at for found in ages for at in range(*found.span())}
    for found in _DURATION.finditer(sentence):
        group = "after" if found["after"] else "before"
        if found.start(group) not in in_an_age:
            yield from _claim(found, Kind.SYMPTOM, "symptom_weeks", found[group].lower())


def _in_digits(spelled: re.Match[str]) -> str:
    return str(sum((_NUMBERS | _TENS).get(word, 0) for word in re.split("[ -]", spelled[0])))


def _claim(found: re.Match[str], kind: Kind, field: str, typed: str | None) -> Iterator[Claim]:
    if typed:
        try:
            value = read_input(field, re.sub(rf"^(?:{_SPELLED}|[a-z]+)(?=[ -])", _in_digits, typed))
        except ValueError:
            return
        yield Claim(found.start(), found.end(), kind, field, value[field])
