"""Readings of every kind, for property tests."""

from hypothesis import strategies as st

from lunglens.findings import Zone
from tests.reading.synthetic import make_reading

_CHANCES = st.sampled_from([0.004, 0.06, 0.3, 0.7, 0.995])
_PATIENTS = st.fixed_dictionaries(
    {},
    optional={
        "age": st.sampled_from(["1 day", "3 weeks", "9m", "4", "12", "34", "80"]),
        "sex": st.sampled_from("mf"),
        "temperature": st.sampled_from([34.5, 37, 39.2]),
        "heart_rate": st.sampled_from([72, 140]),
        "breathing_rate": st.sampled_from([16, 32, 62]),
        "spo2": st.sampled_from([85, 92, 98]),
        "blood_pressure": st.sampled_from(["120/80", "85/50"]),
        "on_oxygen": st.booleans(),
        "hiv": st.booleans(),
        "cough": st.booleans(),
        "danger_signs": st.sampled_from(["no", "cyanosis, convulsions"]),
    },
)


@st.composite
def readings(draw, image=False):
    return make_reading(
        draw(st.fixed_dictionaries({}, optional=dict.fromkeys(("abnormal", "pneumonia", "tuberculosis"), _CHANCES))),
        draw(st.sets(st.sampled_from(list(Zone)))),
        strength=draw(st.sampled_from([0.95, 0.95, 0.65, 0.3])),
        reason=draw(st.sampled_from([None] * 6 + ["lateral", "truncated"])),
        image=image,
        **draw(_PATIENTS),
    )
