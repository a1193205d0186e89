import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.clinical import DangerSign, FilmFacts, Level, Patient, Severity, grade
from lunglens.findings import Call, Zone
from tests.clinical.films import CLEAR, COVID, EVERY_FILM, PNEUMONIA, WELL_ADULT, adult, child, film, guidance

MILD, UNKNOWN, MODERATE, SEVERE = Level


def score(patient, name, facts=CLEAR):
    return next(score for score in grade(patient, facts).scores if score.name == name)


def cases(table):
    return [(field, value, result) for field, results in table.items() for value, result in results.items()]


CURB_POINTS = {
    "breathing_rate": {29: 0, 30: 1, 31: 1},
    "systolic": {89: 1, 90: 0, 91: 0},
    "diastolic": {59: 1, 60: 1, 61: 0},
    "age": {64.9: 0, 65: 1, 66: 1},
    "confusion": {False: 0, True: 1},
    "urea": {6.9: 0, 7: 0, 7.1: 1},
}
NEWS2_POINTS = {
    "breathing_rate": {7: 3, 8: 3, 9: 1, 11: 1, 12: 0, 20: 0, 21: 2, 24: 2, 25: 3, 26: 3},
    "spo2": {90: 3, 91: 3, 92: 2, 93: 2, 94: 1, 95: 1, 96: 0},
    "on_oxygen": {False: 0, True: 2},
    "systolic": {89: 3, 90: 3, 91: 2, 100: 2, 101: 1, 110: 1, 111: 0, 219: 0, 220: 3, 221: 3},
    "heart_rate": {39: 3, 40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130: 2, 131: 3, 132: 3},
    "confusion": {False: 0, True: 3},
    "temperature": {34.9: 3, 35: 3, 35.1: 1, 36: 1, 36.1: 0, 38: 0, 38.1: 1, 39: 1, 39.1: 2},
}
ADULT_LEVELS = {
    "spo2": {89: SEVERE, 89.9: SEVERE, 90: MODERATE, 91: MODERATE, 93: MODERATE, 94: MILD, 95: MILD},
    "systolic": {89: SEVERE, 90: MODERATE, 91: MILD, 219: MILD, 220: MODERATE, 221: MODERATE},
    "diastolic": {59: MODERATE, 60: MODERATE, 61: MILD},
    "breathing_rate": {
        7: MODERATE,
        8: MODERATE,
        9: MILD,
        24: MILD,
        25: MODERATE,
        29: MODERATE,
        30: MODERATE,
        31: SEVERE,
    },
    "heart_rate": {39: MODERATE, 40: MODERATE, 41: MILD, 130: MILD, 131: MODERATE, 132: MODERATE},
    "temperature": {34.9: MODERATE, 35: MODERATE, 35.1: MILD},
    "age": {64: MILD, 65: MODERATE, 66: MODERATE},
    "confusion": {True: MODERATE},
    "haemoptysis": {False: MILD, True: MODERATE},
    "ventilated": {False: MILD, True: SEVERE},
    "vasopressors": {False: MILD, True: SEVERE},
    "danger_signs": {"no": MILD, "yes": SEVERE},
}
THIRD_MINOR_CRITERION = {
    "pf_ratio": {249: True, 250: True, 251: False},
    "breathing_rate": {29: False, 30: True},
    "bun": {19.9: False, 20: True, 21: True},
    "temperature": {35.9: True, 36: False, 36.1: False},
    "confusion": {False: False, True: True},
    "systolic": {89: True, 90: False},
}


@pytest.mark.parametrize(("field", "value", "points"), cases(CURB_POINTS))
def test_crb65_and_curb65_points(field, value, points):
    patient = adult(**{field: value})
    assert score(patient, "CURB-65").value == str(points)
    assert score(patient, "CRB-65").value == str(0 if field == "urea" else points)


@pytest.mark.parametrize(("bun", "points"), [(19.5, 0), (19.6, 0), (19.7, 1)])
def test_urea_given_as_nitrogen(bun, points):
    assert score(adult(urea=None, bun=bun), "CURB-65").low == points


@pytest.mark.parametrize(("field", "value", "points"), cases(NEWS2_POINTS))
def test_news2_points(field, value, points):
    assert score(adult(**{field: value}), "NEWS2").value == str(points)


@pytest.mark.parametrize(("field", "value", "level"), cases(ADULT_LEVELS))
def test_one_sign_in_an_adult(field, value, level):
    assert grade(adult(**{field: value}), CLEAR).level is level


