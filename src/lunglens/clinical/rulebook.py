"""Loading and checking the rule files. A site replaces them through the folder named in LUNGLENS_RULES."""

import os
import string
import threading
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any

from lunglens.clinical.conditions import Condition, Variables, parse_condition
from lunglens.clinical.fields import FIELDS
from lunglens.clinical.film import FILM_VARIABLES
from lunglens.findings import Call, Finding, LungLensError, Outcome

BUILT_IN = Path(__file__).with_name("rules")
_LOADING = threading.Lock()
FILES = ("sources.toml", "severity.toml", "guidance.toml")
SECTIONS = ("tests", "treatment", "precautions", "considerations")
CHOICES = ("urgency", "specialty", "next_action")
CHECKS = ("primary", "secondary", "unchecked", "own")


class RulesError(LungLensError):
    """A rule file that cannot be used."""


class Level(StrEnum):
    """How ill the patient is. The members run from best to worst: not knowing is worse than knowing it is mild."""

    MILD = "mild"
    UNKNOWN = "unknown"
    MODERATE = "moderate"
    SEVERE = "severe"

    @property
    def rank(self) -> int:
        return list(Level).index(self)


class Urgency(StrEnum):
    """How soon someone must act: at once, today, within days, or in the usual course."""

    EMERGENCY = "emergency"
    URGENT = "urgent"
    SOON = "soon"
    ROUTINE = "routine"


@dataclass(frozen=True)
class Rule:
    """A sentence that applies when its condition holds. With no condition, it always applies."""

    id: str
    when: Condition | None
    text: str
    source: str
    checked: str
    level: Level = Level.MILD
    could_be: Level = Level.MILD
    unwell: bool = True

    def applies(self, variables: Variables) -> bool:
        return self.when is None or bool(self.when.holds(variables))


@dataclass(frozen=True)
class Scale:
    """A score. Each item is a list of bands, of which the first that holds gives its points."""

    id: str
    name: str
    when: Condition
    shown: Condition
    items: tuple[tuple[tuple[Condition, int], ...], ...]
    source: str
    checked: str


@dataclass(frozen=True, eq=False)
class Rulebook:
    """`essentials` are the facts without which an illness is not called mild, each holding when it is missing."""

    notice: str
    sources: Mapping[str, str]
    terms: Mapping[str, Condition]
    scales: tuple[Scale, ...]
    essentials: tuple[Rule, ...]
    severity: tuple[Rule, ...]
    sentences: Mapping[str, str]
    guidance_terms: Mapping[str, Condition]
    guidance: Mapping[str, tuple[Rule, ...]]


_WORDS: dict[str, Collection[str]] = {
    **{finding.value: tuple(Call) for finding in Finding},
    **dict.fromkeys(("level", "could_be"), tuple(Level)),
    **dict.fromkeys(("tuberculosis_test", "covid_test"), ("positive", "negative")),
    "outcome": tuple(Outcome),
    "sex": ("M", "F"),
}
_SENTENCE_SLOTS = {"mild": (), "mild_so_far": ("missing",), "missing": ("missing",), "if_adult": ("level",)}


def rulebook() -> Rulebook:
    """The rules in force, loaded once."""
    # Python 3.11 cannot parse the conditions in two threads at once.
    with _LOADING:
        return _load(os.environ.get("LUNGLENS_RULES", ""))


