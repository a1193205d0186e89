"""The terms that a stage's `losses` table can name. None reads a value back from the device, which would stall it."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from lunglens.findings import Finding
from lunglens.training.batches import Batch
from lunglens.training.targets import Task

Loss = Callable[[Batch, Batch, Task], Tensor]
"""From a network's outputs, the batch and the task to one number."""

_SMOOTHING = 0.01
_UNDIVIDED = 1e-6


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    weights = weights.expand_as(values)
    return (values * weights).sum() / weights.sum().clamp(min=_UNDIVIDED)


def usable(batch: Batch) -> Tensor:
    """1 for each upright frontal chest film."""
    return batch.get("usable", (batch["view"] == 0).float())


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def _shrink(maps: Tensor, like: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(maps, like.shape[-1])


def classification(logits: Tensor, batch: Batch, task: Task) -> Tensor:
    """Cross-entropy against the known labels."""
    columns = logits.shape[1]
    truth, weights = batch["labels"][:, :columns].nan_to_num(), batch["weights"][:, :columns] * usable(batch)[:, None]
    if task.exclusive:
        return weighted_mean(functional.cross_entropy(logits, truth, reduction="none"), weights[:, 0])
    errors = _cross_entropy(logits, truth * (1 - 2 * _SMOOTHING) + _SMOOTHING) * weights
    # A finding labelled in few films still gets a say, but not so much that a single film swings the step.
    per_class = errors.sum(0) / (weights > 0).sum(0).clamp(min=len(logits) / 4)
    sides = per_class[len(task.classes) :]
    return per_class[: len(task.classes)].sum() + 3 * sides.sum() / max(len(sides), 1)


def labels(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    return classification(outputs.get("scores", outputs["logits"]), batch, task)


def boxes(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    """Boxes mark the maps of a film's findings, the rest of the film is their control, and normal films are blank."""
    maps = outputs["maps"][:, : len(task.classes)]
    drawn = _shrink(batch["outlines"][:, 1:], maps)
    present = batch["labels"][:, : len(task.classes)] == 1
    boxed = (present * (batch["has_boxes"] * usable(batch))[:, None])[..., None, None]
    # Other disease may lie outside the boxes of a film, so that part says little about `abnormal`.
    outside = torch.stack([maps.new_full((), 0.15 if name == Finding.ABNORMAL else 1) for name in task.classes])
    marked = weighted_mean(
        _cross_entropy(maps, drawn.expand_as(maps)) * torch.where(drawn > 0, 2, outside[:, None, None]), boxed
    )
    normal = task.normal(batch["labels"])
    return marked + 0.5 * weighted_mean(functional.softplus(maps), (normal * usable(batch))[:, None, None, None])


def lungs(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    """Cross-entropy and Dice on whichever style of mask a film has."""
    logits = outputs["lungs"]
    truth = _shrink(batch["outlines"][:, :1], logits).expand_as(logits)
    masks = logits.sigmoid()
    dice = (2 * (masks * truth).sum((2, 3)) + 1) / ((masks.square() + truth.square()).sum((2, 3)) + 1)
    errors, weights = _cross_entropy(logits, truth).mean((2, 3)) + 1 - dice, batch["has_mask"] * usable(batch)[:, None]
    own = weighted_mean(errors[:, 0], weights[:, 0]) + weighted_mean(errors[:, 1], weights[:, 1])
    # A mask without the heart also tells the other style, except where the heart may be.
    settled = torch.maximum(1 - _near_heart(truth[:, :1]), truth[:, :1]) * weights[:, :1, None, None]
    return own + weighted_mean(_cross_entropy(logits[:, 1:], truth[:, 1:]), settled)


def _near_heart(masks: Tensor) -> Tensor:
    """1 over the middle and lower part of each pair of lungs, on both sides because films are flipped."""
    axis = torch.linspace(0, 1, masks.shape[-1], device=masks.device)
    shares = masks / masks.sum((2, 3), keepdim=True).clamp(min=_UNDIVIDED)

    def standardised(position: Tensor) -> Tensor:
        offset = position - (shares * position).sum((2, 3), keepdim=True)
        return offset / ((shares * offset.square()).sum((2, 3), keepdim=True) + _UNDIVIDED).sqrt()

    return ((standardised(axis).abs() < 1.3) & (standardised(axis[:, None]) > -0.6)).float()


def view(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    """What the picture shows and, for a frontal chest, which way up."""
    pose = batch.get("pose", torch.zeros_like(batch["view"]))
    turned = functional.cross_entropy(outputs["pose"], pose, reduction="none", label_smoothing=_SMOOTHING)
    shown = functional.cross_entropy(outputs["view"], batch["view"], reduction="none", label_smoothing=_SMOOTHING)
    return (shown * (1 + (batch["view"] > 0))).mean() + weighted_mean(turned, (batch["view"] == 0).float())


def distil(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    """Match the teachers' mean scores, maps and masks on every usable film, labelled or not."""
    total = outputs["scores"].new_zeros(())
    for name, softening, weight in (("scores", 2, 4.0), ("maps", 2, 4.0), ("lungs", 1, 1.0)):
        if name in outputs:
            errors = _cross_entropy(outputs[name] / softening, (batch[f"teacher_{name}"] / softening).sigmoid())
            if name != "lungs":
                errors = torch.cat([errors[:, : len(task.classes)], 0.2 * errors[:, len(task.classes) :]], 1)
            total = total + weight * weighted_mean(
                errors.flatten(2).mean(2).sum(1) if errors.ndim > 2 else errors.sum(1), usable(batch)
            )
    return total


def imitate(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    """Match the direction of the teachers' features in each cell, which holds far more than their scores do."""
    likeness = functional.cosine_similarity(outputs["imitation"], batch["teacher_embedding"], dim=1)
    return weighted_mean(1 - likeness.mean((1, 2)), usable(batch))


def contrastive(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    """Over every pair in the batch, draw films of one class together and push the others a margin of 1 apart."""
    unit = functional.normalize(outputs["features"].flatten(1))
    squares = (2 - 2 * unit @ unit.T).clamp(min=_UNDIVIDED)
    truth = batch["labels"].nan_to_num()
    same = (truth[:, None] == truth).all(2).float()
    others = 1 - torch.eye(len(unit), device=unit.device)
    return weighted_mean(squares, same * others) + weighted_mean((1 - squares.sqrt()).relu().square(), 1 - same)


def image_branch(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    return classification(outputs["image_logits"], batch, task)


def text_branch(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    return classification(outputs["text_logits"], batch | {"weights": batch["weights"] * outputs["has_notes"]}, task)


def alignment(outputs: Batch, batch: Batch, task: Task) -> Tensor:
    """The cosine distance between a film's projection and its notes'."""
    likeness = functional.cosine_similarity(outputs["image_projection"], outputs["text_projection"])
    return weighted_mean(1 - likeness, outputs["has_notes"][:, 0])


LOSSES: dict[str, Loss] = {
    loss.__name__: loss
    for loss in (
        labels,
        boxes,
        lungs,
        view,
        distil,
        imitate,
        contrastive,
        image_branch,
        text_branch,
        alignment,
    )
}
NEED_ANATOMY = ("lungs", "view")
NEED_TEACHERS = ("distil", "imitate")
