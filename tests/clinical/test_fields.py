import pytest

from lunglens.clinical import parse_patient
from lunglens.clinical.fields import describe


@pytest.mark.parametrize("field", ["age", "symptom_weeks"])
@pytest.mark.parametrize("span", [*(f"{days} days" for days in range(2, 14)), "3 weeks", "5 months", "4 years"])
def test_a_span_is_shown_as_it_was_typed(field, span):
    assert describe(field, getattr(parse_patient({field: span}), field)) == span
