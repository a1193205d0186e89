"""Django on a temporary folder: with SQLite, or with LUNGLENS_TEST_DATABASE=postgresql on a server of its own."""

import atexit
import io
import os
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from benchmarks.server import PASSWORD, free_port
from lunglens.web.startup import configure
from tests.web.postgres import postgres_server

PORT = free_port() if os.environ.get("LUNGLENS_TEST_DATABASE") == "postgresql" else None
FOLDER = Path(tempfile.mkdtemp(prefix="lunglens-web-"))
atexit.register(shutil.rmtree, FOLDER, ignore_errors=True)
configure(FOLDER, f"postgresql://lunglens@127.0.0.1:{PORT}/postgres" if PORT else "")


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    from django.conf import settings

    if PORT:
        # A parallel run's workers load the settings of the process that started them, but each has its own server.
        settings.DATABASES["default"]["PORT"] = PORT
    else:
        # A file, because worker threads must share it as they do in production.
        settings.DATABASES["default"]["TEST"]["NAME"] = str(FOLDER / "test.sqlite3")
    with postgres_server(PORT) if PORT else nullcontext():
        yield


@pytest.fixture(scope="session")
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


@pytest.fixture
def api(administrator):
    """A test client that carries the administrator's token."""
    from django.test import Client

    from lunglens.web.accounts import issue_token

    return Client(headers={"Authorization": f"Bearer {issue_token(administrator, 'tests')}"})


@pytest.fixture(scope="session")
def worker():
    from lunglens.web.workers import Worker

    worker = Worker()
    yield worker
    worker.sandbox.close()


@pytest.fixture
def drain(worker):
    """Reads every queued case now, in a real worker process."""

    def read_all():
        while worker.read_next():
            pass

    return read_all


@pytest.fixture(scope="session")
def films():
    """Makes small DICOM copies of the real chest film: `films(3, PatientName="A^B")`."""
    import copy

    from benchmarks.workstation import Films

    original = Films(512)
    return lambda index=0, **tags: copy.deepcopy(original).numbered(index, **tags)


@pytest.fixture
def make_case(db):
    """Makes a finished case with chosen findings, from the arguments of `make_reading`. No network runs."""
    from PIL import Image

    from lunglens.imaging import Header
    from lunglens.web import cases, intake, patients, queue
    from lunglens.web.models import Case
    from tests.reading.synthetic import film, make_reading

    def make(probabilities=None, zones=("right_lower",), *, header=None, reason=None, name="film.png", **facts):
        picture, buffer = Image.fromarray(film()), io.BytesIO()
        picture.save(buffer, "PNG")
        case = intake.accept(buffer.getvalue() + os.urandom(8), name, "upload", facts=cases.plain_facts(facts)).case
        tags = ("patient_id", "patient_name", "birth_date", "study_date", "study_uid", "accession")
        patients.label(case, **{tag: getattr(header or Header(), tag) for tag in tags})
        case.save()
        picture.save(case.preview)
        reading = make_reading(probabilities, zones, header=header, reason=reason, name=name, image=False, **facts)
        queue.finish(queue.claim(), reading, "")
        return Case.objects.get(pk=case.pk)

    return make