@pytest.mark.parametrize(
    ("changes", "name", "points", "level"),
    [
        ({"age": 70, "diastolic": 60}, "CRB-65", 2, MODERATE),
        ({"age": 70, "diastolic": 60, "breathing_rate": 30}, "CRB-65", 3, SEVERE),
        ({"age": 70, "diastolic": 60, "breathing_rate": 30, "confusion": True}, "CRB-65", 4, SEVERE),
        ({"urea": 8}, "CURB-65", 1, MILD),
        ({"urea": 8, "age": 70}, "CURB-65", 2, MODERATE),
        ({"urea": 8, "age": 70, "diastolic": 60}, "CURB-65", 3, SEVERE),
        ({"breathing_rate": 22, "heart_rate": 115}, "NEWS2", 4, MILD),
        ({"breathing_rate": 22, "heart_rate": 115, "temperature": 38.5}, "NEWS2", 5, MODERATE),
        ({"breathing_rate": 22, "heart_rate": 115, "temperature": 39.5}, "NEWS2", 6, MODERATE),
        ({"breathing_rate": 22, "heart_rate": 115, "temperature": 39.5, "spo2": 95}, "NEWS2", 7, SEVERE),
        ({"breathing_rate": 22, "heart_rate": 115, "temperature": 39.5, "systolic": 100}, "NEWS2", 8, SEVERE),
    ],
)
def test_totals(changes, name, points, level):
    assert (score(adult(**changes), name).low, grade(adult(**changes), CLEAR).level) == (points, level)


def has_three_minor_criteria(patient, facts=CLEAR):
    severity = grade(patient, facts)
    return severity.level is SEVERE and any("minor criteria" in reason for reason in severity.reasons)


@pytest.mark.parametrize(("field", "value", "met"), cases(THIRD_MINOR_CRITERION))
def test_the_third_minor_criterion(field, value, met):
    assert has_three_minor_criteria(adult(white_cells=3, platelets=80, urea=None, **{field: value})) is met


@pytest.mark.parametrize(
    ("cells", "platelets", "met"),
    [(3.9, 99, True), (4, 99, False), (4.1, 99, False), (3.9, 100, False), (3.9, 101, False)],
)
def test_blood_counts_and_several_lobes_as_minor_criteria(cells, platelets, met):
    both_lungs = film("pneumonia", zones=[Zone.LEFT_LOWER, Zone.RIGHT_LOWER])
    assert has_three_minor_criteria(adult(white_cells=cells, platelets=platelets), both_lungs) is met


@pytest.mark.parametrize(("age", "limit"), [("1m", 60), ("2m", 50), ("11m", 50), ("12m", 40), ("59m", 40)])
def test_fast_breathing_by_age(age, limit):
    def fast(rate):
        return any(
            "is fast at this age" in reason for reason in grade(child(age=age, breathing_rate=rate), CLEAR).reasons
        )

    assert [fast(limit - 1), fast(limit), fast(limit + 1)] == [False, True, True]


@pytest.mark.parametrize(
    ("changes", "level"),
    [
        ({"age": "59 days"}, SEVERE),
        ({"age": "002M"}, MILD),
        ({"age": "3 months"}, MILD),
        ({"breathing_rate": 40}, MODERATE),
        ({"chest_indrawing": True}, MODERATE),
        ({"spo2": 89}, SEVERE),
        ({"spo2": 90}, MODERATE),
        ({"spo2": 94}, MILD),
        *(({"breathing_rate": rate}, level) for rate, level in {8: SEVERE, 9: UNKNOWN, 15: UNKNOWN, 16: MILD}.items()),
        *(({"heart_rate": rate}, level) for rate, level in {59: UNKNOWN, 60: MILD, 179: MILD, 180: UNKNOWN}.items()),
        *(({"systolic": value}, level) for value, level in {69: UNKNOWN, 70: MILD}.items()),
    ],
)
def test_young_children(changes, level):
    assert grade(child(**changes), PNEUMONIA).level is level


@pytest.mark.parametrize(
    ("zones", "level"),
    [
        ([Zone.LEFT_LOWER, Zone.LEFT_MIDDLE], MILD),
        ([Zone.LEFT_LOWER, Zone.LEFT_MIDDLE, Zone.LEFT_UPPER], MODERATE),
        ([Zone.LEFT_LOWER, Zone.RIGHT_UPPER], MODERATE),
    ],
)
def test_extent_on_the_film(zones, level):
    assert grade(adult(), film("pneumonia", zones=zones)).level is level
    assert grade(adult(), film("pneumonia", zones=zones, call=Call.UNCERTAIN)).level is MILD


@pytest.mark.parametrize("facts", EVERY_FILM)
def test_danger_signs_outrank_any_film(facts):
    hypoxic = adult(spo2=89)
    assert score(hypoxic, "CURB-65", facts).high == 0
    for patient in (hypoxic, Patient(spo2=89), *(child(danger_signs=[sign]) for sign in DangerSign)):
        assert (grade(patient, facts).level, guidance(patient, facts).urgency) == (SEVERE, "emergency")


def test_a_missing_value_is_not_zero():
    curb = score(Patient(age=70, breathing_rate=20, systolic=120), "CURB-65")
    assert (curb.value, curb.missing) == ("1 to 4", ("confusion", "urea", "diastolic pressure"))


