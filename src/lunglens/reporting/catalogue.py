"""Wording in another language: a TOML file that maps English templates to their translations."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from lunglens.reporting.errors import ReportError

_FOLDER = Path(__file__).with_name("languages")
_SLOT = re.compile(r"\{(\w+)[^{}]*\}")
_LIST_JOINT = re.compile(r"(, | and |; )")
_LONGEST_PATTERNED = 400
"""Longer text is not a rule's sentence, and matching it against templates with several slots would be slow."""


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Wording that a catalogue lacks stays in English, so a gap never hides a statement."""

    language: str = "en"
    wording: Mapping[str, str] = field(default_factory=dict)
    notice: str = ""
    """Printed on every page, to say how far the translation can be trusted."""
    and_before: Mapping[str, str] = field(default_factory=dict)
    """Other ways to end a list, by how its last item starts: Spanish has "e" for "y" before an "i"."""

    def say(self, template: str, /, **slots: object) -> str:
        """One of the report's own templates, with its slots filled as given."""
        return _SLOT.sub(lambda slot: str(slots[slot[1]]), self.wording.get(template, template))

    def join(self, items: Iterable[str]) -> str:
        """A list as it is written in a sentence."""
        *others, last = list(items) or [""]
        template = next((one for start, one in self.and_before.items() if last.startswith(start)), "{first} and {last}")
        return self.say(template, first=", ".join(others), last=last) if others else last

    def translate(self, text: str) -> str:
        """Finished English from another package, such as a rule's reason, found by its template."""
        if not self.wording:
            return text
        return self._whole(text) or text

    def _whole(self, text: str) -> str | None:
        if text in self.wording:
            return self.wording[text]
        if len(text) <= _LONGEST_PATTERNED:
            for pattern, template in self._patterns:
                if match := pattern.fullmatch(text):
                    values = zip(_SLOT.findall(template), match.groups(), strict=True)
                    return self.say(template, **{name: self.translate_terms(value) for name, value in values})
        return None

    def translate_terms(self, value: str) -> str:
        """A term or a list of terms."""
        if whole := self._whole(value):
            return whole
        parts = _LIST_JOINT.split(value)
        if len(parts) == 1:
            return value
        conjunction = self.say("{first} and {last}", first="", last="")
        return "".join(conjunction if part == " and " else self._whole(part) or part for part in parts)

    @cached_property
    def _patterns(self) -> list[tuple[re.Pattern[str], str]]:
        """Longest wording first."""
        literals = {template: _SLOT.split(template)[::2] for template in self.wording if _SLOT.search(template)}
        patterns = []
        for template in sorted(literals, key=lambda template: -len("".join(literals[template]))):
            # "{low} to {high}" would match any sentence with a "to" in it, unless its slots took only numbers.
            slot = "(.+?)" if len("".join(literals[template]).strip()) > len("and") else r"(\d+)"
            patterns.append((re.compile(slot.join(map(re.escape, literals[template]))), template))
        return patterns


def languages() -> tuple[str, ...]:
    """The codes of the languages that come with LungLens."""
    return ("en", *sorted(path.stem for path in _FOLDER.glob("*.toml")))


def get_catalogue(language: str | Path) -> Catalogue:
    """A language by its code (`es`, `es-MX`), or a site's own catalogue by the path of its file."""
    if str(language).lower().endswith(".toml"):
        return _read(Path(language))
    code = re.split("[-_]", str(language).strip().lower())[0]
    if code not in languages():
        raise ReportError(f"No wording in {str(language)!r}. Choose {', '.join(languages())} or a .toml catalogue.")
    return _shipped(code)


@cache
def _shipped(code: str) -> Catalogue:
    return Catalogue() if code == "en" else _read(_FOLDER / f"{code}.toml")


def _read(path: Path) -> Catalogue:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ReportError(f"The catalogue {path} cannot be read as UTF-8 TOML: {error}") from error
    language, wording = content.get("language"), content.get("wording", False)
    and_before = content.get("and_before", {})
    tables = isinstance(wording, dict) and isinstance(and_before, dict)
    if not isinstance(language, str) or not re.fullmatch("[A-Za-z]{2,3}", language) or not tables:
        raise ReportError(f'The catalogue {path} needs a code, such as language = "fr", and a [wording] table.')
    for english, translated in [*wording.items(), *(("{first} and {last}", one) for one in and_before.values())]:
        if not isinstance(translated, str):
            raise ReportError(f"In {path}, the translation of {english!r} is not text.")
        if translated.strip() and set(_SLOT.findall(english)) != set(_SLOT.findall(translated)):
            raise ReportError(f"In {path}, the translation of {english!r} does not have the same {{slots}}.")
    translated_only = {english: translated for english, translated in wording.items() if translated.strip()}
    return Catalogue(language.lower(), translated_only, str(content.get("notice", "")), and_before)
