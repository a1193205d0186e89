from dataclasses import replace

import pytest

from lunglens.cli import terminal
from lunglens.model import Calibration, Output, Thresholds
from lunglens.reporting import Chat, report
from tests.reading.synthetic import BAND, GOOD, OUTPUTS, heat, make_reading


def fitted(uncertain, positive, prevalence):
    thresholds = Thresholds(uncertain=uncertain, positive=positive)
    return Output(thresholds=thresholds, calibration=Calibration(prevalence=prevalence), evidence=(GOOD,))


FITTED = OUTPUTS | {
    "abnormal": fitted(0.47, 0.82, 0.74),
    "tuberculosis": fitted(0.03, 0.17, 0.06),
    "covid19": Output(thresholds=BAND, evidence=(GOOD,), within="pneumonia"),
}


def views(reading, question):
    texts = terminal.full(reading), report(reading).text, Chat(reading).ask(question).text
    return [" ".join(text.split()) for text in texts]


@pytest.mark.parametrize(
    ("chances", "question", "words"),
    [
        ({"tuberculosis": 0.2}, "Is it TB?", "positive from 17%; the probability assumes that 6% of films show it"),
        ({"tuberculosis": 0.04}, "Is it TB?", "flagged from 3%, so that few cases are missed"),
        ({"abnormal": 0.45}, "How sure?", "flagged only from 47%; the probability assumes that 74% of films show it"),
    ],
)
def test_a_call_at_a_surprising_probability_is_explained_in_every_view(chances, question, words):
    reading = make_reading(chances, outputs=FITTED)
    assert [words in text for text in views(reading, question)] == [True] * 3
    assert "partir del" in report(reading, language="es").text


def test_an_unsurprising_call_needs_no_note():
    findings = make_reading({"tuberculosis": 0.9}, outputs=FITTED).findings
    assert [findings[name].note for name in ("abnormal", "pneumonia", "tuberculosis")] == [None] * 3


def test_a_negative_covid_call_never_reads_as_excluding_it():
    reading = make_reading({"pneumonia": 0.9}, outputs=FITTED)
    assert reading.findings["covid19"].call == "negative"
    for text in views(reading, "Can I rule out COVID?"):
        assert "neither confirms nor excludes COVID-19" in text
        assert "Send a viral test" in text
        assert "no sign of COVID" not in text
    assert "viral test" in " ".join(reading.to_dict()["tests"])


@pytest.mark.parametrize(
    ("other", "chance", "lungs"), [("tuberculosis", 0.1, 1), ("covid19", 0.8, 1), ("tuberculosis", 0.8, 2)]
)
def test_only_a_positive_disease_of_its_own_makes_the_changes_widespread(other, chance, lungs):
    reading = make_reading({"pneumonia": 0.9, other: chance}, outputs=FITTED)
    maps = replace(reading.maps(), heat={**reading.maps().heat, other: heat(["left_upper"])})
    reading = replace(reading, analysis=replace(reading.analysis, maps=maps)).with_calls({})
    assert reading.leading_finding == "pneumonia"
    assert len({zone.side for zone in reading.film.zones}) == lungs
    assert (reading.severity.level == "moderate") is (lungs == 2)
