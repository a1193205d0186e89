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

# Each key is the terms that its phrases stand for, as `kind` or `kind=value`. A word that ends in * is a regular
# verb, and stands for all its forms.
_MEANINGS = {
    # Words that assert nothing. Those that hint at an earlier film ("still", "remains", "films") or at another
    # source ("test", "doctor") must stay out.
    "": """a, an, the, this, these, that, there, it, its, we, i, our, their, of, in, on, at, for, to, as, by, from,
        within, into, across, over the, regarding, respect to, with respect to, with regard to, according to, based on,
        upon, who, which, either, whether, here, ), also, overall, additionally, addition, furthermore, moreover,
        notably, specifically, finally, therefore, thus, meanwhile, separately, together, taken together, in short,
        in total, altogether, coexisting, coexistent, concurrent, similarly, likewise, importantly, those,
        superimposed, concomitant, underlying, namely, hence, consequently, accordingly, of note,
        in terms of, as regards, submitted, supplied, plain, digital, chest film, network, characteristics, markers,
        hallmarks, manifestations, region of, process, currently, at present, at this time, inside, chest, x ray, xray,
        cxr, film, image, imaging, radiograph, radiography, radiographic, radiological, radiologic, radiographically,
        study, examination, exam, view, projection, current, model, lunglens, computer, automated, ai, system,
        algorithm, software, classifier, tool, evidence, sign, signs, feature, features, finding, findings, indication,
        indications, appearance, appearances, pattern, picture, any, presence, case of, area of, areas of, pulmonary,
        conclusion, summary, impression, had a chest, estimated, predicted, calculated, computed, assigned, associated,
        corresponding, deemed, judged, thought, felt""",
    # These assert nothing either, until they are negated: "no tuberculosis result" is not "no tuberculosis".
    "k": """result, results, screen, screening, reading, report, analysis, review, output, prediction, call, level,
        score, value, category, underwent, obtained, acquired, performed, taken, recorded, documented, provided,
        available, measured, considered, reported, noted to be, interpretation, outcome, verdict, status, known, listed,
        given, figure, rating, classification""",
    # Findings, and signs that stand for them.
    "F=pneumonia": "pneumonia, pneumonic",
    "F=tuberculosis": "tuberculosis, tb, tuberculous",
    "F=covid19": "covid 19, covid19, covid",
    "F=aspergillosis": "aspergillosis",
    "F=abnormal": "abnormal, abnormality, abnormalities",
    "G=pneumonia": """opacity, opacities, opacification, opacified, shadowing, shadow, increased opacity,
        increased density""",
    "G": "changes, lung changes",
    # Verbs, and the cues that make a call.
    "V": """is, are, was, were, be, been, being, has, have, having, does, do, did, can, measure*, estimate*, give*,
        assign*, predict*, calculate*, compute*, put, puts, place*, yield*, carries, carrying, stands at, comes to,
        amounts to, made, lies, lie, lying, sits, locate*, situated, localise*, localize*, appear, appears, seem*,
        look*, include*, comprise*, consider*, judge*, deem*, reports, rates, scores, belongs to, concerns, reads""",
    "Y": """show*, shown, see, sees, seen, present, detect*, detectable, found, find, finds, identified, identifies,
        identify, identifying, identifiable, demonstrate*, reveal*, display*, exhibit*, note*, observe*, appreciated,
        visible, visualised, visualized, evident, apparent, suggest*, suggestion, suggestive, indicate*, indicative,
        represent*, reflect*, favour*, favor*, support*, fit, fits, fitting, fits with, consistent with,
        compatible with, in keeping with, in line with, typical of, characteristic of, attributed to, due to, point to,
        points to, pointing to, points towards, point towards, suspect*, suspicious, suspicion, raise suspicion,
        raises suspicion, raising suspicion, raise the suspicion, raises the suspicion, concerning, raise concern,
        raises concern, raising concern, likely, probable, probably, positive, flag, flags, flagged, picked up,
        picks up, pick up, classifies as, classified as, labels as, labelled as, labeled as, recognise*, recognize*,
        spots, spotted, discern*, discernible, depict*, contain*, manifest*, implies, imply, implying, signal*,
        resemble*, match, matches, matching, in favour of, in favor of, attributable to, corresponds to, correspond to,
        worrisome, likely diagnosis, probable diagnosis, suspected diagnosis, suggested diagnosis, suggests a diagnosis,
        demonstrable, appreciable, noticeable, conclude*, highlight*, marks, most likely, most consistent with, focused,
        focuses, concentrated, centred, centered, has signs, has features, has evidence, has findings, has radiographic,
        with signs, with features, with evidence""",
    "E": """involve*, involvement, affect*, cover*, occupies, occupy, occupying, occupied, extends over, extending over,
        extends across, extent, spans, spanning, takes up, taking up, accounts for, accounting for,
        encompass*, extend over, spread over, makes up, making up, amounting to""",
    "I": "highly, very, strongly, strong",
    "M": "leading, main, principal, dominant, key, chief",
    "N": "no, not, neither, nothing, none, cannot, could not, without, unable, not possible to, absence of",
    "U": "unlikely, negative, improbable, absent, undetected",
    "H": """uncertain, possible, possibly, possibility, potential, potentially, perhaps, may, might, could, doubtful,
        ambiguous, undetermined, conceivable, query, not certain, not clear whether, indeterminate, equivocal,
        inconclusive, borderline, questionable, unclear, unclear if, unsure, unsure about, uncertain about, uncertainty,
        uncertainty about, remains uncertain, remains possible, remains a possibility, remains indeterminate,
        raises the possibility, raise the possibility, raising the possibility, neither confirmed nor excluded,
        neither confirm nor exclude, cannot confirm or exclude""",
    "A": "assess*, assessment, evaluate*, evaluation, check*, examined, part of the assessment, screened, looked for",
    "X": "exclude*, ruled out, rule out, dismissed, discounted",
    "Z": "analyse*, analyze*, read, interpret*, processed",
    "B": "both",
    "f": "frontal",
    "i=PA": "pa, posteroanterior",
    "i=AP": "ap, anteroposterior",
    # Joints.
    ",": "(, —, –, -",
    "w": "with",
    "&": "and, as well as, along with, together with, plus",
    "& P": "and that of",
    "|": "or, nor",
    ";": ";, ., but, while, whereas, however, although, though, yet, by contrast, in contrast",
    ":": ":",
    # Numbers.
    "P": "probability, likelihood, chance, confidence",
    "~": "about, approximately, roughly, around, only, some, just",
    "#=<1": "under 1, less than 1, below 1",
    "#=>99": "over 99, more than 99, above 99",
    "%": "%, percent, per cent",
    "% o": "% of, percent of, per cent of",
    "/": "/",
    # Places. A frontal film does not show lobes, so "lobe" is not among them.
    "r=right": "right",
    "r=left": "left",
    "r=right n": "right sided, right side, right hemithorax",
    "r=left n": "left sided, left side, left hemithorax",
    "r=both n": "bilateral, bilaterally, both lungs, both sides, each lung, each side",
    "r=both l=upper": "both upper",
    "r=both l=middle": "both middle, both mid",
    "r=both l=lower": "both lower",
    "r=both l=lower z": "bibasal, bibasilar, both bases, both lung bases",
    "l=upper": "upper",
    "l=middle": "middle, mid",
    "l=lower": "lower",
    "l=lower z": "base, bases, basal, basilar, lung base, lung bases",
    "z": "zone, zones, part, parts, region, regions, third, thirds, portion, portions",
    "n": "lung, lungs, lung field, lung fields, lung area, lung tissue, total lung, total lung area",
    "a Y": "paid attention, pays attention, paid most attention, pays most attention, attends, attended",
    "a": "attention, heat map, heatmap, attention map, saliency map",
    # Grades of severity and of attention.
    "S": "severity, illness, condition, grade, ill, sick, unwell",
    "K": """graded, graded to be, classed, classified, described, regarded, categorised, categorized, rated, determined,
        established""",
    "g=mild": "mild, mildly",
    "g=moderate": "moderate, moderately",
    "g=severe": "severe, severely",
    "g=unknown": "unknown, not known, ungraded",
    "g=high": "high, highest, strongest",
    "g=low": "low",
    "g=medium": "medium",
    "c=CRB-65": "crb 65, crb65",
    "c=CURB-65": "curb 65, curb65",
    "c=NEWS2": "news2",
    # The patient.
    "p": "patient, person, individual, subject, sex",
    "x=M": "male, he, his, him",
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
    "v=temperature": "temperature, body temperature, temp",
    "v=heart_rate": "heart rate, pulse, pulse rate, hr",
    "v=breathing_rate": "breathing rate, respiratory rate, respiration rate, respirations, breathing, rr",
    "v=spo2": "spo2, oxygen saturation, saturation, saturations, sats, saturating, oxygen level",
    "v=blood_pressure": "blood pressure, bp",
    "u=temperature": "° c, c, degrees, degrees c, degrees celsius",
    "u=heart_rate": "bpm, beats per minute, beats a minute, beats / min",
    "u=breathing_rate": "breaths per minute, breaths a minute, breaths / min",
    "u=heart_rate,breathing_rate": "per minute, a minute, / min",
    "u=blood_pressure": "mmhg, mm hg",
    "b": "on oxygen",
}

