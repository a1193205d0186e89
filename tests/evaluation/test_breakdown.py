import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lunglens.datasets import DatasetError
from lunglens.evaluation import labels_of, measure_evidence
from lunglens.evaluation.bootstrap import Bootstrap
from lunglens.evaluation.breakdown import break_down, rows_by, subgroups_of
from lunglens.evaluation.calls import shown_bands
from lunglens.evaluation.selection import select_splits
from tests.evaluation.clinic import OUTPUT, imagined


def broken_down(dataset, predictions):
    table = dataset.table
    labels, scores = labels_of(dataset, "pneumonia"), predictions["probability_pneumonia"].to_numpy()
    bootstrap = Bootstrap(table["patient"], 200)
    calls, sources = shown_bands(predictions, "pneumonia"), rows_by(table["source"])
    return break_down(bootstrap, labels, scores, OUTPUT.thresholds, calls, sources, subgroups_of(table))


def test_a_model_that_only_knows_the_hospital_is_exposed():
    sources = np.repeat(["ill", "well", "mixed"], [200, 200, 100])
    labels = np.r_[np.ones(200), np.zeros(200), np.arange(100) % 2]
    scores = np.repeat([4.0, -4, 0], [200, 200, 100]) + np.random.default_rng(0).normal(size=250).repeat(2)
    result = broken_down(*imagined(labels, scores, source=sources))
    assert result.auc.value > 0.95 and result.source_only_auc == pytest.approx(0.98)
    assert result.within_source_auc.value == pytest.approx(roc_auc_score(labels[400:], scores[400:]))
    assert result.within_source_auc.low < 0.5 < result.within_source_auc.high
    assert result.one_class_sources == ("ill", "well")
    assert result.by_source["ill"].auc.value is None and result.by_source["ill"].flagged.sensitivity.value == 1


def test_with_one_class_in_each_source_nothing_is_known_within_sources():
    result = broken_down(*imagined([1, 1, 0, 0], [3.0, 2, -2, -3], source=list("aabb")))
    assert (result.auc.value, result.source_only_auc, result.within_source_auc.value) == (1, 1, None)
    assert result.average_precision.value == 1 and result.average_precision.low < 0.2


def test_sensitivity_and_specificity_are_those_of_the_calls_shown():
    dataset, predictions = imagined([1, 1, 1, 1, 0, 0], [3.0, 3, 3, 0, -3, -3])
    predictions["call_pneumonia"] = ["positive", "negative", "not_assessed", "not_assessed", "negative", "uncertain"]
    predictions.loc[3, "refusal"] = "lateral"
    result = broken_down(dataset, predictions)
    assert (result.flagged.sensitivity.value, result.positive.sensitivity.value) == (2 / 3, 1 / 3)
    assert (result.flagged.specificity.value, result.flagged.accuracy.value, result.auc.value) == (0.5, 3 / 5, 1)
    assert result.thresholds_alone.flagged.sensitivity.value == result.thresholds_alone.flagged.specificity.value == 1


def test_subgroups_keep_unknown_values_and_leave_out_unknown_labels():
    ages = [0.5, 5, 14.9, 15, 70, np.nan, 50]
    result = broken_down(*imagined([1, 0, 1, 0, 1, 0, np.nan], np.zeros(7), age=ages, sex=["M"] * 7))
    sizes = {band: one.positives + one.negatives for band, one in result.subgroups["age"].items()}
    assert list(sizes.items()) == [("under 5", 1), ("5 to 14", 2), ("15 to 39", 1), ("65 and over", 1), ("unknown", 1)]
    assert "sex" not in result.subgroups


def test_a_column_that_cannot_make_subgroups_is_named():
    table = imagined(np.ones(60), np.ones(60), hiv_status=["yes", ""] * 30)[0].table
    assert list(subgroups_of(table, ["HIV status"])["hiv_status"]) == ["unknown", "yes"]
    with pytest.raises(DatasetError, match="no column ward"):
        subgroups_of(table, ["ward"])
    with pytest.raises(DatasetError, match="60 values"):
        subgroups_of(table, ["image"])


def test_evidence_comes_only_from_sources_with_both_classes():
    dataset, predictions = imagined(
        [1, 0, 1, 0, 1, 1], [2.0, -1, -2, -3, 1, 1], source=list("aaaabb"), age=[20, 30, 40, np.nan, 1, 99]
    )
    (evidence,) = measure_evidence(dataset, predictions, "pneumonia")
    assert (evidence.source, evidence.auc, evidence.positives, evidence.ages) == ("a", 0.75, 2, (20, 40))


def test_a_subtype_is_labelled_by_its_pathogen():
    dataset, _ = imagined([1, 1, 0], np.zeros(3), pathogen=["bacterial", "viral", ""])
    assert np.array_equal(labels_of(dataset, "bacterial_pneumonia"), [1, 0, np.nan], equal_nan=True)
    assert np.isnan(labels_of(dataset, "fungal")).all()
    dataset, _ = imagined([1, 1, 1], np.zeros(3), pathogen=["Bacteria", "Virus", "Streptococcus"])
    assert np.array_equal(labels_of(dataset, "bacterial"), [1, 0, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    ("present", "wanted", "expected"),
    [
        (["train", "val", "test", "external"], [], ["test", "external"]),
        (["train", "val"], [], ["val"]),
        (["", ""], [], ["", ""]),
        (["train", "val", "test"], ["Validation, test"], ["val", "test"]),
        (["train", "test"], ["all"], ["train", "test"]),
    ],
)
def test_choosing_splits(present, wanted, expected):
    dataset, _ = imagined(np.ones(len(present)), np.ones(len(present)), split=present)
    assert select_splits(dataset, wanted, [("test", "external"), ("val",)]).table["split"].tolist() == expected


def test_a_missing_split_lists_the_choices():
    with pytest.raises(DatasetError, match=r"no split named 'val'\. Choose from: test, all"):
        select_splits(imagined([1], [1.0], split=["test"])[0], ["val"], [])
