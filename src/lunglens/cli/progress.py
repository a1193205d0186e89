"""Progress on stderr while many images are read."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Self

from lunglens.cli.terminal import tally
from lunglens.findings import Outcome

_QUIET_SECONDS = 1.0
_LOG_EVERY_SECONDS = 10.0


class Progress:
    """One line that updates on a terminal, a line now and then in a log, and a tally at the end.

    The images are counted in the background, so that a large archive does not delay the first result.
    """

    def __init__(self, images: Callable[[], Iterable[object]], shown: bool) -> None:
        self._images, self._shown = images, shown
        self._counts: Counter[Outcome] = Counter()
        self._total: int | None = None
        self._counting = False
        self._live, self._width = sys.stderr.isatty(), 0
        self._started = self._logged = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def advance(self, outcome: Outcome) -> None:
        self._counts[outcome] += 1
        now = time.monotonic()
        if not self._shown or now - self._started < _QUIET_SECONDS:
            return
        if not self._counting:
            self._counting = True
            threading.Thread(target=self._count, daemon=True).start()
        if self._live:
            line = self._line(now)
            self._width = len(line)
            print(line, end="\r", file=sys.stderr, flush=True)
        elif now - self._logged >= _LOG_EVERY_SECONDS:
            self._logged = now
            print(self._line(now), file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Make way for other output."""
        if self._width:
            print(" " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0

    def finish(self) -> None:
        self.clear()
        if self._shown:
            print(tally(self._counts), file=sys.stderr)

    def _count(self) -> None:
        self._total = sum(1 for _ in self._images())

    def _line(self, now: float) -> str:
        done = self._counts.total()
        rate = done / (now - self._started)
        if self._total is None:
            return f"Read {done:,} images, {rate:.1f} a second"
        left = timedelta(seconds=round(max(self._total - done, 0) / rate))
        return f"Read {done:,} of {self._total:,} images, {rate:.1f} a second, {left} left"
