"""Pictures that the view check must correct or refuse, made from training films or from nothing."""

from functools import cache

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from torch import Tensor
from torch.nn import functional

from lunglens.model.spec import VIEWS
from lunglens.training.batches import Batch
from lunglens.training.equipment import clouds, random_words, uniform

_DRAWINGS = 400
_TURNED, _FRAGMENTS, _MADE_UP = 0.09, 0.02, 0.035


def add_decoys(batch: Batch) -> Batch:
    """Replace a share of the films. `pose` says how each is shown, and `usable` marks those left as they were."""
    image = batch["image"]
    chance = uniform(image)
    made_up, foreign = chance < _MADE_UP, chance < _MADE_UP + _FRAGMENTS
    image = torch.where(made_up, _made_up(image), torch.where(foreign, _fragment(image), image))
    view = torch.where(foreign.flatten(), VIEWS.index("not_chest"), batch["view"])
    turned = torch.where(view == 0, chance.flatten() > 1 - _TURNED, uniform(image).flatten() < 0.4)
    pose = torch.randint(1, 8, view.shape, device=view.device) * turned
    shown = pose[:, None, None, None]
    for turns in (1, 2, 3):
        image = torch.where(shown % 4 == turns, image.rot90(turns, (2, 3)), image)
    image = torch.where(shown >= 4, 1 - image, image)
    return batch | {"image": image, "view": view, "pose": pose, "usable": ((view == 0) & (pose == 0)).float()}


def _fragment(images: Tensor) -> Tensor:
    """A part too small to hold both lungs. Reading one would clear a chest that was never seen."""
    width, height = uniform(images, 0.15, 0.45).flatten(), uniform(images, 0.15, 0.45).flatten()
    strip = uniform(images).flatten()
    width, height = torch.where(strip < 0.15, 1, width), torch.where(strip > 0.85, 1, height)
    height = torch.where(strip < 0.15, height * 0.7, height)
    x, y = (uniform(images, -1).flatten() * (1 - side) for side in (width, height))
    theta = torch.stack([width, 0 * x, x, 0 * y, height, y], 1).view(-1, 2, 3)
    grid = functional.affine_grid(theta, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _made_up(images: Tensor) -> Tensor:
    drawings = _drawings(images.shape[-1], images.device)
    drawn = drawings[torch.randint(len(drawings), (len(images),), device=images.device)]
    roughness = uniform(images, -1.3, 0.5)
    noise = torch.stack([clouds(images, cells) * cells**roughness for cells in (3, 7, 18, 56, images.shape[-1])]).sum(0)
    noise = noise / noise.std((1, 2, 3), keepdim=True)
    share = torch.where(uniform(images) < 0.25, 1, 0.5 * uniform(images) ** 2)
    return drawn.lerp(0.5 + 0.25 * noise, share).clamp(0, 1)


@cache
def _drawings(size: int, device: torch.device) -> Tensor:
    """Pages of text and charts, and heaps of overlapping shapes, whose statistics resemble photographs."""
    random = np.random.default_rng(0)
    pictures = [(_page if index % 4 == 0 else _heap)(random) for index in range(_DRAWINGS)]
    stack = np.stack([np.asarray(picture.resize((size, size))) for picture in pictures])
    return torch.from_numpy(stack[:, None]).to(device) / 255


def _page(random: np.random.Generator) -> Image.Image:
    page = Image.new("L", (320, 320), int(random.integers(190, 256)))
    draw, height = ImageDraw.Draw(page), random.uniform(6, 22)
    font = ImageFont.load_default(height)
    for y in np.arange(random.uniform(0, 40), random.uniform(100, 320), height * random.uniform(1.2, 2.5)):
        draw.text(
            (random.uniform(5, 25), float(y)), random_words(random, int(random.uniform(150, 600) / height)), 0, font
        )
    for _ in range(random.integers(0, 3)):
        draw.line(random.uniform(0, 320, 2 * random.integers(2, 8)).tolist(), 0, int(random.integers(1, 4)))
    return page


def _heap(random: np.random.Generator) -> Image.Image:
    heap = Image.new("L", (224, 224), int(random.integers(256)))
    draw = ImageDraw.Draw(heap)
    for radius in np.sort(100 * random.random(int(2 ** random.uniform(1, 8.5))) ** 3 + 2)[::-1]:
        centre, grey = random.uniform(0, 224, 2), int(random.integers(256))
        reach = radius * random.uniform(0.3, 1.3, 2)
        corners = [*(centre - reach).tolist(), *(centre + reach).tolist()]
        polygon = (centre + radius * random.uniform(-1.5, 1.5, (4, 2))).ravel().tolist()
        shape = random.integers(4)
        if shape == 0:
            draw.polygon(polygon, grey)
        else:
            (draw.rectangle if shape == 1 else draw.ellipse)(corners, grey)
    if random.random() < 0.25:
        # Symmetry and two dark blobs must not be enough to pass for a chest.
        heap = Image.blend(heap, heap.transpose(Image.Transpose.FLIP_LEFT_RIGHT), 0.5)
    return heap.filter(ImageFilter.GaussianBlur(4 * random.random() ** 3))
