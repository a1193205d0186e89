"""A real PostgreSQL server in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def missing(program):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is not installed")


@contextmanager
def postgres_server(port):
    debian = [str(folder) for folder in sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]
    pg_ctl = shutil.which("pg_ctl", path=os.pathsep.join([os.environ["PATH"], *debian])) or missing("PostgreSQL")
    # PostgreSQL refuses to run as root.
    account = {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="lunglens-postgres-") as folder:
        if account:
            shutil.chown(folder, "nobody")

        def control(*arguments):
            command = [pg_ctl, "--silent", "--pgdata", str(Path(folder, "data")), *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **account)

        control("initdb", "-o", "--username=lunglens --auth=trust --encoding=UTF8 --no-locale --no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        control("start", "--log", str(Path(folder, "log")), "-o", options)
        try:
            yield
        finally:
            control("stop", "--mode=immediate")
