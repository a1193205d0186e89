"""The audit's tables, for the terminal and the page."""

from collections.abc import Iterable, Sequence

from lunglens.datasets.audit.results import Share
from lunglens.datasets.sheet import Sheet
from lunglens.datasets.shortcuts import Shortcut
from lunglens.findings import display_name

_MAX_ROWS = 30


def baselines(shortcuts: Iterable[Shortcut]) -> Sheet:
    cells = {
        (shortcut.finding, shortcut.kind): f"{shortcut.auc:.2f} ({shortcut.accuracy:.0%})" for shortcut in shortcuts
    }
    findings, kinds = (list(dict.fromkeys(key[part] for key in cells)) for part in (0, 1))
    return Sheet(
        "Shortcut baselines",
        ["finding", *(kind.replace("_", " ") for kind in kinds)],
        [[display_name(name), *(cells.get((name, kind), "-") for kind in kinds)] for name in findings],
        "AUC (accuracy) of a linear model, in five folds by patient. Chance is AUC 0.5; a network must beat these.",
    )


def composition(shares: Sequence[Share], attribute: str) -> Sheet:
    """For each value of the attribute, how many of the images that are labelled for a finding have it."""
    chosen = [share for share in shares if share.attribute == attribute]
    findings = list(chosen[0].labels) if chosen and attribute != "class" else []

    def cells(share: Share) -> list[str]:
        counts = [share.labels[finding] for finding in findings]
        labels = [f"{ill:,} of {ill + well:,}" if ill + well else "-" for ill, well in counts]
        return [share.value, f"{share.images:,}", f"{share.patients:,}", *labels]

    return Sheet(
        f"By {attribute}",
        [attribute, "images", "patients", *map(display_name, findings)],
        [cells(share) for share in chosen[:_MAX_ROWS]],
        f"And {len(chosen) - _MAX_ROWS:,} more." if len(chosen) > _MAX_ROWS else "",
    )
