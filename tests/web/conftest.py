"""Django on a temporary folder: with SQLite, or with LUNGLENS_TEST_DATABASE=postgresql on a server of its own."""

import atexit
import os
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from lunglens.web.startup import configure
from tests.web.postgres import free_port, postgres_server

PORT = free_port() if os.environ.get("LUNGLENS_TEST_DATABASE") == "postgresql" else None
FOLDER = Path(tempfile.mkdtemp(prefix="lunglens-web-"))
atexit.register(shutil.rmtree, FOLDER, ignore_errors=True)
configure(FOLDER, f"postgresql://lunglens@127.0.0.1:{PORT}/postgres" if PORT else "")

PASSWORD = "a long pass phrase"


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    from django.conf import settings

    if not PORT:
        # A file, because worker threads must share it as they do in production.
        settings.DATABASES["default"]["TEST"]["NAME"] = str(FOLDER / "test.sqlite3")
    with postgres_server(PORT) if PORT else nullcontext():
        yield


@pytest.fixture
def new_database(django_db_modify_db_settings):
    """Makes the URL of an empty database for a server process; it is blank, which means SQLite, on a SQLite run."""

    def make():
        if not PORT:
            return ""
        import psycopg

        name = f"site_{os.urandom(4).hex()}"
        with psycopg.connect(f"postgresql://lunglens@127.0.0.1:{PORT}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://lunglens@127.0.0.1:{PORT}/{name}"

    return make


@pytest.fixture(autouse=True)
def data_dir(settings, tmp_path):
    settings.DATA_DIR = tmp_path / "data"
    settings.DATA_DIR.mkdir()
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return settings.DATA_DIR


@pytest.fixture
def make_user(db):
    from lunglens.web.models import Role, User

    def make(username="amina", role=Role.CLINICIAN, **fields):
        user = User(username=username, role=role, **{"full_name": f"Dr {username.title()}", "is_active": True} | fields)
        user.set_password(PASSWORD)
        user.save()
        return user

    return make


@pytest.fixture
def administrator(make_user):
    from lunglens.web.models import Role

    return make_user("chief", Role.ADMINISTRATOR)


@pytest.fixture
def browser(client, administrator):
    """A test client that is logged in as an administrator."""
    client.force_login(administrator)
    return client
