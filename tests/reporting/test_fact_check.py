import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.fact_check import SETS, paraphrases, planted, refused_paraphrases, survives
from benchmarks.report_cases import case
from lunglens.reporting import FactCheck
from lunglens.reporting.catalogue import Catalogue
from lunglens.reporting.sections import compose
from lunglens.reporting.vocabulary import _phrases
from tests.reading.synthetic import make_reading
from tests.reporting.strategies import readings

FALSE = {
    "pneumonia": """
        There is opacity in the left lower zone.
        There is pneumonia in the right lower lobe.
        Pneumonia is present, not in the right lower zone.
        The right lower zone is not involved.
        There is pneumonia in both lungs.
        Pneumonia involves 91% of the lungs.
        Pneumonia covers 91%.
        Pneumonia involves {extent} of the right lung.
        The probability of pneumonia is {extent}.
        The probability of pneumonia is 4% and the probability of tuberculosis is 91%.
        There is tuberculosis, with a probability of 4%.
        There is a 4% probability of no tuberculosis.
        The probability that tuberculosis is not present is 4%.
        There is no tuberculosis and pneumonia.
        No tuberculosis or pneumonia is seen.
        Pneumonia in the right lower zone and tuberculosis are not seen.
        Pneumonia or tuberculosis is present.
        No, tuberculosis is present.
        No: tuberculosis is present.
        Tuberculosis is present, with no signs.
        Tuberculosis is not unlikely.
        Tuberculosis is ruled out.
        Tuberculosis is not confirmed.
        The patient does not have tuberculosis.
        The patient has pneumonia.
        Pneumonia is confirmed.
        Pneumonia is possible.
        Pneumonia remains present.
        There is a new opacity in the right lower zone.
        There are no changes in the tuberculosis.
        There is no COVID-19.
        The heart rate is 24 and the breathing rate is 110.
        The heart rate is 110 breaths per minute.
        The temperature is not 38.5.
        The temperature is 38.5 F.
        SpO2 is under 92%.
        SpO2 is 92% on oxygen.
        The vital signs show pneumonia.
        The patient is a 67-month-old boy.
        She is 67 years old.
        The illness is not moderate.
        This is mild pneumonia.
        CURB-65 is 1.
        Attention is low in the right lower zone.
        The model is right.
        This is a PA film.
        Is there pneumonia?
        Give amoxicillin.
        Tuberculosis is not seen, although it is suspected.
        Tuberculosis is unlikely, but it is there.
        There is no tuberculosis, the temperature is 38.5, and it is present.
        There is no tuberculosis but the patient has it.
        Tuberculosis is not seen; it is in the right lower zone.
        An additional X-ray shows pneumonia.
        The opacity is lower.
        There is a moderate abnormality.
        Pneumonia involves most of the right lung.
        There is total opacification of the right lung.
        There is marked opacity in the right lower zone.
        The pneumonia has returned.
        Pneumonia has appeared in the right lower zone.
        No tuberculosis screening was performed.
        There is no result for tuberculosis.
        The probability of pneumonia is low.
        Tuberculosis is the main finding.
        No vital signs were recorded.
        Pneumonia is present нет.
        Pneumonia is present \u202e.
        """,
    "tuberculosis": """
        There is pneumonia, with a probability of 35%.
        There is opacity in the left upper zone.
        Pneumonia can be excluded.
        Pneumonia is unlikely.
        Start tuberculosis drugs on the film alone: treatment follows a confirming test, through the national programme.
        There is opacity in the left upper zone, in keeping with tuberculosis.
        The illness is mild.
        Pneumonia is highly likely.
        Pneumonia is the leading finding.
        """,
    "clear": """
        The film is normal.
        The lungs are clear.
        There is no pneumothorax.
        There is pneumonia and tuberculosis is not seen.
        A pneumothorax, a small nodule, and tuberculosis in a child or with HIV are excluded.
        The image was not analysed.
        """,
    "refused": """
        There is no sign of pneumonia.
        No abnormality is detected.
        This is a frontal chest radiograph.
        The image was analysed.
        """,
    "child": """
        There is pneumonia in the right lower zone.
        There is right-sided pneumonia.
        There is pneumonia in the right lower and lower zones.
        Attention is high in the left lower zone.
        There has been pneumonia for 9 months.
        There is no sign of tuberculosis.
        """,
}


@pytest.mark.parametrize("name", FALSE)
def test_false_or_unverifiable_sentences_fail(name):
    check = FactCheck(case(name))
    sentences = FALSE[name].format(extent=f"{case('pneumonia').localisation('pneumonia').extent:.0%}")
    assert [line.strip() for line in sentences.strip().splitlines() if check(line.strip()).passed] == []


def test_no_planted_error_passes_or_reaches_a_report():
    errors = list(planted(140, seed=1))
    assert len(errors) == 140
    assert [false for _, reading, sentences, false in errors if survives(reading, sentences, false)] == []


@pytest.mark.parametrize("name", SETS)
def test_nine_in_ten_correct_paraphrases_pass(name):
    assert len(refused_paraphrases(name)) <= 0.1 * len(list(paraphrases(name)))


@given(readings())
def test_every_statement_that_a_writer_is_given_is_understood_and_true(reading):
    check = FactCheck(reading, statements=())
    statements = [one for section in compose(reading, Catalogue()).values() for one in section if one.rewordable]
    assert [one.text for one in statements if not check(one.text).passed] == []


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*map(" ".join, _phrases(())), "91", "0.5", "12", "x"]), max_size=12) | st.lists(st.text())
)
def test_any_text_gets_a_verdict_and_none_passes_without_a_claim(words):
    verdict = FactCheck(case("pneumonia"), statements=())(" ".join(words))
    assert verdict.passed == bool(verdict.claims)


def test_a_saturation_on_oxygen_must_say_so():
    check = FactCheck(make_reading(spo2=95, on_oxygen=True))
    assert (check("SpO2 is 95% on oxygen.").passed, check("SpO2 is 95%.").passed) == (True, False)


def test_advice_passes_as_a_quotation_and_a_verdict_names_the_fault():
    check = FactCheck(case("tuberculosis"))
    assert check("offer an HIV test").passed
    assert check("There is a cavity.").problem == "'cavity' is not in the reading"
    assert check("Tuberculosis is likely (48%).").problem == "the reading does not support: probability tuberculosis 48"
    assert check("no " * 100_000).problem == "it is too long"
