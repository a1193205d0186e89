import json
import shutil

import pytest

import lunglens
from lunglens.cli.calibrate import command
from lunglens.datasets import fingerprint, load_dataset
from lunglens.evaluation import CalibrationError, calibrate, evaluate, predict_dataset
from lunglens.evaluation.independence import with_fingerprints
from lunglens.findings import LungLensError
from lunglens.model import Model, ModelFile, Output
from lunglens.model.spec import LinearHead
from tests.evaluation.clinic import OUTPUT, save_model


@pytest.fixture(scope="module")
def site(world):
    return world.table("site", [*world.away, *world.trained[:6]])


@pytest.fixture(scope="module")
def refitted(world, site):
    result = calibrate(load_dataset(site), world.model, sensitivity=0.95)
    result.file.save(world.folder / "site.lunglens")
    return result, world.folder / "site.lunglens"


def test_training_films_are_left_out(refitted):
    result, _ = refitted
    assert (result.findings["pneumonia"].positives, result.findings["pneumonia"].negatives) == (40, 40)
    assert "Left out 6 images repeating a film or patient that the model was trained on." in result.notes


def test_readings_with_the_new_file_do_what_was_promised(world, refitted):
    result, path = refitted
    readings = [lunglens.read(world.folder / row["image"], model=path, age=row["age"]) for row in world.away]
    flagged, effect = [one.findings["pneumonia"].call.flagged for one in readings], result.findings["pneumonia"]
    assert effect.before.sensitivity.value < 0.95 <= sum(flagged[1::2]) / 40 == effect.after.sensitivity.value
    assert 100 * sum(flagged) / 80 == pytest.approx(effect.after.referrals_per_100.value)
    assert 100 * sum(one.outcome != "no_findings" for one in readings) / 80 == pytest.approx(
        result.referrals_after.value
    )


def test_the_new_file_keeps_the_rest_and_remembers_the_site(world, refitted):
    old, new = ModelFile.open(world.model), ModelFile.open(refitted[1])
    assert old.parts.items() <= new.parts.items() and new.digest != old.digest
    assert new.spec.outputs["tuberculosis"] == old.spec.outputs["tuberculosis"]
    assert [(e.source, e.split) for e in new.spec.outputs["pneumonia"].evidence][1:] == [("away", "calibration")]
    again = evaluate(load_dataset(world.table("again", world.away[:6])), refitted[1], samples=20)
    assert again.trials[0].independence.status == "overlaps"


def test_a_site_can_calibrate_again_on_the_same_films(site, refitted):
    result = calibrate(load_dataset(site), refitted[1], sensitivity=0.95, findings=["Pneumonia"])
    assert result.file.spec == refitted[0].file.spec


def test_films_that_taught_the_model_later_are_left_out_too(world, site, tmp_path):
    file = ModelFile.open(world.model)
    lesson = fingerprint(load_dataset(world.table("lesson", world.away[:30])))
    ModelFile(file.spec, with_fingerprints(file.parts, lesson)).save(tmp_path / "taught.lunglens")
    with pytest.raises(CalibrationError, match=r"25 patients with it(?s:.*)Left out 36 images repeating"):
        calibrate(load_dataset(site), tmp_path / "taught.lunglens")


def test_a_model_without_fingerprints_is_refused(world, site):
    with pytest.raises(CalibrationError, match="no fingerprints"):
        calibrate(load_dataset(site), save_model(world.folder / "bare.lunglens"))


def test_a_finding_that_was_asked_for_must_be_possible(world, site):
    with pytest.raises(CalibrationError, match="no finding named 'mumps'"):
        calibrate(load_dataset(site), world.model, findings=["mumps"])
    with pytest.raises(CalibrationError, match="no labels for tuberculosis"):
        calibrate(load_dataset(site), world.model, findings=["TB"])


def test_a_finding_with_too_few_cases_is_left_alone(world, tmp_path, capsys):
    rows = [row | {"tuberculosis": int(number == 1)} for number, row in enumerate(world.away)]
    command(world.table("rare", rows), tmp_path / "new.lunglens", world.model, "92,5 %")
    printed = capsys.readouterr().out
    assert "92.5%" in printed and "Referrals per 100 patients" in printed
    assert "Left tuberculosis unchanged: too few cases: 1 patient with" in printed


