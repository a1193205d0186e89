"""A reading as JSON-safe data, and back."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lunglens.clinical import Guidance, PatientRecord, Severity
from lunglens.explain import FilmMaps
from lunglens.findings import Call, Outcome
from lunglens.imaging import Header, Radiograph
from lunglens.imaging.geometry import Geometry
from lunglens.model import Assessment, Output
from lunglens.reading.parts import Analysis, ModelIdentity, ReadingError, Reason
from lunglens.reading.reading import Reading

RECORD_VERSION = 1


def to_record(reading: Reading) -> dict[str, Any]:
    """Findings are stored as lists, because PostgreSQL does not keep the order of a JSON object's keys."""
    model = reading.model
    return {
        "version": RECORD_VERSION,
        "file": reading.file,
        "outcome": reading.outcome.value,
        "reason": reading.reason and asdict(reading.reason),
        "findings": _store_assessments(reading.findings),
        "subtypes": _store_assessments(reading.subtypes),
        "overruled": {str(name): call.value for name, call in reading.overruled.items()},
        "notes": list(reading.notes),
        "header": _plain(reading.header),
        "patient": reading.record.model_dump(mode="json"),
        "severity": reading.severity.model_dump(mode="json"),
        "guidance": reading.guidance.model_dump(mode="json"),
        "model": {
            "name": model.name,
            "digest": model.digest,
            "uses_context": model.uses_context,
            "outputs": [[name, out.model_dump(mode="json", exclude_none=True)] for name, out in model.outputs.items()],
        },
        "shape": reading.shape and list(reading.shape),
        "analysis": _store_analysis(reading.analysis) if reading.analysis and reading.analysed else None,
    }


def from_record(record: Mapping[str, Any], radiograph: Radiograph | None) -> Reading:
    try:
        if record["version"] > RECORD_VERSION:
            raise ReadingError(f"The stored reading has version {record['version']}. Upgrade LungLens to open it.")
        outputs = {name: Output.model_validate(output) for name, output in record["model"]["outputs"]}
        reading = Reading(
            file=record["file"],
            outcome=Outcome(record["outcome"]),
            reason=record["reason"] and Reason(**record["reason"]),
            findings=_restore_assessments(record["findings"], {} if record["reason"] else outputs),
            subtypes=_restore_assessments(record["subtypes"], outputs),
            notes=tuple(record["notes"]),
            header=Header(**_tuples(record["header"])),
            record=PatientRecord.model_validate(record["patient"]),
            severity=Severity.model_validate(record["severity"]),
            guidance=Guidance.model_validate(record["guidance"]),
            model=ModelIdentity(**{**record["model"], "outputs": outputs}),
            shape=record["shape"] and tuple(record["shape"]),
            overruled=MappingProxyType({name: Call(call) for name, call in record["overruled"].items()}),
            analysis=record["analysis"] and _restore_analysis(record["analysis"]),
            image=radiograph,
        )
    except (AttributeError, KeyError, TypeError, ValueError, zlib.error) as error:
        # A validation error quotes its input, which is patient data.
        raise ReadingError(f"The stored reading is damaged ({type(error).__name__}).") from None
    if radiograph is not None and reading.shape not in (None, radiograph.shape):
        raise ReadingError("This is not the image that the stored reading was made from: their sizes differ.")
    return reading


def _store_assessments(assessments: Mapping[str, Assessment]) -> list[list[Any]]:
    return [[str(name), one.probability, one.call.value, one.note] for name, one in assessments.items()]


def _restore_assessments(rows: list[list[Any]], outputs: Mapping[str, Output]) -> Mapping[str, Assessment]:
    return MappingProxyType(
        {
            name: Assessment(probability, Call(call), outputs[name].evidence if name in outputs else (), note)
            for name, probability, call, note in rows
        }
    )


def _store_analysis(analysis: Analysis) -> dict[str, Any]:
    maps = analysis.maps
    return {
        "scores": dict(analysis.scores),
        "probabilities": dict(analysis.probabilities),
        "modality_weights": dict(analysis.modality_weights),
        "geometry": _plain(maps.geometry),
        "heat": {name: _pack(maps.grid(name), "<f2") for name in analysis.probabilities},
        "lungs": _pack(maps.lungs, "u1"),
        "lungs_with_heart": _pack(maps.lungs_with_heart, "u1"),
    }


def _restore_analysis(stored: Mapping[str, Any]) -> Analysis:
    maps = FilmMaps(
        Geometry(**_tuples(stored["geometry"])),
        {name: _unpack(grid, "<f2") for name, grid in stored["heat"].items()},
        _unpack(stored["lungs"], "u1"),
        _unpack(stored["lungs_with_heart"], "u1"),
    )
    return Analysis(stored["scores"], stored["probabilities"], stored["modality_weights"], maps)


def _pack(grid: NDArray[Any], dtype: str) -> list[Any]:
    return [*grid.shape, base64.b64encode(zlib.compress(grid.astype(dtype).tobytes())).decode("ascii")]


def _unpack(packed: list[Any], dtype: str) -> NDArray[Any]:
    rows, columns, text = packed
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(rows, columns)


def _plain(record: Header | Geometry) -> dict[str, Any]:
    fields = asdict(record).items()
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields if value is not None}


def _tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
