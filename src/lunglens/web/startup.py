"""Pointing Django at a data folder and a database."""

import os
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import django
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from lunglens.findings import LungLensError


def configure(data_dir: Path, database_url: str = "", public_url: str = "", hosts: Sequence[str] = ()) -> None:
    """Make the data folder, which only this account may read, and start Django on it. Call it once in a process."""
    if database_url:
        if urlsplit(database_url).scheme not in ("postgres", "postgresql"):
            raise LungLensError("The database URL must look like postgresql://user:password@host/name.")
        import psycopg  # noqa: F401  (Django's own error would not name the missing extra.)
    public = urlsplit(public_url)
    if public_url and (public.scheme not in ("http", "https") or not public.hostname or public.path.strip("/")):
        raise LungLensError("The public URL must look like https://xray.example.org, with no path.")
    data_dir = data_dir.expanduser().resolve()
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (data_dir / "temporary").mkdir(mode=0o700, exist_ok=True)
        key = data_dir / "secret.key"
        if not key.is_file() or not key.stat().st_size:
            key.touch(mode=0o600)
            key.write_text(secrets.token_urlsafe(48), encoding="ascii")
        if not database_url:
            (data_dir / "lunglens.sqlite3").touch(mode=0o600)
    except OSError as error:
        raise LungLensError(f"The data folder {data_dir} cannot be used: {error.strerror}.") from error
    os.environ.update(
        DJANGO_SETTINGS_MODULE="lunglens.web.settings",
        LUNGLENS_DATA_DIR=str(data_dir),
        LUNGLENS_DATABASE_URL=database_url,
        LUNGLENS_PUBLIC_URL=public_url,
        LUNGLENS_HOSTS=" ".join(hosts),
    )
    django.setup()


def migrate() -> None:
    """Bring the database's tables up to date."""
    try:
        call_command("migrate", verbosity=0, skip_checks=True)
    except OperationalError as error:
        raise LungLensError(f"The database cannot be used: {error}") from error


def check_tables() -> None:
    """Make sure that this is a workstation's database, of this version."""
    try:
        executor = MigrationExecutor(connection)
    except OperationalError as error:
        raise LungLensError(f"The database cannot be used: {error}") from error
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise LungLensError(
            "This database is empty or out of date. Give the right --database-url, or run `lunglens serve` once."
        )


def own_names(host: str) -> list[str]:
    """The names under which a server on this address may be asked for. Others may be a page in disguise."""
    if host not in ("0.0.0.0", "::"):
        return [f"[{host}]" if ":" in host else host]
    name = socket.gethostname()
    names = [name, f"{name}.local"]
    with suppress(OSError):
        names += socket.gethostbyname_ex(name)[2]
    return names
