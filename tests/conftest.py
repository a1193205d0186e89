import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def _sample(name):
    from data_store import DataStore

    return Path(DataStore().get_path(name))


@pytest.fixture(scope="session")
def chest_film():
    """A real chest film with many lung masses, as an uncompressed MONOCHROME1 DICOM file."""
    return _sample("RG1_UNCR.dcm")


@pytest.fixture(scope="session")
def leg_film():
    return _sample("RG3_UNCR.dcm")


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real films that holds manifest.csv."""
    folder = os.environ.get("LUNGLENS_DATA")
    if not folder or not Path(folder, "manifest.csv").is_file():
        pytest.skip("LUNGLENS_DATA does not name a folder with manifest.csv")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def run_cli():
    """Run `lunglens` as a user does, and return the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "lunglens", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)

    return run
