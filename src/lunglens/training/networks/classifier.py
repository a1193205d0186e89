"""Any timm model with a pooled head: X-COVNet, the RSNA paper's ResNet-50 and the papers' baselines."""

import torch
from torch import Tensor, nn

from lunglens.model.spec import PATIENT_FEATURES
from lunglens.training.batches import Batch
from lunglens.training.networks.base import ColourBackbone, Network, dense_layers, patient_context
from lunglens.training.targets import Task


class Classifier(Network):
    def __init__(
        self, backbone: ColourBackbone, classes: int, dense: list[int], dropout: float, batch_norm: bool, patient: bool
    ) -> None:
        super().__init__()
        self.backbone, self.patient = backbone, patient
        self.inputs = ("image", "patient") if patient else ("image",)
        self.dropout = nn.Dropout(0 if dense else dropout)
        self.norm = nn.BatchNorm1d(backbone.width) if batch_norm else nn.Identity()
        self.dense = dense_layers(backbone.width + patient * len(PATIENT_FEATURES), dense, classes, dropout)

    def encode(self, batch: Batch) -> Batch:
        context = {"context": patient_context(batch, self.training)} if self.patient else {}
        return {"features": self.backbone(batch["image"])} | context

    def head(self, features: Tensor, context: Tensor) -> Tensor:
        pooled = self.norm(self.dropout(features.mean((2, 3))))
        logits: Tensor = self.dense(torch.cat([pooled, context], 1) if self.patient else pooled)
        return logits


def build(
    task: Task,
    size: int,
    backbone: str,
    pretrained: bool = True,
    dense: tuple[int, ...] = (),
    dropout: float = 0.0,
    batch_norm: bool = False,
    patient: bool = False,
) -> Network:
    """Dropout follows each of the `dense` layers or, with none, the pooling."""
    colour = ColourBackbone(backbone, pretrained, size)
    return Classifier(colour, len(task.classes), list(dense), dropout, batch_norm, patient)
