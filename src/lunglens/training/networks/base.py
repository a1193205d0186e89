"""What the trainer and the exporter ask of every network."""

from typing import Any

import timm
from tokenizers import Tokenizer
from torch import Tensor, nn

from lunglens.training.batches import Batch
from lunglens.training.recipe import TrainingError


class Network(nn.Module):
    """`encode` gives `features` (the map that Grad-CAM explains) and `context`; `head` turns those two into logits.

    A head must hold no convolution, because its gradient is exported too.
    """

    inputs: tuple[str, ...] = ("image",)
    """Those of `image`, `patient`, `tokens` and `token_mask` that the network reads."""
    tokenizer: Tokenizer | None = None

    def encode(self, batch: Batch) -> Batch:
        """`features`, any `context`, and whatever else the losses or a reading use."""
        raise NotImplementedError

    def head(self, features: Tensor, context: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Batch:
        outputs = self.encode(batch)
        context = outputs.setdefault("context", outputs["features"][:, :1, 0, 0] * 0)
        return outputs | {"logits": self.head(outputs["features"], context)}


def timm_backbone(name: str, pretrained: bool, **options: Any) -> Any:
    """A timm model. Weights that cannot be had are an error, never a random start."""
    if not timm.is_model(name):
        raise TrainingError(f"timm has no model named {name!r}.")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # The hub client's errors share no other base class.
        if not pretrained:
            raise TrainingError(f"The backbone {name} cannot be built: {error}") from error
        raise TrainingError(
            f"The pretrained weights of {name} cannot be loaded ({type(error).__name__}). Choose others with "
            "--set network.backbone=NAME, or start from random weights with --set network.pretrained=false."
        ) from error
