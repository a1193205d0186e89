"""The overlay as a Secondary Capture image, which every viewer can show."""

import textwrap
import unicodedata
from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset

from lunglens.exchange.instance import Reference, Subject, item, new_instance, orientation
from lunglens.exchange.wording import notice
from lunglens.explain.overlay import draw_film
from lunglens.reporting import Status

MAX_SIDE = 1024

_MIN_WIDTH = 480
_LETTERS_PER_LINE = 76
_MAX_LETTERS = 400
_SEE_REPORT = "See the PDF report."
_PAPER, _HEADLINE, _INK = (24, 24, 24), (255, 255, 255), (215, 215, 215)


def draw_capture(subject: Subject) -> tuple[Image.Image, tuple[int, int]]:
    """The film with the result in words beneath it, and the rows and columns that the film takes."""
    reading = subject.reading
    if reading.radiograph is None:
        film = Image.new("RGB", (_MIN_WIDTH, 0))
    elif subject.report.status is Status.RETRACTED:
        film = draw_film(reading.radiograph, MAX_SIDE)
    else:
        film = reading.overlay(max_side=MAX_SIDE, caption=True)
    if film.width < _MIN_WIDTH:
        film = film.resize((_MIN_WIDTH, min(round(film.height * _MIN_WIDTH / film.width), 2 * MAX_SIDE)))
    banner = _banner(tuple(notice(reading, subject.report)), film.width)
    picture = Image.new("RGB", (film.width, film.height + banner.height))
    picture.paste(film)
    picture.paste(banner, (0, film.height))
    return picture, (film.height, film.width)


def secondary_capture(subject: Subject, picture: Image.Image, image: Reference | None) -> Dataset:
    dataset = new_instance(subject, "sc")
    dataset.update(
        item(
            ImageType=["DERIVED", "SECONDARY"],
            ConversionType="WSD",
            BurnedInAnnotation="YES",
            PatientOrientation=orientation(subject),
            SamplesPerPixel=3,
            PhotometricInterpretation="RGB",
            PlanarConfiguration=0,
            Rows=picture.height,
            Columns=picture.width,
            BitsAllocated=8,
            BitsStored=8,
            HighBit=7,
            PixelRepresentation=0,
        )
    )
    if subject.reading.analysed:
        dataset.BodyPartExamined = "CHEST"
    else:
        dataset.Laterality = ""
    if image:
        dataset.SourceImageSequence = [image.item()]
    pixels = picture.tobytes()
    dataset.add_new("PixelData", "OB", pixels + bytes(len(pixels) % 2))
    return dataset


@lru_cache(maxsize=16)
def _banner(sentences: tuple[str, ...], width: int) -> Image.Image:
    size = width // 40
    font, pitch = ImageFont.load_default(size), round(1.35 * size)
    lines = [
        (line, _INK if number else _HEADLINE)
        for number, sentence in enumerate(sentences)
        for line in textwrap.wrap(_printable(sentence), _LETTERS_PER_LINE)
    ]
    banner = Image.new("RGB", (width, pitch * len(lines) + size), _PAPER)
    draw = ImageDraw.Draw(banner)
    for number, (line, colour) in enumerate(lines):
        draw.text((size // 2, size // 2 + number * pitch), line, colour, font)
    return banner


def _printable(sentence: str) -> str:
    """Pillow's own font has no letters beyond ASCII. The report and the PDF carry the exact words."""
    plain = "".join(x for x in unicodedata.normalize("NFKD", sentence) if not unicodedata.combining(x))
    if any(letter.isalpha() and not letter.isascii() for letter in plain):
        return _SEE_REPORT
    return textwrap.shorten(plain.encode("ascii", "replace").decode(), _MAX_LETTERS, placeholder=f" ... {_SEE_REPORT}")
