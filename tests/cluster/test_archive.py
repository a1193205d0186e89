import json
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import psutil
import pytest
from pyarrow import parquet

from lunglens.cluster import ClusterError, read_archive
from lunglens.cluster.dispatch import BATCH_FILES, read_files, start_job
from lunglens.cluster.results import Results
from lunglens.cluster.storage import Location
from lunglens.findings import Outcome
from lunglens.imaging import ImageSource
from lunglens.model import Model
from lunglens.reading import read_many
from tests.imaging.films import dicom, saved, zipped
from tests.reading.spotter import save_spotter, spotted

ILL, WELL = saved(spotted(), "PNG"), dicom(spotted(spots=()), PatientAge="040Y")
FILES = {
    "ill.png": ILL,
    "ward/IM0001": WELL,
    "ward/cut.dcm": WELL[:5000],
    "ward/labels.csv": b"image,label",
    "__MACOSX/ill.png": ILL,
    "older.zip": zipped({"a.png": ILL, "b.dcm": WELL, "inner.zip": zipped({"c.png": ILL})}),
    "unnamed": zipped({"d.png": ILL, "e.dcm": WELL}),
}
needs_pipes = pytest.mark.skipif(os.name != "posix", reason="holds a worker with a named pipe")


@pytest.fixture
def films(tmp_path):
    for name, data in FILES.items():
        (tmp_path / "films" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "films" / name).write_bytes(data)
    return tmp_path / "films"


def lines(out, filesystem=None):
    table = parquet.read_table(out, filesystem=filesystem).sort_by("file")
    return [json.loads(line) for line in table["json"].to_pylist()]


def alone(paths, model):
    readings = sorted(read_many(paths, model=model), key=lambda reading: reading.file)
    return [json.loads(json.dumps(reading.to_dict())) for reading in readings]


def descendants():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            yield process, " ".join(process.cmdline())


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def open_when_read(pipe):
    """The writing end, as soon as a worker is in the middle of its batch."""
    ends = []

    def opened():
        with suppress(OSError):
            ends.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
        return ends

    wait_for(opened)
    return ends[0]


def test_results_equal_those_of_one_process(cluster, model, films, tmp_path):
    summary = read_archive([str(films), str(films / "ill.png")], str(tmp_path / "out"), cluster, model)
    expected = alone([films], model)
    assert lines(tmp_path / "out") == expected
    assert (summary.counts, summary.skipped) == (Counter(line["outcome"] for line in expected), 0)
    assert summary.counts == {Outcome.FINDINGS: 4, Outcome.NO_FINDINGS: 3, Outcome.FAILED: 1}
    table = parquet.read_table(tmp_path / "out").sort_by("file")
    probabilities = [line["findings"]["pneumonia"]["probability"] for line in expected]
    assert table["pneumonia_probability"].to_pylist() == probabilities


def test_a_second_run_reads_what_is_new_or_failed(cluster, model, films, tmp_path, monkeypatch):
    (films / "late.zip").write_bytes(FILES["older.zip"][:500])
    read_archive([str(films)], str(tmp_path / "out"), cluster, model)
    (films / "late.zip").write_bytes(zipped({"f.png": ILL}))
    (films / "ward/cut.dcm").write_bytes(WELL)
    monkeypatch.chdir(tmp_path)
    summary = read_archive(["films"], "out", cluster, model)
    assert (summary.counts, summary.skipped) == ({Outcome.FINDINGS: 5, Outcome.NO_FINDINGS: 4}, 7)
    assert lines(tmp_path / "out") == alone([films], model)


@needs_pipes
def test_a_killed_worker_changes_nothing(cluster, model, films, tmp_path):
    pipe = tmp_path / "pipe.png"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(read_archive, [str(films), str(pipe)], str(tmp_path / "out"), cluster, model)
        end = open_when_read(pipe)
        pipe.unlink()
        pipe.write_bytes(ILL)
        (worker,) = (process for process, command in descendants() if "read_batch" in command)
        worker.kill()
        run.result()
        os.close(end)
    assert lines(tmp_path / "out") == alone([films, pipe], model)
    assert not list((tmp_path / "out").glob(".*"))


