import os
import zipfile
from datetime import datetime
from io import BytesIO

import pytest
from PIL import Image

from lunglens.exchange.errors import UnreachableError
from lunglens.exchange.folder import PATIENCE_SECONDS, SETTLE_SECONDS, FolderWatch
from lunglens.imaging import limits
from tests.exchange.support import MemoryLedger, as_bytes, film_dataset
from tests.reading.synthetic import film


class Watcher:
    """A watch on a clock of the test's own."""

    def __init__(self, folder):
        self.now, self.kept, self.ledger, self.folder = 0.0, [], MemoryLedger(), folder
        self.restart()

    def restart(self):
        self.watch = FolderWatch(self.folder, self.ledger, lambda *film: self.kept.append(film), clock=lambda: self.now)

    def wait(self, seconds=SETTLE_SECONDS):
        self.watch.scan()
        self.now += seconds
        return self.watch.scan()


@pytest.fixture
def watcher(tmp_path):
    return Watcher(tmp_path)


def picture(kind):
    buffer = BytesIO()
    Image.fromarray(film()).save(buffer, kind)
    return buffer.getvalue()


def archive():
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as packed:
        packed.writestr("a.png", picture("PNG"))
    return buffer.getvalue()


def test_a_film_is_taken_once_and_left_in_place(watcher, tmp_path):
    (tmp_path / "ward").mkdir()
    (path := tmp_path / "ward" / "IM1").write_bytes(data := as_bytes(film_dataset()))
    watcher.wait(SETTLE_SECONDS / 2)
    assert watcher.kept == []
    watcher.wait()
    watcher.restart()
    watcher.wait()
    assert watcher.kept == [(data, str(path.relative_to(tmp_path)))] and path.read_bytes() == data


@pytest.mark.parametrize("share", [0, 0.0005, 0.003, 0.6])
@pytest.mark.parametrize("name", ["a.dcm", "a.png", "a.jpeg", "a.zip"])
def test_a_copy_that_stalls_is_taken_only_when_whole(watcher, tmp_path, name, share):
    kind = name[2:]
    data = as_bytes(film_dataset()) if kind == "dcm" else archive() if kind == "zip" else picture(kind.upper())
    (tmp_path / name).write_bytes(data[: int(share * len(data))])
    assert watcher.wait(60) == "" and watcher.kept == []
    (tmp_path / name).write_bytes(data)
    watcher.wait()
    assert [kept for kept, _ in watcher.kept] == [picture("PNG") if kind == "zip" else data]


def test_a_file_that_is_never_finished_is_taken_in_the_end(watcher, tmp_path):
    (tmp_path / "a.dcm").write_bytes(as_bytes(film_dataset())[:-999])
    (tmp_path / "b.dcm").touch()
    watcher.wait()
    assert "The file is empty" in watcher.wait(PATIENCE_SECONDS)
    assert [name for _, name in watcher.kept] == ["a.dcm"]


def test_one_oversize_member_does_not_hide_the_rest_of_a_zip(watcher, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100_000)
    with zipfile.ZipFile(tmp_path / "day.zip", "w") as packed:
        packed.writestr("a.dcm", as_bytes(film_dataset()))
        packed.writestr("b.png", picture("PNG"))
    watcher.wait()
    assert "not taken: 1." in watcher.wait()
    assert [data for data, _ in watcher.kept] == [picture("PNG")]


def test_a_reused_name_is_a_new_film(watcher, tmp_path):
    for time in (1000, 2000):
        (tmp_path / "scan.dcm").write_bytes(as_bytes(film_dataset()))
        os.utime(tmp_path / "scan.dcm", (time, time))
        watcher.wait()
    assert len(watcher.kept) == 2


def test_clutter_and_own_results_are_left_alone(watcher, tmp_path):
    for name in ("a.dcm.part", ".a.dcm.Xy12", "._a.dcm"):
        (tmp_path / name).write_bytes(as_bytes(film_dataset()))
    (tmp_path / "result.dcm").write_bytes(as_bytes(film_dataset(Manufacturer="LungLens")))
    (tmp_path / "notes.txt").write_text("Ward 3", encoding="utf-8")
    watcher.wait()
    assert watcher.wait(PATIENCE_SECONDS) == "" and watcher.kept == []


def test_old_files_are_passed_over_only_at_the_start(watcher, tmp_path):
    def add(name, year):
        (tmp_path / name).write_bytes(as_bytes(film_dataset()))
        os.utime(tmp_path / name, (datetime(year, 6, 1).timestamp(),) * 2)

    add("old.dcm", 2020)
    add("asked_for.dcm", 2024)
    watcher.watch.pass_over(datetime(2024, 1, 1))
    add("copied_in.dcm", 2019)
    watcher.wait()
    assert sorted(name for _, name in watcher.kept) == ["asked_for.dcm", "copied_in.dcm"]


def test_a_lost_share_is_reported(tmp_path):
    with pytest.raises(UnreachableError, match="folder cannot be opened"):
        Watcher(tmp_path / "gone").wait()
