"""What one cell means: a name, a number, yes or no, or nothing."""

import math
import re
import unicodedata

_BLANKS = frozenset(
    {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "nk", "n/k", "nd", "unk"}
    | {"unknown", "not known", "missing", "not recorded", "not done", "not measured", "not tested", "not available"}
)
_YES = frozenset(
    {"1", "1.0", "1,0", "y", "yes", "t", "true", "x", "+", "+ve", "pos", "positive", "present", "✓", "✔"}
    | {"oui", "vrai", "ja", "wahr", "si", "sí", "sì", "verdadero", "vero", "sim", "verdadeiro"}
)
_NO = frozenset(
    {"0", "0.0", "0,0", "n", "no", "f", "false", "-ve", "neg", "negative", "absent", "none", "nil"}
    | {"non", "faux", "nein", "falsch", "falso", "não", "nao"}
)
_PLAIN = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,. '’])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_COMMA_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def normalise_column(header: str) -> str:
    """A heading in lower case with underscores: "Heart rate (bpm)" becomes "heart_rate_bpm"."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_")


def is_blank(text: str) -> bool:
    """Whether the cell is empty or holds one of the usual ways of saying "not known"."""
    return text.strip().lower() in _BLANKS


def quoted(text: str) -> str:
    """The text as an error message shows it: short, and with no control characters."""
    return repr(text if len(text) <= 40 else text[:40] + "…")


def parse_number(text: str, decimal_comma: bool = False) -> float | None:
    """The number in a cell, or None if it is blank.

    "38,5" and "1,234.5" are clear. "1,234" is refused unless `decimal_comma` settles it.
    """
    if is_blank(text):
        return None
    typed = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if not decimal_comma and _COMMA_OR_THOUSANDS.fullmatch(typed):
        raise ValueError(f"{quoted(text)} is ambiguous: write {typed.replace(',', '')} or {typed.replace(',', '.')}")
    if _PLAIN.fullmatch(typed):
        number = float(typed.replace(",", "."))
    elif grouped := _GROUPED.fullmatch(typed):
        number = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    else:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{quoted(text)} is not a number")
    return number


def shows_decimal_comma(text: str) -> bool:
    """Whether the cell is a number whose comma can only be a decimal mark."""
    return "," in text and bool(_PLAIN.fullmatch(text)) and not _COMMA_OR_THOUSANDS.fullmatch(text)


def parse_yes_no(text: str) -> bool | None:
    """True for yes, 1, positive and the like; False for their opposites; None if the cell is blank."""
    word = text.strip().lower()
    if word in _YES:
        return True
    if word in _NO:
        return False
    if word in _BLANKS:
        return None
    raise ValueError(f"{quoted(text)} is neither yes nor no")
