"""Films to send, and the programs that judge what comes back."""

import os
import subprocess
import time
import warnings
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, uid

from benchmarks import orthanc
from lunglens.imaging import load
from tests.reading.synthetic import film, make_reading

PATIENT = {"PatientName": "Okafor^Ada", "PatientID": "MRN-1042", "PatientBirthDate": "19800214", "PatientSex": "F"}


def need(name):
    """The path of a system program."""
    path = orthanc.program(name) if name != "Orthanc" or orthanc.PLUGIN.is_file() else None
    return path or (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")


def film_dataset(pixels=None, **tags):
    """A computed radiograph with new UIDs. A tag that is given as None is left out."""
    pixels = film() if pixels is None else pixels
    standard = {
        "SOPClassUID": uid.ComputedRadiographyImageStorage,
        **{f"{level}InstanceUID": uid.generate_uid() for level in ("SOP", "Series", "Study")},
        "Modality": "CR",
        "StudyDate": "20240301",
        "StudyTime": "093000",
        "AccessionNumber": "A77",
        **PATIENT,
    }
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.set_pixel_data(np.ascontiguousarray(pixels), "MONOCHROME2", 8, generate_instance_uid=False)
    with warnings.catch_warnings(action="ignore"):
        for keyword, value in (standard | tags).items():
            if value is not None:
                setattr(dataset, keyword, value)
    return dataset


def as_bytes(dataset):
    buffer = BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def dicom_reading(dataset, *arguments, **options):
    """`make_reading`'s chosen findings, on a DICOM film."""
    radiograph = load(as_bytes(dataset))
    reading = make_reading(*arguments, header=radiograph.header, shape=radiograph.shape, **options)
    return replace(reading, image=radiograph) if reading.shape else reading


def run(name, *arguments):
    command = [need(name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)


def iod_errors(path):
    """What dicom3tools finds wrong with a file."""
    lines = run("dciodvfy", path).stderr.splitlines()
    assert lines, "dciodvfy names the kind of object that it has checked"
    return [line for line in lines if line.startswith(("Error", "Abort"))]


def eventually(condition, seconds=120, step=0.1):
    """The limit is there to end a hang, not to time anything."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(step)
    return result


class MemoryLedger(set):
    def unseen(self, keys):
        return set(keys) - self

    def add(self, keys):
        self.update(keys)
