from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given

import lunglens
from benchmarks.report_cases import case
from lunglens.findings import Outcome
from lunglens.imaging import Header
from lunglens.model import Output
from lunglens.reading.wording import NOT_EXCLUDED
from lunglens.reporting import ReportError, Signature, Status, report
from tests.reading.synthetic import BAND, GOOD, OUTPUTS, WEAK, heat, make_reading
from tests.reporting.strategies import readings

SIGNATURE = Signature("A. Okoro", datetime(2026, 3, 1, 9, 30, tzinfo=UTC), "medical officer")


def test_a_report_has_four_sections_that_state_the_result_its_evidence_and_its_limits():
    written = lunglens.report(case("pneumonia"))
    assert [one.title for one in written.sections] == [
        "Introduction",
        "Findings",
        "Clinical interpretation",
        "Conclusion",
    ]
    assert "a man aged 67 years" in written.section("introduction")
    findings = written.section("findings")
    assert findings.startswith("There is opacity in the right lower zone, in keeping with pneumonia (probability 91%).")
    assert "AUC for pneumonia: 0.93 (95% interval 0.89 to 0.96) on 360 films" in findings
    assert "Aspergillosis was not assessed (the model has no output for it)." in findings
    assert "amoxicillin" in written.section("interpretation")
    assert "Wording: the built-in writer." in written.text


@pytest.mark.parametrize(
    ("zones", "place"),
    [
        (["left_upper"], "the left upper zone"),
        (["right_middle", "right_lower"], "the right middle and lower zones"),
        (["right_lower", "left_lower"], "the lower zone of both lungs"),
        (["right_upper", "left_middle", "left_lower"], "the right upper zone and the left middle and lower zones"),
    ],
)
def test_places_are_named_as_a_radiologist_names_them(zones, place):
    assert report(make_reading({"pneumonia": 0.9}, zones)).headline == f"Appearances suggest pneumonia in {place}."


@given(readings())
def test_every_report_carries_every_safety_statement(reading):
    written, guidance = report(reading), reading.guidance
    rules = (*reading.severity.reasons, *guidance.tests, *guidance.treatment, *guidance.precautions)
    assert all(sentence in written.text for sentence in (*rules, *guidance.considerations, guidance.next_action))
    assert (NOT_EXCLUDED in written.section("conclusion")) == (reading.outcome is Outcome.NO_FINDINGS)
    assert not any(mark in written.text for mark in ("{", "None", " .", "..", "probability 0%", "probability 100%"))


@pytest.mark.parametrize("reason", ["lateral", "not_chest", "truncated"])
def test_an_unread_film_never_reads_as_normal(reason):
    written = report(make_reading(reason=reason, age=40, breathing_rate=14, spo2=99, blood_pressure="120/80"))
    assert "not a normal result" in written.headline
    assert "no disease is excluded" in written.section("findings")
    assert "does not mean that your lungs are healthy" in written.patient_text
    for page in (written.text, written.html, written.patient_text, written.referral().text):
        assert not any(word in page.lower() for word in ("no sign", "negative", "probability", "no findings"))


def test_danger_signs_stand_at_the_top_of_a_clear_or_refused_film():
    for reading in (make_reading(age=40, spo2=84), case("refused")):
        assert "severe" in report(reading).alert
        assert "emergency" in report(reading).alert
        assert "emergency care now" in report(reading).for_patient().headline


def test_the_patients_version_has_no_jargon_or_drug_and_keeps_the_caveat():
    text = report(case("tuberculosis")).patient_text
    assert "left lung" in text
    assert "sputum (phlegm)" in text
    assert not any(word in text for word in ("AUC", "%", "amoxicillin", "zone"))
    assert "It can miss a collapsed lung" in report(case("clear")).patient_text


def test_a_faint_map_gives_no_extent_and_weak_evidence_no_reassurance():
    faint = report(make_reading({"pneumonia": 0.9}, strength=0.3)).section("findings")
    assert "The heat map is faint" in faint
    assert "of the lungs" not in faint
    weak = report(make_reading(outputs=OUTPUTS | {"tuberculosis": Output(evidence=(WEAK,))})).section("findings")
    assert "Tuberculosis cannot be excluded (probability 2%). The evidence is too weak" in weak


def test_a_models_own_finding_is_described_and_not_listed_as_unassessed():
    outputs = OUTPUTS | {"pleural_effusion": Output(thresholds=BAND, evidence=(GOOD,))}
    findings = report(make_reading({"pleural_effusion": 0.8}, outputs=outputs)).section("findings")
    assert "suggestive of pleural effusion (probability 80%)" in findings
    assert "individually: pneumothorax, nodules" in findings


def test_the_weakest_test_result_is_the_one_shown():
    others = (GOOD.model_copy(update={"auc": 0.71, "source": "away"}), WEAK.model_copy(update={"split": "val"}))
    text = report(make_reading(outputs=OUTPUTS | {"pneumonia": Output(evidence=(GOOD, *others))})).text
    assert "AUC for pneumonia: 0.71 (" in text
    assert "from away, the lowest of 2 test sets." in text


def test_abnormality_beyond_the_named_disease_is_not_hidden_by_it():
    reading = make_reading({"pneumonia": 0.9})
    maps = replace(reading.maps(), heat={**reading.maps().heat, "abnormal": heat(["right_lower", "left_upper"])})
    written = report(replace(reading, analysis=replace(reading.analysis, maps=maps)))
    assert written.headline.endswith("right lower zone. Further abnormality is marked in the left upper zone.")


