"""Facts about a patient as people type them. Each parser raises ValueError with the cause."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from lunglens.clinical.signs import SIGN_WORDS, DangerSign
from lunglens.tables.cells import is_blank, parse_number, parse_yes_no, quoted

MAX_NOTES = 100_000
MAX_AGE = 120

_NUMBER = r"[+-]?(?:\d[\d.,]*|[.,]\d+)(?:e[+-]\d\d?)?"
_YEARS_IN = {
    r"y/o|y\.o\.?|y|yrs?|years?|yo": 1,
    r"m/o|m|mos?|mths?|mons?|months?|/12": 1 / 12,
    r"w|wks?|weeks?|/52": 7 / 365.25,
    r"d|days?|/7|/365": 1 / 365.25,
    r"h|hrs?|hours?": 1 / 24 / 365.25,
}
AIR = r"(?:room|ambient) air|air|r\.?/?a|(?:off|without) (?:oxygen|o2)"
OXYGEN_DEVICE = (
    r"nasal (?:cannulae?|prongs|specs)|(?:face ?|venturi |reservoir |oxygen )mask|venturi|non[ -]?rebreath\w{0,3}"
    r"|nrbm?|hfn[co]|high[ -]flow|optiflow|cpap|bipap|niv"
)
OXYGEN_FLOW = r"\d{1,2}(?:[.,]\d{1,2})? ?(?:l|lpm|lit(?:re|er)s?)(?: ?/ ?min)?"


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text.replace("º", "°")).lower().split())


def _number(text: str, decimal_comma: bool = False) -> float:
    number = parse_number(text, decimal_comma)
    if number is None:
        raise ValueError(f"{quoted(text)} is not a number")
    return number


def _split_unit(text: str) -> tuple[str, str]:
    parts = re.fullmatch(rf"({_NUMBER}) ?(.*)", _plain(text))
    if parts is None:
        raise ValueError(f"{quoted(text)} is not a number")
    return parts[1], parts[2].replace(" ", "")


@dataclass(frozen=True)
class Quantity:
    """A measurement with its possible range. `units` maps a pattern for each unit to its factor."""

    low: float
    high: float
    unit: str
    units: Mapping[str, float] = field(default_factory=dict)

    def __call__(self, text: str) -> float:
        digits, unit = _split_unit(text)
        factor = next((factor for units, factor in self.units.items() if re.fullmatch(units, unit)), None)
        if unit and factor is None:
            raise ValueError(f"{quoted(text)} is not a number{f' in {self.unit}' if self.unit else ''}")
        return self.checked(_number(digits) * (factor or 1), text)

    def checked(self, value: float, text: str) -> float:
        if not self.low <= value <= self.high:
            possible = f"{self.low:g} to {self.high:g} {self.unit}".strip()
            raise ValueError(f"{quoted(text)} is not possible; expected {possible}")
        return round(value, 2)


_PER_MINUTE = {r"[bcr]pm|(?:b|beats?|breaths?|times|c)?(?:/|per|a)(?:m|min|minute)\.?": 1.0}
heart_rate = Quantity(10, 350, "a minute", _PER_MINUTE)
breathing_rate = Quantity(1, 150, "a minute", _PER_MINUTE)
systolic = Quantity(30, 320, "mmHg", {"mmhg": 1})
diastolic = Quantity(10, 220, "mmHg", {"mmhg": 1})
urea = Quantity(0.1, 150, "mmol/L", {"mmol(?:/l)?": 1, "mg(?:/dl|%)": 1 / 6.006})
pf_ratio = Quantity(20, 800, "mmHg", {"mmhg": 1, "kpa": 7.5})
_urea_nitrogen = Quantity(0.3, 420, "mg/dL", {"mg(?:/dl|%)": 1, "mmol(?:/l)?": 2.8})


def urea_from_nitrogen(text: str) -> float:
    """Blood urea nitrogen in mg/dL, as urea in mmol/L."""
    return round(_urea_nitrogen(text) / 2.8, 2)


def _cell_count(text: str, highest: float) -> float:
    digits, unit = _split_unit(text)
    if not re.fullmatch(r"(?:[x×*]?10[\^e*]?[39]|k|g)?(?:cells)?(?:/(?:l|[uμ]l|mcl|mm3|cumm))?", unit):
        raise ValueError(f"{quoted(text)} is not a count in 10⁹/L or per µL")
    # Counts per microlitre are written with a thousands mark of either kind.
    count = _number(re.sub(r"(?<=[1-9\d]),(?=\d{3}\b)", "", digits))
    per_microlitre = count > highest or (re.match(r"(?:cells)?/[^l]", unit) and not re.search(r"\.\d", digits))
    return Quantity(0, highest, "× 10⁹/L").checked(count / 1000 if per_microlitre else count, text)


def white_cells(text: str) -> float:
    return _cell_count(text, 300)


def platelets(text: str) -> float:
    return _cell_count(text, 3000)


def temperature(text: str) -> float:
    """Degrees Celsius. No living patient's Celsius and Fahrenheit readings overlap, so the unit may be left out."""
    digits, unit = _split_unit(re.sub(r"(?<=\d)[°º](?=\d)", ".", text))
    scale = re.fullmatch(r"(?:°|o|deg(?:rees?)?)?(?:(c)(?:elsius|entigrade)?|(f)(?:ahrenheit)?)?", unit)
    if scale is None:
        raise ValueError(f"{quoted(text)} is not a temperature in °C or °F")
    degrees = _number(digits, decimal_comma=True)
    if scale[2] or (degrees > 60 and not scale[1]):
        degrees = round((degrees - 32) / 1.8, 1)
    return Quantity(24, 45, "°C (75 to 113 °F)").checked(degrees, text)