@cache
def _load(folder: str) -> Rulebook:
    own = {name: Path(folder, name) for name in FILES if folder and Path(folder, name).is_file()}
    if folder and not own:
        raise RulesError(f"LUNGLENS_RULES names {folder}, which holds none of {', '.join(FILES)}.")
    paths = [own.get(name, BUILT_IN / name) for name in FILES]
    with _reading(paths[0]) as data:
        _only(data, ("notice", "sources"))
        notice = str(data["notice"])
        sources = {key: f"{source['title']} ({source['year']})" for key, source in data["sources"].items()}
    parser = _Parser(sources)
    with _reading(paths[1]) as data:
        _only(data, ("terms", "scores", "essentials", "rules", "sentences"))
        terms = parser.terms(data["terms"])
        scales = tuple(parser.scale(key, entry) for key, entry in data["scores"].items())
        essentials = parser.rules(data["essentials"])
        severity = parser.rules(data["rules"], "level", "could_be", "unwell")
        sentences = {key: _template(data["sentences"][key], slots) for key, slots in _SENTENCE_SLOTS.items()}
    parser.names |= {"level", "could_be", "unwell"}
    with _reading(paths[2]) as data:
        _only(data, ("terms", *SECTIONS, *CHOICES))
        guidance_terms = parser.terms(data["terms"])
        guidance = {key: parser.rules(data[key]) for key in (*SECTIONS, *CHOICES)}
        for key in CHOICES:
            if not guidance[key] or guidance[key][-1].when is not None:
                raise ValueError(f"the last entry of {key} must have no condition")
        for rule in guidance["urgency"]:
            Urgency(rule.text)
    return Rulebook(notice, sources, terms, scales, essentials, severity, sentences, guidance_terms, guidance)


@contextmanager
def _reading(path: Path) -> Iterator[dict[str, Any]]:
    try:
        yield tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except KeyError as error:
        raise RulesError(f"{path}: {error} is missing.") from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise RulesError(f"{path}: {error}.") from None


@contextmanager
def _entry(key: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"in {key}, {error} is missing") from None
    except ValueError as error:
        raise ValueError(f"in {key}, {error}") from None


def _only(entry: Mapping[str, Any], keys: Collection[str]) -> None:
    if strays := set(entry) - set(keys):
        raise ValueError(f"{min(strays)!r} is not one of {', '.join(keys)}")


def _template(text: str, slots: Collection[str]) -> str:
    for _, slot, style, conversion in string.Formatter().parse(text):
        if slot is not None and (slot not in slots or style or conversion):
            raise ValueError(f"{{{slot}}} cannot be filled in")
    return text


class _Parser:
    """Reads entries in order, since each may use the names that earlier ones define."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self.sources = sources
        self.names = {*FIELDS, *FILM_VARIABLES, "age_months"} - {"notes"}

    def terms(self, entries: Mapping[str, str]) -> dict[str, Condition]:
        terms = {}
        for key, text in entries.items():
            with _entry(key):
                terms[key] = self._condition(text)
                self._define(key)
        return terms

    def scale(self, key: str, entry: Mapping[str, Any]) -> Scale:
        with _entry(key):
            _only(entry, ("name", "when", "shown", "items", "source", "checked"))
            items = tuple(
                tuple((self._condition(when), int(points)) for when, points in bands.items())
                for bands in entry["items"]
            )
            when = self._condition(entry["when"])
            self._define(key)
            return Scale(key, entry["name"], when, self._condition(entry["shown"]), items, *self._provenance(entry))

    def rules(self, entries: Mapping[str, Mapping[str, Any]], *extra: str) -> tuple[Rule, ...]:
        rules = []
        for key, entry in entries.items():
            with _entry(key):
                _only(entry, ("when", "text", "source", "checked", *extra))
                when = self._condition(entry["when"]) if "when" in entry else None
                text = _template(entry["text"], self.names)
                levels = Level(entry["level"] if extra else "mild"), Level(entry.get("could_be", "mild"))
                rules.append(Rule(key, when, text, *self._provenance(entry), *levels, entry.get("unwell", True)))
        return tuple(rules)

    def _condition(self, text: str) -> Condition:
        return parse_condition(text, self.names, _WORDS)

    def _define(self, name: str) -> None:
        if name in self.names:
            raise ValueError("the name is already taken")
        self.names.add(name)

    def _provenance(self, entry: Mapping[str, Any]) -> tuple[str, str]:
        if "source" not in entry:
            return "", "own"
        if entry["source"] not in self.sources:
            raise ValueError(f"the source {entry['source']!r} is not in sources.toml")
        if entry["checked"] not in CHECKS:
            raise ValueError(f"checked must be one of {', '.join(CHECKS)}")
        return self.sources[entry["source"]], entry["checked"]
