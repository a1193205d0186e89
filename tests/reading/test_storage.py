import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lunglens
from lunglens import Reading, Zone
from lunglens.imaging import Header, load
from lunglens.reading import ReadingError
from tests.reading.spotter import save_spotter, spotted
from tests.reading.synthetic import film, make_reading


def restored(reading, radiograph=None):
    # Sorted, as a database may store it.
    return Reading.from_record(json.loads(json.dumps(reading.to_record(), sort_keys=True, allow_nan=False)), radiograph)


@given(
    st.dictionaries(st.sampled_from(["abnormal", "pneumonia", "tuberculosis"]), st.floats(0.001, 0.999)),
    st.sets(st.sampled_from(list(Zone))),
    st.sampled_from([None, None, "lateral", "truncated"]),
    st.none() | st.integers(1, 99),
)
def test_a_record_restores_the_same_reading(probabilities, zones, reason, age):
    header = Header(patient_name="Müller^Zoë", pixel_spacing=(0.1, 0.2))
    reading = make_reading(probabilities, zones, reason=reason, header=header, image=False, age=age, notes="SpO2 91%")
    again = restored(reading)
    assert again.to_record() == reading.to_record()
    assert again.to_dict() == reading.to_dict()
    assert list(again.findings.items()) == list(reading.findings.items())
    assert (again.header, again.record, again.guidance) == (header, reading.record, reading.guidance)


def test_a_real_reading_is_small_and_keeps_its_maps(chest_film):
    reading = lunglens.read(chest_film)
    again = restored(reading)
    assert len(json.dumps(reading.to_record())) < 40_000
    assert again.radiograph is None
    np.testing.assert_array_equal(again.heatmap("abnormal", (90, 80)), reading.heatmap("abnormal", (90, 80)))
    assert again.localisation("abnormal") == reading.localisation("abnormal")


def test_gradcam_maps_are_stored_and_a_reading_can_be_pickled(tmp_path):
    reading = lunglens.read(spotted(), model=save_spotter(tmp_path / "m.lunglens", maps=False))
    again = pickle.loads(pickle.dumps(reading))
    np.testing.assert_array_equal(again.heatmap("abnormal"), reading.heatmap("abnormal"))
    assert again.heatmap("abnormal").max() > 0.9


@pytest.mark.parametrize(("change", "words"), [({"version": 99}, "Upgrade"), ({"patient": "Doe"}, "damaged")])
def test_a_record_that_cannot_be_trusted_is_refused(change, words):
    with pytest.raises(ReadingError, match=words) as raised:
        Reading.from_record(make_reading().to_record() | change)
    assert "Doe" not in str(raised.value)


def test_another_image_is_refused():
    with pytest.raises(ReadingError, match="sizes differ"):
        restored(make_reading(), load(film((300, 300))))