@needs_pipes
def test_a_killed_command_resumes(cluster, model, tmp_path, run_cli):
    films, pipe, out = tmp_path / "films", tmp_path / "pipe.png", tmp_path / "out"
    films.mkdir()
    for index in range(BATCH_FILES + 2):
        (films / f"{index:03}.png").write_bytes(ILL)
    os.mkfifo(pipe)
    arguments = ["read", films, pipe, "--cluster", cluster, "--out", out, "--model", model, "--json"]
    with subprocess.Popen([sys.executable, "-m", "lunglens", *arguments]) as command:
        try:
            end = open_when_read(pipe)
            wait_for(lambda: list(out.glob("*.parquet")))
        finally:
            command.kill()
    wait_for(lambda: not any("read_batch" in command for _, command in descendants()))
    os.close(end)
    pipe.unlink()
    pipe.write_bytes(ILL)

    finished = run_cli(*arguments)
    assert json.loads(finished.stdout) == {"counts": {"findings": BATCH_FILES + 3}, "skipped": BATCH_FILES}
    assert finished.returncode == 0
    assert lines(out) == alone([films, pipe], model)


def test_a_file_that_kills_every_worker_fails_alone(cluster, model, tmp_path):
    network = Model(model)
    job = start_job(Results.open(Location.parse(str(tmp_path)), network), network, threads=1)
    files = [(ImageSource.from_bytes("a.png", ILL), True), (ImageSource("b.png", partial(os._exit, 1), 9), True)]
    assert read_files(files, job) == {Outcome.FINDINGS: 1, Outcome.FAILED: 1}
    sound, deadly = lines(tmp_path)
    assert (sound["outcome"], deadly["outcome"]) == ("findings", "failed")
    assert "stopped its worker" in deadly["reason"]["message"]


def test_from_and_to_s3(cluster, model, films, bucket):
    storage, options = bucket
    for name, data in FILES.items():
        with storage.open_output_stream(f"archive/films/{name}") as stream:
            stream.write(data)
    paths = [f"s3://testing:testing@archive/films/{options}", f"s3://archive/gone.png{options}"]
    for skipped in (0, 7):
        assert read_archive(paths, f"s3://archive/out{options}", cluster, model).skipped == skipped
    *found, gone = lines("archive/out", storage)
    expected = alone([films], model)
    for line in expected:
        line["file"] = "s3://archive/films" + line["file"].removeprefix(str(films)).replace(os.sep, "/")
    assert found == expected
    assert (gone["file"], gone["reason"]["code"]) == ("s3://archive/gone.png", "not_found")


def test_results_of_two_models_are_never_mixed(cluster, model, films, tmp_path):
    read_archive([str(films / "ill.png")], str(tmp_path / "out"), cluster, model)
    with pytest.raises(ClusterError, match="another model"):
        read_archive([str(films)], str(tmp_path / "out"), cluster, save_spotter(tmp_path / "b.lunglens", by_age=True))
    assert len(lines(tmp_path / "out")) == 1


def test_storage_that_cannot_hold_the_results(cluster, model, films, tmp_path):
    with pytest.raises(ClusterError, match="cannot be used"):
        read_archive([str(films)], str(films / "ill.png"), cluster, model)
    results = Results.open(Location.parse(str(tmp_path / "out")), Model(model))
    (tmp_path / "out").rename(tmp_path / "out of the workers' sight")
    with pytest.raises(ClusterError, match="storage that all share"):
        start_job(results, Model(model), threads=1)


def test_an_archive_with_no_image_is_not_a_success(cluster, model, tmp_path):
    with pytest.raises(ClusterError, match="No image was found"):
        read_archive([str(tmp_path)], str(tmp_path / "out"), cluster, model)


def test_a_local_cluster_keeps_to_this_machine(cluster):
    assert cluster.startswith("127.0.0.1:")
    ours = [(process, command) for process, command in descendants() if "ray" in command]
    assert not any("dashboard.py" in command.split("--")[0] or "DashboardHead" in command for _, command in ours)
    (raylet,) = (process for process, command in ours if "--raylet_socket_name" in command)
    assert raylet.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
    assert all(socket.laddr.ip.endswith("127.0.0.1") for socket in raylet.net_connections())