def spo2(text: str) -> float:
    """Percent. A spreadsheet stores 92% as 0.92."""
    digits, unit = _split_unit(text)
    if unit not in ("", "%", "percent", "pc"):
        raise ValueError(f"{quoted(text)} is not a percentage")
    value = _number(digits)
    return Quantity(20, 100, "%").checked(value * 100 if value <= 1 and not unit else value, text)


def _span(text: str, bare_unit: str) -> float:
    """A length of time in years, from "9m", "009M", "9/12" or "2 years 3 months"."""
    units = "|".join(f"({units})" for units in _YEARS_IN)
    part = re.compile(rf"({_NUMBER})[ -]?(?:{units})(?![a-z])(?:[ ,]|and)*")
    rest = re.sub(r"[ -]?(?:old|of age)$", "", _plain(text))
    rest += bare_unit if re.fullmatch(_NUMBER, rest) else ""
    years, position = 0.0, 0
    while found := part.match(rest, position):
        factor = list(_YEARS_IN.values())[(found.lastindex or 2) - 2]
        years += _number(found[1], decimal_comma=True) * factor
        position = found.end()
    if not position or position < len(rest):
        raise ValueError(f"{quoted(text)} is not understood; write it like 45, 9 months, 3 weeks or 2y 6m")
    return years


def age(text: str) -> float:
    """Years."""
    if _plain(text) in ("newborn", "neonate"):
        return 0.0
    if re.fullmatch(r"(?:2[5-9]|[3-9]\d) ?M", text):
        raise ValueError(f"{quoted(text)} could be months or a man's age; write the number alone, or add 'months'")
    # Anonymised records cap old ages as "90+" or ">89".
    capped = re.fullmatch(r"[>≥] ?=? ?(\d\d)|(\d\d) ?\+", text)
    years = float(capped[1] or capped[2]) if capped and int(capped[1] or capped[2]) >= 65 else _span(text, "y")
    Quantity(0, MAX_AGE, "years").checked(years, text)
    return years


def weeks(text: str) -> float:
    return Quantity(0, 5200, "weeks").checked(_span(text, "w") * 365.25 / 7, text)


def sex(text: str) -> str | None:
    word = _plain(text).rstrip(".")
    if word in ("m", "male", "man", "boy", "masculino", "masculin", "hombre", "homme", "♂"):
        return "M"
    if word in ("f", "female", "woman", "girl", "w", "femenino", "feminino", "féminin", "mujer", "femme", "♀"):
        return "F"
    if word in ("o", "other", "u", "x", "intersex"):
        return None
    raise ValueError(f"{quoted(text)} is not understood; write M or F")


def yes_no(text: str) -> bool | None:
    return parse_yes_no(text)


