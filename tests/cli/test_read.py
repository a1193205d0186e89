import csv
import json
import os
import signal
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import psutil
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from lunglens.cli import main
from lunglens.findings import Outcome
from lunglens.imaging import load
from lunglens.model import DEFAULT_MODEL
from tests.reading.spotter import save_dicom, save_spotter, spotted

linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")


@pytest.fixture(scope="module")
def spotter(tmp_path_factory):
    return save_spotter(tmp_path_factory.mktemp("model") / "spotter.lunglens")


@pytest.fixture
def call(capsys, spotter, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder, with the white-spot model unless another is named."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, model=spotter):
        with pytest.raises(SystemExit) as stopped:
            main(["read", *map(str, arguments), *(["--model", str(model)] if model else [])])
        out, err = capsys.readouterr()
        lines = [json.loads(line) for line in out.splitlines()] if "--json" in arguments else []
        return SimpleNamespace(code=stopped.value.code, out=out, err=err, lines=lines)

    return run


@pytest.fixture
def film(tmp_path):
    def save(name="a.png", **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(spotted(**options)).save(tmp_path / name, "PNG")
        return name

    return save


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_real_chest_and_a_leg(run_cli, chest_film, leg_film):
    done = run_cli("read", chest_film, leg_film, "--json")
    chest, leg = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1
    assert (chest["file"], chest["outcome"], chest["reason"]) == (str(chest_film), "findings", None)
    assert list(chest["findings"]) == ["abnormal", "pneumonia", "tuberculosis", "covid19", "aspergillosis"]
    assert chest["findings"]["aspergillosis"] == {"probability": None, "call": "not_assessed"}
    assert (leg["outcome"], set(leg["reason"])) == ("not_analysed", {"code", "message"})
    assert {finding["probability"] for finding in leg["findings"].values()} == {None}


def test_one_picture_in_a_dozen_lossless_encodings_gives_one_result(call, chest_film, tmp_path):
    grey = load(chest_film).preview(400)
    deep, picture = grey.astype(np.uint16), Image.fromarray(grey)
    pictures = {
        "grey.png": picture,
        "rgb.png": picture.convert("RGB"),
        "alpha.png": picture.convert("RGBA"),
        "palette.png": picture.convert("P"),
        "16.png": Image.fromarray(deep * 257),
        "12-in-16.png": Image.fromarray(deep * 16),
        "8.tif": picture,
        "16.tif": Image.fromarray(deep * 257),
        "8.bmp": picture,
        "8.webp": picture,
    }
    for name, image in pictures.items():
        image.save(tmp_path / name, lossless=True)
    dataset = pydicom.dcmread(save_dicom(tmp_path / "8.dcm", grey))
    dataset.set_pixel_data(4095 - deep * 16, "MONOCHROME1", 12)
    dataset.save_as(tmp_path / "negative.dcm")
    dataset.compress(uid.RLELossless, encoding_plugin="pydicom")
    dataset.save_as(tmp_path / "rle")
    done = call(".", "--json", model=None)
    assert (done.code, len(done.lines)) == (0, 13)
    for finding in ("abnormal", "pneumonia", "tuberculosis"):
        assert np.ptp([line["findings"][finding]["probability"] for line in done.lines]) <= 0.03


def test_bad_files_get_reasons_and_the_rest_is_read(call, film, tmp_path):
    whole = save_dicom(tmp_path / "z.dcm", spotted()).read_bytes()
    (tmp_path / "empty.dcm").touch()
    (tmp_path / "cut.dcm").write_bytes(whole[:-5000])
    (tmp_path / "page.png").write_text("<html>Not found</html>", encoding="utf-8")
    Image.new("L", (300, 300), 128).save(tmp_path / "constant.png")
    save_dicom(tmp_path / "lying.dcm", spotted(), Rows=4000, Columns=4000)
    save_dicom(tmp_path / "vast.dcm", spotted(), Rows=60_000, Columns=60_000)
    with (tmp_path / "heavy.dcm").open("wb") as stream:
        stream.write(whole)
        stream.truncate(257 << 20)
    done = call(*names(tmp_path), "missing.png", film(), "--json")
    results = {line["file"]: line["reason"]["code"] if line["reason"] else line["outcome"] for line in done.lines}
    assert results == {
        "constant.png": "constant",
        "cut.dcm": "truncated",
        "empty.dcm": "empty",
        "heavy.dcm": "too_large",
        "lying.dcm": "damaged",
        "page.png": "not_an_image",
        "vast.dcm": "too_large",
        "z.dcm": "findings",
        "missing.png": "not_found",
        "a.png": "findings",
    }
    assert done.code == 1
    assert done.err == "10 images: 2 findings, 8 failed.\n"


def test_a_damaged_model_is_refused_by_name(call, film, tmp_path):
    data = bytearray(DEFAULT_MODEL.read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "site.lunglens").write_bytes(data)
    done = call(film(), "--json", "--out", "results", model="site.lunglens")
    assert (done.code, done.out) == (2, "")
    assert "site.lunglens is damaged" in done.err
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a.png", "--spo2", "140"], "spo2"),
        (["a.png", "--fact", "oops"], "name=value"),
        (["a.png", "--dicom"], "--out"),
        (["a.png", "--language", "xx"], "choose en, es"),
        (["a.png", "--patients", "none.csv"], "none.csv"),
        (["a.png", "--out", "b.png"], "cannot make the folder"),
        (["a.png", "--csv", "b.png"], "not a csv file"),
        (["a.png", "--cluster", "local"], "--out"),
        (["a.png", "b.png", "--age", "40"], "--patients"),
        (["nothing.png"], "nothing.png"),
        (["empty"], "no images"),
    ],
)
def test_a_wrong_call_exits_with_2_and_names_the_cause(call, film, tmp_path, arguments, words):
    film("a.png"), film("b.png"), (tmp_path / "empty").mkdir()
    done = call(*arguments)
    assert (done.code, done.out) == (2, "")
    assert words in done.err.lower()
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


