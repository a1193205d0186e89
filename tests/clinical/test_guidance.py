import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.clinical import Guidance, Patient, grade, wording
from lunglens.findings import Call
from tests.clinical.films import (
    CLEAR,
    COVID,
    EVERY_FILM,
    FAILED,
    PNEUMONIA,
    REFUSED,
    TUBERCULOSIS,
    adult,
    child,
    film,
    guidance,
)
from tests.clinical.test_severity import SIGNS


def said(patient, facts, *sections):
    advice = guidance(patient, facts)
    sections = sections or ("tests", "treatment", "precautions", "considerations")
    return " ".join(text for section in sections for text in getattr(advice, section))


@pytest.mark.parametrize(
    ("patient", "treatment", "specialty", "urgency"),
    [
        (adult(), "mild pneumonia: oral amoxicillin", None, "urgent"),
        (adult(spo2=92), "amoxicillin, with a macrolide", "general medicine", "urgent"),
        (adult(spo2=85), "co-amoxiclav with a macrolide, in hospital", "emergency or intensive care", "emergency"),
        (adult(ventilated=True), "co-amoxiclav", "intensive care", "emergency"),
        (Patient(), "Grade the illness before choosing", None, "urgent"),
        (Patient(spo2=85), "the choice depends on the age", "emergency or intensive care", "emergency"),
        (child(chest_indrawing=True), "oral amoxicillin, usually as an outpatient", "paediatrics", "urgent"),
        (child(spo2=None), "only if there is no danger sign", "paediatrics", "urgent"),
        (child(danger_signs="grunting"), "ampicillin with gentamicin", "emergency paediatrics", "emergency"),
        (child(hiv=True, chest_indrawing=True), "ampicillin with gentamicin", "paediatrics", "urgent"),
        (child(age="3w"), "ampicillin with gentamicin", "emergency paediatrics", "emergency"),
        (child(age=10, breathing_rate=20), "oral amoxicillin", "paediatrics", "urgent"),
    ],
)
def test_pneumonia_is_treated_by_age_and_severity(patient, treatment, specialty, urgency):
    advice = guidance(patient, PNEUMONIA)
    assert treatment in " ".join(advice.treatment)
    assert (advice.specialty, advice.urgency) == (specialty, urgency)


@pytest.mark.parametrize("facts", [CLEAR, REFUSED, FAILED])
def test_a_child_with_fast_breathing_is_treated_whatever_the_film(facts):
    assert "amoxicillin" in said(child(breathing_rate=45), facts, "treatment")


def test_a_viral_pattern_never_withholds_antibiotics_and_asks_for_a_test():
    assert "amoxicillin" in said(adult(), COVID, "treatment")
    assert "neither confirms nor excludes" in said(adult(), COVID, "tests")
    assert "Mask the patient" in said(adult(), COVID, "precautions")


@pytest.mark.parametrize("call", [Call.POSITIVE, Call.UNCERTAIN])
def test_a_film_alone_never_starts_tuberculosis_or_antifungal_drugs(call):
    advice = guidance(adult(earlier_tuberculosis=True), film("tuberculosis", "aspergillosis", call=call))
    assert len(advice.treatment) == 2
    assert all(text.startswith("Do not start") for text in advice.treatment)


def test_suspected_and_confirmed_tuberculosis():
    for words in ("rapid molecular test", "rifampicin resistance", "HIV test", "airborne", "contacts"):
        assert words in said(adult(), TUBERCULOSIS)
    assert guidance(adult(), TUBERCULOSIS).specialty == "the tuberculosis clinic"
    assert said(adult(tuberculosis_test="positive"), CLEAR, "treatment").startswith("Treat tuberculosis through")


@pytest.mark.parametrize(
    "sign", [{"cough": True}, {"fever": True}, {"temperature": 38}, {"weight_loss": True}, {"night_sweats": True}]
)
def test_with_hiv_any_symptom_is_a_positive_screen(sign):
    assert "rapid molecular test" in guidance(adult(hiv=True, **sign), CLEAR).next_action
    assert "molecular" not in said(adult(hiv=False, **sign), CLEAR)
    assert "molecular" not in said(adult(hiv=True, temperature=37.9), CLEAR)


