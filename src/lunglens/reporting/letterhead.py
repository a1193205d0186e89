"""What stands above a report's prose: who the patient is, the table of calls and the picture."""

from collections.abc import Mapping

from lunglens.reading import Reading
from lunglens.reporting.catalogue import Catalogue
from lunglens.reporting.document import Picture
from lunglens.reporting.film_wording import FilmWording
from lunglens.reporting.phrases import capitalised, percent

_PICTURE_SIDE = 640
"""Over 200 dots an inch at the size that the PDF prints it."""
_LONGEST_DETAIL = 300


def identity(reading: Reading, words: Catalogue, extra: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    header = reading.header
    lines = {
        words.say("Patient"): header.patient_name and _spoken_name(header.patient_name),
        words.say("Patient ID"): header.patient_id,
        words.say("Born"): header.birth_date,
        words.say("Study date"): header.study_date,
        words.say("Accession"): header.accession,
        # Folders say more about the computer than about the patient.
        words.say("Image"): reading.file.replace("\\", "/").rpartition("/")[2],
    }
    lines |= {words.translate(label): value for label, value in extra.items()}
    return tuple((label, _shortened(value)) for label, value in lines.items() if value)


def _shortened(value: str) -> str:
    return value if len(value) <= _LONGEST_DETAIL else value[:_LONGEST_DETAIL] + "…"


def _spoken_name(name: str) -> str:
    """DICOM's `Family^Given^Middle`, once for each script in which the name is written."""
    forms = []
    for form in name.split("="):
        family, *others = form.split("^")
        forms.append(", ".join(filter(None, [family.strip(), " ".join(filter(None, others)).strip()])))
    return " / ".join(filter(None, forms))


def findings_table(reading: Reading, words: Catalogue) -> tuple[tuple[str, ...], ...]:
    if not reading.analysed:
        return ()
    film = FilmWording(reading, words)
    rows = [(words.say("Finding"), words.say("Call"), words.say("Probability"))]
    for name, finding in reading.findings.items():
        call = film.call_name(finding.call)
        # Capitals, where a screen would use colour, survive a black-and-white printer.
        call = call.upper() if finding.call.flagged else call
        call = words.say("{call} (clinician)", call=call) if name in reading.overruled else call
        chance = "–" if finding.probability is None else percent(finding.probability, words)
        rows.append((capitalised(film.name(name)), call, chance))
    return tuple(rows)


def picture_of(reading: Reading, words: Catalogue) -> Picture | None:
    if reading.image is None:
        return None
    film = FilmWording(reading, words)
    finding = next((name for name in reading.flagged if film.location(name)), None)
    if finding is not None:
        caption = words.say("The model's attention for {finding}. Not for diagnosis.", finding=film.name(finding))
    elif reading.analysed:
        caption = words.say("The film, reduced. Not for diagnosis.")
    else:
        caption = words.say("This image was not analysed.")
    return Picture(lambda monochrome: reading.overlay(finding, _PICTURE_SIDE, monochrome), caption)
