import base64
import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import lunglens
from lunglens.cli.evaluate import command
from lunglens.datasets import DatasetError, load_dataset, write_manifest
from lunglens.evaluation import evaluate, predict_dataset
from lunglens.evaluation.files import write_evaluation
from lunglens.evaluation.places import peak_in_box
from lunglens.findings import LungLensError
from lunglens.model import Calibration, Model
from lunglens.tables import read_table
from tests.evaluation.clinic import OUTPUT, SPOT, draw, save_model
from tests.reading.synthetic import lungs

ODD_NAME = "=<b>[red]x$"


def studied(world, name, rows, models=None, **options):
    return evaluate(load_dataset(world.table(name, rows)), models or world.model, samples=100, **options)


@pytest.fixture(scope="module")
def study(world):
    """Two models on two mixed sources, and on a third that holds only cases and one broken file."""
    (world.folder / "broken.png").write_bytes(b"not a picture")
    cases = [row | {"source": ODD_NAME} for row in world.away[41:50:2]]
    rows = [*world.held_out, *world.away[:40], *cases, cases[0] | {"image": "broken.png", "patient": "lost"}]
    timid = OUTPUT.model_copy(update={"calibration": Calibration(intercept=-3)})
    other = save_model(world.folder / "timid.lunglens", spec={"outputs": {"abnormal": OUTPUT, "pneumonia": timid}})
    return studied(world, "study", [row | {"abnormal": ""} for row in rows], [world.model, other])


def test_the_studys_numbers_are_the_clinics(world):
    model = Model(save_model(world.folder / "aged.lunglens", by_age=True))
    rows = [row | {"age": age} for row, age in zip(world.away, (8, 40, 70), strict=False)]
    predictions = predict_dataset(model, load_dataset(world.table("aged", rows)))
    for row, (_, predicted) in zip(rows, predictions.iterrows(), strict=True):
        reading = lunglens.read(world.folder / row["image"], model=model, age=row["age"])
        assert predicted["probability_pneumonia"] == reading.findings["pneumonia"].probability
        assert predicted["call_tuberculosis"] == reading.findings["tuberculosis"].call
        assert predicted["outcome"] == reading.outcome
    assert predictions["call_tuberculosis"][0] == "not_assessed"


def test_a_refused_image_stays_in_the_figures_and_is_listed(study):
    trial, labels = study.trials[0], study.dataset.table["pneumonia"]
    assert [image.image for image in trial.results.refused] == ["broken.png"]
    probabilities, figures = trial.predictions["probability_pneumonia"], trial.results.findings["pneumonia"]
    assert probabilities.iloc[-1] == 0.5 and figures.positives + figures.negatives == 76
    assert figures.auc.value == pytest.approx(roc_auc_score(labels, probabilities))
    assert trial.results.calls["pneumonia"]["present"]["refused"] == 1


def test_a_model_that_refuses_everything_scores_chance(world):
    refuser = save_model(world.folder / "refuser.lunglens", view=1)
    results = studied(world, "few", world.away[:6], refuser).trials[0].results
    assert results.findings["pneumonia"].auc.value == 0.5
    assert {image.code for image in results.refused} == {"lateral"}


def test_pooling_a_source_of_one_class_is_called_out(study):
    assert any("pooled figures can mislead" in text and ODD_NAME in text for text in study.trials[0].warnings)


def test_models_are_compared_on_the_same_films(study):
    (comparison,) = study.comparisons
    assert (comparison.first, comparison.second) == ("spotter", "timid")
    assert comparison.accuracy_difference.value > 0.2 and comparison.mcnemar_p < 0.001


def test_a_test_is_held_out_or_external_only_when_it_is(world, study):
    def status(name, rows):
        return studied(world, name, rows).trials[0].independence

    Image.open(world.folder / world.trained[3]["image"]).resize((300, 300)).save(world.folder / "copy.jpg")
    away = world.away[:4]
    assert status("external", away).status == "external"
    assert status("unnamed", [row | {"source": ""} for row in away]).status == "held_out"
    copied = status("copied", [*away, world.away[5] | {"image": "copy.jpg"}])
    assert (copied.status, copied.repeated_images) == ("overlaps", 1)
    returned = status("returned", [*away, world.held_out[0] | {"patient": world.trained[0]["patient"]}])
    assert (returned.status, returned.images_of_repeated_patients) == ("overlaps", 1)
    mixed, blind = (trial.independence for trial in study.trials)
    assert (mixed.status, mixed.by_source["home"], mixed.by_source["away"]) == ("held_out", "held_out", "external")
    assert blind.status == "unverified" and "cannot be called a held-out" in blind.sentence()


def test_a_folders_name_never_makes_a_test_external(world, tmp_path):
    for number in range(4):
        draw(
            tmp_path / "archive" / "Collection" / ("normal", "pneumonia")[number % 2] / f"{number}.png", 900 + number, 0
        )
    write_manifest(load_dataset(tmp_path / "archive"), tmp_path / "split.csv")
    for data in ("archive", "split.csv"):
        verdict = evaluate(load_dataset(tmp_path / data), world.model, samples=10).trials[0].independence
        assert verdict.status == "held_out" and "patients without an id cannot be checked" in verdict.sentence()
    text = (tmp_path / "split.csv").read_text(encoding="utf-8").replace(".png,Collection", ".png,Mulago")
    (tmp_path / "named.csv").write_text(text, encoding="utf-8")
    assert (
        evaluate(load_dataset(tmp_path / "named.csv"), world.model, samples=10).trials[0].independence.status
        == "external"
    )


