"""DETECTX: two modified VGG16 branches that see the same film, squeeze-and-excitation, and two dense layers."""

import torch
from torch import Tensor, nn

from lunglens.training.batches import Batch
from lunglens.training.networks.base import Network, dense_layers
from lunglens.training.networks.convnet import convolution
from lunglens.training.recipe import TrainingError
from lunglens.training.targets import Task

_FILTERS = (64, 64, 128, 128, 256, 256, 256, 256, 512, 512, 512, 512, 512, 512, 512, 512)
# Numbered as in the paper's Table 2. The sixth pooling is in the head, so that Grad-CAM sees the last convolution.
_NOISE_AFTER, _NORM_AFTER, _POOL_AFTER = (3, 7, 12), (1, 3, 5), (2, 4, 8, 11, 14)
_STRIDE = 64
_REDUCTION = 16


class GaussianNoise(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features + 0.05 * torch.randn_like(features) if self.training else features


def _branch(width: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    inputs = 1
    for number, filters in enumerate((round(count * width) for count in _FILTERS), 1):
        layers += [convolution(inputs, filters), nn.ReLU()]
        layers += [GaussianNoise()] if number in _NOISE_AFTER else []
        layers += [nn.BatchNorm2d(filters)] if number in _NORM_AFTER else []
        layers += [nn.MaxPool2d(2)] if number in _POOL_AFTER else []
        inputs = filters
    return nn.Sequential(*layers)


class DetectX(Network):
    def __init__(self, classes: int, size: int, width: float, branches: int, attention: bool) -> None:
        super().__init__()
        self.backbone = nn.ModuleList(_branch(width) for _ in range(branches))
        channels = round(_FILTERS[-1] * width) * branches
        self.excitation = dense_layers(channels, [max(channels // _REDUCTION, 1)], channels, 0) if attention else None
        self.dense = dense_layers(channels * (size // _STRIDE) ** 2, [round(4096 * width)] * 2, classes, 0)

    def encode(self, batch: Batch) -> Batch:
        return {"features": torch.cat([branch(batch["image"]) for branch in self.backbone], 1)}

    def head(self, features: Tensor, context: Tensor) -> Tensor:
        pooled = features.unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).amax((3, 5))
        if self.excitation is not None:
            pooled = pooled * self.excitation(pooled.mean((2, 3))).sigmoid()[..., None, None]
        logits: Tensor = self.dense(pooled.flatten(1))
        return logits


def build(task: Task, size: int, width: float = 1.0, branches: int = 2, attention: bool = True) -> Network:
    if size % _STRIDE:
        raise TrainingError(f"DETECTX pools six times, so preprocessing.size must be a multiple of {_STRIDE}.")
    return DetectX(len(task.classes), size, width, branches, attention)
