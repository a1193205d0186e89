"""What differs between hospitals and has nothing to do with the patient: tone, sharpness, noise, lettering."""

import math
import string
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional

_LETTERING_SHEETS = 128


def uniform(images: Tensor, low: float = 0, high: float = 1) -> Tensor:
    """One random number for each picture."""
    return torch.rand(len(images), 1, 1, 1, device=images.device) * (high - low) + low


def clouds(images: Tensor, cells: int) -> Tensor:
    """A smooth random field for each picture, with a deviation near 1."""
    coarse = torch.randn(len(images), 1, cells, cells, device=images.device)
    return functional.interpolate(coarse, images.shape[-2:], mode="bilinear", align_corners=True)


def imitate_equipment(images: Tensor) -> Tensor:
    steps = (
        (_local_contrast, 0.35),
        (_equalise, 0.25),
        (_borrow_tones, 0.25),
        (_tone_curve, 0.8),
        (_uneven_light, 0.25),
        (_glare, 0.45),
        (_letter, 0.4),
        (_sharpness, 0.6),
        (_grain, 0.4),
        (_compress, 0.25),
    )
    for change, chance in steps:
        images = change_some(images, change, chance)
    return images


def change_some(images: Tensor, change: Callable[[Tensor], Tensor], share: float) -> Tensor:
    """Change a random share of the pictures. They are picked on the CPU, so that a GPU is never waited for."""
    picked = (torch.rand(len(images)) < share).nonzero()[:, 0].to(images.device, non_blocking=True)
    return images.index_copy(0, picked, change(images[picked]).clamp(0, 1)) if len(picked) else images


def _look_up(images: Tensor, curves: Tensor) -> Tensor:
    return curves.gather(1, (images * 255).round().long().flatten(1)).view_as(images)


def _local_contrast(images: Tensor) -> Tensor:
    coarse = functional.adaptive_avg_pool2d(images, 14)
    base = functional.interpolate(
        functional.avg_pool2d(coarse, 3, 1, 1, count_include_pad=False), images.shape[-2:], mode="bilinear"
    )
    return 0.5 + (base - 0.5) * uniform(images, 0.5, 1) + (images - base) * uniform(images, 0.7, 1.6)


def _equalise(images: Tensor) -> Tensor:
    levels = (images[..., ::4, ::4] * 255).round().long().flatten(1)
    counts = images.new_zeros(len(images), 256).scatter_add_(1, levels, images.new_ones(levels.shape))
    curves = counts.clamp(max=levels.shape[1] / 64).cumsum(1)
    return images.lerp(_look_up(images, curves / curves[:, -1:]), uniform(images, 0.3))


def _borrow_tones(images: Tensor) -> Tensor:
    """Give each picture the histogram of another."""
    ranked = images[..., ::7, ::7].flatten(1).sort().values
    levels = torch.linspace(0, 1, 256, device=images.device).repeat(len(images), 1)
    curves = ranked.roll(1, 0).gather(1, torch.searchsorted(ranked, levels).clamp(max=ranked.shape[1] - 1))
    return images.lerp(_look_up(images, curves), uniform(images, 0.4, 0.9))


def _tone_curve(images: Tensor) -> Tensor:
    slopes = (0.35 * torch.randn(len(images), 1, 5, device=images.device)).exp()
    curves = functional.interpolate(slopes, 256, mode="linear", align_corners=True)[:, 0].cumsum(1)
    toned = _look_up(images, curves / curves[:, -1:]) ** uniform(images, -0.55, 0.55).exp()
    return toned * uniform(images, 0.9, 1.15) - uniform(images, -0.03, 0.08)


def _uneven_light(images: Tensor) -> Tensor:
    # Kept broader than a lung, so that it cannot pass for an opacity.
    return images * (1 + 0.1 * clouds(images, 2)) + 0.04 * clouds(images, 3)


def _glare(images: Tensor) -> Tensor:
    """A reflection on a photographed film. Unlike an opacity, it runs on past the edge of the lung."""
    axis = torch.linspace(0, 1, images.shape[-1], device=images.device)
    distance = (axis - uniform(images)).square() + (axis[:, None] - uniform(images)).square()
    glare = uniform(images, 0.05, 0.27) * (-distance / uniform(images, 0.04, 0.12)).exp()
    return images * uniform(images, 0.75) + glare


def _sharpness(images: Tensor) -> Tensor:
    soft = functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    softer = functional.avg_pool2d(soft, 3, 1, 1, count_include_pad=False)
    return images.lerp(soft.lerp(softer, uniform(images) ** 2), uniform(images, -1.1, 1))


def _grain(images: Tensor) -> Tensor:
    return images + torch.randn_like(images) * 0.035 * uniform(images) ** 2


def _compress(images: Tensor) -> Tensor:
    """JPEG's loss: round the cosine transform of each 8x8 block, the finer detail more coarsely."""
    size = images.shape[-1]
    padded = functional.pad(images, (0, -size % 8, 0, -size % 8), "replicate")
    index = torch.arange(padded.shape[-1], device=images.device)
    order = index % 8
    basis = torch.cos(math.pi * order[:, None] * (order + 0.5) / 8) * torch.where(order == 0, 8**-0.5, 0.5)[:, None]
    basis = basis * (index[:, None] // 8 == index // 8)
    step = (8 + 7 * (order[:, None] + order)) / 255 * uniform(images, 0.2, 1.3)
    return (basis.T @ ((basis @ padded @ basis.T / step).round() * step) @ basis)[..., :size, :size]


def _letter(images: Tensor) -> Tensor:
    sheets = _lettering(images.shape[-1], images.device)
    ink = sheets[torch.randint(len(sheets), (len(images),), device=images.device)]
    return images.lerp((uniform(images) < 0.8) * uniform(images, 0.8), ink)


def random_words(random: np.random.Generator, length: int) -> str:
    return "".join(random.choice(list(string.ascii_letters + string.digits + " " * 12 + "/:."), length))


@cache
def _lettering(size: int, device: torch.device) -> Tensor:
    """Side markers, captions, blanked-out names and frames, mostly near the edges."""
    random = np.random.default_rng(0)
    sheets = []
    for _ in range(_LETTERING_SHEETS):
        sheet = Image.new("L", (448, 448))
        draw = ImageDraw.Draw(sheet)
        for _ in range(random.integers(1, 6)):
            x, y = (random.beta(0.3, 0.3, 2) * (400, 425)).tolist()
            if random.random() < 0.12 and not 40 < y < 390:
                draw.rectangle((x, y, x + random.uniform(30, 120), y + random.uniform(10, 30)), 255)
            text = random.choice(["R", "L", "PA", "AP ERECT", "PORTABLE", random_words(random, 18).upper()])
            draw.text((x - 20, y), text, 255, ImageFont.load_default(random.uniform(9, 38 if len(text) < 3 else 22)))
        if random.random() < 0.2:
            draw.rectangle((0, 0, 447, 447), outline=255, width=int(random.integers(2, 20)))
        sheets.append(np.asarray(sheet.resize((size, size), Image.Resampling.BILINEAR)))
    return torch.from_numpy(np.stack(sheets)[:, None]).to(device) / 255
