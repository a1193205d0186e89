"""What a sentence may be saying, before its scope is known."""

from enum import Enum, auto
from typing import Any, NamedTuple


class Kind(Enum):
    """Kinds of fact differ in how long they stay true."""

    MEASUREMENT = auto()
    STATE = auto()
    ACUTE_SIGN = auto()
    SYMPTOM = auto()
    LASTING = auto()
    HISTORY = auto()
    IDENTITY = auto()


class Claim(NamedTuple):
    """`value` is None for a number that no patient could have.

    `on_oxygen` goes with an SpO2 that says so, and `is_bound` marks a limit such as "over 30".
    """

    start: int
    end: int
    kind: Kind
    field: str
    value: Any
    on_oxygen: bool | None = None
    is_bound: bool = False