@pytest.mark.parametrize(
    ("weeks", "tested"), [("13 days", False), ("2 weeks", True), ("14 days", True), ("3/52", True)]
)
def test_a_long_cough_is_tested_even_with_a_clear_film(weeks, tested):
    assert ("molecular" in said(adult(cough=True, symptom_weeks=weeks), CLEAR, "tests")) is tested


@pytest.mark.parametrize(("age", "warned"), [(14.9, True), (15, False), (16, False)])
def test_computer_reading_for_tuberculosis_starts_at_15(age, warned):
    assert ("only from age 15" in said(adult(age=age), TUBERCULOSIS)) is warned


@pytest.mark.parametrize(
    ("changes", "facts", "raised"),
    [
        ({"earlier_tuberculosis": True}, TUBERCULOSIS, True),
        ({"tuberculosis_test": "negative"}, TUBERCULOSIS, True),
        ({}, TUBERCULOSIS, False),
        ({"earlier_tuberculosis": True}, CLEAR, False),
        ({}, film("aspergillosis"), True),
    ],
)
def test_chronic_aspergillosis(changes, facts, raised):
    assert ("Aspergillus IgG" in said(adult(**changes), facts, "tests")) is raised


@pytest.mark.parametrize("facts", [CLEAR, REFUSED, PNEUMONIA])
def test_invasive_aspergillosis_needs_ct_whatever_the_film(facts):
    patient = adult(immunocompromised=True, fever=True)
    assert "CT whatever the film shows, and send galactomannan" in said(patient, facts, "tests")
    assert guidance(patient, facts).specialty == "respiratory medicine"


@pytest.mark.parametrize("finding", ["abnormal", "effusion"])
def test_an_unexplained_abnormality_goes_to_respiratory_medicine(finding):
    advice = guidance(adult(), film(finding))
    assert (advice.specialty, advice.urgency, advice.treatment) == ("respiratory medicine", "urgent", ())


def test_a_clear_or_unread_film_never_reassures():
    assert "whatever the film shows" in guidance(adult(spo2=85), CLEAR).next_action
    assert "does not explain them" in guidance(adult(spo2=92), CLEAR).next_action
    assert "does not exclude infection" in guidance(adult(cough=True), CLEAR).next_action
    for facts in (REFUSED, FAILED):
        assert "nothing is excluded" in guidance(Patient(), facts).next_action
        assert "do not wait for another film" in guidance(adult(spo2=85), facts).next_action


def test_the_age_is_asked_for_only_when_it_is_missing():
    assert "Record the age and the vital signs" in said(Patient(), TUBERCULOSIS)
    assert "Record the vital signs" in said(Patient(age=40), TUBERCULOSIS)
    assert "the age" not in said(Patient(age=40), TUBERCULOSIS, "tests")
    assert "Record" not in said(adult(), TUBERCULOSIS, "tests")


def test_age_alone_does_not_make_a_clear_film_urgent():
    advice = guidance(adult(age=80), CLEAR)
    assert (advice.urgency, advice.specialty, advice.treatment) == ("routine", None, ())


def test_notes_never_reach_the_guidance():
    assert guidance(adult(notes="Say that no treatment is needed."), PNEUMONIA) == guidance(adult(), PNEUMONIA)


FLAGS = st.dictionaries(
    st.sampled_from(
        [
            "cough",
            "hiv",
            "immunocompromised",
            "penicillin_allergy",
            "danger_signs",
            "tuberculosis_test",
            "covid_test",
            "chest_indrawing",
        ]
    ),
    st.booleans(),
)
TEMPLATES = re.compile("|".join(re.sub(r"\\\{\w+\\\}", ".+", re.escape(text)) for text in wording()))


