"""A new reading of the same film, once more is known."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lunglens.clinical import Patient, PatientRecord, gather
from lunglens.findings import Call
from lunglens.model import Model
from lunglens.reading.parts import ReadingError
from lunglens.reading.pipeline import analyse, given_patient, load_model
from lunglens.reading.reading import Reading


def with_patient(
    reading: Reading, patient: Patient | Mapping[str, Any] | None, model: Model | str | os.PathLike[str] | None
) -> Reading:
    record = gather(given_patient(patient, {}), None, reading.header)
    before, after = ((p.age, p.sex, p.notes) for p in (reading.patient, record.patient))
    if not (reading.analysed and reading.model.uses_context and before != after):
        return _conclude_again(reading, record, reading.overruled)
    network, radiograph = model_of(reading, model), reading.radiograph
    if radiograph is None:
        raise ReadingError("This model reads the patient's details with the film. Pass the image to from_record.")
    fresh = replace(analyse(reading.file, radiograph, record, network), image=reading.image)
    return _conclude_again(fresh, record, reading.overruled)


def with_calls(reading: Reading, calls: Mapping[str, Call | str]) -> Reading:
    if calls and not reading.analysed:
        raise ReadingError("The film was not read, so it has no calls to change.")
    for name, call in calls.items():
        if name not in reading.findings:
            raise ReadingError(f"There is no finding named {name!r}. Choose from {', '.join(reading.findings)}.")
        if call not in (Call.POSITIVE, Call.UNCERTAIN, Call.NEGATIVE):
            raise ReadingError(f"A call is positive, uncertain or negative, not {str(call)!r}.")
    return _conclude_again(reading, reading.record, {name: Call(call) for name, call in calls.items()})


def model_of(reading: Reading, model: Model | str | os.PathLike[str] | None) -> Model:
    """The model that made a reading. Another model's numbers must not pass under its name."""
    network = load_model(model or reading.model.loaded)
    if network.file.digest != reading.model.digest:
        raise ReadingError(f"This needs the model file that made the reading ({reading.model.name}).")
    return network


def _conclude_again(reading: Reading, record: PatientRecord, overruled: Mapping[str, Call]) -> Reading:
    return Reading.conclude(
        reading.file,
        reading.header,
        record,
        reading.model,
        analysis=reading.analysis,
        reason=reading.reason,
        notes=reading.notes,
        shape=reading.shape,
        image=reading.image,
        overruled=overruled,
    )
