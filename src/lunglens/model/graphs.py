"""Running one model file's ONNX graphs."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lunglens.model.archive import GRADIENT, NETWORK, TOKENIZER, ModelError, ModelFile
from lunglens.model.preprocessing import Context
from lunglens.model.spec import Preprocessing
from lunglens.model.taught import add_taught, taught_map

# ONNX Runtime reads this as it is imported, and otherwise sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_LOCAL_PROVIDERS = ("CUDAExecutionProvider", "DmlExecutionProvider", "CPUExecutionProvider")


def has_gpu() -> bool:
    return len(_providers()) > 1


def _providers() -> list[str]:
    return [name for name in _LOCAL_PROVIDERS if name in onnxruntime.get_available_providers()]


def open_session(graph: bytes, threads: int = 0) -> Any:
    """An ONNX Runtime session, on a GPU if it offers one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Spinning threads would take the cores that decode the next image.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, _providers())


def encode_notes(tokenizer: "Tokenizer", notes: Sequence[str], settings: Preprocessing) -> dict[str, NDArray[np.int64]]:
    """A text network's `tokens` and `token_mask`, padded to the longest note."""
    from lunglens.clinical.giveaways import strip_giveaways

    encoded = [tokenizer.encode(strip_giveaways(text) if settings.strip_giveaways else text).ids for text in notes]
    max_tokens = settings.max_tokens
    # The last token closes the sequence, so it stays when a long note is cut.
    encoded = [ids if len(ids) <= max_tokens else [*ids[: max_tokens - 1], ids[-1]] for ids in encoded]
    tokens = np.zeros((len(encoded), max(1, *map(len, encoded))), np.int64)
    mask = np.zeros_like(tokens)
    for row, ids in enumerate(encoded):
        tokens[row, : len(ids)], mask[row, : len(ids)] = ids, 1
    return {"tokens": tokens, "token_mask": mask}


class Graphs:
    """The sessions of one model file. Several threads may run them at once."""

    def __init__(self, file: ModelFile, name: str, threads: int) -> None:
        self._file, self._name, self._threads = file, name, threads
        self._network = self._session(NETWORK)
        self.inputs = {node.name for node in self._network.get_inputs()}
        self.outputs = {node.name for node in self._network.get_outputs()}
        if "logits" not in self.outputs:
            raise ModelError(f"The model file {name} has a network with no logits.")
        if "tokens" in self.inputs and find_spec("tokenizers") is None:
            raise ModelError(f'The model file {name} reads notes. In the LungLens folder, run: pip install ".[fusion]"')

    def run(
        self, frames: NDArray[np.uint8], contexts: Sequence[Context], wanted: Collection[str]
    ) -> dict[str, NDArray[np.float32]]:
        """Those of the `wanted` outputs that the network has, for a stack of prepared pictures."""
        feed: dict[str, NDArray[Any]] = {"image": frames[:, None] * np.float32(1 / 255)}
        if "patient" in self.inputs:
            feed["patient"] = np.stack([context.features() for context in contexts])
        if "tokens" in self.inputs:
            notes = [context.notes for context in contexts]
            feed |= encode_notes(self._tokenizer, notes, self._file.spec.preprocessing)
        taught = self._file.spec.taught
        names = [name for name in {*wanted, *(["features"] if taught else [])} if name in self.outputs]
        values = self._network.run(names, {name: feed[name] for name in self.inputs})
        outputs = dict(zip(names, values, strict=True))
        if not all(np.isfinite(value).all() for value in values):
            raise ModelError(f"The model file {self._name} gave a result that is not a number.")
        return add_taught(outputs, taught) if taught else outputs

    def gradcam(self, frame: NDArray[np.uint8], context: Context, column: int) -> NDArray[np.float32]:
        """Grad-CAM of one class, in logits: the features weighted by their mean gradient, where positive."""
        feed = self.run(frame[None], [context], ("features", "context"))
        spec = self._file.spec
        if (head := spec.taught.get(spec.classes[column])) is not None:
            return np.asarray(np.maximum(taught_map(feed["features"], head)[0] - head.bias, 0), np.float32)
        feed["target"] = np.eye(len(spec.classes) - len(spec.taught), dtype=np.float32)[[column]]
        needed = {node.name: feed[node.name] for node in self._gradient.get_inputs()}
        gradient = self._gradient.run(None, needed)[0][0]
        cam = np.tensordot(gradient.mean(axis=(1, 2)), feed["features"][0], 1)
        return np.asarray(np.maximum(cam, 0) * cam.size, np.float32)

    @cached_property
    def _gradient(self) -> Any:
        return self._session(GRADIENT)

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        tokenizer: Tokenizer = Tokenizer.from_str(self._part(TOKENIZER).decode())
        return tokenizer

    def _part(self, part: str) -> bytes:
        if part not in self._file.parts:
            raise ModelError(f"The model file {self._name} has no {part}.")
        return self._file.parts[part]

    def _session(self, part: str) -> Any:
        graph = self._part(part)
        try:
            return open_session(graph, self._threads)
        except Exception as error:  # ONNX Runtime's errors share no other base class.
            raise ModelError(f"The model file {self._name} holds a graph that cannot be run: {error}") from error
