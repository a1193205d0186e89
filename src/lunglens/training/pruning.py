"""Narrowing a trained network's inverted residual blocks, whose wide middles repeat themselves."""

from collections.abc import Iterable

import torch
from timm.models._efficientnet_blocks import InvertedResidual, SqueezeExcite
from torch import Tensor, nn

from lunglens.training.batches import Batch
from lunglens.training.networks.base import Network
from lunglens.training.recipe import TrainingError

_VECTOR = 16
"""ONNX Runtime pads channels to a multiple of this, so fewer would save nothing."""
_RIDGE = 1e-4


@torch.no_grad()
def prune(network: Network, share: float, sample: Iterable[Batch]) -> None:
    """Drop this share of each block's inner channels: those that the others best stand in for on the sample."""
    blocks = [block for block in network.modules() if isinstance(block, InvertedResidual)]
    if not blocks:
        raise TrainingError("Only a backbone of inverted residual blocks, such as MobileNetV3, can be pruned.")
    readers = [layer for block in blocks for layer in _readers(block)]
    moments = dict.fromkeys(readers, torch.zeros((), dtype=torch.float64))

    def gather(layer: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        cells = inputs[0].movedim(1, -1).flatten(0, 2)
        cells = torch.cat([cells, cells.new_ones(len(cells), 1)], 1)
        moments[layer] = moments[layer] + (cells.T @ cells).double()

    hooks = [layer.register_forward_pre_hook(gather) for layer in readers]
    for batch in sample:
        network.eval()(batch)
    for hook in hooks:
        hook.remove()

    for block in blocks:
        width = block.conv_pwl.in_channels
        count = min(max(round(width * (1 - share) / _VECTOR), 1) * _VECTOR, width)
        scale = block.bn3.weight / (block.bn3.running_var + block.bn3.eps).sqrt()
        kept = _essential(block.conv_pwl.weight.flatten(1) * scale[:, None], moments[block.conv_pwl], count)
        block.bn3.running_mean -= _refit(block.conv_pwl, moments[block.conv_pwl], kept)
        writers = [block.conv_pw, block.bn1, block.conv_dw, block.bn2]
        if isinstance(block.se, SqueezeExcite):
            gate = block.se.conv_reduce
            assert gate.bias is not None
            gate.bias += _refit(gate, moments[gate], kept)
            writers.append(block.se.conv_expand)
        for layer in writers:
            _keep_outputs(layer, kept)
        block.conv_dw.groups = block.conv_dw.in_channels = count


def _readers(block: InvertedResidual) -> list[nn.Conv2d]:
    return [block.conv_pwl, *([block.se.conv_reduce] if isinstance(block.se, SqueezeExcite) else [])]


def _covariance(moments: Tensor) -> tuple[Tensor, Tensor]:
    """The channels' means and covariance, from the sums of their products with each other and with 1."""
    moments = moments / moments[-1, -1]
    mean = moments[-1, :-1]
    covariance = moments[:-1, :-1] - mean[:, None] * mean
    return mean, covariance + (_RIDGE * covariance.diagonal().mean() + 1e-12) * torch.eye(len(mean))


def _essential(weights: Tensor, moments: Tensor, count: int) -> Tensor:
    """Optimal brain surgeon: drop in turn the channel whose loss the rest make up for with the least error."""
    weights, inverse = weights.double(), _covariance(moments)[1].inverse()
    kept = torch.ones(len(inverse), dtype=torch.bool)
    for _ in range(len(inverse) - count):
        channel = int(torch.where(kept, weights.square().sum(0) / inverse.diagonal(), torch.inf).argmin())
        shares = inverse[channel] / inverse[channel, channel]
        weights, inverse = weights - weights[:, channel, None] * shares, inverse - inverse[:, channel, None] * shares
        kept[channel] = False
    return kept.nonzero()[:, 0]


def _refit(layer: nn.Conv2d, moments: Tensor, kept: Tensor) -> Tensor:
    """Make a pointwise layer read only the kept channels, by least squares. Returns the mean that its output lost."""
    mean, covariance = _covariance(moments)
    old = layer.weight.flatten(1).double()
    new = torch.linalg.solve(covariance[kept][:, kept], covariance[kept] @ old.T).T
    layer.weight, layer.in_channels = nn.Parameter(new.float()[..., None, None].contiguous()), len(kept)
    lost: Tensor = old @ mean - new @ mean[kept]
    return lost.float()


def _keep_outputs(layer: nn.Module, kept: Tensor) -> None:
    for name, value in layer.state_dict(keep_vars=True).items():
        if value.ndim:
            setattr(layer, name, nn.Parameter(value[kept]) if isinstance(value, nn.Parameter) else value[kept])
