import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.tables import normalise_column, parse_number, parse_yes_no

NUMBERS = {
    "38,5": 38.5,
    " 007 ": 7,
    "0,125": 0.125,
    "−2": -2,
    ".5": 0.5,
    "1E3": 1000,
    "３８": 38,
    "": None,
    "N/A": None,
}
NUMBERS |= {"1,234.5": 1234.5, "1.234,5": 1234.5, "1\u00a0234,5": 1234.5, "1,234,567": 1234567}


@pytest.mark.parametrize(("text", "number"), NUMBERS.items())
def test_numbers_as_people_write_them(text, number):
    assert parse_number(text) == number


@pytest.mark.parametrize("text", ["inf", "1e999", "1_0", "3 8", "1,2,3", "#DIV/0!"])
def test_what_is_not_a_number_is_refused(text):
    with pytest.raises(ValueError, match="is not a number"):
        parse_number(text)


def test_a_comma_that_could_mean_thousands_is_not_guessed():
    with pytest.raises(ValueError, match=r"ambiguous: write 1234 or 1\.234"):
        parse_number("1,234")


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_is_read_back_with_either_mark(number):
    assert parse_number(repr(number)) == parse_number(repr(number).replace(".", ","), decimal_comma=True) == number


def test_yes_and_no():
    assert {parse_yes_no(text) for text in ("Yes", "Y", "TRUE", "1.0", "positive", "oui")} == {True}
    assert {parse_yes_no(text) for text in ("no ", "FALSE", "0", "neg")} == {False}
    assert {parse_yes_no(text) for text in ("", "?", "unknown", "-")} == {None}
    with pytest.raises(ValueError, match="'-1' is neither yes nor no"):
        parse_yes_no("-1")


def test_headings():
    assert normalise_column(" SpO₂ (%) ") == "spo2"
    assert normalise_column("Heart-Rate\n(bpm)") == "heart_rate_bpm"
