"""Films and patients for the tests of the rules."""

from lunglens.clinical import FilmFacts, Patient, advise, grade
from lunglens.findings import Call, Outcome

WELL_ADULT = {"age": 40, "breathing_rate": 16, "spo2": 98, "systolic": 125, "diastolic": 80, "heart_rate": 75}
WELL_ADULT |= {"temperature": 37, "confusion": False, "on_oxygen": False, "urea": 5}
WELL_CHILD = {"age": 3, "breathing_rate": 26, "spo2": 98}


def film(*positive, zones=(), call=Call.POSITIVE, uncertain=()):
    calls = dict.fromkeys(("abnormal", "pneumonia", "tuberculosis", "covid19"), Call.NEGATIVE)
    calls |= dict.fromkeys(uncertain, Call.UNCERTAIN)
    if not positive:
        return FilmFacts(Outcome.NO_FINDINGS, calls)
    outcome = Outcome.FINDINGS if call is Call.POSITIVE else Outcome.UNCERTAIN
    return FilmFacts(outcome, calls | dict.fromkeys(("abnormal", *positive), call), zones)


CLEAR, REFUSED, FAILED = film(), FilmFacts(Outcome.NOT_ANALYSED), FilmFacts(Outcome.FAILED)
PNEUMONIA, TUBERCULOSIS, COVID = film("pneumonia"), film("tuberculosis"), film("covid19")
EVERY_FILM = [CLEAR, REFUSED, FAILED, PNEUMONIA, TUBERCULOSIS, COVID, film("abnormal"), film("aspergillosis")]
EVERY_FILM += [film("pneumonia", call=Call.UNCERTAIN), film("abnormal", call=Call.UNCERTAIN), film("effusion")]
EVERY_FILM += [film(name, uncertain=("tuberculosis", "covid19")) for name in ("pneumonia", "abnormal")]


def adult(**changes):
    return Patient(**WELL_ADULT | changes)


def child(**changes):
    return Patient(**WELL_CHILD | changes)


def guidance(patient, facts):
    return advise(patient, facts, grade(patient, facts))
