"""From a trained network to ONNX graphs that are checked against it."""

import contextlib
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from lunglens.model.archive import GRADIENT, NETWORK, TOKENIZER
from lunglens.model.graphs import open_session
from lunglens.training.batches import Batch
from lunglens.training.networks.base import Network
from lunglens.training.recipe import TrainingError

_EXPORTED = ("logits", "features", "context", "maps", "lungs", "view", "pose", "modality_weights")
_TOLERANCE = 2e-3


class _Flat(nn.Module):
    """The network with positional inputs and outputs, and without the maps of its side tasks."""

    def __init__(self, network: Network, outputs: Sequence[str]) -> None:
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        results = self.network(dict(zip(self.network.inputs, inputs, strict=True)))
        if "maps" in results:
            results["maps"] = results["maps"][:, : results["logits"].shape[1]]
        return tuple(results[name] for name in self.outputs)


def export_graphs(network: Network, batch: Batch) -> dict[str, bytes]:
    """The model file's graphs and tokenizer. `batch` holds at least two films, on which ONNX and PyTorch must agree."""
    network = network.eval().requires_grad_(False)
    outputs = network(batch)
    flat = _Flat(network, [name for name in _EXPORTED if name in outputs]).eval()
    inputs = {name: batch[name] for name in network.inputs}
    free = torch.export.Dim.DYNAMIC
    shapes = tuple({0: free, 1: free} if name.startswith("token") else {0: free} for name in inputs)
    parts = {NETWORK: _convert(flat, inputs, flat.outputs, (shapes,))}
    # One film as well as the batch, because an export can silently fix the batch size.
    for feed in (inputs, {name: value[:1] for name, value in inputs.items()}):
        _check(parts[NETWORK], feed, dict(zip(flat.outputs, flat(*feed.values()), strict=True)))

    def gradient(features: Tensor, context: Tensor, target: Tensor) -> Tensor:
        features = features.detach().requires_grad_()
        score = (network.head(features, context) * target).sum() + 0 * features.sum()
        return torch.autograd.grad(score, features)[0]

    def gradient_inputs(row: int) -> Batch:
        target = torch.eye(outputs["logits"].shape[1])[[row]]
        return {name: outputs[name][[row]].contiguous() for name in ("features", "context")} | {"target": target}

    traced_on, checked_on = gradient_inputs(0), gradient_inputs(-1)
    decompositions: Any = torch.export.default_decompositions().materialize()
    traced = make_fx(gradient, decompositions)(*traced_on.values())
    traced.graph.eliminate_dead_code()
    traced.recompile()
    parts[GRADIENT] = _convert(traced.eval(), traced_on, ["gradient"], None)
    _check(parts[GRADIENT], checked_on, {"gradient": gradient(*checked_on.values())})
    if network.tokenizer is not None:
        parts[TOKENIZER] = network.tokenizer.to_str().encode()
    return parts


def _convert(module: nn.Module, inputs: Batch, outputs: Sequence[str], shapes: Any) -> bytes:
    with _quietly():
        program = torch.onnx.export(
            module, tuple(inputs.values()), input_names=list(inputs), output_names=outputs, dynamic_shapes=shapes,
            dynamo=True, opset_version=18, verbose=False,
        )  # fmt: skip
    assert program is not None
    proto: onnx.ModelProto = program.model_proto
    graph = proto.graph
    # The exporter's notes hold stack traces, with paths on the machine that trained the model.
    parts: list[Any] = [proto, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    serialised: bytes = proto.SerializeToString()
    return serialised


def _check(graph: bytes, feed: Batch, expected: Mapping[str, Tensor]) -> None:
    session = open_session(graph)
    values = session.run(list(expected), {node.name: feed[node.name].numpy() for node in session.get_inputs()})
    for (name, tensor), value in zip(expected.items(), values, strict=True):
        wanted = tensor.detach().numpy()
        gap = float(np.abs(value - wanted).max())
        if not gap <= _TOLERANCE * max(float(np.abs(wanted).max()), 0.01):
            raise TrainingError(f"The exported network differs from the trained one: {name} is off by {gap:.2g}.")


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
