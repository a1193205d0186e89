import pytest

import lunglens
from lunglens import Patient, Reading
from lunglens.reading import ReadingError
from tests.reading.spotter import save_spotter, spotted
from tests.reading.synthetic import make_reading


def test_a_new_age_limits_and_restores_findings_with_no_model_or_image():
    adult = Reading.from_record(make_reading({"tuberculosis": 0.9, "abnormal": 0.1}, age=40).to_record())
    child = adult.with_patient(Patient(age=4, spo2=85))
    assert (child.findings["tuberculosis"].call, child.severity.level) == ("not_assessed", "severe")
    assert Reading.from_record(child.to_record()).with_patient({"age": 40}).to_dict() == adult.to_dict()


def test_a_refused_film_is_graded_again():
    reading = make_reading(reason="lateral").with_patient({"spo2": 85})
    assert (reading.outcome, reading.severity.level) == ("not_analysed", "severe")


def test_a_model_that_uses_the_patient_runs_again(tmp_path, spotter):
    model = save_spotter(tmp_path / "m.lunglens", by_age=True)
    young, old = (lunglens.read(spotted(spots=()), model=model, age=age) for age in (20, 90))
    assert young.findings["pneumonia"].probability < old.findings["pneumonia"].probability
    assert young.with_patient({"age": 90}).to_dict() == old.to_dict()

    stored = Reading.from_record(young.to_record(), young.radiograph)
    assert stored.with_patient({"age": 90}, model).to_dict() == old.to_dict()
    assert stored.with_patient({"age": 20, "spo2": 85}).severity.level == "severe"
    with pytest.raises(ReadingError, match="model file that made"):
        stored.with_patient({"age": 90}, spotter)
    with pytest.raises(ReadingError, match="Pass the image"):
        Reading.from_record(young.to_record()).with_patient({"age": 90}, model)


def test_clearing_a_finding_also_lowers_what_it_had_raised():
    reading = make_reading({"pneumonia": 0.9, "abnormal": 0.1})
    cleared = reading.with_calls({"pneumonia": "negative"})
    assert (reading.outcome, cleared.outcome, cleared.leading_finding) == ("findings", "no_findings", None)
    assert cleared.findings["pneumonia"].probability == 0.9
    assert cleared.with_calls({}).to_dict() == reading.to_dict()


def test_a_clinicians_call_survives_storage_and_new_facts():
    reading = make_reading().with_calls({"aspergillosis": "positive"})
    reading = Reading.from_record(reading.to_record()).with_patient({"age": 50})
    assert (reading.outcome, reading.flagged) == ("findings", ("aspergillosis", "abnormal"))
    assert reading.findings["aspergillosis"].note == "Set by the clinician."
    assert not reading.localisation("aspergillosis").involved


def test_a_finding_that_the_model_missed_is_not_given_a_place_from_noise():
    reading = make_reading({"pneumonia": 0.02}).with_calls({"pneumonia": "positive"})
    assert not reading.localisation("pneumonia").involved
    assert not reading.localisation("abnormal").involved
    assert not reading.film.zones


@pytest.mark.parametrize(
    ("calls", "words"), [({"gout": "positive"}, "no finding named"), ({"pneumonia": "not_assessed"}, "A call is")]
)
def test_a_senseless_call_is_refused(calls, words):
    with pytest.raises(ReadingError, match=words):
        make_reading().with_calls(calls)


@pytest.mark.parametrize(
    ("probabilities", "leading"),
    [
        ({"abnormal": 0.99, "pneumonia": 0.6, "tuberculosis": 0.7}, "tuberculosis"),
        ({"abnormal": 0.9, "pneumonia": 0.3}, "abnormal"),
        ({"abnormal": 0.4, "pneumonia": 0.3}, "pneumonia"),
    ],
)
def test_the_leading_finding_is_the_surest_and_then_the_most_specific(probabilities, leading):
    assert make_reading(probabilities).leading_finding == leading
