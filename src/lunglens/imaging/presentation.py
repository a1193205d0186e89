"""How a DICOM object asks to be shown."""

import numpy as np

from lunglens.imaging.errors import ImageError
from lunglens.imaging.raster import LUMA
from lunglens.imaging.tags import Tags
from lunglens.imaging.tone import Table, Tone, Values, Window


def tone_from(tags: Tags, stored: Values) -> Tone:
    colour = tags.text("PhotometricInterpretation")
    if colour == "PALETTE COLOR":
        return Tone(stored, modality=_palette(tags))
    if tags.word("SamplesPerPixel", 1) > 1:
        return Tone(stored)

    signed = bool(tags.word("PixelRepresentation", 0))
    slope, intercept = tags.number("RescaleSlope", 1) or 1, tags.number("RescaleIntercept", 0)
    modality = _first_table(tags, "ModalityLUTSequence", signed)
    negative = modality is None and bool(stored.min() * slope + intercept < 0)
    views = _first_table(tags, "VOILUTSequence", negative), _window(tags)
    padding = np.concatenate([tags.words("PixelPaddingValue")[:1], tags.words("PixelPaddingRangeLimit")[:1]])
    padding = padding.astype(np.int16 if signed else np.uint16)
    return Tone(
        stored,
        padding=(float(padding.min()), float(padding.max())) if len(padding) else None,
        slope=slope,
        intercept=intercept,
        modality=modality,
        views=tuple(view for view in views if view),
        # The two say the same thing, so together they still make one inversion.
        inverted=colour == "MONOCHROME1" or tags.text("PresentationLUTShape") == "INVERSE",
    )


def _window(tags: Tags) -> Window | None:
    centres, widths = tags.numbers("WindowCenter"), tags.numbers("WindowWidth")
    return Window(centres[0], widths[0], tags.text("VOILUTFunction") or "LINEAR") if centres and widths else None


def _first_table(tags: Tags, sequence: str, signed: bool) -> Table | None:
    item = tags.first_item(sequence)
    return _table(item.words("LUTDescriptor"), item.words("LUTData"), signed) if item else None


def _table(descriptor: np.ndarray, entries: np.ndarray, signed: bool) -> Table | None:
    if len(descriptor) != 3 or len(entries) < 2:
        return None
    count = int(descriptor[0]) or 65536
    if descriptor[2] <= 8 and len(entries) == (count + 1) // 2:
        entries = entries.astype("<u2").view(np.uint8)
    return Table(int(descriptor.astype(np.int16 if signed else np.uint16)[1]), entries[:count])


def _palette(tags: Tags) -> Table:
    descriptor = tags.words("RedPaletteColorLookupTableDescriptor")
    colours = (tags.words(f"{colour}PaletteColorLookupTableData") for colour in ("Red", "Green", "Blue"))
    tables = [table for entries in colours if (table := _table(descriptor, entries, signed=False))]
    if len(tables) < 3:
        raise ImageError("unsupported", "The colour palette is missing or segmented. Export the image in grey.")
    brightness = np.stack([table.entries for table in tables], axis=1) @ LUMA
    return Table(tables[0].first, np.rint(brightness).astype(np.uint16))