def test_every_patient_option_reaches_the_reading(call, film):
    options = (
        "--age 9m --sex f --temperature 38,5 --heart-rate 110 --breathing-rate 32 --spo2 0.91 --urea 8 --on-oxygen"
    )
    more = "--blood-pressure 90/60 --confusion --fact hiv=no --earlier-tuberculosis --fact haemoptysis=yes"
    [line] = call(film(), "--json", *options.split(), *more.split(), "--danger-signs", "cyanosis").lines
    expected = {"sex": "F", "temperature": 38.5, "heart_rate": 110, "breathing_rate": 32, "spo2": 91, "urea": 8}
    expected |= {"systolic": 90, "diastolic": 60, "confusion": True, "hiv": False, "on_oxygen": True}
    assert line["patient"].items() >= (expected | {"earlier_tuberculosis": True, "haemoptysis": True}).items()
    assert line["patient"]["age"] == pytest.approx(0.75, abs=0.02)
    assert line["severity"]["level"] == "severe"


def test_patient_options_cover_several_films_of_one_patient(call, tmp_path):
    save_dicom(tmp_path / "pa.dcm", spotted(), PatientID="17")
    save_dicom(tmp_path / "side.dcm", spotted(), PatientID="17", ViewPosition="LL")
    done = call("*.dcm", "--spo2", "85", "--json")
    results = [(line["outcome"], line["severity"]["level"]) for line in done.lines]
    assert results == [("findings", "severe"), ("not_analysed", "severe")]


def test_the_summary_says_what_where_and_what_next(call, film):
    done = call(film(), "--notes", "No fever. SpO2 88% on air.")
    assert (done.code, done.err) == (0, "")
    for words in ("a.png: findings", "Pneumonia", "positive", "Right lower", "severe", "SpO2 88%", "Next"):
        assert words in done.out


@pytest.mark.parametrize("count", [1, 2])
def test_no_findings_never_stands_without_its_limits(call, film, count):
    done = call(*[film(spots=())] * count)
    assert "pneumothorax" in done.out + done.err


def test_a_file_name_cannot_rewrite_the_terminal_or_run_in_a_spreadsheet(call, film, tmp_path):
    with zipfile.ZipFile(tmp_path / "films.zip", "w") as archive:
        archive.write(tmp_path / film("=1+1.png"), "\x1b[2Jb\rno findings.png")
    done = call("=1+1.png", "films.zip", "--csv", "tables/all.csv")
    assert "\x1b" not in done.out and "\r" not in done.out
    with (tmp_path / "tables/all.csv").open(encoding="utf-8-sig", newline="") as stream:
        first, _ = csv.DictReader(stream)
    assert (first["file"], first["pneumonia_call"], first["zones"]) == ("'=1+1.png", "positive", "right_lower")
    assert float(first["pneumonia_probability"]) > 0.5 and first["covid19_probability"] == ""


def test_the_table_of_results_never_replaces_the_table_of_patients(call, film, tmp_path):
    (tmp_path / "ward.csv").write_text("file,spo2\na.png,85\n", encoding="utf-8")
    assert call(film(), "--patients", "ward.csv", "--csv", "./ward.csv").code == 2
    assert call("a.png", "--patients", "ward.csv", "--json").lines[0]["severity"]["level"] == "severe"