def test_an_age_outside_the_evidence_is_pointed_out():
    children = Output(thresholds=BAND, evidence=(GOOD.model_copy(update={"ages": (1, 5)}),))
    texts = [report(make_reading(outputs=OUTPUTS | {"pneumonia": children}, age=age)).text for age in (3, 70)]
    assert ["No patient of this age" in text for text in texts] == [False, True]


def test_a_clinicians_call_leads_and_the_models_stays_visible():
    written = report(case("clear"), overruled={"tuberculosis": "positive"})
    assert written.headline == "Appearances suggest tuberculosis."
    assert "The clinician's call for tuberculosis is positive; the model's was negative (2%)." in written.text
    assert "no sign of tuberculosis" not in written.text
    assert "molecular test" in written.section("interpretation")
    assert ("Tuberculosis", "POSITIVE (clinician)", "2%") in written.table


def test_change_since_an_earlier_film_is_stated_by_zone():
    earlier = make_reading({"pneumonia": 0.9}, ["right_lower"], header=Header(study_date="2026-01-05"))
    later = make_reading({"pneumonia": 0.9}, ["right_lower", "left_lower"])
    expected = "(2026-01-05), pneumonia is new in the left lower zone; unchanged in the right lower zone."
    assert expected in report(later, earlier=earlier).section("findings")
    assert "earlier film" not in report(later).text


def test_an_edited_conclusion_is_never_contradicted_by_the_banner_or_the_patients_version():
    edited = report(case("clear")).revised({"conclusion": "Large right pneumothorax. Drain now."})
    assert edited.headline == "See the clinician's conclusion."
    assert edited.author == "the built-in writer; edited by a clinician"
    assert "Large right pneumothorax" in edited.patient_text
    assert "none of the problems" not in edited.patient_text
    assert "Large right pneumothorax" in edited.referral().text
    stored = {one.key: one.text for one in edited.sections}
    assert report(case("clear")).revised(stored, author=edited.author).text == edited.text


def test_a_signature_does_not_outlive_the_text_that_was_signed():
    signed = report(case("pneumonia")).revised(status=Status.FINAL, signature=SIGNATURE)
    assert "Signed by A. Okoro, medical officer on 2026-03-01 09:30 UTC." in signed.text
    assert "Preliminary" not in signed.text
    changed = signed.revised({"findings": "Something else."})
    assert (changed.status, changed.signature) == (Status.PRELIMINARY, None)


def test_a_retraction_shows_on_every_page_made_from_the_report():
    retracted = report(case("pneumonia")).revised(status="retracted", signature=SIGNATURE, remark="Wrong patient.")
    for page in (retracted.text, retracted.html, retracted.patient_text, retracted.referral().text):
        assert "Retracted: do not act on this report. Wrong patient." in page


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sections": {"summary": "x"}}, "no section named 'summary'"),
        ({"sections": {"conclusion": " "}}, "needs a conclusion"),
        ({"sections": {"findings": "x" * 20_001}}, "limit of 20,000"),
        ({"status": "done"}, "not 'done'"),
    ],
)
def test_a_bad_revision_names_its_fault(change, words):
    with pytest.raises(ReportError, match=words):
        report(case("clear")).revised(**change)


def test_a_referral_goes_to_the_guidances_specialty_unless_told_otherwise():
    written = report(case("tuberculosis"))
    assert ("To", "the tuberculosis clinic") in written.referral().details
    letter = written.referral("Dr Rao", "Cough for six weeks.")
    assert ("To", "Dr Rao") in letter.details
    assert "Cough for six weeks." in letter.text
    assert written.section("conclusion") in letter.text


def test_user_text_stays_text_in_pages_and_terminals():
    header = Header(patient_name="<script>alert(1)</script>^\x1b[2J\u202e", patient_id="7\nFinal.")
    written = report(replace(make_reading(header=header), file="C:\\scans\\{x}\udce9.png"))
    written = written.revised({"findings": "<img src=x onerror=y> {{ 7 * 7 }}"})
    assert "<script" not in written.html
    assert "&lt;img src=x onerror=y&gt; {{ 7 * 7 }}" in written.html
    assert "Patient ID: 7 Final.\nImage: {x} .png" in written.text
    assert written.text.replace("\n", "").isprintable()


def test_a_real_film_and_a_leg_are_reported_from_end_to_end(chest_film, leg_film):
    chest, leg = (lunglens.report(lunglens.read(film)) for film in (chest_film, leg_film))
    assert "probability" in chest.section("findings")
    assert "No findings" not in chest.headline
    assert leg.headline.startswith("Not analysed")


def test_a_test_set_with_a_handful_of_controls_is_not_quoted_and_a_small_one_is_pointed_out():
    lone = GOOD.model_copy(update={"auc": 0.8, "low": 0.53, "source": "lone", "negatives": 1})
    small = GOOD.model_copy(update={"negatives": 15})
    text = report(make_reading(outputs=OUTPUTS | {"pneumonia": Output(evidence=(lone, small))})).text
    assert "AUC for pneumonia: 0.93 (95% interval 0.89 to 0.96) on 135 films from hospital_a (only 15 without" in text
    assert "from lone" not in text


def test_an_uncertain_call_follows_the_leading_disease_briefly():
    headline = report(make_reading({"pneumonia": 0.9, "tuberculosis": 0.3})).headline
    assert headline == "Appearances suggest pneumonia in the right lower zone. Also possible: tuberculosis."
