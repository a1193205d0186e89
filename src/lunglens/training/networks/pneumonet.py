"""PneumoNet: AlexNet's convolutions, three narrow ones with batch norm, and one linear layer."""

import torch
from torch import Tensor, nn
from torchvision.models import AlexNet_Weights, alexnet

from lunglens.training.batches import Batch
from lunglens.training.networks.base import Colour, Network, missing_weights
from lunglens.training.targets import Task

_FILTERS = 16


class PneumoNet(Network):
    def __init__(self, classes: int, size: int, pretrained: bool, plain: bool) -> None:
        super().__init__()
        try:
            base = alexnet(weights=AlexNet_Weights.IMAGENET1K_V1 if pretrained else None)
        except (OSError, RuntimeError) as error:
            raise missing_weights("AlexNet", None) from error
        self.backbone = nn.Sequential(Colour(), base.features)
        _, channels, rows, columns = self.backbone(torch.zeros(1, 1, size, size)).shape
        if plain:
            self.neck, self.hidden = nn.Sequential(base.avgpool), base.classifier[:-1]
        else:
            pairs = [
                (nn.Conv2d(inputs, _FILTERS, 3, padding=1), nn.BatchNorm2d(_FILTERS))
                for inputs in (channels, _FILTERS, _FILTERS)
            ]
            self.neck, self.hidden = (
                nn.Sequential(*(layer for pair in pairs for layer in pair), nn.ReLU()),
                nn.Identity(),
            )
        self.output = nn.Linear(base.classifier[-1].in_features if plain else _FILTERS * rows * columns, classes)

    def encode(self, batch: Batch) -> Batch:
        return {"features": self.neck(self.backbone(batch["image"]))}

    def head(self, features: Tensor, context: Tensor) -> Tensor:
        logits: Tensor = self.output(self.hidden(features.flatten(1)))
        return logits


def build(task: Task, size: int, pretrained: bool = True, plain: bool = False) -> Network:
    """`plain` gives the baseline: AlexNet with its own dense layers."""
    return PneumoNet(len(task.classes), size, pretrained, plain)
