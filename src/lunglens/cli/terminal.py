"""A reading as terminal text."""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import typer

from lunglens.findings import Call, LungLensError, Outcome, Zone, display_name

if TYPE_CHECKING:
    from lunglens.explain import Explanation, Localisation
    from lunglens.model import Assessment
    from lunglens.reading import Reading

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LABEL_WIDTH = 12
_MAX_WIDTH = 110
_DISCLAIMER = "LungLens supports a clinician's decision and is not a certified medical device."
# Nothing is green: no result of this program clears a patient.
_COLOURS = {
    "findings": "red",
    "positive": "red",
    "severe": "red",
    "uncertain": "yellow",
    "moderate": "yellow",
    "not_analysed": "magenta",
    "failed": "magenta",
}


def printable(text: str) -> str:
    """File names, tags and notes may hold escape sequences, which would rewrite the screen."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def emit(text: str) -> bool:
    """Print at once. False if nobody is listening any more, as after `| head`."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        plain = text.encode(encoding, "backslashreplace").decode(encoding)
        typer.echo(plain, color=False if os.environ.get("NO_COLOR") else None)
    except OSError as error:
        if not isinstance(error, BrokenPipeError) and error.errno != errno.EINVAL:
            raise LungLensError(f"Cannot write the results: {error.strerror}.") from error
        # Python flushes stdout again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def full(reading: Reading, explanation: Explanation | None = None, written: Sequence[str] = ()) -> str:
    """Everything about one film, on one screen."""
    from lunglens.reading.summary import notes_of

    lines = [f"{printable(reading.file)}: {_styled(reading.outcome)}", ""]
    if reading.reason:
        lines += _entry("Reason", [reading.reason.message])
    else:
        assessments = {**reading.findings, **reading.subtypes}
        width = max(len(display_name(name)) for name in assessments)
        lines += [_finding(reading, name, assessment, width) for name, assessment in assessments.items()]
    severity, guidance = reading.severity, reading.guidance
    scores = [f"{score.name} {score.value}" for score in severity.scores]
    lines += ["", f"  {'Severity':{_LABEL_WIDTH}}{_styled(severity.level)}", *_entry("", severity.reasons)]
    lines += _entry("Scores", [", ".join(scores)] if scores else ())
    if severity.missing and severity.level != "unknown":
        lines += _entry("Not known", [", ".join(severity.missing)])
    lines += _entry("Next", [guidance.next_action])
    lines += _entry("Tests", guidance.tests)
    lines += _entry("Patient", _facts(reading))
    lines += _entry("Conflict", reading.record.conflicts)
    weights = [f"{modality} {weight:.0%}" for modality, weight in reading.modality_weights.items()]
    lines += _entry("Weights", [", ".join(weights)] if weights else ())
    lines += _entry("Explained", _explained(reading, explanation))
    lines += _entry("Note", [*_outside(reading), *notes_of(reading)])
    lines += [f"  {'' if row else 'Wrote':{_LABEL_WIDTH}}{printable(path)}" for row, path in enumerate(written)]
    return "\n".join([*lines, "", *textwrap.wrap(f"{_DISCLAIMER} {printable(guidance.notice)}", _width())])


def brief(reading: Reading, explanation: Explanation | None = None) -> str:
    """One line for a film among many, and below it whatever must not be missed."""
    if reading.reason:
        detail = printable(reading.reason.message)
    else:
        detail = ", ".join(_short_finding(name, reading.findings[name]) for name in reading.flagged)
    level = reading.severity.level
    parts = [_styled(reading.outcome, len(Outcome.NOT_ANALYSED)), printable(reading.file), detail]
    lines = ["  ".join(filter(None, [*parts, "" if level == "unknown" else f"[{_styled(level)}]"]))]
    urgent = [*reading.severity.reasons, reading.guidance.next_action] if reading.severity.unwell else []
    remarks = [*urgent, *reading.record.conflicts, *_explained(reading, explanation), *reading.notes]
    return "\n".join([*lines, *_entry("", [*remarks, *_outside(reading)])])


