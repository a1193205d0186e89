"""The default network: one pass gives a map and a score for each finding, the lung masks and the view check."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lunglens.model.spec import VIEWS
from lunglens.training.batches import Batch
from lunglens.training.networks.base import Network, timm_backbone
from lunglens.training.targets import Task

_PEAK_CELLS = 8
_POSES = 8


def resize(maps: Tensor, side: int) -> Tensor:
    # ONNX Runtime keeps its quick memory layout only through a resize by a fixed, whole factor.
    factor, rest = divmod(side, maps.shape[-1])
    if rest:
        return functional.interpolate(maps, (side, side), mode="bilinear")
    return maps if factor == 1 else functional.interpolate(maps, scale_factor=factor, mode="bilinear")


def _convolution(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)
    )


def _mixer(width: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(nn.ReLU(), _convolution(width, width, kernel, groups=width), _convolution(width, width))


class LungDecoder(nn.Module):
    """One style of lung mask, at a quarter of the picture's side."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        finest, fine, middle, deep = channels
        self.lateral = nn.ModuleList(map(_convolution, (finest, fine, middle, deep), (16, 32, 64, 64)))
        self.coarse = nn.Sequential(_mixer(64, 7), _mixer(64, 5), nn.ReLU(), _convolution(64, 32))
        self.fine = nn.Sequential(_mixer(32, 5), nn.ReLU(), _convolution(32, 16))
        self.masks = nn.Sequential(_mixer(16, 3), nn.ReLU(), nn.Conv2d(16, 1, 1))

    def forward(self, maps: Sequence[Tensor], side: int) -> Tensor:
        finest, fine, middle, deep = (layer(one) for layer, one in zip(self.lateral, maps, strict=True))
        merged = self.coarse(resize(middle, side) + resize(deep, side))
        merged = self.fine(resize(merged, 2 * side) + resize(fine, 2 * side))
        mask: Tensor = self.masks(resize(merged, 4 * side) + resize(finest, 4 * side))
        return mask.float()


class Mapper(Network):
    """A finding's score is the mean of its map's strongest cells, so no score can lack a place."""

    def __init__(self, task: Task, size: int, backbone: str, pretrained: bool, width: int, drop_path: float) -> None:
        super().__init__()
        self.task, self.side = task, max(size // 16, 1)
        transformer = backbone.startswith("vit_")
        options = {"img_size": size, "out_indices": (2, 5, 8, 11)} if transformer else {"out_indices": (-4, -3, -2, -1)}
        self.backbone = timm_backbone(
            backbone, pretrained, features_only=True, in_chans=1, drop_path_rate=drop_path, **options
        )
        channels = self.backbone.feature_info.channels()
        middle, self.embedding_width = channels[2:]
        self.middle, self.deep = _convolution(middle, width), _convolution(self.embedding_width, width)
        self.overall = nn.Linear(self.embedding_width, width)
        self.neck = _mixer(width, 5)
        self.maps = nn.Linear(width, len(task.classes) + len(task.side_tasks))
        nn.init.constant_(self.maps.bias, -2)
        nn.init.zeros_(self.overall.weight)
        if task.anatomy:
            # Each source draws one style. A shared decoder would draw, in both outputs, the style of the likest source.
            self.without_heart, self.with_heart = LungDecoder(channels), LungDecoder(channels)
            self.view = nn.Sequential(
                nn.LayerNorm(self.embedding_width), nn.Linear(self.embedding_width, len(VIEWS) + _POSES)
            )

    def encode(self, batch: Batch) -> Batch:
        image = batch["image"] - batch["image"].mean((1, 2, 3), keepdim=True)
        image = image / (image.square().mean((1, 2, 3), keepdim=True) + 1e-4).sqrt()
        stages = self.backbone(image)
        middle, deep = stages[2:]
        pooled = deep.mean((2, 3))
        merged = resize(self.middle(middle), self.side) + resize(self.deep(deep), self.side)
        merged = merged + self.overall(functional.layer_norm(pooled, pooled.shape[1:]))[..., None, None]
        features = (merged + self.neck(merged)).relu()
        maps = self._maps(features)
        outputs = {"features": features, "embedding": deep, "maps": maps, "scores": peak(maps)}
        if self.task.anatomy:
            visible, whole = self.without_heart(stages, self.side), self.with_heart(stages, self.side)
            # A soft minimum, which keeps the first mask from straying far outside the second.
            lungs = torch.cat([visible - functional.softplus(visible - whole.detach() - 3), whole], 1)
            view, pose = self.view(pooled).split([len(VIEWS), _POSES], 1)
            outputs |= {"lungs": lungs, "view": view, "pose": pose}
        return outputs

    def head(self, features: Tensor, context: Tensor) -> Tensor:
        return peak(self._maps(features)[:, : len(self.task.classes)])

    def _maps(self, features: Tensor) -> Tensor:
        maps: Tensor = self.maps(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return maps.float()


def peak(maps: Tensor) -> Tensor:
    cells = maps.flatten(2)
    return cells.topk(min(_PEAK_CELLS, cells.shape[2])).values.mean(2)


def build(
    task: Task, size: int, backbone: str, pretrained: bool = True, width: int = 128, drop_path: float = 0.0
) -> Network:
    return Mapper(task, size, backbone, pretrained, width, drop_path)