def lab_result(text: str) -> str | None:
    word = _plain(text)
    if word in ("pending", "awaited", "sent", "invalid", "indeterminate", "inconclusive", "declined"):
        return None
    if re.fullmatch(r"(?:mtb )?not detected|non[ -]?reactive|nr", word):
        return "negative"
    if re.fullmatch(
        r"(?:mtb )?detected,?(?: \(?(?:very low|low|medium|high)\)?)?|reactive|[1-3]\+|\+\+\+?|scanty", word
    ):
        return "positive"
    try:
        return "positive" if parse_yes_no(text) else "negative"
    except ValueError:
        raise ValueError(f"{quoted(text)} is neither positive nor negative") from None


def hiv(text: str) -> bool | None:
    result = lab_result(text)
    return None if result is None else result == "positive"


def on_oxygen(text: str) -> bool | None:
    """Yes or no, or what the patient breathes: "air", "2 L", "nasal cannula"."""
    supply = _plain(text).strip("()").removeprefix("on ")
    if re.fullmatch(rf"{AIR}|0 ?l(?:/min)?", supply):
        return False
    # Only the settings of a mask count. Any other percentage is a saturation in the wrong column.
    if re.match(rf"(?:{OXYGEN_FLOW}|{OXYGEN_DEVICE}|o2|oxygen|mask|nc|np|(?:2[48]|3[015]|[456]0) ?%)(?!\w)", supply):
        return True
    try:
        return parse_yes_no(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not yes, no, air or a flow like 2 L; a saturation goes in spo2") from None


def danger_signs(text: str) -> tuple[DangerSign, ...]:
    """A list of signs, or a plain yes or no."""
    try:
        return (DangerSign.UNSPECIFIED,) if parse_yes_no(text) else ()
    except ValueError:
        pass
    signs = set()
    for item in re.split(r"[,;|/+]| and ", _plain(text.replace("_", " "))):
        if is_blank(item):
            continue
        words = {sign: f"{sign}|{sign.name.replace('_', ' ')}|{SIGN_WORDS.get(sign, sign)}" for sign in DangerSign}
        sign = next(
            (sign for sign in words if re.fullmatch(rf"(?i)(?:{words[sign]})(?: at rest)?", item.strip())), None
        )
        if sign is None:
            known = ", ".join(sign for sign in DangerSign if sign is not DangerSign.UNSPECIFIED)
            raise ValueError(f"{quoted(item.strip())} is not understood; write yes, no, or any of: {known}")
        signs.add(sign)
    return tuple(sign for sign in DangerSign if sign in signs)


def notes(text: str) -> str:
    if len(text) > MAX_NOTES:
        raise ValueError(f"{len(text):,} characters is over the limit of {MAX_NOTES:,}")
    # A command line in the wrong encoding leaves lone surrogates, which cannot be stored.
    return text.encode("utf-8", "replace").decode("utf-8")


def blood_pressure(text: str) -> dict[str, float]:
    """The systolic and, if it was measured, the diastolic pressure from "120/80"."""
    parts = re.fullmatch(r"([\d.,]+)(?: ?(?:[/\\x-]|over) ?(?:([\d.,]+)|p|palp|-|\?))? ?(?:mm ?hg)?", _plain(text))
    if parts is None:
        raise ValueError(f"{quoted(text)} is not understood; write it like 120/80")
    pressures = {"systolic": systolic(parts[1])}
    if parts[2]:
        pressures["diastolic"] = diastolic(parts[2])
        if pressures["diastolic"] >= pressures["systolic"]:
            raise ValueError(f"{quoted(text)} is not possible; the first number must be the higher")
    return pressures


def saturation(text: str) -> dict[str, float | bool | None]:
    """SpO2 and, from "88% on 2L" or "97 RA", what the patient was breathing."""
    parts = re.fullmatch(r"([\d.,]+ ?%?) ?((?!percent|pc|e[+-])[a-z(].*|(?<=[ %])\d.*)", _plain(text))
    if parts is None:
        return {"spo2": spo2(text)}
    try:
        supply = on_oxygen(parts[2])
    except ValueError:
        raise ValueError(f"{quoted(text)} is not understood; write it like 92, 92% on air or 92% on 2L") from None
    return {"spo2": spo2(parts[1]), "on_oxygen": supply}
