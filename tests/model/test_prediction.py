import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lunglens.findings import Call, Outcome
from lunglens.model import Calibration, Evidence, Output, Rival, Thresholds, outcome_of
from lunglens.model.prediction import assess_findings, assess_subtypes, probabilities_of


def output(low=0.9, **more):
    evidence = Evidence(auc=0.95, low=low, high=0.99, source="a", split="test", positives=50, negatives=50)
    return Output(thresholds=Thresholds(uncertain=0.2, positive=0.5), evidence=(evidence,), **more)


@pytest.mark.parametrize(
    ("probability", "call"), [(0.19, "negative"), (0.2, "uncertain"), (0.49, "uncertain"), (0.5, "positive")]
)
def test_the_uncertain_band(probability, call):
    assert assess_findings({"pneumonia": probability}, {"pneumonia": output()}, None)["pneumonia"].call == call


def test_a_finding_with_no_output_has_no_number():
    result = assess_findings({"pneumonia": 0.1}, {"pneumonia": output()}, None)["aspergillosis"]
    assert (result.probability, result.call) == (None, Call.NOT_ASSESSED)


@pytest.mark.parametrize(
    ("age", "call"), [(0, "not_assessed"), (14.9, "not_assessed"), (15, "negative"), (None, "negative")]
)
def test_tuberculosis_is_not_assessed_in_children(age, call):
    assert assess_findings({"tuberculosis": 0.1}, {"tuberculosis": output()}, age)["tuberculosis"].call == call


@pytest.mark.parametrize("probability", [0.01, 0.99])
def test_weak_evidence_neither_confirms_nor_clears(probability):
    weak = {"covid19": output(low=0.65), "pneumonia": output(low=0.65)}
    findings = assess_findings(dict.fromkeys(weak, probability), weak, 40)
    assert (findings["covid19"].probability, findings["covid19"].call) == (None, Call.NOT_ASSESSED)
    assert findings["pneumonia"].call is Call.UNCERTAIN


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_film_with_a_finding_is_never_called_normal(abnormal, pneumonia):
    outputs = {"abnormal": output(), "pneumonia": output()}
    findings = assess_findings({"abnormal": abnormal, "pneumonia": pneumonia}, outputs, None)
    worst = max(abnormal, pneumonia)
    assert findings["abnormal"].call.flagged == (worst >= 0.2)
    assert (outcome_of(findings.values()) is Outcome.FINDINGS) == (worst >= 0.5)


@pytest.mark.parametrize(
    ("pneumonia", "age", "shown"), [(0.9, 3, True), (0.3, 3, False), (0.9, 40, False), (0.9, None, False)]
)
def test_a_subtype_needs_its_parent_and_its_age_range(pneumonia, age, shown):
    outputs = {"pneumonia": output(), "bacterial": output(parent="pneumonia", max_age=6)}
    probabilities = {"pneumonia": pneumonia, "bacterial": 0.8}
    findings = assess_findings(probabilities, outputs, age)
    assert "bacterial" not in findings
    assert ("bacterial" in assess_subtypes(probabilities, outputs, findings, age)) == shown


@given(st.floats(-9, 9), st.floats(-9, 9))
def test_a_finding_within_another_is_never_more_likely_or_more_strongly_called(pneumonia, covid19):
    eager = output(within="pneumonia").model_copy(update={"thresholds": Thresholds(uncertain=0.01, positive=0.1)})
    outputs = {"pneumonia": output(), "covid19": eager}
    probabilities = probabilities_of({"pneumonia": pneumonia, "covid19": covid19}, outputs)
    findings = assess_findings(probabilities, outputs, None)
    assert probabilities["covid19"] <= probabilities["pneumonia"]
    strength = ["negative", "uncertain", "positive"].index
    assert strength(findings["covid19"].call) <= strength(findings["pneumonia"].call)


@pytest.mark.parametrize("name", ["covid19", "pneumonia"])
def test_a_withheld_output_is_not_assessed_whatever_its_evidence(name):
    result = assess_findings({name: 0.9}, {name: output(withheld=True)}, 40)[name]
    assert (result.probability, result.call) == (None, Call.NOT_ASSESSED)


@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(0.5, 2), st.floats(-2, 2))
def test_a_rival_only_turns_positive_into_uncertain_and_goes_by_the_scores(own, other, slope, intercept):
    calibration, scores = Calibration(slope=slope, intercept=intercept), {"tuberculosis": own, "pneumonia": other}
    plain = {"tuberculosis": output(calibration=calibration), "pneumonia": output()}
    rivalled = plain | {"tuberculosis": output(calibration=calibration, rival=Rival(name="pneumonia", margin=0.7))}
    before, after = (assess_findings(probabilities_of(scores, one), one, 40) for one in (plain, rivalled))
    assume(abs(own - other - 0.7) > 1e-6)
    held = own - other < 0.7 and before["tuberculosis"].call is before["pneumonia"].call is Call.POSITIVE
    assert after["tuberculosis"].call is (Call.UNCERTAIN if held else before["tuberculosis"].call)
    assert bool(after["tuberculosis"].note) == held
    assert after["tuberculosis"].probability == before["tuberculosis"].probability
    assert outcome_of(after.values()) is outcome_of(before.values())