_TOKEN = re.compile(r"[0-9]+(?:\.[0-9]+)?|[a-z][a-z0-9]*|\S")
_CONTRACTIONS = (
    (re.compile(r"\bcan't\b"), "cannot"),
    (re.compile(r"n't\b"), " not"),
    (re.compile(r"\b(there|it|he|she)'s\b"), r"\1 is"),
    (re.compile(r"'s\b"), ""),
)
_INNER_HYPHEN = re.compile(r"(?<=[a-z0-9])[-‐](?=[a-z0-9])")
_LONGEST_PHRASE = 4


def words(text: str) -> tuple[str, ...]:
    """Words, numbers and marks, in lower case."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    for contraction, spelt in _CONTRACTIONS:
        plain = contraction.sub(spelt, plain)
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
    phrases: dict[tuple[str, ...], tuple[Term, ...]] = {words(display_name(one)): (Term("F", one),) for one in findings}
    listed = [
        (phrase.strip(), tuple(Term(*term.split("=")) for term in meaning.split()))
        for meaning, phrases_of_meaning in _MEANINGS.items()
        for phrase in phrases_of_meaning.split(",")
    ]
    for verb, terms in listed:
        if verb.endswith("*"):
            stem = verb.removesuffix("*")
            forms = (
                stem,
                stem + ("es" if stem.endswith("s") else "s"),
                *(stem.removesuffix("e") + x for x in ("ed", "ing")),
            )
            phrases |= {(form,): terms for form in forms}
    # A word that is listed as it stands, such as "estimated", outranks the same form of a verb.
    return phrases | {words(phrase): terms for phrase, terms in listed} | {(",",): (Term(","),)}
