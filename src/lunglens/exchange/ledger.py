"""What a polled source remembers between runs."""

from collections.abc import Collection
from typing import Protocol


class Ledger(Protocol):
    """A durable set of the things that have been dealt with."""

    def unseen(self, keys: Collection[str]) -> set[str]: ...

    def add(self, keys: Collection[str]) -> None: ...