@pytest.mark.parametrize(
    ("source", "status"), [("RSNA", "held_out"), ("ChestX-ray14", "held_out"), ("Nihon", "external")]
)
def test_a_public_set_under_another_name_is_not_external(world, tmp_path, source, status):
    model = save_model(tmp_path / "m", world.table("nih", [row | {"source": "nih"} for row in world.trained[:8]]))
    rows = [row | {"source": source} for row in world.away[:2]]
    assert studied(world, "renamed", rows, model).trials[0].independence.status == status


def test_rows_that_are_left_out_or_counted_twice_are_named(world):
    rows = [row | {"split": "test"} for row in (*world.away[:2], world.away[0])] + world.away[2:4]
    study = studied(world, "partial", rows)
    assert "Left out: 2 other images" in study.description() and "listed again in 1 row" in study.warnings[0]


def test_masks_and_boxes_are_measured(world):
    Image.fromarray(lungs(224).astype(np.uint8)).save(world.folder / "ones.png")
    Image.fromarray(lungs(448, ["left"]).astype(np.uint8) * 255).save(world.folder / "half.png")
    draw(world.folder / "big.png", 7, 4)
    shutil.copy(world.folder / "big.png", world.folder / "big2.png")
    rows = [
        {"image": "big.png", "pneumonia": 1, "mask": "ones.png", "boxes": [[SPOT[0] - 0.1, SPOT[1] - 0.1, 0.2, 0.2]]},
        {"image": "big2.png", "pneumonia": 1, "mask": "half.png", "boxes": [[0.6, 0.1, 0.2, 0.2]]},
    ]
    trial = studied(world, "drawn", rows).trials[0]
    assert trial.predictions["dice"].tolist() == pytest.approx([1, 2 / 3], abs=0.03)
    assert trial.predictions["hit_pneumonia"].tolist() == [1, 0]
    assert [hits.mean.value for hits in trial.results.heat_map_hits["pneumonia"].values()] == [0.5]
    assert not peak_in_box(np.zeros((8, 8)), [[0, 0, 1, 1]])


def test_data_with_nothing_to_measure_is_refused(world):
    with pytest.raises(DatasetError, match="no labels for anything that spotter reports"):
        studied(world, "effusion", [{"image": row["image"], "effusion": 1} for row in world.away[:2]])


def test_the_files_are_whole_and_users_text_stays_text(study, tmp_path):
    html = write_evaluation(study, tmp_path).read_text(encoding="utf-8")
    assert "<b>" not in html and "=&lt;b&gt;[red]x$" in html and "Missed, 0." in html
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)"', html))
    charts = {path.stem: path.read_bytes() for path in (tmp_path / "figures").iterdir()}
    kinds = ("roc", "precision-recall", "reliability", "decision", "confusion")
    assert {"comparison-bars", "comparison-pneumonia-radar", *(f"timid-pneumonia-{k}" for k in kinds)} <= set(charts)
    assert all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in charts.values())
    assert html.count("image/svg+xml") == len(charts) and base64.b64encode(b"<?xml ").decode() in html

    saved = json.loads((tmp_path / "evaluation.json").read_text(encoding="utf-8"), parse_constant=pytest.fail)
    assert saved["findings"]["pneumonia"]["by_source"][ODD_NAME]["auc"] == {"value": None, "low": None, "high": None}
    table = read_table(tmp_path / "predictions.csv")
    assert len(table.rows) == 2 * 76 and f"'{ODD_NAME}" in (tmp_path / "predictions.csv").read_text(encoding="utf-8")
    area = roc_auc_score(table.numbers("label_pneumonia")[:76], table.numbers("probability_pneumonia")[:76])
    assert area == pytest.approx(saved["findings"]["pneumonia"]["auc"]["value"])


def test_the_command_prints_json_for_the_test_split(world, run_cli):
    rows = [row | {"split": "train"} for row in world.trained] + [row | {"split": "test"} for row in world.held_out]
    done = run_cli("evaluate", world.table("split", rows), "--model", world.model, "--json")
    result = json.loads(done.stdout)
    area = result["findings"]["pneumonia"]["auc"]
    assert done.returncode == 0 and area["low"] <= area["value"] <= area["high"]
    assert (result["data"]["images"], result["independence"]["status"]) == (30, "held_out")
    assert {shortcut["kind"] for shortcut in result["shortcuts"]} == {"thumbnail", "border", "metadata"}


def test_class_folders_get_class_figures(world, tmp_path, capsys):
    for number in range(8):
        draw(
            tmp_path / "films" / ("NORMAL", "PNEUMONIA")[number % 2] / f"{number}.png",
            500 + number,
            8 * (number % 2) - 4,
        )
    command(tmp_path / "films", [world.model, world.model], out=tmp_path / "films")
    assert load_dataset(tmp_path / "films").classes == ("normal", "pneumonia")
    printed = capsys.readouterr().out
    assert re.search(r"Exclusive classes\n.*\n Accuracy +100.0% \(63.1% to 100.0%\)", printed)
    assert re.search(r"Class +spotter \(1\) minus spotter \(2\)", printed)
    assert (tmp_path / "films" / "figures" / "spotter-2-classes-roc.svg").is_file()


def test_the_terminal_says_undefined_and_shows_names_as_typed(world, capsys):
    rows = [row | {"source": f"[red]{number}\x1b[2J"} for number, row in enumerate(world.away[1:4:2])]
    command(world.table("cases", rows), [world.model])
    printed = capsys.readouterr().out
    assert "undefined" in printed and "nan" not in printed and "[red]0" in printed and "\x1b" not in printed


def test_a_bad_output_folder_is_refused_before_any_film_is_read(world):
    with pytest.raises(LungLensError, match="Cannot write to"):
        command(world.table("early", world.away[:2]), [world.folder / "absent.lunglens"], out=world.model)
