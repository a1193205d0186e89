"""Readings with chosen findings in chosen places, made by the real rules from a drawn film. No network runs."""

import numpy as np
from PIL import Image

from lunglens.clinical import gather, parse_patient
from lunglens.explain import FilmMaps
from lunglens.findings import Zone
from lunglens.imaging import Header, load
from lunglens.imaging.geometry import Geometry
from lunglens.model import Evidence, Output, Thresholds
from lunglens.reading import ModelIdentity, Reading, Reason
from lunglens.reading.parts import Analysis

GOOD = Evidence(auc=0.93, low=0.89, high=0.96, source="hospital_a", split="test", positives=120, negatives=240)
WEAK = Evidence(auc=0.52, low=0.40, high=0.64, source="hospital_b", split="test", positives=60, negatives=20)
BAND = Thresholds(uncertain=0.2, positive=0.5)
OUTPUTS = {
    "abnormal": Output(thresholds=BAND, evidence=(GOOD,)),
    "pneumonia": Output(thresholds=BAND, evidence=(GOOD,)),
    "tuberculosis": Output(thresholds=BAND, evidence=(GOOD,)),
    "covid19": Output(thresholds=BAND, evidence=(WEAK,)),
}


def lungs(size=56, sides=("right", "left")):
    """Two ellipses from 0.14 to 0.86 of the height. The patient's right is the picture's left."""
    y, x = (np.indices((size, size)) + 0.5) / size
    centres = [{"right": 0.29, "left": 0.71}[side] for side in sides]
    return np.any([((x - centre) / 0.17) ** 2 + ((y - 0.5) / 0.36) ** 2 < 1 for centre in centres], axis=0).astype("f4")


def heat(zones, strength=0.95, size=14):
    """A map with a patch in the middle of each zone."""
    grid = np.full((size, size), 0.002, np.float32)
    y, x = (np.indices((size, size)) + 0.5) / size
    for zone in map(Zone, zones):
        across = {"right": 0.29, "left": 0.71}[zone.side]
        down = {"upper": 0.25, "middle": 0.5, "lower": 0.75}[zone.level]
        grid[(abs(x - across) < 0.12) & (abs(y - down) < 0.08)] = strength
    return grid


def film(shape=(480, 400), zones=()):
    """A drawn chest, as uint8 pixels."""
    square = 190 - 130 * lungs(224) + 110 * lungs(224) * heat(zones, size=224)
    return np.asarray(Image.fromarray(square.astype(np.uint8)).resize(shape[::-1]))


def make_reading(
    probabilities=None,
    zones=("right_lower",),
    *,
    strength=0.95,
    header=None,
    outputs=OUTPUTS,
    reason=None,
    name="film.png",
    shape=(480, 400),
    image=True,
    **patient,
):
    """`make_reading({"pneumonia": 0.9}, ["left_upper"], age=70, spo2=88)`, or `make_reading(reason="lateral")`.

    Unnamed findings are at 0.02, except `abnormal`, which follows the highest. 0.2 to 0.5 is uncertain.
    """
    header = header or Header()
    given = dict(probabilities or {})
    chances = dict.fromkeys(outputs, 0.02) | {"abnormal": max(given.values(), default=0.02)} | given
    maps = {name: heat(zones if chance >= 0.2 else (), strength).astype(np.float16) for name, chance in chances.items()}
    mask = (lungs() * 255).astype(np.uint8)
    scores = {name: float(np.log(chance / (1 - chance))) for name, chance in chances.items()}
    decoded = reason in (None, "lateral", "not_chest", "orientation", "modality")
    return Reading.conclude(
        name,
        header,
        gather(parse_patient(patient), None, header),
        ModelIdentity("drawn", "0" * 64, outputs=outputs),
        analysis=None if reason else Analysis(scores, chances, {}, FilmMaps(Geometry(shape), maps, mask, mask)),
        reason=reason and Reason(reason, "The film could not be used."),
        shape=shape if decoded else None,
        image=load(film(shape, zones if given else ())) if image and decoded else None,
    )
