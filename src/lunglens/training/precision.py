"""Training in bfloat16 wherever that is quicker."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn


def has_bfloat16(gpu: bool) -> bool:
    return bool(
        torch.cuda.is_bf16_supported(including_emulation=False) if gpu else torch.cpu._is_avx512_bf16_supported()
    )


@contextmanager
def quick_gradients(network: nn.Module) -> Iterator[None]:
    """Keep wide or strided depthwise layers in float32 on a CPU, which has no quick bfloat16 gradient for them."""
    slow = [
        layer
        for layer in network.modules()
        if type(layer) is nn.Conv2d and layer.groups > 1 and (layer.kernel_size[0] > 3 or layer.stride[0] > 1)
    ]
    for layer in slow:
        vars(layer)["forward"] = partial(_in_float32, layer)
    try:
        yield
    finally:
        for layer in slow:
            del layer.forward


def _in_float32(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return nn.Conv2d.forward(layer, maps.float() if maps.is_cpu else maps).to(maps.dtype)
