"""One zip that holds a whole installation, whichever database it runs on."""

import io
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO

from django.apps import apps
from django.conf import settings
from django.core import serializers
from django.core.management.color import no_style
from django.core.serializers.json import DjangoJSONEncoder
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.utils import timezone

from lunglens.findings import LungLensError
from lunglens.web import audit
from lunglens.web.models import AuditEvent, Case, Site, User

_MANIFEST, _TABLES = "backup.json", "tables.jsonl"
_FOLDERS = ("cases", "models")


class BackupError(LungLensError):
    """A backup cannot be made or restored."""


class _Exact(DjangoJSONEncoder):
    """Django's own encoder cuts times to the millisecond."""

    def default(self, o: object) -> object:
        return o.isoformat() if isinstance(o, datetime) else super().default(o)


def make_backup(path: Path, actor: User | str) -> int:
    """Write the backup whole or not at all, while the server runs if need be. Returns the number of cases."""
    if path.exists():
        raise BackupError(f"{path} exists already. Choose another name.")
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.touch(mode=0o600)
        with partial.open("wb") as file:
            count = write_backup(file, actor)
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise BackupError(f"The backup was not written to {path}: {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)
    return count


def write_backup(file: IO[bytes], actor: User | str) -> int:
    """Write a backup into an open file. Returns the number of cases."""
    audit.record(actor, "made a backup")
    try:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            count = _pack(archive)
        file.flush()
    except OSError as error:
        raise BackupError(f"The backup was not made. {error.strerror}. {error.filename or ''}".strip()) from error
    Site.objects.update(backed_up_at=timezone.now())
    return count


def _pack(archive: zipfile.ZipFile) -> int:
    with _snapshot(), io.TextIOWrapper(archive.open(_TABLES, "w", force_zip64=True), encoding="utf-8") as tables:
        for model in _models():
            serializers.serialize("jsonl", model._base_manager.order_by("pk").iterator(100), stream=tables, cls=_Exact)
        cases = [Case(uuid=name) for name in Case.objects.values_list("uuid", flat=True)]
    for case in cases:
        # Naming the film makes its absence an error rather than a backup with a hole.
        for file in sorted({case.original, *case.folder.rglob("*")}):
            if file.suffix != ".partial":
                archive.write(file, file.relative_to(settings.DATA_DIR).as_posix())
    for file in sorted(Path(settings.DATA_DIR, "models").glob("*.lunglens")):
        archive.write(file, f"models/{file.name}")
    archive.writestr(_MANIFEST, json.dumps({"version": version("lunglens"), "schema": _schema()}))
    return len(cases)


@contextmanager
def _snapshot() -> Iterator[None]:
    """One view of all tables. Unlike `atomic` on SQLite, it does not keep the server from writing."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def restore_backup(path: Path) -> int:
    """Fill an empty installation from a backup, whole or not at all. Returns the number of cases."""
    if User.objects.exists() or Case.objects.exists():
        raise BackupError("This installation is in use. Restore into a new data folder and an empty database.")
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as staging:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["schema"] != _schema():
                raise BackupError(
                    f"Restore this backup with LungLens {manifest['version']}, which made it, then upgrade."
                )
            if taken := [name for name in _FOLDERS if Path(settings.DATA_DIR, name).exists()]:
                raise BackupError(f"The data folder already holds `{taken[0]}`. Restore into a new data folder.")
            archive.extractall(staging)
            with transaction.atomic():
                _load_tables(Path(staging, _TABLES))
                audit.record("command line", "restored a backup")
                for name in _FOLDERS:
                    if Path(staging, name).is_dir():
                        shutil.move(Path(staging, name), Path(settings.DATA_DIR, name))
    except OSError as error:
        raise BackupError(f"{path} was not restored: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise BackupError(f"{path} is damaged or is not a LungLens backup. Nothing was restored.") from error
    return Case.objects.count()


def _load_tables(path: Path) -> None:
    Site.objects.all().delete()
    AuditEvent.objects.all().delete()
    with path.open(encoding="utf-8", newline="\n") as tables:
        for row in serializers.deserialize("jsonl", tables):
            row.save()
    # The number of a deleted case must not pass to another patient, because the audit trail still names it.
    highest = AuditEvent.objects.exclude(case_number=None).order_by("-case_number").first()
    placeholder = None
    if highest and not Case.objects.filter(pk=highest.case_number or 0).exists():
        placeholder = Case.objects.create(pk=highest.case_number)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), _models()):
            cursor.execute(statement)
    if placeholder:
        placeholder.delete()


def _models() -> list[type[Model]]:
    ours = [config for config in apps.get_app_configs() if config.name.startswith("lunglens.")]
    return [model for config in ours for model in config.get_models()]


def _schema() -> list[str]:
    labels = {model._meta.app_label for model in _models()}
    return sorted(f"{app}.{name}" for app, name in MigrationRecorder(connection).applied_migrations() if app in labels)
