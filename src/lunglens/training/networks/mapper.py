"""The default network: one pass gives a map and a score for each finding, the lung masks and the view check."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lunglens.findings import Finding
from lunglens.model.spec import VIEWS
from lunglens.training.batches import Batch
from lunglens.training.networks.base import Network, timm_backbone
from lunglens.training.targets import Task

_PEAK_CELLS = 8
_BANDS = 5
_POSES = 8
_PATTERN_FLOOR = 0.1


def _resize(maps: Tensor, side: int) -> Tensor:
    return maps if maps.shape[-1] == side else functional.interpolate(maps, (side, side), mode="bilinear")


def _convolution(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)
    )


def _mixer(width: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(nn.ReLU(), _convolution(width, width, kernel, groups=width), _convolution(width, width))


class LungDecoder(nn.Module):
    """Both styles of lung mask, at a quarter of the picture's side."""

    def __init__(self, width: int, fine: int, finest: int) -> None:
        super().__init__()
        self.coarse, self.fine, self.finest = _convolution(width, 32), _convolution(fine, 32), _convolution(finest, 16)
        self.middle = nn.Sequential(_mixer(32, 5), nn.ReLU(), _convolution(32, 16))
        self.masks = nn.Sequential(_mixer(16, 3), nn.ReLU(), nn.Conv2d(16, 2, 1))

    def forward(self, features: Tensor, fine: Tensor, finest: Tensor) -> Tensor:
        side = features.shape[-1]
        merged = self.middle(_resize(self.coarse(features), 2 * side) + _resize(self.fine(fine), 2 * side))
        masks: Tensor = self.masks(_resize(merged, 4 * side) + _resize(self.finest(finest), 4 * side))
        return masks


class Mapper(Network):
    """A finding's score is the mean of its map's strongest cells.

    Tuberculosis and pneumonia come from different hospitals, so features that told them apart would learn the
    hospital. Instead the tuberculosis score is scaled by a linear model of how high in the lungs the lesions lie.
    """

    def __init__(self, task: Task, size: int, backbone: str, pretrained: bool, width: int, drop_path: float) -> None:
        super().__init__()
        self.task, self.side = task, max(size // 16, 1)
        transformer = backbone.startswith("vit_")
        options = {"img_size": size, "out_indices": (2, 5, 8, 11)} if transformer else {"out_indices": (-4, -3, -2, -1)}
        self.backbone = timm_backbone(
            backbone, pretrained, features_only=True, in_chans=1, drop_path_rate=drop_path, **options
        )
        finest, fine, middle, self.embedding_width = self.backbone.feature_info.channels()
        self.middle, self.deep = _convolution(middle, width), _convolution(self.embedding_width, width)
        self.overall = nn.Linear(self.embedding_width, width)
        self.neck = _mixer(width, 5)
        self.maps = nn.Linear(width, len(task.classes) + len(task.side_tasks))
        nn.init.constant_(self.maps.bias, -2)
        nn.init.zeros_(self.overall.weight)
        if task.anatomy:
            self.lungs = LungDecoder(width, fine, finest)
            self.view = nn.Sequential(
                nn.LayerNorm(self.embedding_width), nn.Linear(self.embedding_width, len(VIEWS) + _POSES)
            )
        self.two_diseases = task.anatomy and {Finding.TUBERCULOSIS, Finding.PNEUMONIA} <= set(task.classes)
        if self.two_diseases:
            self.pattern = nn.Linear(_BANDS + 1, 1)
            nn.init.zeros_(self.pattern.weight)

    def encode(self, batch: Batch) -> Batch:
        image = batch["image"] - batch["image"].mean((1, 2, 3), keepdim=True)
        image = image / (image.square().mean((1, 2, 3), keepdim=True) + 1e-4).sqrt()
        finest, fine, middle, deep = self.backbone(image)
        pooled = deep.mean((2, 3))
        merged = _resize(self.middle(middle), self.side) + _resize(self.deep(deep), self.side)
        merged = merged + self.overall(functional.layer_norm(pooled, pooled.shape[1:]))[..., None, None]
        features = (merged + self.neck(merged)).relu()
        maps = self._maps(features)
        outputs = {"features": features, "embedding": deep, "maps": maps, "scores": _peak(maps)}
        if self.task.anatomy:
            lungs = self.lungs(features, fine, finest).float()
            view, pose = self.view(pooled).split([len(VIEWS), _POSES], 1)
            context = functional.avg_pool2d(lungs[:, 1:].detach().sigmoid(), 4).flatten(1)
            outputs |= {"lungs": lungs, "view": view, "pose": pose, "context": context}
        if self.two_diseases:
            outputs["pattern"] = self._pattern(maps.detach(), outputs["context"])
        return outputs

    def head(self, features: Tensor, context: Tensor) -> Tensor:
        maps = self._maps(features)
        scores = list(_peak(maps)[:, : len(self.task.classes)].unbind(1))
        if self.two_diseases:
            column = self.task.classes.index(Finding.TUBERCULOSIS)
            # The floor keeps a lesion in an unusual place, such as an effusion, well above a clear film.
            typical = _PATTERN_FLOOR + (0.999 - _PATTERN_FLOOR) * self._pattern(maps.detach(), context).sigmoid()
            scores[column] = typical.log() - ((-scores[column]).clamp(max=30).exp() + 1 - typical).log()
        return torch.stack(scores, 1)

    def _maps(self, features: Tensor) -> Tensor:
        maps: Tensor = self.maps(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return maps.float()

    def _pattern(self, maps: Tensor, lungs: Tensor) -> Tensor:
        """Log odds of tuberculosis from the lesions' extent and their share in each band of the lungs, from the top."""
        lungs = lungs.view(-1, self.side, self.side) + 1e-3
        columns = [self.task.classes.index(name) for name in (Finding.TUBERCULOSIS, Finding.PNEUMONIA)]
        lesions = (torch.maximum(maps[:, columns[0]], maps[:, columns[1]]).sigmoid().square() * lungs).sum(2)
        area = lungs.sum(2)
        depth = (area.cumsum(1) - area / 2) / area.sum(1, keepdim=True)
        centres = torch.arange(_BANDS, device=maps.device)[:, None]
        bands = (1 - (depth[:, None] * (_BANDS - 1) - centres).abs()).relu()
        total = lesions.sum(1, keepdim=True)
        shares = (bands * lesions[:, None]).sum(2) / (total + 1e-4)
        extent = (total / area.sum(1, keepdim=True) + 1e-6).sqrt()
        logits: Tensor = self.pattern(torch.cat([shares - 1 / _BANDS, extent - 0.3], 1))
        return logits[:, 0].float()


def _peak(maps: Tensor) -> Tensor:
    cells = maps.flatten(2)
    return cells.topk(min(_PEAK_CELLS, cells.shape[2])).values.mean(2)


def build(
    task: Task, size: int, backbone: str, pretrained: bool = True, width: int = 128, drop_path: float = 0.0
) -> Network:
    return Mapper(task, size, backbone, pretrained, width, drop_path)
