"""Random changes to a whole batch, on whichever device holds it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from lunglens.training.batches import Batch
from lunglens.training.decoys import add_decoys
from lunglens.training.equipment import change_some, imitate_equipment, uniform
from lunglens.training.lesions import add_lesions
from lunglens.training.recipe import Augmentation, Stage
from lunglens.training.surroundings import swap_surroundings
from lunglens.training.targets import Task


def augment(batch: Batch, settings: Augmentation, task: Task, stage: Stage) -> Batch:
    """Move pictures and their outlines together, then change the pictures' grey levels.

    `clean` holds the pictures after the move and any made-up lesions, for a teacher to label.
    """
    image, outlines = _move(batch["image"], batch["outlines"], settings)
    batch = add_lesions(batch | {"image": image, "outlines": outlines}, stage.lesions, task)
    batch = swap_surroundings(batch | {"clean": batch["image"]}, stage.surroundings)
    if settings.decoys and task.anatomy:
        batch = add_decoys(batch)
    image = change_some(batch["image"], imitate_equipment, settings.equipment)
    image = image * (1 + settings.brightness * uniform(image, -1)) + settings.level_shift * uniform(image, -1)
    if settings.noise:
        image = image + settings.noise * torch.randn_like(image)
    return batch | {"image": image.clamp(0, 1)}


def _move(image: Tensor, outlines: Tensor, settings: Augmentation) -> tuple[Tensor, Tensor]:
    def spread(size: float) -> Tensor:
        return uniform(image, -size, size)[:, 0]

    def mirror(allowed: bool) -> Tensor:
        return torch.where((spread(1) < 0) & allowed, -1.0, 1.0)

    angle, shear, stretch = (
        spread(math.radians(settings.rotation)),
        spread(settings.shear),
        spread(settings.stretch).exp(),
    )
    zoom = uniform(image, *map(math.log, settings.zoom))[:, 0].exp()
    scale_x, scale_y = mirror(settings.flip) * stretch / zoom, mirror(settings.flip_vertically) / stretch / zoom
    shift_x, shift_y, tilt_x, tilt_y = (spread(s) for s in [2 * settings.shift] * 2 + [settings.perspective] * 2)

    def grid(size: int) -> Tensor:
        axis = (torch.arange(size, device=image.device) + 0.5) * (2 / size) - 1
        x, y = axis[None, None, :], axis[None, :, None]
        depth = 1 + tilt_x * x + tilt_y * y
        x, y = (x + shear * y) * scale_x / depth, y * scale_y / depth
        return torch.stack(
            [angle.cos() * x - angle.sin() * y + shift_x, angle.sin() * x + angle.cos() * y + shift_y], -1
        )

    # What surrounds a film is mostly black, but scans and photographs have every grey.
    backdrop = uniform(image) * (uniform(image) < 0.3 * settings.equipment)
    moved = functional.grid_sample(image - backdrop, grid(image.shape[-1]), "bicubic", align_corners=False) + backdrop
    return moved.clamp(0, 1), functional.grid_sample(outlines, grid(outlines.shape[-1]), align_corners=False)
