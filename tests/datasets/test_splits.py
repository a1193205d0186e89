from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.datasets import (
    DatasetError,
    assign_splits,
    k_folds,
    leave_one_source_out,
    load_dataset,
    survey,
    write_manifest,
)
from lunglens.datasets.splits import deal
from tests.datasets.phantoms import disguise, film, study, touch

TOGETHER = [(0, 1, 59), (2, 3)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two sources. Rows 0 and 1 are one patient, as are 2 and 3, and the last row is a copy of row 1."""

    def link(row, image):
        number = int(row["patient"]) - 1
        row |= {"split": "", "source": "north" if number < 40 else "south"}
        row["patient"] = {1: "001", 3: "3"}.get(number, row["patient"])
        return disguise(film(1)) if number == 59 else image

    dataset = load_dataset(study(tmp_path_factory.mktemp("data"), 60, change=link))
    return dataset, survey(dataset)


def with_splits(dataset, splits):
    return replace(dataset, table=dataset.table.assign(split=[splits.get(row, "") for row in range(len(dataset))]))


def assert_together(dataset):
    assert all(dataset.table["split"].iloc[list(rows)].nunique() == 1 for rows in TOGETHER)


def test_splits_are_seeded_stratified_and_keep_groups_whole(data):
    dataset, films = data
    first, again, other = (assign_splits(dataset, (0.6, 0.2, 0.2), seed, films=films) for seed in (0, 0, 1))
    assert first.table["split"].tolist() == again.table["split"].tolist() != other.table["split"].tolist()
    for result in (first, other):
        assert_together(result)
        counts = pd.crosstab(result.table["split"], result.table["pneumonia"]).loc[["train", "val", "test"]]
        assert abs(counts.to_numpy() - [[18], [6], [6]]).max() <= 1


def test_new_rows_join_their_patient_and_old_splits_stay(data):
    dataset, films = data
    marked = with_splits(dataset, {0: "test", 2: "external", 4: "val"})
    kept = assign_splits(marked, (1, 0, 0), films=films).table["split"]
    assert kept[[0, 1, 59, 2, 3, 4, 5]].tolist() == ["test"] * 3 + ["external"] * 2 + ["val", "train"]
    redone = assign_splits(marked, (1, 0, 0), keep=False, films=films).table["split"]
    assert redone[redone != "train"].to_dict() == {2: "external", 3: "external"}


def test_each_row_is_tested_in_exactly_one_fold(data):
    folds = k_folds(data[0], 4, films=data[1])
    assert (sum(fold.table["split"] == "test" for fold in folds) == 1).all()
    for fold in folds:
        assert_together(fold)
        assert set(fold.table["split"]) == {"train", "val", "test"}


def test_leaving_a_source_out_drops_what_it_shares_with_the_others(data):
    south = leave_one_source_out(data[0], films=data[1])["south"].table
    assert ((south["split"] == "test") == (south["source"] == "south")).all()
    assert set(data[0].table["name"]) - set(south["name"]) == {"films/0.png", "films/1.png"}


def test_impossible_requests_say_why(data):
    dataset, films = data
    few = dataset.select(np.arange(60) < 4)
    with pytest.raises(DatasetError, match="add up to 1"):
        assign_splits(dataset, (0.7, 0.2, 0.2), films=films)
    with pytest.raises(DatasetError, match="at least 3 separate patients, and the data has 2"):
        assign_splits(few)
    with pytest.raises(DatasetError, match="at least 2 sources"):
        leave_one_source_out(few)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 3)), min_size=1, max_size=120), st.integers(0, 9))
def test_dealing_never_divides_a_group_or_leaves_a_part_empty(rows, seed):
    groups, strata = np.array(rows).T
    parts = deal(groups, strata, np.array([0.7, 0.15, 0.15]), seed)
    assert pd.Series(parts).groupby(groups).nunique().max() == 1
    assert len(set(parts)) == min(3, len(set(groups)))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=200))
def test_dealing_single_films_gives_every_stratum_its_share(strata):
    strata, shares = np.array(strata), np.array([0.7, 0.15, 0.15])
    parts = deal(np.arange(len(strata)), strata, shares, 0)
    for stratum in set(strata):
        assert abs(np.bincount(parts[strata == stratum], minlength=3) - shares * (strata == stratum).sum()).max() < 2.5


def test_many_rare_label_combinations_do_not_skew_the_sizes():
    parts = deal(np.arange(300), np.arange(300) // 2, np.array([0.7, 0.15, 0.15]), 0)
    assert abs(np.bincount(parts) - [210, 45, 45]).max() <= 6


@pytest.mark.parametrize("name", ["again.csv", "out/again.csv", "far/away/again.csv"])
@pytest.mark.parametrize("labels", ["Diagnosis\nTB\nsilicosis\nnormal", "label\n1\n0\n", "tb,smoker\n1,no\n,yes\n0,"])
def test_a_written_manifest_loads_back_the_same(tmp_path, name, labels):
    touch(tmp_path, "=a.png", "é b.png", "c.png", "masks/c.png")
    facts = [
        "file,id,patient,age,notes,name,mask,boxes",
        '=a.png,1,007,9m,"=1+1, and\n""more""",Ana,,"[[0.1, 0.2, 0.3, 0.4]]"',
        "é b.png,2,,54.5,,Bo,,",
        "c.png,3,-5,,cough,Cy,masks/c.png,",
    ]
    text = "\n".join(map(",".join, zip(facts, labels.split("\n"), strict=True)))
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
    dataset = load_dataset(tmp_path / "labels.csv")
    write_manifest(dataset, tmp_path / name)
    again = load_dataset(tmp_path / name)
    assert (again.findings, again.classes) == (dataset.findings, dataset.classes)
    pd.testing.assert_frame_equal(again.table.drop(columns="name"), dataset.table.drop(columns="name"), check_like=True)
    with pytest.raises(DatasetError, match="exists"):
        write_manifest(dataset, tmp_path / "labels.csv")
    assert (tmp_path / "labels.csv").read_text(encoding="utf-8") == text


def test_three_positives_reach_all_three_parts():
    strata = (np.arange(30) < 3).astype(int)
    assert sorted(deal(np.arange(30), strata, np.array([0.7, 0.15, 0.15]), 0)[:3]) == [0, 1, 2]
