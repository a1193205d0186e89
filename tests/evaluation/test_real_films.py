import json
import subprocess
import sys
from pathlib import Path

from lunglens.datasets import load_dataset
from lunglens.evaluation import evaluate


def test_the_default_model_reads_a_chest_and_refuses_a_leg(world, chest_film, leg_film):
    rows = [{"image": chest_film, "abnormal": 1}, {"image": leg_film, "abnormal": 0}]
    trial = evaluate(load_dataset(world.table("real", rows)), samples=20).trials[0]
    assert trial.predictions["outcome"].tolist() == ["findings", "not_analysed"]
    assert [Path(image.image).name for image in trial.results.refused] == [leg_film.name]
    assert trial.independence.held_out


def test_the_target_check_runs_and_keeps_the_external_films_unseen(data_folder, world, tmp_path):
    arguments = [data_folder, "--model", world.model, "--limit", "5", "--json", tmp_path / "rows.json"]
    command = [sys.executable, "-m", "benchmarks.model_targets", *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, encoding="utf-8", check=True)
    rows = {row["name"]: row for row in json.loads((tmp_path / "rows.json").read_text(encoding="utf-8"))}
    # The spotter has no view check, so it must miss this target.
    assert rows["Refused: noise"]["met"] is False and rows["File size, MB"]["met"]
    assert "AUC cost of phone photo" in done.stdout and "delhi" not in done.stdout
