import base64
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageDraw

from lunglens.datasets import load_dataset, survey
from lunglens.datasets.audit import audit
from lunglens.datasets.audit.files import write_audit
from lunglens.imaging import load
from lunglens.tables import read_table
from tests.datasets.phantoms import disguise, film, save, study


def run(folder):
    """Without a model, which would rightly take phantoms for no chest."""
    dataset = load_dataset(folder, missing_ok=True)
    return audit(dataset, survey(dataset))


def cases(problems):
    return {problem.kind: problem.cases for problem in problems}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return run(study(tmp_path_factory.mktemp("clean")))


def rerun(result, films=None, **columns):
    return audit(replace(result.dataset, table=result.dataset.table.assign(**columns)), films or result.films)


def mark(image):
    image = image.convert("L")
    ImageDraw.Draw(image).text((5, 2), "R", fill=255, font_size=image.height // 16)
    return image


def test_a_clean_set_does_not_trip(clean):
    assert (clean.leaks, clean.warnings) == ((), ())
    assert clean.verdict == "No film or patient was found in two splits."
    assert {shortcut.kind for shortcut in clean.shortcuts} == {"thumbnail", "border", "metadata"}


def test_a_planted_duplicate_is_a_leak(tmp_path):
    result = run(study(tmp_path, change=lambda row, image: disguise(film(1)) if row["patient"] == "007" else image))
    assert cases(result.leaks) == {"duplicate": ((1, 6),)}
    assert result.leaks[0].message == "One film is in train (films/1.png) and test (films/6.png)."
    assert cases(result.warnings)["conflicting_labels"] == ((1, 6),)


def test_a_duplicate_within_a_split_is_only_a_warning(tmp_path):
    result = run(study(tmp_path, 8, change=lambda row, image: film(0) if row["patient"] == "003" else image))
    assert (result.leaks, cases(result.warnings)) == ((), {"duplicates": ((0, 2),)})


def test_a_shared_patient_is_a_leak(clean):
    result = rerun(clean, patient=clean.dataset.table["patient"].replace("007", "001"))
    assert cases(result.leaks) == {"patient": ((0, 6),)}


def test_ids_that_may_be_two_people_are_only_a_warning(clean):
    patients = clean.dataset.table["patient"].replace({"007": "1", "008": "002"})
    result = rerun(clean, patient=patients, source=["south" if row == 7 else "north" for row in range(40)])
    assert (result.leaks, cases(result.warnings)) == ((), {"similar_ids": ((0, 6), (1, 7))})


def test_a_corner_that_marks_the_class_is_a_shortcut(tmp_path):
    result = run(study(tmp_path, change=lambda row, image: mark(image) if row["pneumonia"] else image))
    assert result.leaks == ()
    assert [warning.kind for warning in result.warnings] == ["shortcut"]
    assert "border" in result.warnings[0].message


@pytest.mark.parametrize("marked", [False, True])
def test_a_small_letter_on_real_films_trips_and_the_films_alone_do_not(data_folder, tmp_path, marked):
    table = load_dataset(data_folder).table
    paths = iter(table[table["source"] == "shenzhen"].sample(60, random_state=0)["image"])

    def real(row, _):
        image = Image.open(next(paths))
        return mark(image) if marked and row["pneumonia"] else image

    result = run(study(tmp_path, 60, change=real))
    assert [problem.kind for problem in (*result.leaks, *result.warnings)] == ["shortcut"] * marked


def test_a_view_that_goes_with_the_label(clean):
    result = rerun(clean, view=np.where(clean.dataset.table["pneumonia"], "AP", "PA"))
    shortcut, confounding = (warning.message for warning in result.warnings)
    assert "metadata (AUC 1.00)" in shortcut
    assert "view (100% of AP, 0% of PA)" in confounding
    assert result.correlations.loc["pneumonia", "AP view"] == pytest.approx(1)


def test_notes_that_give_the_label_away(clean):
    result = rerun(clean, notes=np.where(clean.dataset.table["pneumonia"], "Cough. Lobar pneumonia.", "Cough."))
    assert len(cases(result.warnings)["giveaway_notes"]) == 20
    aucs = {shortcut.kind: shortcut.auc for shortcut in result.shortcuts}
    assert (aucs["notes"], aucs["stripped_notes"]) == (1, pytest.approx(0.5, abs=0.1))


def test_labels_that_the_model_is_sure_are_wrong(clean):
    probabilities = np.full(40, 0.5, np.float32)
    probabilities[:4] = 0.99, 0.99, 0.001, 0.001
    result = rerun(clean, replace(clean.films, probabilities={"abnormal": probabilities, "pneumonia": probabilities}))
    assert [(warning.kind, warning.cases) for warning in result.warnings] == [
        ("suspect_labels", ((0,),)),
        ("suspect_labels", ((3,),)),
    ]


def test_the_default_model_finds_a_leg(tmp_path, chest_film, leg_film):
    for name, path in {"chest": chest_film, "leg": leg_film}.items():
        save(tmp_path / "abnormal" / f"{name}.png", Image.fromarray(load(path).preview(300)))
    assert cases(audit(load_dataset(tmp_path)).warnings)["not_frontal"] == ((1,),)


def test_unreadable_and_missing_images_are_listed_and_are_no_copies_of_each_other(tmp_path):
    study(tmp_path, 8)
    for number in (0, 6):
        (tmp_path / f"films/{number}.png").write_bytes(b"not a picture")
    (tmp_path / "films/7.png").unlink()
    result = run(tmp_path)
    assert result.leaks == ()
    assert sorted(case for w in result.warnings if w.kind == "unreadable" for case in w.cases) == [(0,), (6,), (7,)]


def test_the_page_stands_alone_and_keeps_text_as_text(clean, tmp_path):
    table = clean.dataset.table
    nasty = "=<script>$x^$\x01"
    result = rerun(
        clean, patient=table["patient"].replace(["001", "007"], nasty), source=[nasty, "_b"] * 20, name=nasty
    )
    page = write_audit(result, tmp_path).read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 3
    for source in sources:
        assert ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))).tag.endswith(
            "svg"
        )
    assert json.loads((tmp_path / "audit.json").read_text(encoding="utf-8"))["leaks"][0]["splits"] == ["test", "train"]
    assert read_table(tmp_path / "audit-images.csv").column("problem") == ["patient"] * 2
