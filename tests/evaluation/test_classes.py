from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from lunglens.evaluation.bootstrap import Bootstrap
from lunglens.evaluation.classes import REFUSED, class_probabilities, likeliest_class, measure_classes
from lunglens.model import ModelSpec, Output, Thresholds
from lunglens.model.calibration import log_odds, sigmoid

NAMES = ["covid19", "normal", "pneumonia"]


def model_and_predictions(logits, activation, refusal=""):
    outputs = {name: Output() for name in NAMES if name != "normal"}
    spec = ModelSpec(name="m", activation=activation, classes=NAMES, outputs=outputs)
    scores = pd.DataFrame(log_odds(np.array(logits, float), activation), columns=NAMES).add_prefix("score_")
    return SimpleNamespace(spec=spec, outputs=outputs), scores.assign(refusal=refusal)


def test_a_softmax_model_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    index = random.choice(3, 200, p=[0.2, 0.5, 0.3])
    logits = random.normal(size=(200, 3)) + 1.5 * np.eye(3)[index]
    softmax, truth = np.exp(logits) / np.exp(logits).sum(1, keepdims=True), pd.Series(np.array(NAMES)[index])
    model, predictions = model_and_predictions(logits, "softmax")
    probabilities = class_probabilities(model, predictions, NAMES)
    assert np.allclose(probabilities[NAMES], softmax)
    chosen = likeliest_class(model, probabilities, predictions)
    result = measure_classes(Bootstrap(np.arange(200), 100), truth, chosen, probabilities)
    assert result.accuracy.value == pytest.approx(reference.accuracy_score(index, logits.argmax(1)))
    assert result.balanced_accuracy.value == pytest.approx(reference.balanced_accuracy_score(truth, chosen))
    assert result.macro_f1.value == pytest.approx(reference.f1_score(truth, chosen, average="macro"))
    assert result.auc_one_vs_rest.value == pytest.approx(reference.roc_auc_score(index, softmax, multi_class="ovr"))
    assert result.auc_one_vs_one.value == pytest.approx(reference.roc_auc_score(index, softmax, multi_class="ovo"))
    matrix = [list(row.values()) for row in result.confusion.values()]
    assert matrix == reference.confusion_matrix(truth, chosen).tolist()
    precision = [one.ppv.value for one in result.by_class.values()]
    assert precision == pytest.approx(reference.precision_score(truth, chosen, average=None))


def test_refusals_and_classes_that_the_data_lacks_are_errors():
    logits = [[5, 0, 0], [0, 5, 0], [0, 0, 5], [0, 0, 5]]
    model, predictions = model_and_predictions(logits, "softmax", ["", "", "", "lateral"])
    probabilities = class_probabilities(model, predictions, ["normal", "pneumonia"])
    truth = pd.Series(["pneumonia", "normal", "pneumonia", "pneumonia"])
    result = measure_classes(
        Bootstrap(range(4), 20), truth, likeliest_class(model, probabilities, predictions), probabilities
    )
    assert result.accuracy.value == 0.5
    assert result.confusion["pneumonia"] == {"normal": 0, "pneumonia": 1, REFUSED: 1, "covid19": 1}


def test_with_findings_that_coexist_normal_means_that_none_is_likely():
    model, predictions = model_and_predictions([[-0.2, 0, -0.3], [-3, 0, 1]], "sigmoid")
    probabilities = class_probabilities(model, predictions, NAMES)
    assert probabilities["normal"].tolist() == pytest.approx(sigmoid([0.2, -1]))
    assert likeliest_class(model, probabilities, predictions).tolist() == ["normal", "pneumonia"]
    assert class_probabilities(model, predictions, ["normal", "aspergillosis"]) is None
    model.outputs["pneumonia"] = Output(thresholds=Thresholds(uncertain=0.1, positive=0.3))
    assert likeliest_class(model, probabilities, predictions).tolist() == ["pneumonia", "pneumonia"]


def test_covid19_can_be_chosen_though_it_lies_within_pneumonia():
    model, predictions = model_and_predictions([[1, 0, 3], [-2, 0, 3], [-3, 0, -2]], "sigmoid")
    model.outputs["covid19"] = Output(within="pneumonia")
    probabilities = class_probabilities(model, predictions, NAMES)
    assert likeliest_class(model, probabilities, predictions).tolist() == ["covid19", "pneumonia", "normal"]
    assert np.allclose(probabilities.sum(axis=1), 1)
