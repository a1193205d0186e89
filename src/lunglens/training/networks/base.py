"""What the trainer and the exporter ask of every network."""

import logging
from collections.abc import Sequence
from typing import Any

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from tokenizers import Tokenizer
from torch import Tensor, nn

from lunglens.training.batches import Batch
from lunglens.training.recipe import TrainingError

_HIDDEN_SHARE = 0.2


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
    # timm warns that the weights of the head, which is left out on purpose, are unused.
    logging.getLogger("timm").setLevel(logging.ERROR)
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # The hub client's errors share no other base class.
        if not pretrained:
            raise TrainingError(f"The backbone {name} cannot be built: {error}") from error
        raise missing_weights(name, "network.backbone") from error


def missing_weights(name: str, setting: str | None) -> TrainingError:
    other = f"Choose others with --set {setting}=NAME, or start" if setting else "Start"
    return TrainingError(
        f"The pretrained weights of {name} cannot be loaded. "
        f"{other} from random weights with --set network.pretrained=false."
    )


class ColourBackbone(nn.Module):
    """Any timm model's last feature map, from a grey picture normalised as the model's weights expect."""

    def __init__(self, name: str, pretrained: bool, size: int) -> None:
        super().__init__()
        settings = timm.get_pretrained_cfg(name.partition(".")[0]) if timm.is_model(name) else None
        options = {"img_size": size} if settings and settings.fixed_input_size else {}
        self.model = timm_backbone(name, pretrained, features_only=True, out_indices=(-1,), **options)
        self.width: int = self.model.feature_info.channels()[-1]
        self.colour = Colour(*(self.model.pretrained_cfg[key] for key in ("mean", "std")))

    def forward(self, image: Tensor) -> Tensor:
        features: Tensor = self.model(self.colour(image))[-1]
        return features.permute(0, 3, 1, 2) if getattr(self.model, "output_fmt", "") == "NHWC" else features


class Colour(nn.Module):
    """Three normalised channels from one; ImageNet's statistics by default."""

    def __init__(
        self, mean: Sequence[float] = IMAGENET_DEFAULT_MEAN, deviation: Sequence[float] = IMAGENET_DEFAULT_STD
    ) -> None:
        super().__init__()
        self.mean, self.deviation = (nn.Buffer(torch.tensor(values).view(-1, 1, 1)) for values in (mean, deviation))

    def forward(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.deviation


def dense_layers(inputs: int, hidden: Sequence[int], outputs: int, dropout: float) -> nn.Sequential:
    """Hidden layers with ReLU and dropout, then the output layer."""
    layers: list[nn.Module] = []
    for width in hidden:
        layers += [nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(dropout)]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


def patient_context(batch: Batch, training: bool) -> Tensor:
    """Age, sex and view. Training hides each now and then, so that the network also works without them."""
    patient = batch["patient"]
    if not training:
        return patient
    return patient * (torch.rand(len(patient), 3, device=patient.device) > _HIDDEN_SHARE).repeat_interleave(2, 1)
