"""Films as they arrive from less careful hands, and pictures that are no films at all."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

Alteration = Callable[[Image.Image, np.random.Generator], Image.Image]

_MARKS = ("L", "R", "PORTABLE", "AP ERECT", "PA", "SUPINE", "110 kV 2.5 mAs", "DISTRICT HOSPITAL", "03/11 14:20")
_WORDS = "the patient was seen in clinic with cough and fever for three days result date total name signed".split()  # noqa: SIM905


def lettering(film: Image.Image, random: np.random.Generator) -> Image.Image:
    marked, font = film.copy(), ImageFont.load_default(round(min(film.size) * random.uniform(0.04, 0.07)))
    corners = {"lt": (0.03, 0.03), "rt": (0.97, 0.03), "lb": (0.03, 0.97), "rb": (0.97, 0.97)}
    for anchor in random.permutation(list(corners))[:3]:
        place = np.multiply(corners[anchor], film.size).tolist()
        ImageDraw.Draw(marked).text(place, str(random.choice(_MARKS)), 255, font, anchor=str(anchor))
    return marked


def border(film: Image.Image, random: np.random.Generator) -> Image.Image:
    widths = (random.uniform(0.02, 0.15, 4) * (film.size * 2)).astype(int)
    return ImageOps.expand(film, tuple(widths.tolist()), int(random.choice([0, 255])))


def jpeg(film: Image.Image, random: np.random.Generator, quality: int = 50) -> Image.Image:
    buffer = io.BytesIO()
    film.save(buffer, "JPEG", quality=quality)
    return Image.open(buffer)


def gamma(film: Image.Image, random: np.random.Generator) -> Image.Image:
    power = random.choice([0.6, 1.6])
    return film.point([round(255 * (level / 255) ** power) for level in range(256)])


def phone_photo(film: Image.Image, random: np.random.Generator) -> Image.Image:
    """Skewed on a dark surround, with uneven light, glare, a blue cast, blur, noise and compression."""
    width, height = film.size
    corners = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])
    quad = (corners + (2 * corners - 1) * random.uniform(0, 0.1, (4, 2))) * film.size
    size = round(width * 1.5), round(height * 1.5)
    skewed = film.transform(size, Image.Transform.QUAD, quad.ravel().tolist(), Image.Resampling.BICUBIC, fillcolor=25)
    grey = np.asarray(skewed.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.2)))) / 255
    y, x = np.indices(grey.shape) / np.reshape(grey.shape, (2, 1, 1))
    light = 0.85 + random.uniform(-0.25, 0.25) * (x - 0.5) + random.uniform(-0.25, 0.25) * (y - 0.5)
    glare = random.uniform(0.05, 0.2) * np.exp(-((x - random.random()) ** 2 + (y - random.random()) ** 2) / 0.06)
    lit = 0.05 + grey ** random.uniform(0.8, 1.3) * light + glare
    colour = lit[..., None] * (0.88, 0.96, 1.04) + random.normal(0, 0.015, (*grey.shape, 3))
    return jpeg(Image.fromarray((colour.clip(0, 1) * 255).astype(np.uint8)), random, 75)


def consolidation(film: Image.Image, lungs: NDArray[np.bool_], side: int, upper: bool) -> Image.Image:
    """Half of the lung at the picture's left (0) or right (1) loses most of its air. Training paints in another way."""
    rows, columns = np.indices(lungs.shape)
    half = lungs & ((columns > columns[lungs].mean()) == side)
    half &= (rows < np.median(rows[half])) == upper
    edge = Image.fromarray(half * np.uint8(170)).filter(ImageFilter.GaussianBlur(film.width / 50))
    between = np.abs(columns - columns[lungs].mean()) < film.width / 12
    return Image.composite(Image.new("L", film.size, int(np.percentile(np.asarray(film)[between], 75))), film, edge)


ALTERATIONS: dict[str, Alteration] = {
    "lettering": lettering,
    "borders": border,
    "JPEG 50": jpeg,
    "gamma": gamma,
    "phone photo": phone_photo,
}


def photos() -> Iterator[Image.Image]:
    """The sample pictures that come inside scikit-image and scikit-learn."""
    import skimage
    from sklearn.datasets import load_sample_images

    for path in sorted(Path(skimage.data_dir).iterdir()):
        if path.suffix in (".png", ".jpg"):
            with Image.open(path) as picture:
                # Smaller ones are refused for their size, which would prove nothing.
                if min(picture.size) >= 128:
                    yield picture.copy()
    yield from map(Image.fromarray, load_sample_images().images)


def documents(count: int, random: np.random.Generator) -> Iterator[Image.Image]:
    """Pages of text, some ruled as forms, some light on dark, and some photographed."""
    for number in range(count):
        sheet, size = Image.new("L", (620, 877), 250), int(random.integers(10, 24))
        draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(size)
        for top in range(60, int(random.integers(400, 820)), 2 * size):
            draw.text((50, top), " ".join(random.choice(_WORDS, random.integers(2, 200 // size))), 20, font)
            if number % 2:
                draw.rectangle((40, top - size // 2, 580, top + 3 * size // 2), outline=60)
        sheet = ImageOps.invert(sheet) if number % 5 == 0 else sheet
        yield phone_photo(sheet, random) if number % 3 == 0 else sheet


def noise(count: int, random: np.random.Generator) -> Iterator[Image.Image]:
    """From single pixels to soft clouds."""
    for cells in np.geomspace(4, 400, count).astype(int):
        grain = Image.fromarray(random.integers(0, 256, (cells, cells), np.uint8))
        yield grain.resize((400, 400), Image.Resampling.BICUBIC)
