import subprocess
import sys

import pytest

from lunglens.clinical import RulesError, grade, rulebook
from lunglens.clinical.rulebook import BUILT_IN
from tests.clinical.films import CLEAR, PNEUMONIA, adult, guidance


@pytest.fixture
def edit(tmp_path, monkeypatch):
    def edit(name, old, new):
        text = (BUILT_IN / name).read_text(encoding="utf-8")
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new), encoding="utf-8-sig")
        monkeypatch.setenv("LUNGLENS_RULES", str(tmp_path))

    return edit


def test_a_site_replaces_one_file_and_keeps_the_rest(edit):
    assert grade(adult(spo2=91), CLEAR).level == "moderate"
    edit("severity.toml", '"spo2 < 90 and not on_oxygen"', '"spo2 < 92 and not on_oxygen"')
    assert grade(adult(spo2=91), CLEAR).level == "severe"
    assert "co-amoxiclav" in " ".join(guidance(adult(spo2=91), PNEUMONIA).treatment)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("severity.toml", "spo2 < 90 and not", "sp02 < 90 and not", "in hypoxaemia, 'sp02' is not a known name"),
        ("severity.toml", "spo2 < 90 and not", "len(age) and not", r"len\(age\) is not allowed"),
        ("severity.toml", "spo2 < 90 and not", "spo2 < and not", "is not a condition"),
        ("severity.toml", "spo2 < 90 and not", "danger_signs > 1 and not", "danger_signs is not a number"),
        ("severity.toml", "outcome == 'findings'", "outcome == 'finding'", "outcome can only be findings"),
        ("severity.toml", 'level = "severe"', 'level = "bad"', "'bad' is not a valid Level"),
        ("severity.toml", "{spo2}", "{spo2.real}", "cannot be filled in"),
        ("severity.toml", 'when = "haemoptysis"', 'wen = "haemoptysis"', "'wen' is not one of"),
        ("severity.toml", 'source = "news2"', 'source = "news3"', "'news3' is not in sources.toml"),
        ("guidance.toml", "[terms]", "[terms", "line"),
        ("guidance.toml", 'routine = { text = "routine" }', "", "last entry of urgency must have no condition"),
        ("sources.toml", ", year = 2017", "", "'year' is missing"),
    ],
)
def test_a_mistake_in_a_rule_file_is_named_when_it_is_loaded(edit, name, old, new, words):
    edit(name, old, new)
    with pytest.raises(RulesError, match=f"{name}: .*{words}"):
        rulebook()


def test_a_wrong_folder_does_not_fall_back_to_the_built_in_rules(tmp_path, monkeypatch):
    monkeypatch.setenv("LUNGLENS_RULES", str(tmp_path / "absent"))
    with pytest.raises(RulesError, match="holds none of"):
        rulebook()


def test_a_film_with_no_notes_loads_neither_the_notes_reader_nor_imaging():
    code = "import sys, lunglens.clinical as c; c.grade(c.gather().patient, c.FilmFacts('failed')); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"lunglens.clinical.notes", "lunglens.imaging", "numpy", "python_calamine"} & set(loaded)
