"""The files that `lunglens read` writes."""

from __future__ import annotations

import io
import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lunglens.findings import LungLensError
from lunglens.imaging import MAKER, ImageSource

if TYPE_CHECKING:
    from lunglens.explain import Explanation
    from lunglens.reading import Reading
    from lunglens.reporting import Report

Files = Mapping[str, bytes]
"""Contents by the end of each file's name."""

SUFFIXES = (
    *(f".{kind}.jpg" for kind in ("overlay", "gradcam", "lime")),
    *(f".report.{kind}" for kind in ("txt", "html", "pdf")),
    *(f".{kind}.dcm" for kind in ("sr", "seg", "sc", "pdf")),
    ".fhir.json",
)

_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)
_UNSAFE = re.compile(r"[^\w.-]+")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_MAX_STEM_BYTES = 120
_MAX_IN_FLIGHT = 1024
_OVERLAY_SIDE, _SKIMMING_SIDE = 1024, 512


class ResultFolder:
    """Gives each image a name of its own. No file is ever replaced, since it may be an input or another's report."""

    def __init__(self, path: Path, inputs: Sequence[str]) -> None:
        self._path = path
        self._roots = sorted({str(Path(name)) for name in inputs if Path(name).is_dir()}, key=len)
        self._in_flight: deque[str] = deque(maxlen=_MAX_IN_FLIGHT)
        self._repeats: dict[str, int] = {}

    def create(self) -> None:
        try:
            self._path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LungLensError(f"Cannot make the folder {self._path}: {error.strerror}.") from error

    def reserve(self, source: ImageSource) -> str:
        """A stem that no file and no image in progress has, even where the file system ignores case."""
        base = stem = self._stem(source.name)
        while stem.casefold() in self._in_flight or any(os.path.lexists(f"{self._path}/{stem}{s}") for s in SUFFIXES):
            number = self._repeats[base] = self._repeats.get(base, 1) + 1
            stem = f"{base}-{number}"
        self._in_flight.append(stem.casefold())
        return stem

    def write(self, stem: str, make: Callable[[], Files]) -> list[str]:
        """Write each file whole or not at all, and return the paths."""
        written = []
        for suffix, data in make().items():
            path = self._path / f"{stem}{suffix}"
            stream = path.open("xb")
            try:
                with stream:
                    stream.write(data)
            except OSError:
                path.unlink()
                raise
            written.append(str(path))
        return written

    def _stem(self, name: str) -> str:
        """The image's path below the folder that was given, as one name that every file system accepts."""
        root = next((root for root in self._roots if root == "." or name.startswith(root + os.sep)), None)
        inner = Path(name).name if root is None else name.removeprefix(root + os.sep)
        stem = _UNSAFE.sub("_", _EXTENSION.sub("", inner))
        stem = stem.encode()[-_MAX_STEM_BYTES:].decode(errors="ignore").strip("._-") or "image"
        return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


def result_files(
    reading: Reading, explanation: Explanation | None, report: Report | None, reports: bool, dicom: bool, fhir: bool
) -> dict[str, Callable[[], Files]]:
    """The parts that one image's results consist of, each with the function that makes it."""
    parts: dict[str, Callable[[], Files]] = {}
    side = _OVERLAY_SIDE if reports else _SKIMMING_SIDE
    if reading.analysed:
        parts["overlay"] = lambda: {".overlay.jpg": _picture(reading, None, side)}
    if explanation:
        method = explanation.method.lower().replace("-", "")
        parts["explanation"] = lambda: {f".{method}.jpg": _picture(reading, explanation, side)}
    if report and reports:
        parts["report"] = lambda: {".report.txt": _encode(report.text), ".report.html": _encode(report.html)}
        parts["PDF"] = lambda: {".report.pdf": report.pdf()}
    if report and dicom:
        parts["DICOM results"] = lambda: _dicom(reading, report)
    if report and fhir:
        parts["FHIR bundle"] = lambda: _fhir(reading, report)
    return parts


@contextmanager
def open_table(
    path: Path, columns: Sequence[str], inputs: Sequence[Path]
) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """A function that adds a row to a new CSV file, and leaves it on disk in case the run is cut short."""
    from lunglens.tables import csv_writer

    if path.is_file():
        if any(given.exists() and path.samefile(given) for given in inputs):
            raise LungLensError(f"--csv would overwrite {path}, which is an input.")
        # `--csv *.dcm` would otherwise destroy the first film.
        if path.suffix.lower() not in (".csv", ".txt") and path.stat().st_size:
            raise LungLensError(f"--csv would overwrite {path}, which is not a CSV file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="", buffering=1) as stream:
            writer = csv_writer(stream)
            writer.writerow(columns)
            yield lambda row: writer.writerow(map(row.get, columns))
    except OSError as error:
        raise LungLensError(f"Cannot write {path}: {error.strerror}.") from error


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def _picture(reading: Reading, explanation: Explanation | None, side: int) -> bytes:
    buffer = io.BytesIO()
    # The mark keeps a later run from reading the picture as a film.
    reading.overlay(explanation, max_side=side, caption=True).save(buffer, "JPEG", quality=90, comment=MAKER)
    return buffer.getvalue()


def _dicom(reading: Reading, report: Report) -> Files:
    from lunglens.exchange import dicom_results, encode

    return {f".{kind}.dcm": encode(dataset) for kind, dataset in dicom_results(reading, report).items()}


def _fhir(reading: Reading, report: Report) -> Files:
    from lunglens.exchange import fhir_bundle

    return {".fhir.json": _encode(json.dumps(fhir_bundle(reading, report), indent=1, ensure_ascii=False))}