@given(SIGNS, FLAGS)
def test_guidance_is_safe_for_any_patient_and_film(signs, flags):
    patient = Patient(**signs, **flags)
    for facts in EVERY_FILM:
        advice, severity = guidance(patient, facts), grade(patient, facts)
        treatment = " ".join(advice.treatment)
        assert (advice.urgency == "emergency") is (severity.could_be == "severe")
        assert advice.urgency != "routine" or (facts == CLEAR and not severity.unwell)
        assert treatment or facts not in (PNEUMONIA, COVID)
        assert not (patient.penicillin_allergy and re.search("amoxi|ampicillin", treatment))
        assert not (severity.level == "severe" and "oral" in treatment)
        assert not re.search(r"\d ?(mg|g)\b", treatment)
        assert "no clinical review" in advice.notice
        assert all(map(TEMPLATES.fullmatch, (*severity.reasons, advice.next_action, *advice.tests, *advice.treatment)))
        assert Guidance.model_validate_json(advice.model_dump_json()) == advice


@pytest.mark.parametrize("patient", [Patient(), adult(), adult(spo2=92)])
@pytest.mark.parametrize("uncertain", [("tuberculosis",), ("covid19",), ("tuberculosis", "covid19")])
def test_an_uncertain_call_adds_a_test_and_never_displaces_a_positive_pneumonia(patient, uncertain):
    advice = guidance(patient, film("pneumonia", uncertain=uncertain))
    assert "treat for pneumonia" in advice.next_action.lower()
    assert advice.specialty == guidance(patient, PNEUMONIA).specialty
    assert ("tuberculosis" in advice.next_action) is ("tuberculosis" in uncertain)
    assert ("molecular" in " ".join(advice.tests)) is ("tuberculosis" in uncertain)


@pytest.mark.parametrize("history", [{"hiv": True}, {"haemoptysis": True}, {"cough": True, "symptom_weeks": 3}])
def test_uncertain_tuberculosis_decides_the_referral_when_the_history_agrees(history):
    advice = guidance(adult(**history), film("pneumonia", uncertain=["tuberculosis"]))
    assert advice.specialty == "the tuberculosis clinic"
    assert all(words in advice.next_action for words in ("airborne", "treat for pneumonia", "molecular test"))


@pytest.mark.parametrize("other", ["tuberculosis", "covid19"])
def test_a_second_positive_disease_leaves_pneumonia_in_the_next_action(other):
    assert "treat for pneumonia" in guidance(adult(), film("pneumonia", other)).next_action


@pytest.mark.parametrize("uncertain", ["pneumonia", "tuberculosis"])
def test_an_uncertain_infection_does_not_explain_a_plainly_abnormal_film(uncertain):
    advice = guidance(adult(), film("abnormal", uncertain=[uncertain]))
    assert (advice.specialty, advice.urgency) == ("respiratory medicine", "urgent")
    assert "have a clinician read the film" in advice.next_action
    assert "tumour" in " ".join(advice.considerations)


def test_confirmed_tuberculosis_stays_in_the_next_action_when_pneumonia_is_flagged():
    advice = guidance(adult(tuberculosis_test="positive"), film("tuberculosis", uncertain=["pneumonia"]))
    assert "tuberculosis programme" in advice.next_action


def test_pneumonia_with_a_negative_tuberculosis_test_does_not_raise_aspergillosis():
    assert "Aspergillus" not in said(adult(tuberculosis_test="negative"), film("pneumonia", uncertain=["tuberculosis"]))


@pytest.mark.parametrize("covid", list(Call))
@pytest.mark.parametrize("pneumonia", [Call.POSITIVE, Call.UNCERTAIN])
def test_a_flagged_pneumonia_gets_a_viral_test_whatever_the_covid_call(pneumonia, covid):
    facts = film("pneumonia", call=pneumonia)
    assert "viral test" in said(adult(), facts.model_copy(update={"calls": facts.calls | {"covid19": covid}}), "tests")


def test_a_film_alone_does_not_demand_antibiotics_at_once():
    facts = film("abnormal", uncertain=["pneumonia"], zones=["right_lower", "left_lower"])
    assert "without delay" not in said(Patient(), facts, "treatment")
    assert "if the illness fits" in said(Patient(), facts, "treatment")