def tally(counts: Mapping[Outcome, int]) -> str:
    from lunglens.reading.wording import NOT_EXCLUDED

    parts = ", ".join(f"{counts[outcome]:,} {_words(outcome)}" for outcome in Outcome if counts.get(outcome))
    total = sum(counts.values())
    line = f"{total:,} image{'s' * (total != 1)}" + (f": {parts}." if parts else ".")
    return f"{line}\nWhere there are no findings: {NOT_EXCLUDED}" if counts.get(Outcome.NO_FINDINGS) else line


def _finding(reading: Reading, name: str, assessment: Assessment, width: int) -> str:
    label = printable(display_name(name))
    remarks = [_place(reading.localisation(name))] if name in reading.flagged else []
    remarks += [printable(assessment.note)] if assessment.note else []
    call = _styled(assessment.call, len(Call.NOT_ASSESSED))
    start = f"  {label[0].upper() + label[1:]:{width}}  {_percent(assessment.probability):>4}  "
    line, indent = start + call, len(start) + len(Call.NOT_ASSESSED) + 2
    wrapped = textwrap.wrap(" ".join(remarks), max(_width() - indent, 30), break_on_hyphens=False)
    return f"{line}  " + f"\n{'':{indent}}".join(wrapped) if wrapped else line.rstrip()


def _short_finding(name: str, assessment: Assessment) -> str:
    doubt = " (uncertain)" if assessment.call is Call.UNCERTAIN else ""
    return f"{printable(display_name(name))} {_percent(assessment.probability)}{doubt}"


def _percent(probability: float | None) -> str:
    from lunglens.reading.wording import whole_percent

    return "" if probability is None else f"{whole_percent(probability)}%"


def _place(place: Localisation) -> str:
    if not place.involved:
        return "Not placed in the lungs."
    sides = []
    for side in ("right", "left"):
        if levels := [zone.level for zone in Zone if zone in place.involved and zone.side == side]:
            sides.append(f"{side} {', '.join(levels)}")
    zones = "; ".join(sides)
    if place.faint:
        return f"Faint, most in the {zones} zone."
    return f"{zones.capitalize()} ({_percent(place.extent)} of lung)."


def _facts(reading: Reading) -> list[str]:
    """A line for each source, and one for each phrase of the notes."""
    groups: dict[str, list[str]] = {}
    for fact in reading.record.facts:
        origin = f'notes: "{fact.phrase}"' if fact.phrase else fact.source
        groups.setdefault(origin, []).append(f"{fact.label}{':' * isinstance(fact.value, bool | tuple)} {fact.text}")
    return [f"{', '.join(facts)} ({origin})" for origin, facts in groups.items()]


def _explained(reading: Reading, explanation: Explanation | None) -> list[str]:
    if explanation is None:
        return []
    subject = f"{explanation.method} of {display_name(explanation.finding)}"
    if explanation.finding not in reading.flagged:
        return [f"{subject}: the finding is negative, so it has no place."]
    return [f"{subject}: {_place(reading.localisation(explanation))}"]


def _outside(reading: Reading) -> list[str]:
    """An uncertain call beside a stronger one decides little, and a warning on most films would be ignored."""
    main = [n for n in reading.flagged if n == reading.leading_finding or reading.findings[n].call is Call.POSITIVE]
    names = [display_name(name) for name in main if reading.localisation(name).outside_lungs]
    return [f"Attention for {' and '.join(names)} lies mostly outside the lungs. Check the overlay."] if names else []


def _entry(label: str, texts: Iterable[str]) -> list[str]:
    width = _width() - _LABEL_WIDTH - 2
    lines = [line for text in texts for line in textwrap.wrap(printable(text), width, break_on_hyphens=False)]
    return [f"  {'' if row else label:{_LABEL_WIDTH}}{line}" for row, line in enumerate(lines)]


def _width() -> int:
    return max(min(shutil.get_terminal_size().columns - 1, _MAX_WIDTH), 50)


def _styled(value: str, width: int = 0) -> str:
    colour = _COLOURS.get(value)
    text = typer.style(_words(value), fg=colour, bold=True) if colour else _words(value)
    return text + " " * (width - len(value))


def _words(value: str) -> str:
    return value.replace("_", " ")
