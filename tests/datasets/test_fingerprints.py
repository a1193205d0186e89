import json
from dataclasses import replace

import pytest

from lunglens.datasets import DatasetError, fingerprint, load_dataset, overlap, survey
from tests.datasets.phantoms import disguise, film, study

SIZE = 60


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """Two sets with the same ids and source, and no film in common."""
    folder = tmp_path_factory.mktemp("sets")
    datasets = [load_dataset(study(folder / str(first), SIZE, first)) for first in (0, 100)]
    return [(dataset, survey(dataset)) for dataset in datasets]


def edit(dataset, **columns):
    return replace(dataset, table=dataset.table.assign(**columns))


def compare(sets, trained, tested):
    (first, first_films), (second, second_films) = sets
    return overlap(edit(second, **tested), fingerprint(edit(first, **trained), first_films), second_films)


def ids(pattern, start=0):
    return [pattern.format(start + number) for number in range(SIZE)]


@pytest.mark.parametrize("pattern", ["{}", "{:03}", "P{:04}", "case_{}", "Patient {}"])
def test_counters_at_an_unrelated_hospital_are_not_overlap(sets, pattern):
    assert compare(sets, {"patient": ids(pattern)}, {"patient": ids(pattern), "source": "south"}).status() == "external"


def test_new_films_of_a_training_patient_overlap(sets):
    found = compare(sets, {}, {"patient": ids("{}", SIZE), "source": "North"})
    assert found.patients.tolist() == [True] + [False] * (SIZE - 1)
    assert not found.images.any()
    assert (found.status(), found.status(~found.rows)) == ("overlaps", "held_out")


def test_record_numbers_count_when_too_many_agree_for_chance(sets):
    trained = {"patient": ids("{}", 4_000_000)}
    assert compare(sets, trained, {"patient": ids("{}", 4_000_059), "source": "south"}).status() == "external"
    assert compare(sets, trained, {"patient": ids("{}", 4_000_050), "source": "south"}).patients.sum() == 10


def test_a_distinctive_id_counts_under_any_source_name(sets):
    found = compare(sets, {"patient": ids("KNH-{}")}, {"patient": ids("knh-{}", SIZE - 1), "source": "south"})
    assert (found.patients.sum(), found.status(~found.rows)) == (1, "held_out")


def test_two_folders_named_data_do_not_share_their_patient_1(sets):
    assert compare(sets, {"source": "data"}, {"source": "data"}).status() == "held_out"


def test_a_renamed_copy_of_a_training_source_is_not_external(sets, tmp_path):
    def rename(row, image):
        number = int(row["patient"])
        row |= {"source": "fresh", "patient": f"x{number}"}
        return disguise(film(number)) if number <= 3 else image

    found = overlap(load_dataset(study(tmp_path, 8, 200, rename)), fingerprint(*sets[0]))
    assert found.images.tolist() == [True] * 3 + [False] * 5
    assert (found.trained_sources, found.status(~found.rows)) == ({"fresh"}, "held_out")


def test_fingerprints_are_repeatable_small_and_hold_no_names(sets):
    dataset, films = sets[0]
    dataset = edit(dataset, patient=ids("Wanjiru-{}"), source="Kenyatta")
    data = fingerprint(dataset, films)
    assert data == fingerprint(dataset, films)
    assert b"anjiru" not in data
    assert b"enyatta" not in data
    parts = json.loads(data)
    assert len(data) + (len(parts["images"]) + len(parts["patients"])) / SIZE * (15_000 - SIZE) < 1_500_000


@pytest.mark.parametrize("data", [b"", b"[]", b"{}", b'{"version": 2}'])
def test_damaged_fingerprints(sets, data):
    with pytest.raises(DatasetError, match="fingerprints cannot be read"):
        overlap(sets[0][0], data)
