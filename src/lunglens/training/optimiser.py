"""A stage's optimiser and learning-rate schedule."""

import math
from collections import defaultdict

import torch
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import nn
from torch.optim import lr_scheduler

from lunglens.training.recipe import Stage, TrainingError

_DEPTH_STEPS = 12


def rate_factors(network: nn.Module, stage: Stage) -> dict[nn.Parameter, float]:
    """Each parameter's factor on the stage's rate. The longest matching prefix in `rates` wins."""
    named = dict(network.named_parameters())
    backbone = [name for name in named if name.startswith("backbone.")]
    depths = {name: (len(backbone) - 1 - index) * _DEPTH_STEPS // len(backbone) for index, name in enumerate(backbone)}
    factors = {}
    for name, parameter in named.items():
        prefix = max((prefix for prefix in stage.rates if name.startswith(prefix)), key=len, default=None)
        factors[parameter] = (1.0 if prefix is None else stage.rates[prefix]) * stage.layer_decay ** depths.get(name, 0)
    return factors


def make_optimiser(factors: dict[nn.Parameter, float], stage: Stage, steps: int) -> OptimizerLRSchedulerConfig:
    groups = defaultdict(list)
    for parameter, factor in factors.items():
        if parameter.requires_grad:
            groups[stage.rate * factor, stage.weight_decay * (parameter.ndim > 1)].append(parameter)
    if not groups:
        raise TrainingError("The stage's rates freeze every parameter.")
    kind = torch.optim.AdamW if stage.optimiser == "adamw" else torch.optim.Adam
    optimiser = kind([{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()])
    if stage.schedule == "plateau":
        plateau = lr_scheduler.ReduceLROnPlateau(optimiser, "max", factor=0.3, patience=2, threshold_mode="abs")
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": plateau, "monitor": "val/score"}}

    def share(step: int) -> float:
        warm = min(1.0, (step + 1) / max(stage.warmup * steps, 1))
        return warm * ((1 + math.cos(math.pi * min(step / steps, 1))) / 2 if stage.schedule == "cosine" else 1)

    return {
        "optimizer": optimiser,
        "lr_scheduler": {"scheduler": lr_scheduler.LambdaLR(optimiser, share), "interval": "step"},
    }
