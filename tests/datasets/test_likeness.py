import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from lunglens.datasets import load_dataset, survey
from lunglens.datasets.films import thumbnail
from lunglens.datasets.likeness import find_likeness, recognise, sign
from lunglens.datasets.likeness.codes import unit
from lunglens.datasets.likeness.neighbours import candidates
from lunglens.imaging import load
from lunglens.tables import read_table
from tests.datasets.phantoms import SIDE, disguise, film


def thumbnails(images):
    return np.array([thumbnail(load(image)) for image in images])


@pytest.fixture(scope="module")
def strangers():
    return thumbnails(map(film, range(60)))


@pytest.fixture(scope="module")
def signatures(strangers):
    return sign(strangers)


def test_disguised_copies_are_grouped_and_strangers_are_not(strangers):
    padded = ImageOps.pad(film(9), (SIDE + 60, SIDE))
    likeness = find_likeness(np.concatenate([strangers, thumbnails([disguise(film(3)), film(5), padded])]))
    assert likeness.groups.tolist() == [*range(60), 3, 5, 9]
    assert len(likeness.lookalikes) == 0


def test_many_close_copies_do_not_hide_a_far_one(strangers):
    sizes = [(150 + 7 * step,) * 2 for step in range(6)]
    copies = [image.resize(size) for image in (film(0), disguise(film(0))) for size in sizes]
    assert set(find_likeness(np.concatenate([strangers, thumbnails(copies)])).groups[60:]) == {0}


def test_blank_thumbnails_and_tiny_stacks(strangers):
    blank = np.zeros_like(strangers[:2])
    assert find_likeness(blank).groups.tolist() == [0, 1]
    assert find_likeness(strangers[:1]).groups.tolist() == [0]
    assert find_likeness(thumbnails([film(1), disguise(film(1))])).groups.tolist() == [0, 0]
    assert not recognise(blank, sign(strangers[:1])).any()
    assert not recognise(strangers[:2], sign(blank)).any()


@settings(max_examples=25)
@given(st.integers(0, 59), st.tuples(*[st.floats(0, 0.08)] * 4), st.booleans())
def test_any_light_crop_of_a_signed_film_is_recognised(signatures, seed, margins, mirrored):
    left, top, right, bottom = (margin * SIDE for margin in margins)
    copy = film(seed).crop((left, top, SIDE - right, SIDE - bottom))
    copy = ImageOps.mirror(copy) if mirrored else copy
    assert recognise(thumbnails([copy, film(seed + 100)]), signatures).tolist() == [True, False]


def test_a_film_is_recognised_when_only_its_crop_was_signed(strangers):
    assert np.flatnonzero(recognise(strangers, sign(thumbnails([disguise(film(7))])))).tolist() == [7]


def test_the_inverted_file_finds_near_codes_without_trying_every_cell():
    random = np.random.default_rng(0)
    codes = unit(random.normal(size=(20_000, 30)).astype(np.float32))
    queries = unit(codes[:200] + random.normal(0, 0.05, (200, 30)).astype(np.float32))
    found = candidates(np.stack([-queries, queries]), codes, 1)
    assert found.tolist() == [[row, row, 1] for row in range(200)]


def test_real_films_at_full_size_match_their_small_copies(data_folder):
    rows = read_table(data_folder / "originals" / "index.csv").rows[::4]
    paths = [data_folder / "originals" / row["original"] for row in rows] + [data_folder / row["image"] for row in rows]
    assert find_likeness(thumbnails(paths)).groups.tolist() == [*range(len(rows))] * 2


def test_real_follow_up_films_are_rarely_taken_for_copies(data_folder):
    dataset = load_dataset(data_folder)
    table = dataset.table
    followed = (table["source"] == "nih") & (table["split"] == "test") & table["patient"].duplicated(keep=False)
    dataset = dataset.select(followed)
    copies = thumbnails(disguise(Image.open(path)) for path in dataset.table["image"][:20])
    groups = find_likeness(np.concatenate([survey(dataset).thumbnails, copies])).groups
    assert groups[-20:].tolist() == groups[:20].tolist()
    assert len(set(groups)) >= 0.99 * len(dataset)
