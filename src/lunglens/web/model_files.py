"""The model files that a site has added. They are named by digest and kept, because old cases still need them."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from django.conf import settings

from lunglens.model import DEFAULT_MODEL, ModelError, ModelFile, ModelSpec
from lunglens.web import films
from lunglens.web.models import Site
from lunglens.web.sandbox import JobFailed, run_aside


@dataclass(frozen=True)
class StoredModel:
    file: str
    digest: str
    spec: ModelSpec


def path_of(file: str) -> Path | None:
    """Where a model file lies; None for the default model."""
    return Path(settings.DATA_DIR, "models", file) if file else None


def describe(file: str) -> StoredModel | None:
    """None if the file is missing or damaged, which must not close the pages on which another is chosen."""
    try:
        return _describe(file, path_of(file) or DEFAULT_MODEL)
    except ModelError:
        return None


@lru_cache(maxsize=64)
def _describe(file: str, path: Path) -> StoredModel:
    opened = ModelFile.open(path)
    return StoredModel(file, opened.digest, opened.spec)


def stored_models() -> list[StoredModel]:
    """The default model, then the site's own in the order that they were added."""
    paths = sorted(Path(settings.DATA_DIR).glob("models/*.lunglens"), key=lambda path: path.stat().st_mtime)
    return list(filter(None, map(describe, ["", *(path.name for path in paths)])))


def add_model(chunks: Iterable[bytes]) -> StoredModel:
    """Keep a model file, provided that it loads."""
    folder = Path(settings.DATA_DIR, "models")
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        path = Path(scratch, "model.lunglens")
        try:
            with path.open("wb") as file:
                file.writelines(chunks)
            name = f"{run_aside(partial(films.check_model, path))}.lunglens"
        except OSError as error:
            raise ModelError(f"The model file could not be saved: {error.strerror}.") from error
        except JobFailed as error:
            raise ModelError(str(error).replace(f" {path}", "")) from error
        path.replace(folder / name)
    return _describe(name, folder / name)


def use_model(model: StoredModel) -> None:
    """Read the films that arrive from now on with this model."""
    Site.objects.filter(pk=Site.current().pk).update(model_file=model.file, model_digest=model.digest)
