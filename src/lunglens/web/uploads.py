"""Files, folders and zips that a user sends, and the limits on them."""

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any

from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.db import OperationalError, transaction

from lunglens.findings import LungLensError
from lunglens.imaging import ImageSource, images_in_file, limits
from lunglens.imaging.discovery import is_clutter
from lunglens.web.intake import Accepted, Refused, StorageError, accept
from lunglens.web.models import User

MAX_FILES = 500
MAX_BYTES = 4 << 30
PER_MINUTE = 120
BURST = 500
LIMIT = f"One upload may hold {MAX_FILES} files or {MAX_BYTES >> 30} GiB, with archives counted unpacked."

_SMALL_BATCH = 5


class TooFast(LungLensError):
    """A user is past the rate limit."""

    status = 429

    def __init__(self, seconds: int) -> None:
        super().__init__(
            f"The limit is {PER_MINUTE} images a minute, with a burst of {BURST}. Try again in {seconds} s."
        )
        self.seconds = seconds


@dataclass(frozen=True)
class Receipt:
    """Every image sent is in one list or the other."""

    accepted: list[Accepted]
    problems: list[str]


def receive(user: User, files: Sequence[tuple[str, UploadedFile]], origin: str, total: int = 0) -> Receipt:
    """Queue every image in these files. A name with a slash is of a folder's file, which is skipped if no image.

    `total` is the size of the batch, when these files are only a part of it.
    """
    images = list(islice(_images(files), MAX_FILES + 1))
    if len(images) > MAX_FILES or sum(source.size or 0 for source in images) > MAX_BYTES:
        raise Refused(LIMIT)
    _charge(user, len(images))
    receipt, backlog = Receipt([], []), max(total, len(images)) > _SMALL_BATCH
    for source in images:
        try:
            receipt.accepted.append(accept(source.read(), source.name, origin, backlog, user))
        except LungLensError as error:
            receipt.problems.append(f"{source.name}: {error}")
    return receipt


def receive_one(user: User, file: UploadedFile, origin: str, facts: Mapping[str, Any]) -> Accepted:
    """Queue one image with facts about its patient."""
    _charge(user, 1)
    return accept(file.read(limits.MAX_FILE_BYTES + 1), file.name or "image", origin, user=user, facts=facts)


def _images(files: Sequence[tuple[str, UploadedFile]]) -> Iterator[ImageSource]:
    # The user's name for a file is only a label, and never a path on this machine.
    for name, file in files:
        if "/" in name and is_clutter(name.split("/")):
            continue
        if isinstance(file, TemporaryUploadedFile):
            source = ImageSource(name, partial(_reopen, file), file.size)
        else:
            source = ImageSource.from_bytes(name, file.read())
        yield from images_in_file(source, named="/" not in name)


def _reopen(file: TemporaryUploadedFile) -> IO[bytes]:
    # Windows opens a temporary file a second time only with this flag.
    flag = getattr(os, "O_TEMPORARY", 0)
    return open(file.temporary_file_path(), "rb", opener=lambda path, flags: os.open(path, flags | flag))


def _charge(user: User, count: int) -> None:
    try:
        _add_to_debt(user, count)
    except OperationalError as error:
        raise StorageError("The upload was not accepted: the database cannot be written.") from error


@transaction.atomic
def _add_to_debt(user: User, count: int) -> None:
    row, now, each = User.objects.select_for_update().get(pk=user.pk), time.time(), 60 / PER_MINUTE
    debt = max(0, row.uploads_paid_until - now) + count * each
    if debt > BURST * each:
        raise TooFast(math.ceil(debt - BURST * each))
    User.objects.filter(pk=user.pk).update(uploads_paid_until=now + debt)
