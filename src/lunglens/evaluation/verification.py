"""Whether the films that got a laboratory result can stand for all of a site's films.

Clinics test the patients whom the model flags. A threshold fitted to those alone never meets the cases that the model
misses, so it looks sensitive and is not.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MIN_PATIENTS = 30
"""With the finding, and again without it."""

MIN_UNFLAGGED_SHARE = 0.1

FLAGGED, FLAGGED_OTHERWISE, CLEARED = range(3)
"""What the model said of a film: this finding, only another one, or nothing. A site may test each at its own rate."""


@dataclass(frozen=True)
class Verification:
    """The number of films, and of tested films, in each of the three strata."""

    films: NDArray[np.intp]
    tested: NDArray[np.intp]

    @classmethod
    def of(cls, strata: NDArray[np.intp], tested: NDArray[np.bool_]) -> "Verification":
        return cls(np.bincount(strata, minlength=3), np.bincount(strata[tested], minlength=3))

    @property
    def weights(self) -> NDArray[np.float64]:
        """How many films each tested one stands for, relative to the best-tested stratum."""
        weights = self.films / np.maximum(self.tested, 1)
        return np.asarray(weights / weights[self.tested > 0].min())

    def shortfall(self, positives: NDArray[np.intp], sensitivity: float, all_tested: bool) -> str | None:
        """Why this sample cannot show the `sensitivity`, and what would. `positives` are counted by stratum."""
        tested, unflagged = int(self.tested.sum()), int(self.tested[1:].sum())
        untested = int(self.films[1:].sum()) - unflagged
        vouched = all_tested or (untested > 0 and unflagged >= MIN_PATIENTS)
        if unflagged < MIN_UNFLAGGED_SHARE * tested and not vouched:
            wanted = max(MIN_PATIENTS, math.ceil(tested * MIN_UNFLAGGED_SHARE / (1 - MIN_UNFLAGGED_SHARE)))
            return (
                f"nearly only flagged films were tested ({tested - unflagged} of {tested}), which hides the cases that "
                f"the model misses. Test at least {wanted} unflagged patients chosen at random, and keep the untested "
                "films in the table with blank labels. If patients were tested whatever the model said, pass "
                "--all-tested."
            )
        # One missed case among the least-tested films must not be enough to break the promise.
        odds = (1 - sensitivity) / sensitivity
        if self.weights.max() <= max(odds * float(positives @ self.weights), 1) + 1e-9:
            return None
        # The number asked for rests on the cases in hand, so that it is enough whatever the new tests show.
        heaviest = odds * int(positives.sum())
        stratum = int(self.weights.argmax())
        wanted = math.ceil(max(int(self.tested[stratum]), 1) * self.weights[stratum] / max(heaviest, 1))
        kind = ("flagged films", "films flagged only for another finding", "unflagged films")[stratum]
        return (
            f"only {self.tested[stratum]} of {self.films[stratum]} {kind} were tested, too few to count the cases "
            f"among them. For a sensitivity of {sensitivity * 100:g}%, test at least {wanted}, chosen at random."
        )


def patients_needed(sensitivity: float) -> int:
    """With fewer cases, even the lowest score among them would be expected to miss the `sensitivity`."""
    return max(MIN_PATIENTS, math.ceil(sensitivity / (1 - sensitivity) - 1e-9))


def repeats(weights: NDArray[np.float64]) -> NDArray[np.intp]:
    """Whole numbers of copies whose running total follows that of the weights."""
    return np.diff(np.floor(np.cumsum(weights) + 0.5), prepend=0).astype(np.intp)
