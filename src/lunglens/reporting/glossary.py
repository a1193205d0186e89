"""Short answers to general questions, from glossary.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    """`term` is the pattern of X in "What is X?", and `asked_as` that of any other question that it answers."""

    answer: str
    term: str = ""
    asked_as: str = ""


@cache
def glossary() -> Mapping[str, Entry]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {key: Entry(**entry) for key, entry in entries.items()}
