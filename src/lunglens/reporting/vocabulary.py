"""The only words that a generated sentence may use, and what each one means.

A phrase becomes one or more terms. A term's kind is one character, so a sentence's kinds spell a short string that
`claims` matches against the shapes that it understands.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from lunglens.findings import display_name


class Term(NamedTuple):
    kind: str
    value: str = ""


UNKNOWN = "?"

# Each key is the terms that its phrases stand for, as `kind` or `kind=value`.
_MEANINGS = {
    # Words that assert nothing. Those that hint at an earlier film ("still", "remains", "films") must stay out.
    "": """a, an, the, this, these, that, there, it, of, in, on, at, for, to, as, by, within, also, overall, chest,
        x ray, xray, film, image, radiograph, radiographic, radiological, radiographically, study, model, lunglens,
        computer, reading, analysis, evidence, sign, signs, feature, features, finding, findings, appearance,
        appearances, pattern, result, results, screen, any, presence, pulmonary, conclusion, summary, impression,
        level, score, had a chest, underwent, recorded, measured, estimated, )""",
    # Findings, and signs that stand for them.
    "F=pneumonia": "pneumonia",
    "F=tuberculosis": "tuberculosis, tb",
    "F=covid19": "covid 19, covid19, covid",
    "F=aspergillosis": "aspergillosis",
    "F=abnormal": "abnormal, abnormality, abnormalities",
    "G=pneumonia": "opacity, opacities, opacification, shadowing",
    "G": "changes",
    # Verbs, and the cues that make a call.
    "V": """is, are, was, were, be, been, has, have, does, do, did, can, are both, were both, measures, estimates,
        gives, stands at, made, lies, located, situated""",
    "Y": """shows, show, shown, showed, showing, seen, present, detected, detects, detect, found, finds, find,
        identified, identifies, identify, demonstrated, demonstrates, demonstrate, reveals, revealed, noted, observed,
        visible, evident, apparent, suggests, suggest, suggested, suggesting, suggestive, indicates, indicate,
        indicating, indicative, consistent with, compatible with, in keeping with, points to, suspected, suspicious,
        likely, probable, positive, flagged, flags""",
    "Y P": "high probability, high likelihood",
    "E": """involves, involve, involved, involving, involvement, affects, affect, affected, affecting, covers, cover,
        covering, occupies, occupy, occupying, extends over, extent""",
    "N": "no, not, neither, nothing, cannot, could not, without",
    "U": "unlikely, negative, improbable",
    "H": """uncertain, possible, possibly, possibility, may, might, could, indeterminate, equivocal, inconclusive,
        borderline, remains uncertain, remains possible, neither confirmed nor excluded""",
    "A": "assessed, assess, assessment, evaluated, evaluate, evaluation",
    "X": "excluded, exclude, ruled out, rule out",
    "Z": "analysed, analyzed, analyse, analyze",
    "f": "frontal",
    "i=PA": "pa, posteroanterior",
    "i=AP": "ap, anteroposterior",
    # Joints.
    ",": "(",
    "w": "with",
    "&": "and, as well as",
    "|": "or, nor",
    ";": ";, ., but, while, whereas, however, although",
    ":": ":",
    # Numbers.
    "P": "probability, likelihood, chance",
    "~": "about, approximately, roughly, around, only, some",
    "#=<1": "under 1, less than 1, below 1",
    "#=>99": "over 99, more than 99, above 99",
    "%": "%, percent, per cent",
    "% o": "% of, percent of, per cent of",
    "/": "/",
    # Places. A frontal film does not show lobes, so "lobe" is not among them.
    "r=right": "right",
    "r=left": "left",
    "r=right n": "right sided, right side",
    "r=left n": "left sided, left side",
    "r=both n": "bilateral, bilaterally, both lungs, both sides",
    "r=both l=upper": "both upper",
    "r=both l=middle": "both middle, both mid",
    "r=both l=lower": "both lower",
    "r=both l=lower z": "bibasal, bibasilar, both bases, both lung bases",
    "l=upper": "upper",
    "l=middle": "middle, mid",
    "l=lower": "lower",
    "l=lower z": "base, basal, lung base",
    "z": "zone, zones, part, parts, region, regions, third, thirds",
    "n": "lung, lungs, lung field, lung fields, lung area",
    "a": "attention, heat map, heatmap",
    "a Y": "heat map highlights, heatmap highlights, heat map marks",
    # Grades of severity and of attention.
    "S": "severity, illness, condition, patient's condition, patient's illness, grade, ill, unwell",
    "K": "graded, classed, classified, rated, determined",
    "g=mild": "mild, mildly",
    "g=moderate": "moderate, moderately",
    "g=severe": "severe, severely",
    "g=unknown": "unknown",
    "g=high": "high",
    "g=low": "low",
    "g=medium": "medium",
    "c=CRB-65": "crb 65, crb65",
    "c=CURB-65": "curb 65, curb65",
    "c=NEWS2": "news2",
    # The patient.
    "p": "patient, patient's",
    "x=M": "male, he, his",
    "x=F": "female, she, her",
    "x=M y=adult": "man, gentleman",
    "x=F y=adult": "woman, lady",
    "x=M y=child": "boy",
    "x=F y=child": "girl",
    "y=adult": "adult",
    "y=child": "child",
    "y=infant": "infant, baby",
    "d": "aged, age",
    "t=year": "year, years",
    "t=month": "month, months",
    "t=week": "week, weeks",
    "t=day": "day, days",
    "O": "old, of age",
    "W": "vital signs, vitals, observations",
    "v=temperature": "temperature, body temperature",
    "v=heart_rate": "heart rate, pulse, pulse rate",
    "v=breathing_rate": "breathing rate, respiratory rate",
    "v=spo2": "spo2, oxygen saturation, saturation",
    "v=blood_pressure": "blood pressure, bp",
    "u=temperature": "° c, c, degrees, degrees c, degrees celsius",
    "u=heart_rate": "bpm, beats per minute, beats a minute",
    "u=breathing_rate": "breaths per minute, breaths a minute",
    "u=heart_rate,breathing_rate": "per minute, a minute, / min",
    "u=blood_pressure": "mmhg, mm hg",
    "b": "on oxygen",
}

_TOKEN = re.compile(r"[0-9]+(?:\.[0-9]+)?|[a-z][a-z0-9]*(?:'s)?|\S")
_INNER_HYPHEN = re.compile(r"(?<=[a-z0-9])[-‐](?=[a-z0-9])")
_LONGEST_PHRASE = 4


def words(text: str) -> tuple[str, ...]:
    """Words, numbers and marks, in lower case."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    return tuple(_TOKEN.findall(_INNER_HYPHEN.sub(" ", plain)))


def to_terms(sentence: str, findings: Iterable[str]) -> list[Term]:
    """The longest phrase wins at each place. `findings` adds the names of a model's own findings."""
    phrases, tokens = _phrases(tuple(findings)), words(sentence)
    terms: list[Term] = []
    start = 0
    while start < len(tokens):
        candidates = (tokens[start : start + length] for length in range(_LONGEST_PHRASE, 0, -1))
        if phrase := next((candidate for candidate in candidates if candidate in phrases), None):
            terms += phrases[phrase]
        else:
            terms.append(Term("#" if tokens[start][0] in "0123456789" else UNKNOWN, tokens[start]))
        start += len(phrase) if phrase else 1
    return terms


@lru_cache(maxsize=8)
def _phrases(findings: tuple[str, ...]) -> Mapping[tuple[str, ...], tuple[Term, ...]]:
    phrases = {words(display_name(finding)): (Term("F", finding),) for finding in findings}
    shared = {
        words(phrase): tuple(Term(*term.split("=")) for term in meaning.split())
        for meaning, listed in _MEANINGS.items()
        for phrase in listed.split(",")
    }
    return {**phrases, **shared, (",",): (Term(","),)}