@pytest.mark.parametrize(
    ("field", "name"),
    [("age", "age"), ("breathing_rate", "breathing rate"), ("spo2", "SpO2"), ("diastolic", "blood pressure")],
)
def test_mild_needs_each_essential(field, name):
    severity = grade(adult(**{field: None}), CLEAR)
    assert (severity.level, severity.missing) == (UNKNOWN, (name,))
    assert severity.reasons == (f"Severity cannot be graded without: {name}.",)


def test_mild_names_what_else_was_not_recorded():
    severity = grade(adult(confusion=None, urea=None), CLEAR)
    assert severity.level is MILD
    assert severity.reasons[0].endswith("Not recorded: confusion, urea.")


def test_a_rate_of_30_scores_in_curb65_and_misses_the_covid_rule():
    assert score(adult(breathing_rate=30), "CURB-65").low == 1
    assert grade(adult(breathing_rate=30), COVID).level is MODERATE
    assert grade(adult(breathing_rate=31), COVID).level is SEVERE
    assert grade(adult(breathing_rate=31, covid_test="negative"), COVID).level is MODERATE


@pytest.mark.parametrize(("age", "scored"), [(2, False), (17.9, False), (18, True), (19, True)])
def test_adult_scores_never_apply_to_children(age, scored):
    severity = grade(Patient(age=age, breathing_rate=32, blood_pressure="85/55", heart_rate=135, spo2=98), CLEAR)
    assert (bool(severity.scores), severity.level is SEVERE) == (scored, scored)


@pytest.mark.parametrize(("age", "between"), [(4.9, False), (5, True), (17.9, True), (18, False)])
def test_ages_5_to_17_are_said_to_fall_between_the_rules(age, between):
    severity = grade(adult(age=age, danger_signs="cyanosis"), CLEAR)
    assert severity.reasons[0] == "Danger sign: cyanosis."
    assert any("Ages 5 to 17" in reason for reason in severity.reasons) is between


@pytest.mark.parametrize(
    ("rate", "level"), [(11, UNKNOWN), (12, MILD), (24, MILD), (25, UNKNOWN), (39, UNKNOWN), (40, MODERATE)]
)
def test_an_older_child_with_abnormal_breathing_is_not_called_mild(rate, level):
    assert grade(child(age=10, breathing_rate=rate), CLEAR).level is level


def test_without_an_age_signs_that_are_severe_in_an_adult_are_acted_on():
    patient = Patient(blood_pressure="80/50")
    severity = grade(patient, CLEAR)
    assert (severity.level, severity.could_be, severity.scores) == (UNKNOWN, SEVERE, ())
    assert "in an adult these signs would be graded severe" in severity.reasons[0]
    assert guidance(patient, CLEAR).urgency == "emergency"
    assert [grade(Patient(breathing_rate=rate), CLEAR).level for rate in (59, 60)] == [UNKNOWN, MODERATE]


@pytest.mark.parametrize(
    ("spo2", "level", "could_be"),
    [
        (89, SEVERE, SEVERE),
        (90, MODERATE, SEVERE),
        (93, MODERATE, SEVERE),
        (94, MODERATE, MODERATE),
        (99, MODERATE, MODERATE),
    ],
)
def test_spo2_on_oxygen_is_not_spo2_on_air(spo2, level, could_be):
    severity = grade(adult(spo2=spo2, on_oxygen=True), CLEAR)
    assert (severity.level, severity.could_be) == (level, could_be)
    assert any("oxygen" in reason for reason in severity.reasons)


SIGNS = st.fixed_dictionaries(
    {},
    optional={
        "age": st.floats(0, 100),
        "breathing_rate": st.integers(5, 80),
        "spo2": st.integers(80, 100),
        "systolic": st.integers(81, 230),
        "diastolic": st.integers(40, 80),
        "heart_rate": st.integers(30, 200),
        "temperature": st.floats(33, 42),
        "confusion": st.booleans(),
        "on_oxygen": st.booleans(),
        "urea": st.floats(1, 20),
    },
)


@given(SIGNS, SIGNS, st.sampled_from(EVERY_FILM))
def test_a_range_holds_the_score_whatever_the_missing_values_are(known, rest, facts):
    known |= {"age": 70}
    full = Patient(**WELL_ADULT | rest | known)
    for ranged in grade(Patient(**known), facts).scores:
        assert ranged.low <= score(full, ranged.name, facts).low <= ranged.high


@given(SIGNS, st.sampled_from(EVERY_FILM))
def test_no_film_lowers_the_level_and_every_level_has_a_reason(signs, facts):
    severity = grade(Patient(**signs), facts)
    assert severity.could_be.rank >= severity.level.rank >= grade(Patient(**signs), CLEAR).level.rank
    assert severity.reasons
    assert not any("None" in reason or "{" in reason for reason in severity.reasons)
    assert Severity.model_validate_json(severity.model_dump_json()) == severity
    assert FilmFacts.model_validate_json(facts.model_dump_json()) == facts