def test_out_writes_every_kind_of_result(call, tmp_path):
    source = pydicom.dcmread(save_dicom(tmp_path / "a.dcm", spotted(), PatientID="17"))
    done = call("a.dcm", "--out", "out", "--dicom", "--fhir", "--explain", "gradcam", "--json")
    out = tmp_path / "out"
    kinds = "fhir.json gradcam.jpg overlay.jpg pdf.dcm report.html report.pdf report.txt sc.dcm seg.dcm sr.dcm"
    assert (done.code, names(out)) == (0, [f"a.{kind}" for kind in kinds.split()])
    assert len(done.lines[0]["written"]) == 10
    assert done.lines[0]["explanation"]["zones"] == ["right_lower"]
    assert "pneumonia" in (out / "a.report.txt").read_text(encoding="utf-8")
    assert (out / "a.report.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open(out / "a.overlay.jpg").size == (400, 480)
    assert pydicom.dcmread(out / "a.sr.dcm").StudyInstanceUID == source.StudyInstanceUID
    assert json.loads((out / "a.fhir.json").read_bytes())["resourceType"] == "Bundle"


def test_lime_and_a_printed_report(call, film):
    [line] = call(film(), "--explain", "lime", "--json", "--report").lines
    assert (line["explanation"]["method"], line["explanation"]["zones"]) == ("LIME", ["right_lower"])
    assert "pneumonia" in line["report"]
    assert "neumonía" in call("a.png", "--language", "es").out


def test_names_never_collide_or_leave_the_folder(call, film, tmp_path):
    inputs = [film(name) for name in ("one/IM1", "two/IM1", "two/im1.png", "in/ward 3/IM1", "x" * 240 + ".png")]
    with zipfile.ZipFile(tmp_path / "films.zip", "w") as archive:
        for name in ("../../up.png", "/root.png", "C:\\drive.png", "nul.png"):
            archive.writestr(name, (tmp_path / inputs[0]).read_bytes())
    done = call(*inputs[:3], "in", inputs[4], "films.zip", "--out", "out", "--overlay-only", "--json")
    written = [(tmp_path / path).resolve() for line in done.lines for path in line["written"]]
    assert done.code == 0
    assert len({str(path).lower() for path in written}) == len(done.lines) >= 8
    assert {path.parent for path in written} == {tmp_path / "out"}
    assert [path.name.split(".")[0] for path in written[:4]] == ["IM1", "IM1-2", "im1-3", "ward_3_IM1"]


def test_a_second_run_neither_replaces_nor_reads_the_first_runs_results(call, film, tmp_path):
    film("films/a.png")
    for _ in range(2):
        assert len(call("films", "--out", "films", "--overlay-only", "--json").lines) == 1
    assert names(tmp_path / "films") == ["a-2.overlay.jpg", "a.overlay.jpg", "a.png"]


def test_a_result_that_cannot_be_made_loses_nothing_else(call, film, tmp_path, monkeypatch):
    from lunglens.reporting import Report

    def pdf(self):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Report, "pdf", pdf)
    done = call(film("a.png"), film("b.png"), "--out", "out", "--json")
    assert (done.code, [line["outcome"] for line in done.lines]) == (1, ["findings"] * 2)
    assert "b.png: The PDF could not be made: No space left" in done.err
    assert len(names(tmp_path / "out")) == 6


def test_a_late_fault_is_one_images_outcome(call, film, monkeypatch):
    monkeypatch.setattr("lunglens.reading.summary.describe_place", lambda place: 1 / 0)
    done = call(film("a.png"), film("b.png", spots=()), "--json")
    assert (done.code, [line["outcome"] for line in done.lines]) == (1, ["failed", "no_findings"])


def test_progress_goes_to_stderr(call, film, monkeypatch):
    monkeypatch.setattr("lunglens.cli.progress._QUIET_SECONDS", 0)
    monkeypatch.setattr("lunglens.cli.progress._LOG_EVERY_SECONDS", 0)
    done = call(*[film()] * 3, "--json")
    assert len(done.lines) == 3
    assert done.err.startswith("Read 1 ") and done.err.endswith("3 images: 3 findings.\n")


