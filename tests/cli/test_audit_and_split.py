import json

import pytest

from lunglens.cli import main
from lunglens.datasets import load_dataset
from tests.datasets.phantoms import disguise, film, study


@pytest.fixture
def lunglens(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return stopped.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    def plant(row, image):
        row["source"] = "north" if int(row["patient"]) <= 16 else "south/east"
        row["patient"] = {"008": "001"}.get(row["patient"], row["patient"])
        return disguise(film(2)) if row["patient"] == "007" else image

    return study(tmp_path_factory.mktemp("leaky"), 24, change=plant)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_leaky_set_fails_the_audit_and_passes_once_split(lunglens, leaky):
    before = contents(leaky)
    code, output = lunglens("audit", leaky, "--json", "--quick")
    assert code == 1
    assert [(leak["kind"], leak["images"]) for leak in json.loads(output)["leaks"]] == [
        ("duplicate", ["films/2.png", "films/6.png"]),
        ("patient", ["films/0.png", "films/7.png"]),
    ]
    assert lunglens("split", leaky)[0] == 0
    code, output = lunglens("audit", "split.csv", "--quick", "--out", "report")
    assert code == 0
    assert "No film or patient was found in two splits." in output
    assert "audit.html" in output
    assert len(load_dataset("split.csv")) == 24
    assert contents(leaky) == before


def test_split_replaces_nothing(lunglens, leaky, tmp_path):
    (tmp_path / "split.csv").write_text("mine")
    before = contents(leaky)
    assert "Wrote split-2.csv" in lunglens("split", leaky, "--fractions", "80/0/20")[1]
    assert set(load_dataset("split-2.csv").table["split"]) == {"train", "test"}
    for out in ("split.csv", leaky, leaky / "manifest.csv", leaky / "films" / "0.png"):
        code, output = lunglens("split", leaky, "--out", out)
        assert (code, "never replaced" in output) == (2, True)
    assert ((tmp_path / "split.csv").read_text(), contents(leaky)) == ("mine", before)


def test_folds_and_sources_each_get_a_manifest(lunglens, leaky, tmp_path):
    assert lunglens("split", leaky, "--folds", 2)[0] == 0
    assert sorted(path.name for path in (tmp_path / "folds").iterdir()) == ["fold-1.csv", "fold-2.csv"]
    assert lunglens("split", leaky, "--leave-one-source-out", "--out", "sites")[0] == 0
    table = load_dataset("sites/test-2-south_east.csv").table
    assert set(table["source"][table["split"] == "test"]) == {"south/east"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--fractions", "70/20"], "three numbers"),
        (["--fractions", "nan/1/1"], "three numbers"),
        (["--folds", "3", "--keep"], "cannot be combined"),
        (["--folds", "3", "--out", "a.csv"], "must be a folder"),
        (["--folds", "50"], "at least 50 separate patients"),
    ],
)
def test_a_wrong_call_writes_nothing(lunglens, leaky, tmp_path, options, words):
    code, output = lunglens("split", leaky, *options)
    assert code == 2
    assert words in output
    assert not list(tmp_path.iterdir())
