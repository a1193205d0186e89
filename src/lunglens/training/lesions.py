"""Made-up consolidation on normal films.

Where a source's ill and well patients were filmed differently, a network learns the filming and clears a whited-out
lung that was filmed like a well one. The same film with and without a lesion leaves it nothing to go by but the lesion.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from lunglens.findings import Finding
from lunglens.training.batches import Batch
from lunglens.training.equipment import clouds, uniform
from lunglens.training.targets import Task

_FAINTEST_MARK = 0.1


def add_lesions(batch: Batch, share: float, task: Task) -> Batch:
    """Give pneumonia, with its outline, to a share of the normal films that have a lung mask. `painted` marks them."""
    if not share or Finding.PNEUMONIA not in task.classes or task.exclusive:
        return batch
    painted = task.normal(batch["labels"]) & batch["has_mask"].any(1) & (uniform(batch["image"]).flatten() < share)
    if not painted.any():
        return batch
    image, outlines, labels, weights = (batch[name].clone() for name in ("image", "outlines", "labels", "weights"))
    image[painted], outlines[painted, 1:] = paint_lesions(image[painted], outlines[painted, :1])
    shown = labels.new_tensor([column in task.opacity_columns for column in range(labels.shape[1])]).bool()
    labels[painted], weights[painted] = torch.where(shown, 1, torch.nan), weights[painted] * shown
    changed = {"image": image, "outlines": outlines, "labels": labels, "weights": weights, "painted": painted}
    return batch | changed | {"has_boxes": torch.maximum(batch["has_boxes"], painted.float())}


def paint_lesions(images: Tensor, lungs: Tensor) -> tuple[Tensor, Tensor]:
    """The pictures with opacity in one or two places, and a map of where it shows, the size of the lung masks."""
    inside = _scaled(functional.avg_pool2d(lungs, 3, 1, 1), images)
    coarse = functional.avg_pool2d(functional.adaptive_avg_pool2d(images, 28), 3, 1, 1, count_include_pad=False)
    background, tissue = _scaled(coarse, images), coarse.flatten(1).quantile(0.85, dim=1).view(-1, 1, 1, 1)
    air = (tissue - background).relu() * inside
    air = (2 * air / air.amax((2, 3), keepdim=True).clamp(min=1e-3)).clamp(max=1)

    areas = torch.maximum(_patch(air), _patch(air) * (uniform(images) < 0.35))
    mottle = 0.5 * clouds(images, 12) + 0.45 * clouds(images, 28) + 0.35 * clouds(images, 60)
    lost = (areas * uniform(images, 0.35, 1) * (1 + mottle * uniform(images, 0, 0.5))).clamp(0, 1) * inside
    # Airless lung is as white as the heart, and the ribs show through it more faintly.
    filled = torch.maximum(background, tissue) + 0.35 * (images - background)
    marks = _scaled(2.2 * lost * air, lungs).clamp(max=0.95)
    return images.lerp(filled, lost).clamp(0, 1), marks * (marks > _FAINTEST_MARK)


def _patch(air: Tensor) -> Tensor:
    """A ragged ellipse round a random point of aerated lung, from a segment to a whole lung in size."""
    side = air.shape[-1]
    centre = torch.multinomial(air.flatten(1) ** 4 + 1e-9, 1).view(-1, 1, 1, 1)
    axis = torch.arange(side, device=air.device)
    radius = side * uniform(air, math.log(0.08), math.log(0.22)).exp()
    across, down = (axis - centre % side) / radius, (axis[:, None] - centre // side) / radius
    distance = torch.hypot(across, down / uniform(air, 0.7, 1.7) + across * uniform(air, -0.5, 0.5))
    return ((1 - distance + 0.15 * clouds(air, 9)) * uniform(air, 3, 10)).sigmoid()


def _scaled(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[-2:], mode="bilinear")