def test_the_command_refuses_few_cases_and_writes_nothing(world, tmp_path, run_cli):
    done = run_cli("calibrate", world.table("tiny", world.away[:8]), "--model", world.model, "--out", tmp_path / "new")
    assert done.returncode == 2 and "needs at least 30 with it and 30 without" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("sensitivity", ["high", "1", "100%", "0.2", ""])
def test_a_senseless_sensitivity_is_refused(world, site, tmp_path, sensitivity):
    with pytest.raises(LungLensError, match="sensitivity"):
        command(site, tmp_path / "new.lunglens", world.model, sensitivity)


def test_the_inputs_are_never_overwritten(world, site):
    for out in (world.model, site, world.folder):
        with pytest.raises(LungLensError, match="must name a new model file"):
            command(site, out, world.model)


def test_only_an_earlier_calibration_is_replaced(world, site, refitted, tmp_path):
    for out in (shutil.copy(world.model, tmp_path / "trained.lunglens"), shutil.copy(site, tmp_path / "results.csv")):
        with pytest.raises(LungLensError, match="only an earlier calibration is replaced"):
            command(site, out, world.model)
    earlier = shutil.copy(refitted[1], tmp_path / "ours.lunglens")
    command(site, earlier, world.model, "80%")
    assert ModelFile.open(earlier).digest != ModelFile.open(refitted[1]).digest


def test_abnormal_is_not_fitted_to_one_disease(world, refitted):
    assert "could clear a tumour" in refitted[0].unchanged["abnormal"]
    assert refitted[0].file.spec.outputs["abnormal"] == OUTPUT
    rows = [row | {"pneumonia": 0} if number % 10 == 1 else row for number, row in enumerate(world.away)]
    assert set(calibrate(load_dataset(world.table("mixed", rows)), world.model).findings) == {"abnormal", "pneumonia"}


def test_a_taught_finding_is_calibrated_and_evaluated(world, tmp_path):
    spec = ModelFile.open(world.model).spec
    taught = {
        "classes": (*spec.classes, "aspergillosis"),
        "outputs": spec.outputs | {"aspergillosis": Output()},
        "taught": {"aspergillosis": LinearHead(weights=(30.0,), bias=-4.0)},
    }
    model = save_model(tmp_path / "taught.lunglens", world.folder / "trained.csv", taught)
    rows = [{"image": row["image"], "aspergillosis": row["pneumonia"]} for row in world.away]
    dataset = load_dataset(world.table("moulds", rows))
    result = calibrate(dataset, model)
    result.file.save(tmp_path / "site.lunglens")
    # With no evidence, every film was uncertain. The site's own AUC then lets the thresholds count.
    effect = result.findings["aspergillosis"]
    assert effect.before.referrals_per_100.value == 100 > effect.after.referrals_per_100.value
    weak, fitted = evaluate(dataset, [model, tmp_path / "site.lunglens"], samples=20).trials
    assert weak.results.findings["aspergillosis"].flagged.specificity.value == 0
    assert any("readings do not use the thresholds" in warning for warning in weak.warnings)
    figures = fitted.results.findings["aspergillosis"].flagged
    assert figures.sensitivity.value == effect.after.sensitivity.value >= 0.9
    assert figures.specificity.value == effect.after.specificity.value


def test_a_model_that_borrows_abnormal(world, site, tmp_path, monkeypatch, capsys):
    # The drawn films are no chests, so the spotter stands where the default model would refuse them.
    monkeypatch.setattr("lunglens.model.runner.default_model", lambda threads=0: Model(world.model))
    spec = {"classes": ("normal", "pneumonia", "tuberculosis"), "outputs": {"pneumonia": OUTPUT}}
    borrower = save_model(tmp_path / "borrower.lunglens", world.folder / "trained.csv", spec)
    command(site, tmp_path / "new.lunglens", borrower, as_json=True)
    result = json.loads(capsys.readouterr().out)
    assert list(result["findings"]) == ["pneumonia"] and "borrowed" in result["unchanged"]["abnormal"]
    assert Model(tmp_path / "new.lunglens").outputs["abnormal"] == OUTPUT
    assert {"score_normal", "score_abnormal"} <= set(
        predict_dataset(Model(borrower), load_dataset(site).select([True] * 2 + [False] * 84))
    )
    with pytest.raises(CalibrationError, match="Abnormality cannot be calibrated: it is borrowed"):
        calibrate(load_dataset(site), borrower, findings=["abnormal"])
