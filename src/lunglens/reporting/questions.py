"""What a question asks about."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import Any

from lunglens.findings import Finding, display_name
from lunglens.reporting.glossary import glossary
from lunglens.reporting.patient_wording import VITAL_SIGNS


class Topic(StrEnum):
    SUMMARY = auto()
    PRESENCE = auto()
    WHERE = auto()
    EXTENT = auto()
    CERTAINTY = auto()
    WHY = auto()
    SEVERITY = auto()
    NEXT = auto()
    TESTS = auto()
    TREATMENT = auto()
    DOSE = auto()
    PRECAUTIONS = auto()
    REFERRAL = auto()
    PATIENT = auto()
    MISSING = auto()
    LIMITS = auto()
    OTHER_DISEASE = auto()
    ORGANISM = auto()
    NO_BETTER = auto()
    CHANGE = auto()
    OUTLOOK = auto()
    ACTIVITY = auto()
    FOLLOW_UP = auto()
    DIFFERENTIAL = auto()
    OXYGEN = auto()
    MODEL = auto()
    SOURCES = auto()
    GENERAL = auto()
    HELP = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Question:
    """`findings` are those that it names or inherits. `details` are the patient's fields, drugs or a glossary entry.

    `unheeded` holds conditions that the asker mentioned and the rules know nothing of.
    """

    topic: Topic
    findings: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    unheeded: tuple[str, ...] = ()


_ABOUT_A_FINDING = (Topic.PRESENCE, Topic.WHERE, Topic.EXTENT, Topic.CERTAINTY, Topic.WHY)
_FROM_THE_RULES = (Topic.SEVERITY, Topic.NEXT, Topic.TESTS, Topic.TREATMENT, Topic.PRECAUTIONS, Topic.REFERRAL)
_THIS_PATIENT = "he, she, his, her, him, they, their, my, this, here, patient, patient's"
_NEXT_QUESTION = re.compile(r"\?|\band (?=(?:how|where|why|which|who|what (?!about))\b)")
_ASKING = re.compile(r"[.,;:!] *(?:so |but )?(?=(?:wh(?:at|ich|ere|y|en|o)|how|is|are|do|does|can|could|should)\b)")
_DEFINITION = re.compile(
    r"(?:^(?:what's|whats|what is|what are|define|explain|tell me about)(?: exactly| meant by| what)?"
    r"|meaning of|mean by|definition of) (?:an? |the term )?(.+?)(?: score| is| exactly| please)?$"
    r"|what (?:does|do) (?:an? |the )?(.+?)(?: score)? (?:mean|stand for|measure)"
)
_VALUE_AFTER = re.compile(r"(?: [a-z]+){0,4} (?:to|now|at|is|were|are) (\d+(?:[./]\d+)?)")
_MAX_PARTS = 4
_MAX_WORDS = 60
"""Of one question, counted from its end, where the asking is. It bounds the time that the patterns take."""


def understand(text: str, findings: Iterable[str], previous: Question | None = None) -> list[Question]:
    """Each question in the text. One that names no finding, or no topic, takes it from the one before."""
    parts = [part for part in _NEXT_QUESTION.split(text.lower()) if _plain(part)] or [""]
    questions = []
    for part in parts[:_MAX_PARTS]:
        previous = _after_story(part, tuple(findings), previous)
        questions.append(previous)
    return [question for question in dict.fromkeys(questions) if question.topic is not Topic.UNKNOWN] or questions[:1]


@cache
def _cues() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def _pattern(listed: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(filter(None, map(str.strip, listed.split(',')))) or '$^'})\b")


def _has(listed: str, text: str) -> bool:
    return bool(_pattern(listed).search(text))


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[\w']+", text.replace("’", "'"))[-_MAX_WORDS:])


def _respelt(text: str) -> str:
    known = _cues()["spellings"].replace(",", " ").split()

    def respell(word: str) -> str:
        # A word with a prefix, such as "abnormal" or "unreliable", is close to its opposite.
        alike = [one for one in known if one[0] == word[0] and abs(len(one) - len(word)) < 2]
        return next(iter(difflib.get_close_matches(word, alike, n=1, cutoff=0.83)), word) if len(word) > 5 else word

    return " ".join(map(respell, text.split()))


def _after_story(text: str, findings: tuple[str, ...], previous: Question | None) -> Question:
    """In "he has coughed since Monday, what should I do", only the last clause says what is asked."""
    whole = _one(_respelt(_plain(text)), findings, previous)
    *story, asking = map(_plain, _ASKING.split(text))
    if not story or whole.topic is Topic.NO_BETTER:
        return whole
    asked = _one(_respelt(asking), findings, whole)
    if asked.topic in (Topic.UNKNOWN, Topic.SUMMARY):
        return whole
    topics = _cues()["topics"]
    beyond = ",".join([_cues()["unheeded"], topics[Topic.UNKNOWN]["cues"], topics[Topic.OTHER_DISEASE]["cues"]])
    told = _plain(" ".join(story))
    unheeded = (found[0] for found in _pattern(beyond).finditer(told) if found[0] not in (*findings, "eat", "eating"))
    return replace(asked, unheeded=tuple(dict.fromkeys(unheeded)))


def _one(text: str, findings: tuple[str, ...], previous: Question | None) -> Question:
    standard = _cues()["findings"]
    own = {name: re.escape(_plain(display_name(name).lower())) for name in findings if name not in tuple(Finding)}
    named = tuple(name for name, listed in (own | standard).items() if _has(listed, text))
    if entry := _general(text):
        return Question(Topic.GENERAL, named, (entry,))

    # A model's own finding, such as an effusion, must not be taken for a disease that it cannot see.
    rest = _pattern(",".join(own.values())).sub("it", text)
    fields = tuple(name for name, listed in _cues()["fields"].items() if _has(listed, text))
    topic = _cued(rest, fields)
    before, inherited = (previous.topic, previous.findings) if previous else (Topic.UNKNOWN, ())
    if named and topic in (None, Topic.SUMMARY, Topic.LIMITS):
        elliptical = before in _ABOUT_A_FINDING and _has("^and, ^(what|how) about", text)
        return Question(before if elliptical else Topic.PRESENCE, named)
    if before in (Topic.TREATMENT, Topic.DOSE) and _has("^(and |for )?how (long|much|often|many)( for)?$", text):
        return Question(Topic.DOSE, inherited)
    if topic is Topic.WHY and not named and before in _FROM_THE_RULES and len(text.split()) <= 3:
        return Question(Topic.SEVERITY, inherited)
    topic = topic or _hinted(rest)
    about = named or (() if topic is Topic.SUMMARY else inherited)
    if topic is Topic.TREATMENT:
        return Question(topic, about, tuple(found[0] for found in _pattern(_cues()["drugs"]).finditer(text)))
    return Question(topic, about, fields if topic is Topic.PATIENT else ())


def stated_vitals(text: str) -> dict[str, str]:
    """Each vital sign that a number follows within a few words, as in "his sats have dropped to 86"."""
    stated, text = {}, text.lower()
    for name in VITAL_SIGNS:
        for cue in _pattern(_cues()["fields"][name]).finditer(text):
            if value := _VALUE_AFTER.match(text, cue.end()):
                stated[name] = value[1]
    return stated


def _cued(text: str, fields: tuple[str, ...]) -> Topic | None:
    for name, entry in _cues()["topics"].items():
        if _has(entry["cues"], text) or (name == Topic.PATIENT and fields):
            return Topic(name)
    return None


def _hinted(text: str) -> Topic:
    counts = {name: len(_pattern(entry.get("hints", "")).findall(text)) for name, entry in _cues()["topics"].items()}
    best = max(counts, key=counts.__getitem__)
    return Topic(best) if text and counts[best] else Topic.UNKNOWN


def _general(text: str) -> str | None:
    """The glossary entry for a question that is not about this patient."""
    defined = _DEFINITION.search(text)
    term = next(filter(None, defined.groups()), "") if defined else ""
    for key, entry in glossary().items():
        if (term and _has(f"^({entry.term})$", term)) or (_has(entry.asked_as, text) and not _has(_THIS_PATIENT, text)):
            return key
    return None
