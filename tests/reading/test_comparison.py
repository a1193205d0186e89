import pytest

from lunglens.findings import Zone
from lunglens.imaging import Header
from lunglens.reading import ReadingError
from tests.reading.synthetic import make_reading


def film(*zones, **options):
    return make_reading({"pneumonia": 0.9} if zones else {}, zones, **options)


@pytest.mark.parametrize(
    ("before", "after", "trend", "zones"),
    [
        ((), (), "unchanged", {}),
        ((), ("left_lower",), "new", {"left_lower": "new"}),
        (("left_lower",), (), "resolved", {"left_lower": "resolved"}),
        (("left_lower",), ("left_lower",), "unchanged", {}),
        (("left_lower",), ("left_lower", "right_upper"), "worse", {"right_upper": "new"}),
        (("left_lower", "right_upper"), ("left_lower",), "better", {"right_upper": "resolved"}),
        (("left_lower",), ("right_lower",), "mixed", {"left_lower": "resolved", "right_lower": "new"}),
    ],
)
def test_change_is_given_zone_by_zone(before, after, trend, zones):
    change = film(*after, shape=(300, 500)).change_since(film(*before))
    assert change.trend == trend
    assert {zone: one.trend for zone, one in change.zones.items()} == dict.fromkeys(Zone, "unchanged") | zones


def test_a_lesion_that_fades_but_is_still_flagged_has_not_resolved():
    change = film("left_lower", strength=0.1).change_since(film("left_lower", "right_upper"))
    assert change.trend == "better"
    assert "faint" in change.notes[0]


@pytest.mark.parametrize(("before", "after", "trend"), [(0.3, 0.45, "unchanged"), (0.45, 0.95, "worse")])
def test_crossing_a_threshold_by_a_little_is_not_a_change(before, after, trend):
    assert film("left_middle", strength=after).change_since(film("left_middle", strength=before)).trend == trend


def test_two_faint_maps_show_no_change():
    change = film("left_lower", strength=0.1).change_since(film("right_upper", strength=0.1))
    assert change.trend == "unchanged"


def test_another_projection_is_noted():
    change = film(header=Header(view="AP")).change_since(film(header=Header(view="PA")))
    assert change.notes == ("The films were taken in different projections.",)


@pytest.mark.parametrize(
    ("then", "now", "words"),
    [
        (Header(patient_id="1", birth_date="1950-01-01"), Header(patient_id="1", birth_date="1980-01-01"), "patients"),
        (Header(patient_id="1", patient_name="A^B"), Header(patient_id="2", patient_name="C^D"), "patients"),
        (Header(study_date="2025-02-01"), Header(study_date="2025-01-01"), "taken after"),
    ],
)
def test_the_wrong_film_is_refused(then, now, words):
    with pytest.raises(ReadingError, match=words):
        film(header=now).change_since(film(header=then))


def test_a_film_that_was_not_read_never_looks_like_recovery():
    with pytest.raises(ReadingError, match="Both films"):
        make_reading(reason="lateral").change_since(film("left_lower"))
