"""Files that outlast a power cut, and none left behind without a case."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from lunglens.web.models import Case

_SURELY_ABANDONED_SECONDS = 3600


def save_original(case: Case, data: bytes) -> None:
    case.folder.mkdir(parents=True, exist_ok=True)
    partial = case.original.with_suffix(".arriving.partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(case.original)
    # A new name is lost in a power cut unless its folder is synced too. Windows journals names and opens no folder.
    if os.name == "posix":
        for folder in case.original.parents[:4]:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


@contextmanager
def settling(case: Case) -> Iterator[None]:
    """Wraps the making or deleting of a case's row: afterwards its folder exists only if the row does.

    A marker stands meanwhile, so that `sweep` can finish the job after a kill. Without markers, a sweep against the
    wrong database would delete every film.
    """
    marker = Path(settings.DATA_DIR, "unsettled", case.uuid.hex)
    marker.parent.mkdir(exist_ok=True)
    marker.touch()
    try:
        yield
    finally:
        _settle(marker)


def sweep() -> None:
    """Remove what a killed server left half made or half deleted."""
    limit = time.time() - _SURELY_ABANDONED_SECONDS
    for path in [*Path(settings.DATA_DIR).glob("unsettled/*"), *Path(settings.DATA_DIR).glob("temporary/*")]:
        with suppress(OSError):
            if path.stat().st_mtime > limit:
                continue
            if path.parent.name == "unsettled":
                _settle(path)
            elif path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def _settle(marker: Path) -> None:
    case = Case(uuid=uuid.UUID(marker.name))
    if not Case.objects.filter(uuid=case.uuid).exists():
        shutil.rmtree(case.folder, ignore_errors=True)
        if case.folder.exists():
            return
    marker.unlink(missing_ok=True)
