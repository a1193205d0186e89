"""A plain stack of convolutions and pooling, trained from scratch: the RSNA paper's CNN and DETECTX's baseline."""

import torch
from torch import Tensor, nn

from lunglens.model.spec import PATIENT_FEATURES
from lunglens.training.batches import Batch
from lunglens.training.networks.base import Network, dense_layers, patient_context
from lunglens.training.targets import Task


class ConvNet(Network):
    def __init__(self, backbone: nn.Module, dense: nn.Module, patient: bool) -> None:
        super().__init__()
        self.backbone, self.dense, self.patient = backbone, dense, patient
        self.inputs = ("image", "patient") if patient else ("image",)

    def encode(self, batch: Batch) -> Batch:
        context = {"context": patient_context(batch, self.training)} if self.patient else {}
        return {"features": self.backbone(batch["image"])} | context

    def head(self, features: Tensor, context: Tensor) -> Tensor:
        flat = features.flatten(1)
        logits: Tensor = self.dense(torch.cat([flat, context], 1) if self.patient else flat)
        return logits


def convolution(inputs: int, outputs: int) -> nn.Conv2d:
    """A 3x3 convolution with He's start, without which a deep stack of them loses its signal."""
    layer = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layer


def build(
    task: Task,
    size: int,
    filters: tuple[int, ...],
    pool_every: int = 1,
    dense: tuple[int, ...] = (128,),
    dropout: float = 0.5,
    patient: bool = False,
) -> Network:
    layers: list[nn.Module] = []
    for index, (inputs, outputs) in enumerate(zip((1, *filters), filters, strict=False), 1):
        layers += [convolution(inputs, outputs), nn.ReLU(), *([] if index % pool_every else [nn.MaxPool2d(2)])]
    flat = filters[-1] * (size >> len(filters) // pool_every) ** 2 + patient * len(PATIENT_FEATURES)
    return ConvNet(nn.Sequential(*layers), dense_layers(flat, dense, len(task.classes), dropout), patient)
