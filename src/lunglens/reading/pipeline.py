"""From an image and a patient to a reading."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lunglens.clinical import Patient, PatientRecord, gather, parse_patient
from lunglens.explain import film_maps
from lunglens.findings import LungLensError
from lunglens.imaging import Header, ImageError, ImageSource, Radiograph, load, read_header
from lunglens.model import Context, Model, ModelError, default_model
from lunglens.reading import wording
from lunglens.reading.parts import Analysis, ModelIdentity, Reason
from lunglens.reading.reading import Reading
from lunglens.reading.suitability import film_notes, refusal_by_pixels, refusal_by_tags

if TYPE_CHECKING:
    from lunglens.clinical import PatientTable
    from lunglens.imaging import Loadable


def read(
    source: Loadable | Radiograph,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    patient: Patient | Mapping[str, Any] | None = None,
    patients: PatientTable | None = None,
    name: str | None = None,
    **patient_fields: Any,
) -> Reading:
    """Read one image: a path, bytes, a pydicom Dataset, an array or a PIL image.

    A bad image gives a `failed` reading. A bad model file or an impossible patient fact raises `LungLensError`.
    """
    given, network = given_patient(patient, patient_fields), load_model(model)
    name = _name_of(source) if name is None else name
    radiograph, failure = None, None
    # Whatever one image does, the rest of a batch must still be read.
    try:
        radiograph = source if isinstance(source, Radiograph) else load(source)
    except Exception as error:
        failure = failure_reason(error)
    header = radiograph.header if radiograph else _surviving_header(source)
    record = None
    try:
        row = None if patients is None else patients.match(name, header)
        record = gather(given, row, header)
        if radiograph:
            reading = analyse(name, radiograph, record, network)
            unlisted = patients is not None and row is None
            return replace(reading, notes=(*reading.notes, wording.NO_TABLE_ROW)) if unlisted else reading
    except Exception as error:
        failure = failure or failure_reason(error)
    record = record or gather(given, None, header)
    shape = radiograph.shape if radiograph else None
    return Reading.conclude(name, header, record, ModelIdentity.of(network), reason=failure, shape=shape)


def failed(name: str, code: str, message: str, patient: Patient | None = None, header: Header | None = None) -> Reading:
    """The reading of an image that never reached a model, such as one whose worker crashed."""
    record = gather(patient, None, header)
    return Reading.conclude(name, header or Header(), record, ModelIdentity("none", ""), reason=Reason(code, message))


def analyse(name: str, radiograph: Radiograph, record: PatientRecord, model: Model) -> Reading:
    """Read a film that has been decoded."""
    header, notes, analysis = radiograph.header, radiograph.notes, None
    reason = refusal_by_tags(header)
    if reason is None:
        context = context_of(record.patient, header)
        prediction = model.predict(radiograph, context)
        maps = film_maps(model, radiograph, prediction, context)
        analysis = Analysis(prediction.scores, prediction.probabilities, prediction.modality_weights, maps)
        reason = refusal_by_pixels(prediction.refusal)
        notes += () if reason else film_notes(header, maps)
    return Reading.conclude(
        name,
        header,
        record,
        ModelIdentity.of(model),
        analysis=analysis,
        reason=reason,
        notes=notes,
        shape=radiograph.shape,
        image=radiograph,
    )


def load_model(model: Model | str | os.PathLike[str] | None, threads: int = 0) -> Model:
    """A loaded model. A file is opened once, and again whenever it changes."""
    if isinstance(model, Model):
        return model
    if model is None:
        return default_model(threads)
    try:
        status = Path(model).stat()
    except OSError:
        return Model(model, threads)
    return _open_model(os.fspath(model), threads, (status.st_ino, status.st_size, status.st_mtime_ns))


def given_patient(patient: Patient | Mapping[str, Any] | None, fields: Mapping[str, Any]) -> Patient | None:
    """The facts that the caller gave. Single fields win over `patient`."""
    fields = {name: value for name, value in fields.items() if value is not None}
    if isinstance(patient, Patient):
        return parse_patient(patient.known() | fields) if fields else patient
    return parse_patient({**(patient or {}), **fields}) if patient or fields else None


def context_of(patient: Patient, header: Header) -> Context:
    """What the network may know besides the film."""
    return Context(patient.age, patient.sex, header.view, patient.notes or "")


def failure_reason(error: Exception) -> Reason:
    """Why an image failed, in words that are safe to show."""
    if isinstance(error, ImageError):
        return Reason(error.code, error.message)
    if isinstance(error, LungLensError):
        return Reason("model" if isinstance(error, ModelError) else "patient", str(error))
    # The text of an unforeseen error may quote the file's tags, and reasons are logged.
    return Reason("error", wording.UNEXPECTED.format(error=type(error).__name__))


@lru_cache(maxsize=4)
def _open_model(path: str, threads: int, version: tuple[int, int, int]) -> Model:
    return Model(path, threads)


def _name_of(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, ImageSource):
        return source.name
    name = getattr(source, "filename", None)
    return name if isinstance(name, str) and name else "image"


def _surviving_header(source: Any) -> Header:
    """A file cut short often keeps its tags, and with them the patient's age and row in the table."""
    try:
        return read_header(source)
    except Exception:
        return Header()
