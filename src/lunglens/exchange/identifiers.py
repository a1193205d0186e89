"""Identifiers that are the same each time a result is made, so that sending it again adds nothing."""

import hashlib
import uuid

from lunglens.reading import Reading

_NAMESPACE = uuid.UUID("6f1d0b0e-8c0b-4a53-9d0a-4c756e674c65")


def stable_uuid(*parts: str) -> uuid.UUID:
    return uuid.uuid5(_NAMESPACE, "\n".join(parts))


def stable_uid(*parts: str) -> str:
    """A DICOM UID under the root for UUIDs, which needs no registration."""
    return f"2.25.{stable_uuid(*parts).int}"


def film_key(reading: Reading) -> str:
    """What tells this film from every other. Anonymisers and cloned machines repeat instance UIDs, so they do not."""
    header = reading.header
    if header.instance_uid:
        content = header.instance_uid
    elif reading.radiograph:
        content = hashlib.sha256(reading.radiograph.preview(128).tobytes()).hexdigest()
    else:
        content = reading.file
    return stable_uuid(ascii((content, header.study_uid, header.patient_id))).hex
