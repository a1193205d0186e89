"""Whether a film may be read, and what a reader should know about how it was."""

from lunglens.explain import FilmMaps
from lunglens.imaging import Header
from lunglens.reading import wording
from lunglens.reading.parts import Reason

# Fluoroscopy rooms, scanners and cameras all give chest films, so only modalities that never do are listed.
_OTHER_MODALITIES = frozenset({"CT", "MR", "US", "PT", "NM", "MG", "IO", "PX", "ES", "SM", "OP", "OCT", "BMD", "ECG"})
_CHEST_WORDS = ("CHEST", "THORA", "TORA", "TÓRA", "LUNG", "PULM", "POUMON", "RIB", "HEART", "CXR", "胸")


def refusal_by_tags(header: Header) -> Reason | None:
    """The body part is often left at a console's default, so that tag alone refuses nothing."""
    if (modality := (header.modality or "").upper()) in _OTHER_MODALITIES:
        return Reason("modality", wording.WRONG_MODALITY.format(modality=modality))
    return Reason("lateral", wording.LATERAL_TAG) if header.lateral else None


def refusal_by_pixels(code: str | None) -> Reason | None:
    return Reason(code, wording.REFUSALS[code]) if code else None


def film_notes(header: Header, maps: FilmMaps) -> tuple[str, ...]:
    """Notes on a film that was read."""
    notes = []
    if maps.geometry.inverted:
        notes.append(wording.NEGATIVE_FILM)
    if maps.geometry.turns:
        notes.append(wording.TURNED_FILM.format(degrees=90 * maps.geometry.turns))
    if header.body_part and not any(word in header.body_part.upper() for word in _CHEST_WORDS):
        notes.append(wording.ODD_BODY_PART)
    if maps.fields.mirrored:
        notes.append(wording.SHRUNKEN_LUNG[maps.fields.mirrored])
    return tuple(notes)
