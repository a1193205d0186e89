from types import SimpleNamespace

import pytest

from tests.evaluation.clinic import save_model, write_manifest, write_site


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """A model trained at `home`, more films from there, and films from `away`, where cases score lower."""
    folder = tmp_path_factory.mktemp("world")
    home, away = write_site(folder, "home", 60, 1), write_site(folder, "away", 80, 2, shift=-2)
    return SimpleNamespace(
        folder=folder,
        trained=home[:30],
        held_out=home[30:],
        away=away,
        model=save_model(folder / "spotter.lunglens", write_manifest(folder / "trained.csv", home[:30])),
        table=lambda name, rows: write_manifest(folder / f"{name}.csv", rows),
    )
