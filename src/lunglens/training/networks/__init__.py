"""One module for each architecture. A recipe's `network.kind` names the module, whose `build` makes the network."""

import importlib
import pkgutil
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError, validate_call

from lunglens.training.networks.base import Network
from lunglens.training.recipe import TrainingError
from lunglens.training.targets import Task


def build_network(settings: Mapping[str, Any], task: Task, size: int) -> Network:
    """The network of a recipe's `[network]` table, whose other keys are the arguments of `build`."""
    options = dict(settings)
    kind = options.pop("kind", None)
    kinds = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "base"]
    if kind not in kinds:
        raise TrainingError(f"network.kind must be one of {', '.join(kinds)}.")
    build = validate_call(importlib.import_module(f"{__name__}.{kind}").build)
    try:
        network: Network = build(task, size, **options)
    except ValidationError as error:
        faults = "; ".join(f"network.{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise TrainingError(f"The recipe is not valid. {faults}.") from error
    return network
