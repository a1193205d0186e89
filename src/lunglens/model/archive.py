"""Reading and writing the `.lunglens` zip."""

import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lunglens.findings import LungLensError
from lunglens.model.spec import FORMAT_VERSION, ModelSpec

DEFAULT_MODEL = Path(__file__).with_name("default.lunglens")
MAX_UNPACKED_BYTES = 4 << 30

NETWORK = "network.onnx"
GRADIENT = "gradient.onnx"
TOKENIZER = "tokenizer.json"
FINGERPRINTS = "fingerprints.json"
_SPEC = "model.json"
_MANIFEST = "manifest.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, KeyError, TypeError, ValueError)


class ModelError(LungLensError):
    """A model file cannot be used."""


@dataclass(frozen=True)
class ModelFile:
    """A model file's contents: its spec, and its other members by name."""

    spec: ModelSpec
    parts: Mapping[str, bytes]
    digest: str = field(default="", init=False, compare=False)
    """For a file that was opened, a SHA-256 that changes whenever its weights, calibration or thresholds do."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file whole or not at all."""
        members = {_SPEC: self.spec.model_dump_json(indent=1).encode(), **self.parts}
        checksums = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
        manifest = json.dumps({"format": FORMAT_VERSION, "sha256": checksums}, indent=1).encode()
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.partial")
        with zipfile.ZipFile(partial, "w") as archive:
            for name, data in {_MANIFEST: manifest, **members}.items():
                # Weights barely shrink, and inflating them would slow every start.
                method = zipfile.ZIP_STORED if name.endswith(".onnx") else zipfile.ZIP_DEFLATED
                archive.writestr(zipfile.ZipInfo(name), data, method)
        partial.replace(path)

    @classmethod
    def open(cls, path: str | os.PathLike[str] = DEFAULT_MODEL) -> "ModelFile":
        """Read a model file and check every member against its checksum."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ModelError(f"The model file {path} unpacks to more than the limit of 4 GiB.")
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format"] > FORMAT_VERSION:
                    raise ModelError(
                        f"The model file {path} has format {manifest['format']}, and this LungLens reads up to "
                        f"{FORMAT_VERSION}. Upgrade LungLens."
                    )
                checksums = dict(manifest["sha256"])
                members = {name: archive.read(name) for name in {_SPEC, NETWORK, *checksums}}
            for name, data in members.items():
                if hashlib.sha256(data).hexdigest() != checksums.get(name):
                    raise ValueError(f"{name} does not match its checksum")
            opened = cls(ModelSpec.model_validate_json(members.pop(_SPEC)), members)
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise ModelError(f"The model file {path} cannot be opened: {error.strerror}.") from error
        except _DAMAGE as error:
            raise ModelError(f"The model file {path} is damaged or is not a LungLens model: {error}") from error
        object.__setattr__(opened, "digest", hashlib.sha256(json.dumps(checksums, sort_keys=True).encode()).hexdigest())
        return opened
