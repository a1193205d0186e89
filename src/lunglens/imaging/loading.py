from __future__ import annotations

import io
import os
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from PIL import Image, ImageOps

from lunglens.imaging import limits
from lunglens.imaging.errors import ImageError
from lunglens.imaging.header import Header
from lunglens.imaging.radiograph import Radiograph
from lunglens.imaging.sources import ImageSource

if TYPE_CHECKING:
    from pydicom import Dataset

Loadable: TypeAlias = "str | os.PathLike[str] | bytes | ImageSource | Dataset | np.ndarray | Image.Image"


def load(source: Loadable) -> Radiograph:
    if isinstance(source, str | os.PathLike):
        source = ImageSource(os.fspath(source))
    if isinstance(source, ImageSource):
        source = source.read()
    header, dataset = Header(), None
    try:
        if isinstance(source, bytes):
            limits.check_bytes(len(source))
            if source[128:132] == b"DICM" or source[:2] in (b"\2\0", b"\x08\0"):
                import pydicom

                source = pydicom.dcmread(io.BytesIO(source), force=True)
            else:
                source = ImageOps.exif_transpose(Image.open(io.BytesIO(source)))
        if isinstance(source, Image.Image):
            values = np.asarray(source if source.mode[0] in "IF" else source.convert("L"))
        elif isinstance(source, np.ndarray):
            values = source
        else:
            from pydicom.pixels import apply_modality_lut, apply_voi_lut

            dataset = source
            values = apply_voi_lut(apply_modality_lut(source.pixel_array, source), source).astype(np.float32)
            values = -values if source.PhotometricInterpretation == "MONOCHROME1" else values
            age = str(source.get("PatientAge") or "").rstrip("Y")
            header = Header(
                float(age) if age.isdigit() else None,
                source.get("PatientSex") or None,
                source.get("ViewPosition") or None,
                patient_id=source.get("PatientID"),
                study_uid=source.get("StudyInstanceUID"),
                instance_uid=source.get("SOPInstanceUID"),
            )
    except ImageError:
        raise
    except Exception as error:
        raise ImageError("damaged", "The file is damaged.") from error
    values = values.astype(np.float32).reshape(*values.shape[:2], -1).mean(2)
    limits.check_shape(*values.shape)
    if not np.ptp(values):
        raise ImageError("constant", "The image is blank.")
    return Radiograph(((values - values.min()) * (255 / np.ptp(values)) + 0.5).astype(np.uint8), header, (), dataset)


def read_header(source: Loadable) -> Header:
    return load(source).header
