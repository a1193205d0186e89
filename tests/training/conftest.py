import pytest

from lunglens.datasets import load_dataset
from tests.training.phantoms import paint_set


@pytest.fixture(scope="session")
def phantom_manifest(chest_film, tmp_path_factory):
    return paint_set(chest_film, tmp_path_factory.mktemp("phantoms"))


@pytest.fixture(scope="session")
def phantoms(phantom_manifest):
    return load_dataset(phantom_manifest)