def test_a_closed_pipe_ends_quietly_and_nothing_needless_is_imported(spotter, film, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "lunglens", "read", *[film()] * 500, "--json"]
    with (tmp_path / "stderr").open("w+", encoding="utf-8") as errors:
        with subprocess.Popen(
            [*command, "--model", spotter], stdout=subprocess.PIPE, stderr=errors, cwd=tmp_path
        ) as run:
            assert json.loads(run.stdout.readline())["outcome"] == "findings"
            run.stdout.close()
        errors.seek(0)
        lines = errors.read().splitlines()
    assert [line for line in lines if not line.startswith("import time:")] == []
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "onnxruntime" in imported
    assert not imported & {"torch", "scipy", "pandas", "django", "highdicom", "pydicom", "jinja2", "rich", "typst"}


def test_cluster_hands_the_paths_over_untouched(call, spotter, monkeypatch):
    from lunglens import cluster

    handed = []
    summary = cluster.ArchiveSummary(counts={Outcome.FINDINGS: 3, Outcome.FAILED: 1}, skipped=2)
    monkeypatch.setattr(cluster, "read_archive", lambda *arguments: handed.append(arguments) or summary)
    done = call("s3://films/2024", "--cluster", "local", "--out", "s3://results", "--json")
    assert handed == [(["s3://films/2024"], "s3://results", "local", spotter)]
    assert (done.code, done.lines) == (1, [{"counts": {"findings": 3, "failed": 1}, "skipped": 2}])


def test_a_row_that_fits_two_films_is_given_to_neither(call, film, tmp_path):
    (tmp_path / "ward.csv").write_text("file,spo2,shoe size\nIM1,99,40\nIM9,85,38\n", encoding="utf-8")
    done = call(film("one/IM1"), film("two/IM1"), "--patients", "ward.csv", "--json")
    assert [line["reason"]["code"] for line in done.lines] == ["patient", "patient"]
    assert "not used: shoe size" in done.err and "no image matched these rows" in done.err


def test_a_fact_given_twice_is_refused(call, film):
    done = call(film(), "--spo2", "85", "--fact", "spo2=97")
    assert (done.code, done.out) == (2, "")
    assert "spo2 is given twice" in done.err


def test_a_language_may_name_its_region(call, film):
    assert "CONCLUSIÓN" in call(film(), "--language", "es-MX").out


def test_an_unwell_patient_among_many_gets_the_reasons_and_the_next_action(call, film, tmp_path):
    (tmp_path / "ward.csv").write_text("file,age,spo2\na.png,40,92\nb.png,40,98\n", encoding="utf-8")
    out = call(film("a.png"), film("b.png"), "--patients", "ward.csv").out
    assert "SpO2 is 92%" in out
    assert out.count("See the patient today") == 1


@pytest.mark.parametrize("start", [pytest.param("fork", marks=linux), "spawn"])
def test_many_workers_are_processes_that_give_the_same_results(call, film, tmp_path, monkeypatch, start):
    for number in range(8):
        film(f"in/{number}.png")
    (tmp_path / "in/3.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    with zipfile.ZipFile(tmp_path / "in/more.zip", "w") as archive:
        archive.write(tmp_path / "in/0.png", "z.png")
    (tmp_path / "patients.csv").write_text("file,age,spo2\n1.png,40,85\n6.png,3,\nabsent.png,50,\n")
    options = ["in", "--json", "--patients", "patients.csv", "--overlay-only"]
    threads = call(*options, "--out", "threads", "--workers", 2)
    monkeypatch.setattr("lunglens.cli.read_run._START", start)
    monkeypatch.setattr("lunglens.cli.read_run._WORTH_PROCESSES", {start: 2})
    monkeypatch.setattr("concurrent.futures.ThreadPoolExecutor", None)
    processes = call(*options, "--out", "processes", "--workers", 4)
    assert processes.out.replace("processes", "threads") == threads.out
    assert (processes.code, len(processes.lines), processes.lines[1]["severity"]["level"]) == (1, 9, "severe")
    assert "no image matched these rows of patients.csv: 4." in processes.err
    assert names(tmp_path / "processes") == names(tmp_path / "threads")


@linux
@pytest.mark.parametrize("stop", ["interrupt", "kill"])
def test_no_worker_outlives_the_command(film, spotter, tmp_path, stop):
    first = tmp_path / film("in/first.png")
    for number in range(2000):
        (first.parent / f"{number}.png").hardlink_to(first)
    command = [sys.executable, "-m", "lunglens", "read", first.parent, "--json", "--workers", "2", "--model", spotter]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        assert len(process.children()) == 2
        if stop == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        # The workers hold both pipes open for as long as they live.
        output, errors = process.communicate(timeout=60)
    assert len(output.splitlines()) < 2000
    assert b"Traceback" not in errors
