import pytest

from lunglens.model import Model
from tests.reading.spotter import save_spotter


@pytest.fixture(scope="session")
def spotter(tmp_path_factory):
    return Model(save_spotter(tmp_path_factory.mktemp("models") / "spotter.lunglens"), threads=1)
