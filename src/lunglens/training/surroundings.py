"""One patient's chest in the surroundings of another.

The arms, the belly, the markers and the margins tell how a film was taken, and often that tells the diagnosis. Once
they come from another film, only the chest does.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lunglens.training.batches import Batch
from lunglens.training.equipment import uniform

_SIDE = 28
_UNDIVIDED = 1e-6


def swap_surroundings(batch: Batch, share: float) -> Batch:
    """Give a share of the films that have a lung mask the surroundings of another such film."""
    if not share:
        return batch
    masked = batch["has_mask"].any(1).nonzero()[:, 0]
    chosen = torch.rand(len(masked), device=masked.device) < share
    if len(masked) < 2 or not chosen.any():
        return batch
    own, other = masked[chosen], masked.roll(1)[chosen]
    images, lungs = batch["image"], batch["outlines"][:, :1]
    return batch | {"image": images.index_copy(0, own, graft(images[own], lungs[own], images[other], lungs[other]))}


def graft(images: Tensor, lungs: Tensor, hosts: Tensor, host_lungs: Tensor) -> Tensor:
    """Each picture's chest, unchanged, in its host, which is moved and stretched until their lungs coincide."""
    chest, host_chest = _chest(lungs), _chest(host_lungs)
    (centre, size), (host_centre, host_size) = _extent(chest), _extent(host_chest)
    scale = host_size / size
    theta = torch.cat([scale.diag_embed(), (host_centre - scale * centre)[..., None]], 2)
    grid = functional.affine_grid(theta, list(images.shape), align_corners=False)
    hosts = functional.grid_sample(hosts, grid, padding_mode="border", align_corners=False)

    kept = functional.avg_pool2d(functional.max_pool2d(chest, 5, 1, 2), 3, 1, 1, count_include_pad=False)
    kept = functional.interpolate(kept, images.shape[-2:], mode="bilinear")
    seam = kept * (1 - kept)
    step = ((images - hosts) * seam).sum((2, 3), keepdim=True) / (seam.sum((2, 3), keepdim=True) + _UNDIVIDED)
    return (hosts + step * uniform(images, 0.5)).lerp(images, kept).clamp(0, 1)


def _chest(lungs: Tensor) -> Tensor:
    """A coarse mask of the lungs and all that lies between them."""
    inside = functional.adaptive_max_pool2d(lungs, _SIDE)
    return torch.minimum(inside.cummax(3).values, inside.flip(3).cummax(3).values.flip(3))


def _extent(masks: Tensor) -> tuple[Tensor, Tensor]:
    """Each mask's centre and spread, across and down, in a picture that runs from -1 to 1."""
    axis = (torch.arange(_SIDE, device=masks.device) + 0.5) * (2 / _SIDE) - 1
    profiles = torch.cat([masks.sum(2), masks.sum(3)], 1) + _UNDIVIDED
    profiles = profiles / profiles.sum(2, keepdim=True)
    centre = profiles @ axis
    return centre, (profiles @ axis**2 - centre**2).clamp(min=1 / _SIDE**2).sqrt()
