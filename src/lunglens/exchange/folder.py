"""Finding new films in a folder that a scanner or a console writes to. Nothing in it is moved or changed."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from lunglens.exchange.errors import UnreachableError
from lunglens.exchange.ledger import Ledger
from lunglens.exchange.selection import is_film
from lunglens.imaging import ImageError, ImageSource, images_in_file, load
from lunglens.imaging.discovery import is_clutter

SETTLE_SECONDS = 2.0
"""How long a file must stay unchanged before it is opened."""

PATIENCE_SECONDS = 300.0
"""How long a file that looks unfinished may stay unchanged before it is taken as it is, to fail in plain view."""

_TEMPORARY = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", "~")
_UNFINISHED = ("empty", "truncated", "damaged", "not_an_image", "constant")


@dataclass(frozen=True)
class _File:
    path: Path
    modified: float


@dataclass
class _Pending:
    noticed: float
    wait: float = SETTLE_SECONDS
    fault: str = ""


def is_whole(data: bytes) -> bool:
    """False for a file that its writer may not have finished."""
    try:
        load(data).preview(128)
    except ImageError as error:
        return error.code not in _UNFINISHED
    return True


def check(folder: Path) -> None:
    """Raise unless the folder can be listed."""
    with _explained():
        os.scandir(folder).close()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnreachableError(f"The folder cannot be opened: {error.strerror}.") from error


class FolderWatch:
    """`keep(data, name)` gets each film. `whole` stands for `is_whole`, which a server runs in another process."""

    def __init__(
        self,
        folder: Path,
        ledger: Ledger,
        keep: Callable[[bytes, str], object],
        whole: Callable[[bytes], bool] = is_whole,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._folder, self._ledger, self._keep, self._whole, self._clock = folder, ledger, keep, whole, clock
        self._pending: dict[str, _Pending] = {}

    def pass_over(self, start: datetime) -> None:
        """Never read the files that are there now and were last changed before `start`."""
        self._ledger.add([key for key, file in self._listing().items() if file.modified < start.timestamp()])

    def scan(self) -> str:
        """Take the files that are new and complete. Returns what is wrong with any that cannot be taken."""
        files, now = self._listing(), self._clock()
        self._pending = {key: self._pending.get(key) or _Pending(now) for key in self._ledger.unseen(files)}
        for key in sorted(self._pending, key=lambda key: files[key].modified):
            pending = self._pending[key]
            if now >= pending.noticed + pending.wait:
                with suppress(FileNotFoundError):
                    self._try(key, files[key].path, pending, overdue=now >= pending.noticed + PATIENCE_SECONDS)
        faults = [pending.fault for pending in self._pending.values() if pending.fault]
        return f"Files in the folder that were not taken: {len(faults)}. {faults[0]}" if faults else ""

    def _try(self, key: str, path: Path, pending: _Pending, overdue: bool) -> None:
        pending.fault = ""
        for image in images_in_file(ImageSource.from_path(path), named=False):
            try:
                data = image.read()
            except ImageError as error:
                if error.code == "unreadable":
                    # Windows locks a file while it is being copied, so the next scan tries again.
                    pending.fault = error.message if overdue else ""
                    return
                if error.code in _UNFINISHED and not overdue:
                    pending.wait = PATIENCE_SECONDS
                    return
                pending.fault = error.message
                continue
            if is_film(data):
                if not (overdue or self._whole(data)) or self._key(path, path.stat()) != key:
                    pending.wait = PATIENCE_SECONDS
                    return
                self._keep(data, os.path.relpath(image.name, self._folder))
        if pending.fault:
            # It stays on the status page until someone replaces or removes it.
            pending.wait = math.inf
        else:
            self._ledger.add([key])

    def _listing(self) -> dict[str, _File]:
        with _explained():
            return dict(self._walk(self._folder))

    def _walk(self, folder: Path) -> Iterator[tuple[str, _File]]:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
        for entry in entries:
            # What vanishes meanwhile, or is closed to us, must not hide the rest.
            with suppress(FileNotFoundError, PermissionError):
                if entry.is_dir(follow_symlinks=False) and not is_clutter((entry.name, "")):
                    yield from self._walk(Path(entry))
                elif entry.is_file() and not entry.name.lower().endswith(_TEMPORARY):
                    status = Path(entry).stat()
                    yield self._key(Path(entry), status), _File(Path(entry), status.st_mtime)

    @staticmethod
    def _key(path: Path, status: os.stat_result) -> str:
        """Scanners reuse names, so a file that has changed is a new one."""
        return ascii((str(path), status.st_size, status.st_mtime_ns))
